// about: Method.invoke and Constructor.newInstance convert, dispatch and fail alike for every shape of member.

import module java.base;
import static java.lang.IO.println;

public class ReflectiveCalls {
    interface Greeter {
        default String greet() { return "default " + secret(); }
        private String secret() { return "private"; }
        static String helper(int x) { return "static " + x; }
    }
    static class Base implements Greeter {
        final String made;
        Base() { made = "none"; }
        private Base(long a, String b) { made = a + b; }
        Base(byte a, short b, char c, float d, double e) { made = "" + a + b + c + d + e; }
        Base(boolean fail) { throw new ClassCastException("own"); }
        String who() { return "base"; }
        private String hidden() { return "base's own"; }
        @Override public String toString() { return made; }
    }
    static class Derived extends Base {
        @Override String who() { return "derived"; }
        private String hidden() { return "derived's own"; }
    }
    static class Broken { static { if (true) throw new IllegalStateException(); } static void run() {} }
    public static class Template { public static String name() { return "template" + ((Supplier<Integer>) () -> 1).get(); } }

    static boolean z(boolean x) { return x; }
    static byte b(byte x) { return x; }
    static short s(short x) { return x; }
    static char c(char x) { return x; }
    static int i(int x) { return x; }
    static long j(long x) { return x; }
    static float f(float x) { return x; }
    static double d(double x) { return x; }
    static String text(CharSequence x) { return "text " + x; }
    static String array(int[] x) { return Arrays.toString(x); }
    static void nothing() {}
    static String many(long a, Greeter b, double c, int d, String... rest) { return a + " " + b + " " + c + " " + d + Arrays.toString(rest); }
    static void ownNull(Object x) { x.hashCode(); }
    static String ownCast(Object x) { return (String) x; }
    static Class<?> caller() { return StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE).getCallerClass(); }
    static List<String> trace() { return Stream.of(new Throwable().getStackTrace()).limit(3).map(StackTraceElement::getMethodName).toList(); }

    static String outcome(Callable<Object> action) {
        try {
            Object result = action.call();
            return result == null ? "null" : result.getClass().getSimpleName() + " " + result;
        } catch (Throwable t) {
            return t.getClass().getSimpleName() + (t.getCause() == null ? "" : "<" + t.getCause().getClass().getSimpleName());
        }
    }

    static void call(Class<?> holder, String name, Object receiver, Object... arguments) {
        Method method = Stream.of(holder.getDeclaredMethods()).filter(m -> m.getName().equals(name)).findFirst().get();
        method.trySetAccessible();
        println(name + ": " + outcome(() -> method.invoke(receiver, arguments)));
    }

    static void useHiddenClass() throws Exception {
        byte[] bytes = ClassLoader.getSystemResourceAsStream("ReflectiveCalls$Plain.class").readAllBytes();
        Class<?> hidden = MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass();
        println("hidden " + hidden.getMethod("name").invoke(hidden.getConstructor().newInstance()));
    }
    public static class Plain { public String name() { return "plain"; } }

    public static void main(String[] args) throws Exception {
        Class<?> self = ReflectiveCalls.class;
        for (String name : List.of("z", "b", "s", "c", "i", "j", "f", "d", "text", "array"))
            for (Object value : new Object[] {true, (byte) -2, (short) -3, 'x', -5, 6L, 7.5f, 8.5, "nine", new BigDecimal(10), new int[1], null})
                call(self, name, null, new Object[] {value});
        call(self, "nothing", "ignored", (Object[]) null);
        call(self, "nothing", null, 1);
        call(self, "i", null);
        call(self, "many", null, 1, new Base(), 2f, 'a', new String[] {"r"});
        call(self, "many", null, 1, "no greeter", 2f, 'a', null);
        call(self, "many", null, 1, null, null, 'a', null);
        call(self, "many", null, 1, null, 2f, 'a');
        call(self, "ownNull", null, new Object[1]);
        call(self, "ownCast", null, 1);
        call(self, "caller", null);
        call(self, "trace", null);
        for (Object receiver : new Object[] {new Base(), new Derived(), "stranger", null}) {
            call(Base.class, "who", receiver);
            call(Base.class, "hidden", receiver);
            call(Greeter.class, "greet", receiver);
            call(Greeter.class, "secret", receiver);
        }
        call(Greeter.class, "helper", null, 3);
        call(Broken.class, "run", null);
        call(Broken.class, "run", null);
        call(Template.class, "name", null);
        call(Object.class, "getClass", new int[0]);
        call(MethodHandle.class, "invokeExact", MethodHandles.constant(int.class, 1), (Object) new Object[0]);
        println(outcome(() -> Class.class.getMethod("forName", String.class).invoke(null, "ReflectiveCalls")));
        println(outcome(() -> MethodHandles.class.getMethod("lookup").invoke(null)));

        Object[][] lists = {{}, {1, "b"}, {1.0, "b"}, {null, "b"}, {(byte) 1, (byte) 2, 'c', 4L, 5f}, {1, 2, 3, 4, 5}, {true}};
        Constructor<?>[] constructors = Base.class.getDeclaredConstructors();
        Arrays.sort(constructors, Comparator.comparingInt(Constructor::getParameterCount));
        for (Constructor<?> constructor : constructors)
            for (Object[] list : lists) println("new: " + outcome(() -> constructor.newInstance(list)));
        println(outcome(() -> Broken.class.getDeclaredConstructor().newInstance()));
        useHiddenClass();
    }
}
