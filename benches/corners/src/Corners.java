import java.lang.management.ManagementFactory;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.LongSupplier;

/** Times one corner at its usual size and at ten times that. With no argument, lists the corners. */
public final class Corners {
    /** Does {@code size} operations, and gives a checksum of their results. */
    interface Job {
        long run(int size) throws Throwable;
    }

    private record Corner(int size, Job job) {}

    private static final Map<String, Corner> ALL = new LinkedHashMap<>();
    private static final long WARM_UP = 1_000_000_000L;
    private static final long MEASUREMENT = 300_000_000L;

    static void add(String name, int size, Job job) {
        ALL.put(name, new Corner(size, job));
    }

    /** Takes {@code NAME wall|cpu}. Prints a checksum, then the nanoseconds of one operation at each size. */
    public static void main(String[] args) throws Throwable {
        NativeCalls.register();
        DynamicCalls.register();
        Stacks.register();
        Tables.register();
        Definitions.register();
        Threads.register();
        InputOutput.register();
        Library.register();
        if (args.length == 0) {
            ALL.keySet().forEach(System.out::println);
            return;
        }
        Corner corner = ALL.get(args[0]);
        LongSupplier clock =
                args[1].equals("cpu") ? ManagementFactory.getThreadMXBean()::getCurrentThreadCpuTime : System::nanoTime;
        long checksum = corner.job.run(corner.size);
        median(corner.job, corner.size, clock, WARM_UP);
        double usual = median(corner.job, corner.size, clock, MEASUREMENT);
        double large = median(corner.job, corner.size * 10, clock, MEASUREMENT);
        System.out.println(checksum + " " + usual + " " + large);
    }

    private static double median(Job job, int size, LongSupplier clock, long duration) throws Throwable {
        var times = new java.util.ArrayList<Long>();
        for (long total = 0; total < duration || times.size() < 3; total += times.getLast()) {
            long began = clock.getAsLong();
            job.run(size);
            times.add(clock.getAsLong() - began);
        }
        times.sort(null);
        return (double) times.get(times.size() / 2) / size;
    }
}
