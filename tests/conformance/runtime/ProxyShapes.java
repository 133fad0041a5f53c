// about: Proxy classes merge their interfaces' methods, box, cast and wrap exceptions as java.lang.reflect.Proxy specifies.

import module java.base;
import java.lang.reflect.Proxy;
import static java.lang.IO.println;

public class ProxyShapes {
    public interface Kinds { String all(boolean z, byte b, short s, char c, int i, long j, float f, double d, int[] a, String... rest); }
    public interface Results { boolean z(); byte b(); short s(); char c(); int i(); long j(); float f(); double d(); int[][] a(); void v(); }
    public interface Reads { Object get() throws IOException, TimeoutException; static void helper() {} }
    public interface Finds { Object get() throws FileNotFoundException, InterruptedException; boolean equals(Object other); }
    public interface Narrow extends Reads { String get(); default String twice() { return get() + get(); } }
    public interface Anything { void run() throws Throwable; Object clone(); }
    public interface Counts { int get(); }
    public interface Numbers { Number get(); }
    public interface Left extends Reads {}
    public interface Right extends Reads { default Object get() { return "right"; } }
    public interface Both extends Left, Right {}
    interface Internal { Secret reveal(Secret secret); }
    private static class Secret {}

    static Object proxy(InvocationHandler handler, Class<?>... interfaces) {
        return Proxy.newProxyInstance(ProxyShapes.class.getClassLoader(), interfaces, handler);
    }

    interface Action { Object run() throws Throwable; }
    static void show(String name, Action action) {
        try { println(name + ": " + action.run()); } catch (Throwable t) { println(name + ": " + t.getClass().getSimpleName() + " " + t.getCause()); }
    }

    static String describe(Class<?> c) {
        return Modifier.toString(c.getModifiers()) + " " + c.getModule().isNamed() + Stream.of(c.getDeclaredMethods())
            .map(m -> "\n  " + Modifier.toString(m.getModifiers()) + " " + m.getReturnType().getSimpleName() + " " + m.getName() + " " + m.isVarArgs()
                + Stream.of(m.getExceptionTypes()).map(Class::getSimpleName).sorted().toList())
            .sorted().collect(Collectors.joining());
    }

    public static void main(String[] args) throws Exception {
        InvocationHandler names = (self, method, in) -> method.getDeclaringClass().getSimpleName() + "." + method.getName() + Arrays.deepToString(in);
        Class<?>[][] shapes = {{}, {Kinds.class}, {Results.class}, {Reads.class, Finds.class}, {Narrow.class, Finds.class}, {Anything.class},
            {Both.class}, {Internal.class}, {Reads.class, Counts.class}, {Narrow.class, Numbers.class}, {Reads.class, Reads.class}, {String.class}};
        for (Class<?>[] shape : shapes) show(Stream.of(shape).map(Class::getSimpleName).toList().toString(), () -> describe(proxy(names, shape).getClass()));

        show("arguments", () -> ((Kinds) proxy(names, Kinds.class)).all(true, (byte) -1, (short) -2, 'c', 4, 5L << 40, 6.5f, 7.5, new int[] {8}, "nine"));
        show("object's own", () -> proxy(names, Finds.class).toString());
        show("first interface", () -> ((Finds) proxy(names, Reads.class, Finds.class)).get());
        show("most specific", () -> ((Reads) proxy(names, Both.class)).get());
        show("covariant", () -> ((Reads) proxy(names, Narrow.class)).get());
        show("package access", () -> ((Internal) proxy((self, method, in) -> in[0], Internal.class)).reveal(new Secret()).getClass());
        show("default", () -> ((Narrow) proxy((self, m, in) -> m.getName().equals("twice") ? InvocationHandler.invokeDefault(self, m) : "x", Narrow.class)).twice());
        for (Object result : new Object[] {true, (byte) 1, (short) 2, 'c', 4, 5L, 6f, 7d, new int[0][], null}) {
            Results r = (Results) proxy((self, method, in) -> result, Results.class);
            for (Action action : List.<Action>of(r::z, r::b, r::s, r::c, r::i, r::j, r::f, r::d, () -> r.a().length, () -> { r.v(); return "void"; }))
                show("result", action);
        }
        for (Throwable thrown : List.of(new FileNotFoundException(), new EOFException(), new InterruptedException(), new IllegalStateException(), new AssertionError(), new Throwable())) {
            Object both = proxy((self, method, in) -> { throw thrown; }, Reads.class, Finds.class, Anything.class);
            show("merged throws", ((Reads) both)::get);
            show("throws anything", () -> { ((Anything) both).run(); return null; });
        }
        Method lookup = proxy(names, Internal.class).getClass().getDeclaredMethod("proxyClassLookup", MethodHandles.Lookup.class);
        lookup.setAccessible(true);
        show("another's lookup", () -> lookup.invoke(null, MethodHandles.lookup()));
    }
}
