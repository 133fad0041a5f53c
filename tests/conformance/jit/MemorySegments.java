// about: Loops over memory segments, whose checks are made in advance, still stop at a bad access or a closed arena.

import module java.base;
import static java.lang.IO.println;
import static java.lang.foreign.ValueLayout.*;

public class MemorySegments {
    static long sum(MemorySegment numbers, long base, long from, long to) {
        long sum = 0, index = from;
        try {
            for (; index < to; index++) sum += numbers.get(JAVA_INT, base + index * 4);
            return sum;
        } catch (IndexOutOfBoundsException | IllegalArgumentException | IllegalStateException e) {
            println(e.getClass().getSimpleName() + " at " + index + " after " + sum);
            return -1;
        }
    }

    static void fill(MemorySegment numbers, int count) {
        for (int i = 0; i < count; i++) numbers.setAtIndex(JAVA_INT, i, i * 3);
    }

    /** Reads until the arena is closed. Its memory is unmapped then, so a late read would end the process. */
    static void spin(MemorySegment numbers, long rounds) {
        for (long i = 0; i < rounds; i++) total += numbers.get(JAVA_INT, (i & 0xfffff) * 4);
    }

    static long total;

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 5; round++) {
            Arena arena = Arena.ofShared();
            MemorySegment numbers = arena.allocate(40 << 20, 4);
            for (int i = 0; i < 300; i++) spin(numbers, 200);
            var reader = new FutureTask<Void>(() -> spin(numbers, Long.MAX_VALUE), null);
            new Thread(reader).start();
            Thread.sleep(200);
            arena.close();
            try {
                reader.get();
            } catch (ExecutionException e) {
                println(e.getCause().getClass().getSimpleName());
            }
        }
        for (MemorySegment numbers : List.of(Arena.global().allocate(JAVA_INT, 500), MemorySegment.ofArray(new int[500]))) {
            long sum = 0;
            for (int round = 0; round < 2500; round++) {
                fill(numbers, 500);
                sum += sum(numbers, 8, 1, 400);
            }
            long[][] cases = {{8, 1, 499}, {8, -3, 9}, {2, 0, 99}, {0, 7, 3}, {-(4L << 32), 1L << 32, (1L << 32) + 90},
                {Long.MAX_VALUE - 3, 0, 99}, {Long.MIN_VALUE, 1L << 61, (1L << 61) + 50}, {0, 0, Long.MAX_VALUE}};
            for (long[] each : cases) println(sum + sum(numbers, each[0], each[1], each[2]));
        }
    }
}
