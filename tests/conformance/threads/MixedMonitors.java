// about: Virtual, pinned and platform threads share monitors without a lost update or wake-up, across collections.

import module java.base;
import static java.lang.IO.println;

public class MixedMonitors {
    static final Object LOCK = new Object();
    static final ArrayDeque<Integer> BUFFER = new ArrayDeque<>();
    static long count, taken;
    interface Action { void run() throws Exception; }
    static class Pinned { static { increment(); } }

    static void increment() {
        for (int i = 0; i < 2000; i++) synchronized (LOCK) { synchronized (LOCK) { count++; } if (i % 97 == 0) Thread.yield(); }
    }
    static void produce() throws InterruptedException {
        for (int i = 1; i <= 500; i++) synchronized (BUFFER) { while (BUFFER.size() > 2) BUFFER.wait(); BUFFER.add(i); BUFFER.notifyAll(); }
    }
    static void consume(long timeout) throws InterruptedException {
        for (int i = 0; i < 500; i++) synchronized (BUFFER) { while (BUFFER.isEmpty()) BUFFER.wait(timeout); taken += BUFFER.remove(); BUFFER.notifyAll(); }
    }
    static Thread start(boolean virtual, Action action) {
        return (virtual ? Thread.ofVirtual() : Thread.ofPlatform()).start(() -> { try { action.run(); } catch (Exception e) { println(e.getClass().getSimpleName()); } });
    }
    static void deep(int depth, int[] mine) { if (depth > 0) deep(depth - 1, mine); else while (mine[0] == 0) LockSupport.park(); }

    public static void main(String[] args) throws Throwable {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 12; i++) threads.add(start(i % 3 > 0, MixedMonitors::increment));
        threads.add(start(true, Pinned::new));
        for (int i = 0; i < 6; i++) {
            long timeout = i % 2;
            threads.add(start(i % 3 > 0, MixedMonitors::produce));
            threads.add(start(i % 3 != 1, () -> consume(timeout)));
        }
        for (int i = 0; i < 5; i++) System.gc();
        for (Thread thread : threads) thread.join();
        println("count " + count + ", taken " + taken);

        Thread waiter = start(true, () -> { synchronized (LOCK) { LOCK.wait(); } });
        while (waiter.getState() != Thread.State.WAITING) Thread.sleep(1);
        synchronized (LOCK) { waiter.interrupt(); while (waiter.getState() != Thread.State.BLOCKED) Thread.sleep(1); }
        waiter.join();

        int[] flag = {0};
        List<Thread> parked = IntStream.range(0, 8000).mapToObj(i -> start(true, () -> deep(i % 5, flag))).toList();
        for (Thread thread : parked) while (thread.getState() != Thread.State.WAITING) Thread.sleep(1);
        System.gc();
        println("depths " + parked.stream().limit(6).map(t -> Stream.of(t.getStackTrace()).filter(f -> f.getMethodName().equals("deep")).count()).toList());
        System.gc();
        flag[0] = 1;
        for (Thread thread : parked) { LockSupport.unpark(thread); thread.join(); }
        start(true, () -> { try { deep(Integer.MAX_VALUE, flag); } catch (StackOverflowError e) { println("overflow caught"); } }).join();
    }
}
