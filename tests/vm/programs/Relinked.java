import java.lang.invoke.*;

/** Hot code calls through a site whose target changes, while parked virtual threads keep frames of older code. */
public class Relinked {
    static final MutableCallSite SITE = new MutableCallSite(MethodType.methodType(int.class, int.class));
    static final MethodHandle INVOKER = SITE.dynamicInvoker();
    static final java.util.concurrent.Semaphore GATE = new java.util.concurrent.Semaphore(0);

    static int twice(int a) {
        return a * 2;
    }

    static int negated(int a) {
        return -a;
    }

    static int call(int a, boolean waits) throws Throwable {
        GATE.acquire(waits ? 1 : 0);
        return (int) INVOKER.invokeExact(a) + 1;
    }

    public static void main(String[] args) throws Throwable {
        long sum = 0;
        var parked = new java.util.ArrayList<Thread>();
        var results = new java.util.concurrent.atomic.AtomicLong();
        for (int round = 0; round < 12; round++) {
            SITE.setTarget(MethodHandles.lookup().findStatic(Relinked.class, round % 2 == 0 ? "twice" : "negated", SITE.type()));
            for (int i = 0; i < 20_000; i++) {
                sum += call(i, false) + String.format("%d %s", i, round).length();
            }
            parked.add(Thread.startVirtualThread(() -> {
                try {
                    results.addAndGet(call(5, true));
                } catch (Throwable e) {
                    throw new AssertionError(e);
                }
            }));
        }
        GATE.release(parked.size());
        for (Thread thread : parked) {
            thread.join();
        }
        System.out.println(sum + " " + results);
    }
}
