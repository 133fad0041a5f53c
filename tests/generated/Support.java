import java.util.*;

/** The data that generated methods work on, and the loop that runs them. */
class Support {
    interface Method {
        long run(int a, int b, P p);
    }

    static class P {
        int x;
        long y;
        byte b;
        P next;

        P(int x, long y) {
            this.x = x;
            this.y = y;
        }

        int get() { return x; }
        long sum() { return x + y + b + (next == null ? 0 : next.x); }
        boolean test(int limit) { return x > 0 && x < limit || y == 3; }
        P plus(P other) { return new P(x + other.x, y - other.y); }
        P orSelf() { return next == null ? this : next; }
        synchronized void add(int amount) { x += amount; }
    }

    static class Q extends P {
        Q(int x) { super(x, 1); }
        @Override int get() { return x * 3; }
    }

    static final class R extends P {
        R(P inner) { super(1, 2); next = inner; }
        @Override int get() { return next.x + 1; }
    }

    static int[] ia0, ia1;
    static long[] la0, la1;
    static double[] da0, da1;
    static float[] fa0, fa1;
    static byte[] ba0, ba1;
    static short[] sa0, sa1;
    static char[] ca0, ca1;
    static List<Integer> list = new ArrayList<>(List.of(3, 1, 400, 1, 5, 9, 2, 6));
    static P kept;
    static long total;

    static long bits(double value) {
        return Double.doubleToLongBits(value);
    }

    /** The arrays of a pair are the same one if {@code aliased}. */
    static void reset(Random random, int length, boolean aliased) {
        for (int round = 0; round < 2; round++) {
            ia1 = ia0; la1 = la0; da1 = da0; fa1 = fa0; ba1 = ba0; sa1 = sa0; ca1 = ca0;
            if (round == 1 && aliased) return;
            ia0 = new int[length]; la0 = new long[length]; da0 = new double[length]; fa0 = new float[length];
            ba0 = new byte[length]; sa0 = new short[length]; ca0 = new char[length];
            for (int i = 0; i < length; i++) {
                int value = random.nextInt() >> random.nextInt(32);
                ia0[i] = value; la0[i] = value * 12345L; da0[i] = value / 7.0; fa0[i] = value / 3f;
                ba0[i] = (byte) value; sa0[i] = (short) value; ca0[i] = (char) value;
            }
        }
    }

    static void drive(Method... methods) {
        for (int index = 0; index < methods.length; index++) {
            Random random = new Random(index);
            long hash = total = 0;
            kept = new P(0, 0);
            for (int round = 0; round < 12; round++) {
                boolean wild = round >= 7;
                reset(random, round == 10 ? 45 : 150, round == 9);
                for (int i = 0; i < (wild ? 100 : 400); i++) {
                    int a = wild && i % 3 == 0 ? random.nextInt() : random.nextInt(64);
                    int b = wild && i % 5 == 0 ? random.nextInt(200) - 100 : random.nextInt(8);
                    P p = wild && i % 7 == 0 ? (i % 14 == 0 ? new Q(b) : null) : new P(a, b);
                    try {
                        hash = hash * 31 + methods[index].run(a, b, p);
                    } catch (RuntimeException e) {
                        hash = hash * 31 + e.getClass().getName().length();
                    }
                    hash += total + (kept == null ? 0 : kept.sum()) + (p == null || Thread.holdsLock(p) ? 0 : p.sum());
                }
                hash += Arrays.deepHashCode(new Object[] {ia0, ia1, la0, la1, da0, da1, fa0, fa1, ba0, ba1, sa0, sa1, ca0, ca1});
            }
            System.out.println(index + " " + hash);
        }
    }
}
