// about: A heap dump is well formed and holds the program's objects; a thread dump names what threads wait for.

import module java.base;
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import static java.lang.IO.println;

public class HeapDump {
    record Marker(long value, Object link) {}
    static final int[] SIZES = {0, 0, 8, 0, 1, 2, 4, 8, 1, 2, 4, 8};
    static final Map<Long, String> TEXTS = new HashMap<>(), CLASSES = new HashMap<>();
    static final Set<Long> OBJECTS = new HashSet<>(Set.of(0L)), LINKS = new HashSet<>();
    static long sum;
    static Marker kept;

    static void skip(ByteBuffer in, int count) { in.position(in.position() + count); }

    static void entry(ByteBuffer in) {
        int tag = in.get() & 255;
        long id = in.getLong();
        if (tag >= 0x20 && tag <= 0x23) { OBJECTS.add(id); in.getInt(); }
        switch (tag) {
            case 0xff, 5, 7 -> {}
            case 4, 6 -> skip(in, 4);
            case 1, 2, 3, 8 -> skip(in, 8);
            case 0x20 -> {
                skip(in, 54);
                for (int n = in.getShort(); n > 0; n--) { skip(in, 8); skip(in, SIZES[in.get()]); }
                skip(in, 9 * in.getShort());
            }
            case 0x21 -> {
                boolean isMarker = CLASSES.get(in.getLong()).equals("HeapDump$Marker");
                int size = in.getInt();
                // Fields come in the order of the class's entry, which is either that of the source or its reverse.
                for (int i = 0; isMarker && i < 2; i++) { long word = in.getLong(in.position() + 8 * i); if (word <= 100) sum += word; else LINKS.add(word); }
                skip(in, size);
            }
            case 0x22 -> skip(in, 8 * in.getInt() + 8);
            case 0x23 -> skip(in, in.getInt() * SIZES[in.get()]);
            default -> throw new AssertionError(tag);
        }
    }

    public static void main(String[] args) throws Throwable {
        for (int i = 1; i <= 100; i++) kept = new Marker(i, kept == null ? new int[3] : kept);
        HotSpotDiagnosticMXBean bean = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        bean.dumpHeap("heap.hprof", true);
        ByteBuffer in = ByteBuffer.wrap(Files.readAllBytes(Path.of("heap.hprof")));
        println(new String(in.array(), 0, 18) + ", identifiers of " + in.getInt(19));
        for (in.position(31); in.hasRemaining(); ) {
            int tag = in.get(), size = in.getInt(in.position() + 4);
            ByteBuffer body = in.slice(in.position() + 8, size);
            skip(in, 8 + size);
            if (tag == 1) TEXTS.put(body.getLong(), StandardCharsets.UTF_8.decode(body).toString());
            if (tag == 2) CLASSES.put(body.getLong(4), TEXTS.get(body.getLong(16)));
            while (tag == 0x1c && body.hasRemaining()) entry(body);
        }
        println("sum " + sum + ", links " + LINKS.size() + ", all present " + OBJECTS.containsAll(LINKS));
        try { bean.dumpHeap("heap.hprof", true); } catch (IOException e) { println("an existing file is kept"); }

        Marker lock = new Marker(0, null);
        synchronized (lock) {
            Thread blocked = Thread.ofVirtual().name("blocked").start(() -> { synchronized (lock) {} });
            while (blocked.getState() != Thread.State.BLOCKED) Thread.sleep(1);
            Path file = Path.of("threads.txt").toAbsolutePath();
            bean.dumpThreads(file.toString(), HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN);
            String dump = Files.readString(file);
            println(Stream.of("\"blocked\" virtual BLOCKED", "waiting to lock <HeapDump$Marker", "locked <HeapDump$Marker").map(dump::contains).toList());
        }
    }
}
