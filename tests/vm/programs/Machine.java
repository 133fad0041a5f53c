/** Methods whose machine code the tests read, and a stack whose frame pointers C code follows. */
public class Machine {
    record Holder(int value) {}

    static volatile int flag;
    static Object shared;
    static final java.util.concurrent.atomic.AtomicInteger COUNT = new java.util.concurrent.atomic.AtomicInteger();

    static native long[] returnAddresses();

    static int read() {
        return flag;
    }

    static void write(int value) {
        flag = value;
    }

    static void publish(int value) {
        shared = new Holder(value);
    }

    static void exchange(int value) {
        COUNT.compareAndSet(value, value + 1);
    }

    static synchronized void locked() {
        shared = null;
    }

    static long[] inner(boolean looks) {
        return looks ? returnAddresses() : null;
    }

    static long[] outer(boolean looks) {
        return inner(looks);
    }

    public static void main(String[] args) {
        System.load(args[0]);
        long[] addresses = null;
        for (int i = 0; i < 20_000; i++) {
            write(read() + 1);
            publish(i);
            exchange(i);
            locked();
            addresses = outer(i % 100 == 99);
        }
        System.out.println(ProcessHandle.current().pid());
        for (long address : addresses) {
            System.out.println(address);
        }
    }
}
