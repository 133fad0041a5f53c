// about: Lambdas, concatenations, record methods and pattern switches of every shape behave as their bootstraps specify.

import java.io.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.function.*;

public class CallSiteShapes {
    interface Marker {}
    interface Source<T> { T get(); }
    interface Text { String get(); }
    interface Both extends Source<String>, Text {}
    interface Noisy {
        String NOTE = note("interface initialised");
        void run();
        default void other() {}
        private String secret() { return "secret"; }
        default Supplier<String> reveal() { return this::secret; }
    }
    interface Saved extends Function<Integer, String>, Serializable {}
    interface CharSource { char get(); }

    record Empty() {}
    record All(boolean z, byte b, char c, short s, int i, long j, float f, double d, String text, int[] array) {}
    record Pair<A, B>(A first, B second) {}

    sealed interface Shape {}
    record Circle(double radius) implements Shape {}
    record Square(int side) implements Shape {}

    record Loud(String name) {
        @Override public String toString() { return note(name).equals("none") ? null : name; }
    }

    static String note(String text) {
        System.out.println("  " + text);
        return text;
    }

    static void show(String label, Supplier<?> work) {
        try {
            System.out.println(label + ": " + work.get());
        } catch (RuntimeException e) {
            System.out.println(label + ": " + e.getClass().getName());
        }
    }

    static double half(double value) { return value / 2; }
    static long twice(long value) { return value * 2; }
    @SuppressWarnings("unchecked") static <T> T any(Object value) { return (T) value; }
    static Runnable constant() { return () -> {}; }

    @SuppressWarnings({"unchecked", "rawtypes"})
    static void lambdas() throws Exception {
        long wide = 1L << 40;
        double real = 0.5;
        char letter = 'x';
        show("captures", () -> wide + " " + real + letter);
        show("unboxes and widens", () -> ((Function<Integer, Double>) CallSiteShapes::half).apply(3));
        show("widens a char", () -> ((Function<Character, Long>) CallSiteShapes::twice).apply('a'));
        show("widens a result", () -> ((ToDoubleFunction<String>) String::length).applyAsDouble("four"));
        show("unboxes a result", () -> ((ToIntFunction<Object>) CallSiteShapes::any).applyAsInt(7));
        show("unboxes null", () -> ((ToIntFunction<Object>) CallSiteShapes::any).applyAsInt(null));
        show("unboxes a char", () -> ((CharSource) List.of('q')::getFirst).get());
        show("casts", () -> ((Function) (Function<String, Integer>) String::length).apply(1));
        show("null receiver", () -> ((Function<String, Integer>) String::length).apply(null));
        show("constructs", () -> ((IntFunction<StringBuilder>) StringBuilder::new).apply(40).capacity());
        show("inherited", () -> ((Function<List<?>, String>) List::toString).apply(List.of(1)));
        ((LongConsumer) CallSiteShapes::twice).accept(1);
        Both both = () -> "bridged";
        show("bridges", () -> ((Source<String>) both).get() + ((Text) both).get());
        Runnable marked = (Runnable & Marker) () -> {};
        show("markers", () -> marked instanceof Marker);
        show("one instance", () -> constant() == constant());
        Noisy noisy = () -> {};
        show("private in an interface", noisy.reveal());

        Supplier<Object> capturing = () -> wide + letter;
        Class<?> type = capturing.getClass();
        System.out.println(type.getName().replaceAll("0x.*", "") + " " + type.isHidden() + " " + type.isSynthetic() + " "
                + Modifier.toString(type.getModifiers()) + " " + type.getNestHost().getName());
        System.out.println(Arrays.stream(type.getDeclaredMethods()).map(Method::getName).toList() + " "
                + Arrays.stream(type.getDeclaredFields()).map(field -> field.getName() + field.getType()).toList());

        Saved saved = value -> value + " " + wide + real;
        var bytes = new ByteArrayOutputStream();
        new ObjectOutputStream(bytes).writeObject(List.of(saved, (Saved) Integer::toHexString));
        for (Saved copy : (List<Saved>) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject()) {
            System.out.println(copy.apply(255));
        }
    }

    static void concatenations(byte b, short s, char wide, float f, Object none, String empty) {
        System.out.println("" + b + s + wide + f + none + Long.MIN_VALUE * b + (b > 0));
        System.out.println("\u00e9" + b + "\u0100" + s + "\0" + none + "\ud83d\ude00");
        System.out.println(("\u00ff" + b + "\1\2" + s).chars().boxed().toList() + " " + (b + "\u20ac").length());
        String word = "word".substring(b / 100);
        System.out.println(((word + empty) == word) + " " + (("" + word) == word) + " " + (none + empty));
        System.out.println(new Loud("first") + "," + new Loud("none") + new Loud("last"));
    }

    static void records() {
        All all = new All(true, (byte) -1, 'c', (short) -2, 3, 1L << 33, Float.NaN, -0.0, "text", null);
        All same = new All(true, (byte) -1, 'c', (short) -2, 3, 1L << 33, Float.NaN, -0.0, new String("text"), null);
        All other = new All(true, (byte) -1, 'c', (short) -2, 3, 1L << 33, Float.NaN, 0.0, "text", null);
        System.out.println(all + " " + all.hashCode() + " " + all.equals(same) + all.equals(other) + all.equals(null));
        record Local(long only) {}
        System.out.println(new Empty() + " " + new Empty().hashCode() + new Empty().equals(new Empty()) + new Local(1));
        System.out.println(new Local(1).equals(new Local(1L << 32 | 1)) + " " + new Pair<>(new Loud("a"), new Loud("b")));
    }

    static String match(Object value) {
        return switch (value) {
            case null -> "null";
            case Circle circle when circle.radius() > 1 -> "large circle";
            case Circle circle -> "circle";
            case Shape shape -> "shape";
            case int[] array -> "array";
            case String text -> switch (text) {
                case "one" -> "1";
                case String rest when rest.isEmpty() -> "empty";
                default -> "text";
            };
            default -> "other";
        };
    }

    static int assigned(String first, String second) {
        second = first;
        return second.length();
    }

    public static void main(String[] args) throws Exception {
        lambdas();
        concatenations((byte) -7, (short) 300, '\u4e16', 1e10f, null, "");
        records();
        for (Object value : new Object[] {null, new Circle(2), new Circle(1), new Square(1), new int[0], "one", "", "x", 1}) {
            System.out.println(match(value));
        }
        List<Runnable> failing = List.of(() -> assigned(null, ""), () -> ((Function<String, ?>) text -> text.trim()).apply(null),
                () -> ((Function<String, ?>) String::trim).apply(null));
        for (Runnable work : failing) {
            try {
                work.run();
            } catch (NullPointerException e) {
                System.out.println(e.getMessage());
            }
        }
    }
}
