package exercise;

import static exercise.Main.use;

import module java.base;

class InputOutput {
    static void files() throws IOException {
        File file = new File("files/a.txt");
        file.getParentFile().mkdirs();
        try (var out = new PrintWriter(new BufferedWriter(new OutputStreamWriter(new FileOutputStream(file), StandardCharsets.UTF_8)))) {
            for (int i = 0; i < 900; i++) out.println("line \u00e9 " + i);
        }
        try (var in = new BufferedReader(new FileReader(file)); var bytes = new DataInputStream(new BufferedInputStream(new FileInputStream(file)));
                var random = new RandomAccessFile(file, "rw"); var input = new BufferedReader(new InputStreamReader(System.in))) {
            random.seek(4);
            use(in.readLine(), in.read(), in.lines().count(), bytes.readInt(), bytes.readLong(), bytes.skip(3), bytes.available(), bytes.readAllBytes().length, random.read(), input.readLine());
        }
        use(file.exists(), file.isFile(), file.isDirectory(), file.canRead(), file.length(), file.lastModified(), file.getCanonicalFile(), file.getAbsolutePath(),
                file.toURI().toURL(), file.getParentFile().listFiles().length, new File(file.toURI()).getName());
        Path folder = Files.createDirectories(Path.of("files", "deep").toAbsolutePath().normalize()), path = folder.resolve("b.txt");
        Files.writeString(path, Files.readString(file.toPath()));
        Files.write(path, Files.readAllLines(path), StandardOpenOption.APPEND);
        try (var lines = Files.lines(path); var tree = Files.walk(folder.getParent()); var listing = Files.newDirectoryStream(folder, "*.txt");
                var writer = Files.newBufferedWriter(folder.resolve("c")); var in = Files.newInputStream(path); var channel = FileChannel.open(path)) {
            writer.write("c");
            ByteBuffer heap = ByteBuffer.allocate(64), direct = ByteBuffer.allocateDirect(64).order(ByteOrder.LITTLE_ENDIAN);
            use(lines.count(), tree.sorted().toList(), listing.iterator().next(), in.transferTo(new ByteArrayOutputStream()), channel.read(heap), channel.read(direct, 8),
                    channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size()).get(), heap.flip().getInt(), heap.getLong(), heap.getShort(), heap.slice().duplicate().get(),
                    heap.clear().putInt(1).putLong(2).put(new byte[3]).putDouble(1).compact(), direct.clear().putInt(1).getInt(0), CharBuffer.wrap("ab").get());
        }
        Files.move(Files.copy(path, folder.resolve("d")), folder.resolve("e"), StandardCopyOption.REPLACE_EXISTING);
        use(Files.exists(path), Files.isDirectory(path), Files.isRegularFile(path), Files.isReadable(path), Files.size(path), Files.getLastModifiedTime(path), path.toRealPath(),
                path.toUri(), path.getFileName(), folder.relativize(path), path.startsWith(folder), Files.readAllBytes(path).length, Files.deleteIfExists(Files.createTempFile(folder, "t", null)));
        Files.walkFileTree(folder, new SimpleFileVisitor<>() {});
        var text = new StringWriter();
        new Properties(System.getProperties()).store(text, null);
        new Properties().load(new StringReader(text + "a=b"));
        try (var out = new DataOutputStream(new BufferedOutputStream(new ByteArrayOutputStream()))) {
            out.writeUTF("a"); out.writeInt(1); out.writeLong(1); out.writeShort(1); out.writeByte(1); out.writeDouble(1);
        }
    }

    static void archives() throws IOException {
        var packed = new ByteArrayOutputStream();
        try (var out = new GZIPOutputStream(packed)) { out.write(new byte[5000]); }
        try (var in = new GZIPInputStream(new ByteArrayInputStream(packed.toByteArray())); var jar = new JarFile("exercise.jar");
                var entries = new ZipInputStream(new FileInputStream("exercise.jar")); var zip = FileSystems.newFileSystem(Path.of("exercise.jar"))) {
            use(in.readAllBytes().length, jar.getManifest().getMainAttributes().getValue("Main-Class"), Collections.list(jar.entries()), jar.stream().count(),
                    entries.getNextEntry().getTime(), Files.readAllBytes(zip.getPath("exercise/Main.class")).length);
        }
    }

    static class Saved implements Serializable {
        private static final long serialVersionUID = 1;
        int number = 1;
        HashMap<String, Object> values = new HashMap<>(Map.of("a", new ArrayList<>(List.of(1, 2.0, TimeUnit.DAYS)), "b", new int[2]));
    }

    static void serialization() throws Exception {
        var bytes = new ByteArrayOutputStream();
        try (var out = new ObjectOutputStream(bytes)) { out.writeObject(new Saved()); }
        use(new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject());
    }

    static void sockets() throws Exception {
        try (var server = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), 0)); var selector = Selector.open();
                var client = new Socket(InetAddress.getLoopbackAddress(), server.socket().getLocalPort()); var peer = server.accept()) {
            client.setSoTimeout(5000);
            client.setTcpNoDelay(true);
            client.getOutputStream().write(new byte[9]);
            peer.configureBlocking(false).register(selector, SelectionKey.OP_READ);
            use(selector.select(5000), selector.selectedKeys().iterator().next().isReadable(), peer.read(ByteBuffer.allocate(9)), peer.write(ByteBuffer.allocate(9)),
                    client.getInputStream().read(new byte[9]), selector.wakeup(), peer.getRemoteAddress());
        }
        try (var server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            var connection = (HttpURLConnection) URI.create("http://127.0.0.1:" + server.getLocalPort() + "/a").toURL().openConnection(java.net.Proxy.NO_PROXY);
            connection.setReadTimeout(5000);
            connection.connect();
            try (var peer = server.accept()) {
                peer.getOutputStream().write("HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok".getBytes());
                use(connection.getResponseCode(), connection.getHeaderField("Content-Length"), connection.getInputStream().readAllBytes().length);
            }
        }
    }
}
