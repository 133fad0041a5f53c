// about: Ciphers, authenticators and digests give the same bytes in compiled code, however the input is split.

import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.spec.AlgorithmParameterSpec;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.zip.CRC32;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

public class Cryptography {
    static final Random RANDOM = new Random(1);
    static final int ROUNDS = 150;

    static byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    static byte[] inTwoParts(String name, int mode, SecretKeySpec key, AlgorithmParameterSpec start, byte[] input)
            throws GeneralSecurityException {
        Cipher cipher = Cipher.getInstance(name);
        cipher.init(mode, key, start);
        byte[] output = new byte[cipher.getOutputSize(input.length)];
        int split = RANDOM.nextInt(input.length + 1);
        int length = cipher.update(input, 0, split, output);
        return Arrays.copyOf(output, length + cipher.doFinal(input, split, input.length - split, output, length));
    }

    static void cipher(String name) throws GeneralSecurityException {
        CRC32 sum = new CRC32();
        boolean comesBack = true;
        for (int round = 0; round < ROUNDS; round++) {
            boolean isAes = name.startsWith("AES");
            var key = isAes ? new SecretKeySpec(bytes(16 + round % 3 * 8), "AES") : new SecretKeySpec(bytes(32), "ChaCha20");
            byte[] counter = bytes(isAes ? 16 : 12), plain = bytes(RANDOM.nextInt(round % 4 == 0 ? 40 : 3000));
            // This counter carries into its upper half.
            if (isAes && round % 5 == 0) Arrays.fill(counter, 8, 15, (byte) -1);
            AlgorithmParameterSpec start = name.contains("ECB") ? null
                    : name.contains("GCM") ? new GCMParameterSpec(128, counter, 0, 12 + round % 2 * 4)
                    : new IvParameterSpec(counter);
            byte[] secret = inTwoParts(name, Cipher.ENCRYPT_MODE, key, start, plain);
            comesBack &= Arrays.equals(plain, inTwoParts(name, Cipher.DECRYPT_MODE, key, start, secret));
            sum.update(secret);
        }
        System.out.println(name + " " + sum.getValue() + " " + comesBack);
    }

    public static void main(String[] args) throws GeneralSecurityException {
        for (String mode : List.of("ECB/PKCS5Padding", "CBC/PKCS5Padding", "CTR/NoPadding", "GCM/NoPadding")) {
            cipher("AES/" + mode);
        }
        cipher("ChaCha20-Poly1305");
        for (String name : List.of("MD5", "SHA-1", "SHA-256", "SHA-512", "SHA3-256")) {
            MessageDigest digest = MessageDigest.getInstance(name);
            for (int round = 0; round < ROUNDS; round++) digest.update(bytes(RANDOM.nextInt(1000)));
            System.out.println(name + " " + HexFormat.of().formatHex(digest.digest()));
        }
    }
}
