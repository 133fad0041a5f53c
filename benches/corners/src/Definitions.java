import static java.lang.constant.ConstantDescs.CD_int;

import java.lang.classfile.ClassFile;
import java.lang.constant.*;
import java.lang.invoke.MethodHandles;
import java.util.*;

/** Defining, verifying and running classes that are made at run time. */
final class Definitions extends ClassLoader {
    private static final Map<Integer, byte[]> MADE = new HashMap<>();

    /** A class whose method {@code run} has this many branches. */
    private static byte[] bytes(int branches) {
        var type = MethodTypeDesc.of(CD_int, CD_int);
        return MADE.computeIfAbsent(branches, _ -> ClassFile.of().build(ClassDesc.of("Made"), made -> made
                .withFlags(ClassFile.ACC_PUBLIC)
                .withMethodBody("run", type, ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC, code -> {
                    for (int i = 0; i < branches; i++) {
                        code.iload(0).loadConstant(1 << i % 7).iand().ifThen(then -> then.iinc(0, 37)).iinc(0, i % 100);
                    }
                    code.iload(0).ireturn();
                })));
    }

    private static Class<?> define(int branches) {
        return new Definitions().defineClass("Made", bytes(branches), 0, bytes(branches).length);
    }

    private static int run(Class<?> made) throws Exception {
        return (Integer) made.getMethod("run", int.class).invoke(null, 5);
    }

    static void register() {
        Corners.add("define-class", 100, size -> {
            long sum = 0;
            for (int i = 0; i < size; i++) sum += run(define(10));
            return sum;
        });
        Corners.add("define-hidden-class", 100, size -> {
            long sum = 0;
            for (int i = 0; i < size; i++) sum += run(MethodHandles.lookup().defineHiddenClass(bytes(10), true).lookupClass());
            return sum;
        });
        Corners.add("large-method-first-call", 400, size -> run(define(size)));
        Map<Integer, java.lang.reflect.Method> methods = new HashMap<>();
        Corners.add("large-method-hot", 400, size -> {
            if (!methods.containsKey(size)) methods.put(size, define(size).getMethod("run", int.class));
            int value = 0;
            for (int i = 0; i < 100; i++) value += (Integer) methods.get(size).invoke(null, i);
            return value;
        });
    }
}
