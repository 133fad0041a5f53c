// about: A loop that only counts ends with the right values, at the ends of its type too, and coarsened locks still exclude.

import static java.lang.IO.println;

public class IdleLoops {
    static long up(int from, int to, long step) {
        int i = from, down = 5;
        long total = 3;
        for (; i < to; i++) {
            total += step;
            down -= 7;
        }
        return total * 31 + down * 17L + i;
    }

    static long strides(int from, int to) {
        int i = from, count = 0;
        for (; i >= to; i -= 11) count++;
        return (long) count << 32 ^ i;
    }

    static int wrapping(int from, int to) {
        int i = from;
        do i += 60_000; while (i <= to);
        return i;
    }

    static int nested(int rows, int columns) {
        int cells = 0;
        for (int row = 0; row < rows; row++) {
            for (int column = 0; column < columns; column++) cells += 3;
        }
        return cells;
    }

    static final class Counter {
        int value;
        synchronized void add(int amount) { value += amount; }
    }

    public static void main(String[] args) throws Exception {
        long hash = 0;
        for (int i = 0; i < 40_000; i++) {
            hash = hash * 31 + up(i % 7, i % 23, i) + strides(i % 97, i % 13) + wrapping(i, i * 9) + nested(i % 5, i % 11);
        }
        println(hash);
        println(up(Integer.MAX_VALUE - 9, Integer.MAX_VALUE, -1L << 62) + " " + up(Integer.MAX_VALUE, Integer.MIN_VALUE, 1));
        println(strides(Integer.MIN_VALUE + 40, Integer.MIN_VALUE + 11) + " " + strides(Integer.MIN_VALUE, Integer.MAX_VALUE));
        println(wrapping(Integer.MAX_VALUE - 100_000, Integer.MAX_VALUE - 20_000) + " " + nested(1000, 3000));

        var counter = new Counter();
        Runnable work = () -> {
            for (int i = 0; i < 200_000; i++) {
                counter.add(2);
                counter.add(-1);
            }
        };
        Thread other = Thread.ofPlatform().start(work);
        work.run();
        other.join();
        println(counter.value + " " + Thread.holdsLock(counter));
    }
}
