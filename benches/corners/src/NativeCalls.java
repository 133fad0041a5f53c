import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.*;
import java.lang.invoke.*;

/** Calls to C and back, through JNI and the foreign function API. The C side is corners.c. */
final class NativeCalls {
    static void register() {
        Corners.add("jni-call", 100_000, size -> {
            int sum = 0;
            for (int i = 0; i < size; i++) sum = Jni.add(sum, i);
            return sum;
        });
        Corners.add("jni-callback", 20_000, size -> new Jni().callBack(size));
        Corners.add("jni-fields", 50_000, size -> new Jni().bump(size));
        Corners.add("jni-arrays-strings", 10_000, size -> {
            int[] numbers = new int[64];
            long sum = 0;
            for (int i = 0; i < size; i++) {
                numbers[i & 63] = i;
                sum += Jni.sum(numbers) + Jni.echo("a short text").length();
            }
            return sum;
        });
        Corners.add("foreign-call", 100_000, size -> {
            int sum = 0;
            for (int i = 0; i < size; i++) sum = (int) Foreign.ADD.invokeExact(sum, i);
            return sum;
        });
        Corners.add("foreign-upcall", 20_000, size -> (int) Foreign.REPEAT.invokeExact(Foreign.TWICE, size));
        Corners.add("foreign-memory", 100_000, size -> {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment numbers = arena.allocate(JAVA_INT, size);
                long sum = 0;
                for (int i = 0; i < size; i++) numbers.setAtIndex(JAVA_INT, i, i * 7);
                for (int i = 0; i < size; i++) sum += numbers.getAtIndex(JAVA_INT, i);
                return sum;
            }
        });
    }
}

final class Jni {
    static {
        System.loadLibrary("corners");
    }

    int count;

    static native int add(int a, int b);

    static native long sum(int[] numbers);

    static native String echo(String text);

    native int callBack(int times);

    native int bump(int times);

    int next(int value) {
        return value * 2 + 1;
    }
}

final class Foreign {
    static final MethodHandle ADD = downcall("add", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT));
    static final MethodHandle REPEAT = downcall("repeat", FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_INT));
    static final MemorySegment TWICE = Linker.nativeLinker().upcallStub(
            DynamicCalls.find(Foreign.class, "twice"), FunctionDescriptor.of(JAVA_INT, JAVA_INT), Arena.global());

    private static MethodHandle downcall(String name, FunctionDescriptor type) {
        System.loadLibrary("corners");
        return Linker.nativeLinker().downcallHandle(SymbolLookup.loaderLookup().findOrThrow(name), type);
    }

    static int twice(int value) {
        return value * 2 + 1;
    }
}
