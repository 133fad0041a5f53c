import java.io.*;
import java.math.*;
import java.util.*;
import java.util.zip.*;

/** Parts of the class library that lean on natives, reflection or intrinsics. */
final class Library {
    private record Item(int number, String name, List<Long> parts) implements Serializable {}

    private static byte[] text(int lines) {
        var text = new StringBuilder();
        var random = new Random(lines);
        for (int i = 0; i < lines; i++) text.append("entry ").append(random.nextInt(5000)).append(" was seen\n");
        return text.toString().getBytes();
    }

    private static byte[] compress(byte[] bytes) {
        var packed = new ByteArrayOutputStream();
        try (var out = new GZIPOutputStream(packed)) {
            out.write(bytes);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return packed.toByteArray();
    }

    static void register() {
        Map<Integer, byte[]> inputs = new HashMap<>();
        Corners.add("compress", 5_000, size -> compress(inputs.computeIfAbsent(size, Library::text)).length);
        Corners.add("decompress", 20_000, size -> {
            byte[] packed = inputs.computeIfAbsent(size, lines -> compress(text(lines)));
            try (var in = new GZIPInputStream(new ByteArrayInputStream(packed))) {
                return in.transferTo(OutputStream.nullOutputStream());
            }
        });
        Corners.add("serialise", 1_000, size -> {
            var items = new ArrayList<Item>();
            for (int i = 0; i < size; i++) items.add(new Item(i, "item" + i, new ArrayList<>(List.of((long) i, 7L))));
            var bytes = new ByteArrayOutputStream();
            try (var out = new ObjectOutputStream(bytes)) {
                out.writeObject(items);
            }
            return new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject().hashCode();
        });
        Corners.add("big-decimal", 2_000, size -> {
            BigDecimal total = BigDecimal.ZERO, rate = new BigDecimal("1.0375");
            for (int i = 1; i <= size; i++) {
                BigDecimal price = new BigDecimal(i + ".99").multiply(rate).setScale(2, RoundingMode.HALF_EVEN);
                total = total.add(price.divide(BigDecimal.valueOf(i), MathContext.DECIMAL128));
            }
            return total.toString().hashCode();
        });
    }
}
