// about: An argument that its callee has let go of is collected, so walking a lazy list doesn't keep its head.
// flags: -Xmx32m

public class DroppedArguments {
    static final class Link {
        final byte[] load = new byte[1000];
        final int rest;
        Link next;

        Link(int rest) { this.rest = rest; }

        Link next() { return rest == 0 ? null : (next = new Link(rest - 1)); }
    }

    static long walk(Link link) {
        long sum = 0;
        for (; link != null; link = link.next()) sum += link.rest;
        return sum;
    }

    /** Hands a local on and clears it, as Clojure's compiler does. */
    static Link handOver(Link link, Object cleared) { return link; }

    static long forward(Link link) { return walk(handOver(link, link = null)); }

    static long guarded(Link link) {
        try {
            return forward(handOver(link, link = null));
        } catch (IllegalStateException e) {
            return -1;
        }
    }

    static long rarelyCalled(int length) { return guarded(new Link(length)); }

    public static void main(String[] args) throws Throwable {
        // Each long list is three times the heap. Between them the callees get hot, and their callers don't.
        for (int round = 0; round < 5; round++) {
            System.out.println(walk(new Link(100_000)) + " " + forward(new Link(100_000)) + " " + rarelyCalled(100_000));
            for (int i = 0; i < 20 << 3 * round; i++) guarded(new Link(1));
            Thread.sleep(20);
        }
    }
}
