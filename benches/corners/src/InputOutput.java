import java.io.*;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.security.KeyStore;
import java.util.concurrent.FutureTask;
import javax.net.ssl.*;

/** Files in the working folder, buffers, and sockets on 127.0.0.1. */
final class InputOutput {
    static void register() {
        Path file = Path.of("data");
        Corners.add("file-stream", 2_000, size -> {
            byte[] block = new byte[256];
            try (var out = new FileOutputStream("data")) {
                for (int i = 0; i < size; i++) out.write(block);
            }
            long total = 0;
            try (var in = new FileInputStream("data")) {
                for (int count; (count = in.read(block)) > 0; ) total += count;
            }
            return total;
        });
        Corners.add("file-lines", 20_000, size -> {
            try (var out = Files.newBufferedWriter(file)) {
                for (int i = 0; i < size; i++) out.write("line é " + i + "\n");
            }
            try (var lines = Files.lines(file)) {
                return lines.mapToLong(String::length).sum();
            }
        });
        Corners.add("file-metadata", 100, size -> {
            Path folder = Files.createDirectory(Path.of("folder"));
            for (int i = 0; i < size; i++) Files.createFile(folder.resolve("file" + i));
            long count = 0;
            try (var paths = Files.walk(folder)) {
                for (Path path : paths.toList().reversed()) count += Files.exists(path) && Files.deleteIfExists(path) ? 1 : 0;
            }
            return count;
        });
        Corners.add("direct-buffer", 100_000, size -> fillAndSum(ByteBuffer.allocateDirect(size * 4)));
        Corners.add("mapped-buffer", 100_000, size -> {
            try (var channel = new RandomAccessFile("data", "rw").getChannel()) {
                return fillAndSum(channel.map(FileChannel.MapMode.READ_WRITE, 0, size * 4L));
            }
        });
        InetAddress loopback = InetAddress.ofLiteral("127.0.0.1");
        Corners.add("socket", 500, size -> {
            try (var server = new ServerSocket(0, 1, loopback)) {
                return echo(server, new Socket(loopback, server.getLocalPort()), size);
            }
        });
        Corners.add("tls-transfer", 1000, size -> tls(loopback, size));
        Corners.add("tls-handshake", 2, size -> {
            long total = 0;
            for (int i = 0; i < size; i++) total += tls(loopback, 1);
            return total;
        });
    }

    private static long fillAndSum(ByteBuffer buffer) {
        for (int i = 0; buffer.hasRemaining(); i++) buffer.putInt(i);
        long sum = 0;
        for (buffer.flip(); buffer.hasRemaining(); ) sum += buffer.getInt();
        return sum;
    }

    /** Sends one way. The time of a round trip would be that of waking a processor, which {@code socket} measures. */
    private static long tls(InetAddress address, int messages) throws Exception {
        try (var server = Tls.CONTEXT.getServerSocketFactory().createServerSocket(0, 1, address)) {
            var received = new FutureTask<>(() -> {
                try (Socket socket = server.accept()) {
                    socket.setTcpNoDelay(true);
                    return socket.getInputStream().transferTo(OutputStream.nullOutputStream());
                }
            });
            Thread.ofPlatform().start(received);
            try (Socket client = Tls.CONTEXT.getSocketFactory().createSocket(address, server.getLocalPort())) {
                client.setTcpNoDelay(true);
                byte[] message = new byte[8000];
                for (int i = 0; i < messages; i++) client.getOutputStream().write(message);
                client.shutdownOutput();
                return received.get();
            }
        }
    }

    private static long echo(ServerSocket server, Socket client, int messages) throws Exception {
        Thread echo = Thread.ofPlatform().start(() -> {
            try (Socket socket = server.accept()) {
                socket.setTcpNoDelay(true);
                socket.getInputStream().transferTo(socket.getOutputStream());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
        long total = 0;
        try (client) {
            client.setTcpNoDelay(true);
            byte[] message = new byte[100];
            for (int i = 0; i < messages; i++) {
                client.getOutputStream().write(message);
                total += client.getInputStream().readNBytes(message, 0, message.length);
            }
        }
        echo.join();
        return total;
    }
}

/** Both ends trust the throw-away key that the runner makes. */
final class Tls {
    static final SSLContext CONTEXT;

    static {
        try {
            char[] password = "corners".toCharArray();
            KeyStore store = KeyStore.getInstance(new File("key.p12"), password);
            var keys = KeyManagerFactory.getInstance("PKIX");
            var trust = TrustManagerFactory.getInstance("PKIX");
            keys.init(store, password);
            trust.init(store);
            CONTEXT = SSLContext.getInstance("TLSv1.3");
            CONTEXT.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }
}
