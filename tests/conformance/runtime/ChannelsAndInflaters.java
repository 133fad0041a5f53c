// about: Channels, folders, inflaters and checksums give the library's results and errors, whichever native serves them.

import module java.base;
import static java.lang.IO.println;
import static java.nio.file.StandardOpenOption.*;

public class ChannelsAndInflaters {
    static void show(String name, Callable<Object> action) {
        try {
            println(name + " " + action.call());
        } catch (Exception e) {
            println(name + " " + e);
        }
    }

    static ByteBuffer buffer(boolean direct, int size) {
        return direct ? ByteBuffer.allocateDirect(size) : ByteBuffer.allocate(size);
    }

    static byte[] deflate(byte[] bytes, byte[] dictionary) {
        try (Deflater deflater = new Deflater()) {
            if (dictionary != null) deflater.setDictionary(dictionary);
            deflater.setInput(bytes);
            deflater.finish();
            byte[] packed = new byte[bytes.length];
            return Arrays.copyOf(packed, deflater.deflate(packed));
        }
    }

    static String inflate(byte[] packed, byte[] dictionary, boolean directIn, boolean directOut) throws Exception {
        try (Inflater inflater = new Inflater()) {
            inflater.setInput(buffer(directIn, packed.length).put(packed).flip());
            CRC32 sum = new CRC32();
            for (ByteBuffer out = buffer(directOut, 777); ; out.clear()) {
                int count = inflater.inflate(out);
                sum.update(out.flip());
                if (inflater.needsDictionary()) inflater.setDictionary(buffer(directIn, dictionary.length).put(dictionary).flip());
                else if (count == 0) break;
            }
            return List.of(sum.getValue(), inflater.finished(), inflater.getAdler(), inflater.getBytesRead(), inflater.getBytesWritten()).toString();
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] text = IntStream.range(0, 5000).mapToObj(i -> "word" + i % 97).collect(Collectors.joining(" ")).getBytes();
        Path folder = Files.createDirectory(Path.of("folder")), file = Files.write(folder.resolve("é.txt"), text);
        show("twice", () -> Files.createDirectory(folder));
        show("missing", () -> Files.readAllBytes(Path.of("none")));
        show("folder", () -> Files.readAllBytes(folder));
        show("list a file", () -> Files.list(file));
        show("list", () -> Files.list(folder).toList());
        show("real", () -> Files.createSymbolicLink(Path.of("link"), file).toRealPath().equals(file.toAbsolutePath()));
        show("real missing", () -> Path.of("none").toRealPath());
        show("access", () -> List.of(Files.isReadable(file), Files.isExecutable(file), file.toFile().canExecute(), new File("none").canRead()));
        try (FileChannel channel = FileChannel.open(file, READ, WRITE); var in = new FileInputStream(file.toFile())) {
            show("read", () -> List.of(channel.read(buffer(true, 10)), channel.read(buffer(false, 99), text.length - 5), channel.read(buffer(true, 1), 1 << 20)));
            show("write", () -> List.of(channel.write(buffer(false, 7)), channel.position(), channel.size(), channel.lock().isValid()));
            show("stream", () -> List.of(in.read(), in.available(), in.skip(1 << 20), in.available(), in.read()));
        }
        Pipe pipe = Pipe.open();
        Thread reader = Thread.ofPlatform().start(() -> show("closed while reading", () -> {
            try {
                return pipe.source().read(buffer(true, 1));
            } catch (ClosedChannelException e) {
                return "woken";
            }
        }));
        Thread.sleep(100);
        pipe.source().close();
        reader.join();

        byte[] dictionary = "word1 word2".getBytes(), plain = deflate(text, null), primed = deflate(text, dictionary);
        for (int kind = 0; kind < 4; kind++) {
            boolean in = kind < 2, out = kind % 2 == 0;
            show("plain", () -> inflate(plain, null, in, out));
            show("dictionary", () -> inflate(primed, dictionary, in, out));
        }
        show("wrong dictionary", () -> inflate(primed, text, false, false));
        show("short", () -> inflate(Arrays.copyOf(plain, 100), null, false, false));
        for (int place : new int[] {0, 2, plain.length - 1}) {
            byte[] damaged = plain.clone();
            damaged[place] ^= 7;
            show("damaged", () -> inflate(damaged, null, false, false));
        }
        for (Checksum sum : List.of(new CRC32(), new Adler32(), new CRC32C())) {
            sum.update(-3);
            sum.update(text, 5, 20_000);
            sum.update(buffer(true, text.length).put(text).position(11));
            println(sum.getValue());
        }
    }
}
