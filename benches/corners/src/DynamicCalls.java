import java.lang.invoke.*;
import java.lang.reflect.*;
import java.util.function.IntUnaryOperator;

/**
 * Reflection, proxies and method handles, on targets that are not constants. The target changes every 64 calls: whether
 * a processor predicts two that alternate depends on where the code happens to lie, and changes the time threefold.
 */
final class DynamicCalls {
    int field;

    static int plus(int value) {
        return value + 3;
    }

    static int times(int value) {
        return value * 5;
    }

    static MethodHandle find(Class<?> holder, String name) {
        try {
            return MethodHandles.lookup().findStatic(holder, name, MethodType.methodType(int.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static void register() {
        Class<DynamicCalls> self = DynamicCalls.class;
        Corners.add("reflect-invoke", 50_000, size -> {
            Method[] methods = {self.getDeclaredMethod("plus", int.class), self.getDeclaredMethod("times", int.class)};
            long sum = 0;
            for (int i = 0; i < size; i++) sum += (Integer) methods[i >> 6 & 1].invoke(null, i);
            return sum;
        });
        Corners.add("reflect-construct-field", 50_000, size -> {
            Constructor<DynamicCalls> constructor = self.getDeclaredConstructor();
            Field field = self.getDeclaredField("field");
            long sum = 0;
            for (int i = 0; i < size; i++) {
                DynamicCalls made = constructor.newInstance();
                field.set(made, i);
                sum += field.getInt(made);
            }
            return sum;
        });
        Corners.add("reflect-look-up", 5_000, size -> {
            String[] names = {"java.util.ArrayList", "java.lang.StringBuilder", "java.util.TreeMap"};
            long sum = 0;
            for (int i = 0; i < size; i++) {
                Class<?> found = Class.forName(names[i % 3]);
                sum += found.getMethod("toString").getModifiers() + found.getInterfaces().length + found.getSimpleName().length();
            }
            return sum;
        });
        Corners.add("proxy", 50_000, size -> {
            var proxy = (IntUnaryOperator) Proxy.newProxyInstance(self.getClassLoader(),
                    new Class<?>[] {IntUnaryOperator.class}, (_, method, args) -> (Integer) args[0] + method.getName().length());
            long sum = 0;
            for (int i = 0; i < size; i++) sum += proxy.applyAsInt(i);
            return sum;
        });
        MethodHandle[] handles = new MethodHandle[2];
        Corners.add("method-handle", 50_000, size -> {
            if (handles[0] == null) {
                handles[0] = find(self, "plus");
                handles[1] = MethodHandles.filterReturnValue(handles[0], find(self, "times"));
            }
            long sum = 0;
            for (int i = 0; i < size; i++) sum += (int) handles[i >> 6 & 1].invokeExact(i) + (long) handles[0].invoke(i);
            return sum;
        });
    }
}
