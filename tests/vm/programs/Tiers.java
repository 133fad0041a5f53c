/** A long loop that calls a small method, and at its end meets a receiver of a new class. */
public class Tiers {
    interface Shape {
        int size();
    }

    record Square(int side) implements Shape {
        public int size() {
            return side * side;
        }
    }

    record Point(int x, int y) {}

    static final int[] TABLE = new int[100];
    static Point escaped;

    static {
        java.util.Arrays.setAll(TABLE, i -> i * i);
    }

    static int measure(Shape shape) {
        return shape.size() + 1;
    }

    static int mostlyLocal(int i) {
        Point point = new Point(i, i + 1);
        if (i % 1000 == 0) {
            escaped = point;
        }
        return point.x() + point.y();
    }

    static long allocatedBy(int calls) {
        var threads = (com.sun.management.ThreadMXBean) java.lang.management.ManagementFactory.getThreadMXBean();
        long before = threads.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < calls; i++) {
            mostlyLocal(i);
        }
        return threads.getCurrentThreadAllocatedBytes() - before;
    }

    public static void main(String[] args) {
        if (args.length > 0) {
            allocatedBy(100_000);
            System.out.println(allocatedBy(1_000_000) + " " + escaped.x());
            return;
        }
        long sum = TABLE[9];
        for (int i = 0; i < 200_000; i++) {
            sum += measure(new Square(i & 7));
        }
        System.out.println(sum + measure(() -> 4));
    }
}
