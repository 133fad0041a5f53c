import java.util.List;

/** One method for each pass of the compiler. */
public class Passes {
    static final class Cell {
        int value;
        int[] items = new int[64];

        synchronized void increment() {
            value++;
        }
    }

    record Pair(int a, int b) {}

    static Object sink;

    static int building(int a) {
        return isSmall(a) ? 1 : a * 2;
    }

    static boolean isSmall(int a) {
        return a >= 0 && a < 40;
    }

    static int numbering(Cell cell, int a) {
        cell.value = a + 1;
        return cell.value + (a + 1) + cell.items.length * cell.items.length;
    }

    static int escape(int a) {
        Pair pair = new Pair(0, 1);
        for (int i = 0; i < a; i++) {
            pair = new Pair(pair.b, pair.a + pair.b);
        }
        if (a == 7) {
            sink = pair;
            return 0;
        }
        return pair.a;
    }

    static Pair meeting(int a) {
        return a < 30 ? new Pair(a, a) : new Pair((int) System.nanoTime(), a);
    }

    static int conversion(int a) {
        return (a & 1) == 0 ? a >> 1 : a + 3;
    }

    static int hoisting(Cell cell, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            sum = sum * 31 + cell.items[i + 1];
        }
        return sum;
    }

    static void coarsening(Cell cell) {
        cell.increment();
        cell.increment();
    }

    static int counting(int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            sum += 3;
        }
        return sum;
    }

    static void consume(int a) {
        sink = null;
    }

    static void consumed(int a) {
        consume(a * a);
    }

    static Integer boxes(int a) {
        return a;
    }

    static void unrolling(int[] items) {
        for (int i = 0; i < items.length; i++) {
            items[i] += 5;
        }
    }

    public static void main(String[] args) {
        Cell cell = new Cell();
        for (int i = 0; i < 20_000; i++) {
            int a = i % 60;
            sink = List.of(building(a), numbering(cell, a), escape(a), conversion(a), hoisting(cell, a), boxes(i));
            sink = meeting(a);
            unrolling(cell.items);
            coarsening(cell);
            consumed(counting(a));
        }
    }
}
