// about: Sums, masks and extremes over arrays of every length keep their starting value when they are vectorised.

import java.util.Random;

public class Reductions {
    static long ints(int[] a, int[] b, int length, int start) {
        int sum = start, all = start, any = start, odd = start, least = start, most = start, count = start;
        for (int i = 0; i < length; i++) sum += a[i] * b[i];
        for (int i = 0; i < length; i++) all &= ~(a[i] & b[i] & a[i] >> 7 & b[i] >> 9 & a[i] >> 3 & b[i] >> 5);
        for (int i = 0; i < length; i++) any |= a[i] & b[i] & a[i] >> 7 & b[i] >> 9 & a[i] >> 3 & b[i] >> 5;
        for (int i = 0; i < length; i++) {
            least = Math.min(least, a[i]);
            most = Math.max(most, b[i]);
        }
        for (int i = 0; i < length; i++) {
            odd ^= a[i];
            count += start;
        }
        return (((((sum * 31L + all) * 31 + any) * 31 + odd) * 31 + least) * 31 + most) * 31 + count;
    }

    static long longs(long[] a, int length, long start) {
        long sum = start, odd = start;
        for (int i = 0; i < length; i++) {
            sum += a[i];
            odd ^= a[i] << 3;
        }
        return sum * 31 + odd;
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        int[] a = random.ints(200).toArray(), b = random.ints(200).toArray();
        long[] c = random.longs(200).toArray();
        long checksum = 0;
        for (int round = 0; round < 40_000; round++) {
            int length = random.nextInt(201);
            checksum = checksum * 31 + ints(a, b, length, random.nextInt()) + longs(c, length, random.nextLong());
        }
        System.out.println(checksum);
    }
}
