// about: The metadata of dead loaders and hidden classes is reused; its limit is an error that can be survived.
// flags: -XX:MaxMetaspaceSize=48m

import module java.base;
import static java.lang.IO.println;

public class MetadataReuse {
    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }
    static final ClassDesc NAME = ClassDesc.of("Generated");

    /** A class of about 50 KB whose `getAsInt` gives `value`. */
    static byte[] generate(int value) {
        return ClassFile.of().build(NAME, type -> {
            type.withInterfaceSymbols(ClassDesc.of("java.util.function.IntSupplier")).constantPool().utf8Entry(value + "x".repeat(50_000));
            type.withMethodBody("<init>", ConstantDescs.MTD_void, 1, code -> code.aload(0).invokespecial(ConstantDescs.CD_Object, "<init>", ConstantDescs.MTD_void).return_());
            type.withMethodBody("getAsInt", MethodTypeDesc.of(ConstantDescs.CD_int), 1, code -> code.loadConstant(value).ireturn());
        });
    }
    static IntSupplier make(int value, boolean hidden) throws Exception {
        Class<?> type = hidden ? MethodHandles.lookup().defineHiddenClass(generate(value), true).lookupClass() : new Loader().define(generate(value));
        return (IntSupplier) type.getConstructor().newInstance();
    }
    static long call(IntSupplier supplier, int times) { long sum = 0; for (int i = 0; i < times; i++) sum += supplier.getAsInt(); return sum; }
    static boolean released(Object argument) {
        Reference<Object> reference = new WeakReference<>(argument);
        argument = null;
        System.gc();
        return reference.refersTo(null);
    }

    public static void main(String[] args) throws Throwable {
        println("an argument is the callee's to drop " + released(new Object()));
        for (boolean hidden : new boolean[] {false, true}) {
            IntSupplier first = make(-1, hidden);
            long sum = 0;
            for (int i = 0; i < 2000; i++) sum += call(make(i, hidden), i % 400 == 0 ? 100_000 : 10);
            println("hidden " + hidden + ": sum " + sum + ", first " + first.getAsInt());
        }
        byte[] wide = ClassFile.of().build(NAME, type -> { for (int i = 0; i < 2000; i++) type.withMethodBody("m" + i, ConstantDescs.MTD_void, 9, CodeBuilder::return_); });
        List<Class<?>> classes = new ArrayList<>();
        try { while (true) classes.add(new Loader().define(wide)); } catch (OutOfMemoryError e) { classes = null; println(e.getMessage()); }
        println("afterwards " + make(7, false).getAsInt());
    }
}
