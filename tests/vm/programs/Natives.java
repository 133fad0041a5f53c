import java.lang.foreign.*;
import java.lang.invoke.*;
import java.nio.*;
import java.util.*;
import static java.lang.IO.println;
import static java.lang.foreign.ValueLayout.*;

/** Calls natives.c through JNI and through the foreign function API. */
public class Natives {
    static long counter = 5;
    float ratio = 1.5f;
    String label = "start";

    Natives() {}
    Natives(String label, float ratio) { this.label = label; this.ratio = ratio; }
    String who() { return "base"; }
    static class Derived extends Natives { String who() { return "derived"; } }

    static String describe(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object o,
                           double d1, double d2, double d3, double d4, double d5, double d6, float f7) {
        System.gc();
        return List.of(z, b, (int) c, s, i, j, f, d, o, d1, d2, d3, d4, d5, d6, f7).toString();
    }
    static void fail() { throw new IllegalStateException("from Java"); }
    static void greet() { println("attached " + Thread.currentThread().getName() + " " + Thread.currentThread().isDaemon()); }

    static native String callBack(Object object);
    static native double sum(byte a, char b, short c, int d, long e, int f, int g, int h, int i, int j, int k, int l, int m, int n, int o, int p,
                             float q, double r, double s, double t, double u, double v, double w, double x, float y);
    static native byte narrow(int value);
    static native int over_loaded(int value);
    static native int over_loaded(String[] values);
    native Object fields(Natives other);
    static native String reverse(String text);
    static native void arrays(int[] copied, double[] pinned);
    static native Object[] errors();
    static native boolean references(Object kept);
    static native ByteBuffer buffer(ByteBuffer direct);
    static native void fromThread();
    static native boolean locks(Object lock);
    static native Object reflected(java.lang.reflect.Method method);
    static native int registered();
    static native Object same(Object textOrNull);
    static native void crash(long address);
    static native void missing(int[] values);

    static MemorySegment swap(MemorySegment pair) {
        return Arena.ofAuto().allocateFrom(JAVA_DOUBLE, pair.get(JAVA_DOUBLE, 8), pair.get(JAVA_DOUBLE, 0));
    }
    static MemorySegment spread(long a, long b, long c, long d, long e, long f, long g, long h, int i, float j) {
        return Arena.ofAuto().allocateFrom(JAVA_LONG, a + b + c + d, e + f + g + h, i, (long) j);
    }

    /** Calls each native until it has a wrapper, and then some more. */
    static void hot() throws Throwable {
        var linker = Linker.nativeLinker();
        var scale = linker.downcallHandle(linker.defaultLookup().findOrThrow("ldexp"), FunctionDescriptor.of(JAVA_DOUBLE, JAVA_DOUBLE, JAVA_INT));
        var divide = linker.downcallHandle(linker.defaultLookup().findOrThrow("ldiv"),
            FunctionDescriptor.of(MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG), JAVA_LONG, JAVA_LONG));
        Set<String> results = new TreeSet<>();
        for (int round = 0; round < 400; round++) {
            if (round == 350) Thread.sleep(200);
            round(results, scale, divide);
        }
        println(results);
    }

    static void round(Set<String> results, MethodHandle scale, MethodHandle divide) throws Throwable {
        results.add(callBack("hot"));
        results.add("" + sum((byte) -1, '\uffff', (short) -3, 4, 5L << 32, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, .5f, 18, 19, 20, 21, 22, 23, 24, .25f));
        results.add(narrow(0x1ff) + " " + over_loaded(new String[3]) + " " + reverse("abc") + " " + locks(new Object()));
        results.add(((Natives) new Natives().fields(new Derived())).label + references(new Object()));
        for (int i = 0; i < 4; i++) {
            results.add((double) scale.invokeExact(1.5, i) + " " + ((MemorySegment) divide.invoke(Arena.ofAuto(), 7L, 2L)).get(JAVA_LONG, 8));
        }
        try {
            results.add("" + same(null) + same("same"));
            same(1);
        } catch (IllegalStateException e) {
            results.add(Arrays.stream(e.getStackTrace()).map(StackTraceElement::getMethodName).toList().toString());
        }
    }

    public static void main(String[] args) throws Throwable {
        System.load(args[0]);
        if (args.length > 1) crash(16);
        println(callBack("object"));
        println(sum((byte) -1, '\uffff', (short) -3, 4, 5L << 32, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, .5f, 18, 19, 20, 21, 22, 23, 24, .25f));
        println(narrow(0x1ff) + " " + over_loaded(1) + " " + over_loaded(new String[3]) + " " + registered());
        Natives self = new Natives(), made = (Natives) self.fields(new Derived());
        println(counter + " " + self.ratio + " " + self.label + " " + made.label + " " + made.ratio);
        println(reverse("a\u0000\u00e9\u20ac").chars().boxed().toList());
        int[] copied = {1, 2, 3};
        double[] pinned = {1, 2};
        arrays(copied, pinned);
        println(Arrays.toString(copied) + Arrays.toString(pinned));
        for (Object error : errors()) println(error.getClass().getName());
        println("references " + references(new Object()) + ", locks " + locks(new Object()));
        println(buffer(ByteBuffer.allocateDirect(8).put(3, (byte) 9)).get(1));
        println(reflected(Natives.class.getDeclaredMethod("who")));
        fromThread();
        hot();
        try { missing(null); } catch (UnsatisfiedLinkError e) { println(e.getMessage()); }
        try { System.load(args[0] + ".missing"); } catch (UnsatisfiedLinkError e) { println("no library"); }

        Linker linker = Linker.nativeLinker();
        var swap = FunctionDescriptor.of(MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_DOUBLE), MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_DOUBLE));
        var spread = FunctionDescriptor.of(MemoryLayout.structLayout(MemoryLayout.sequenceLayout(4, JAVA_LONG)),
            JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_FLOAT);
        try (Arena arena = Arena.ofShared()) {
            var swapStub = linker.upcallStub(MethodHandles.lookup().findStatic(Natives.class, "swap", swap.toMethodType()), swap, arena);
            var spreadStub = linker.upcallStub(MethodHandles.lookup().findStatic(Natives.class, "spread", spread.toMethodType()), spread, arena);
            var call = linker.downcallHandle(SymbolLookup.loaderLookup().findOrThrow("upcalls"), FunctionDescriptor.of(JAVA_DOUBLE, ADDRESS, ADDRESS));
            println(call.invoke(swapStub, spreadStub));
            var result = (MemorySegment) linker.downcallHandle(spreadStub, spread).invoke(arena, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, -9, 10f);
            println(Arrays.toString(result.toArray(JAVA_LONG)));
        }
    }
}
