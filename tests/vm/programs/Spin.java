/** Spends its time in one method, which it calls as often as its argument says. */
public class Spin {
    static long hot(long x) {
        for (int i = 0; i < 20_000; i++) {
            x = (x ^ x >>> 31) * 0x9e3779b97f4a7c15L + i;
        }
        return x;
    }

    static long middle(long x) {
        return hot(x) + 1;
    }

    public static void main(String[] args) {
        long x = 1;
        for (int i = Integer.parseInt(args[0]); i > 0; i--) x = middle(x);
        System.out.println(x);
    }
}
