// about: Randomly damaged class files get HotSpot's verdict, and those that verify compute HotSpot's results.
// flags: -Xmx128m

import module java.base;
import java.lang.classfile.instruction.*;
import static java.lang.IO.println;

public class Mutants {
    /** It has no loop, so a mutant whose branches all go forwards ends. */
    public static class Subject implements IntFunction<Object> {
        static final String NAME = "subject";
        static long total = 7;
        protected int count;
        volatile double ratio;
        byte small;
        boolean flag;
        Object other;

        public Subject() { this(3, NAME); }
        private Subject(int count, Object other) { this.count = count > 2 ? count : -count; this.other = other; }

        public Object apply(int x) {
            return new StringBuilder().append(numbers(x, x * 3L, x / 2f, x * 1.5)).append(arrays(x)).append(choose(x))
                .append(guarded(x)).append(objects(x)).append(shuffles(x, new long[] {1, 2}, new int[] {3, 4})).toString();
        }

        static double numbers(int i, long j, float f, double d) {
            int a = (i << 3 | i >>> 1) ^ -i % 7;
            long b = (j * 1000003L >> i) + (long) f - (j & a);
            i += 200;
            return b > j ? (short) a + (char) i * f : d < f ? (byte) b / d : (int) d - b;
        }

        int arrays(int x) {
            int[][] grid = new int[2][3];
            byte[] bytes = {1, (byte) x};
            char[] chars = {'a'};
            Object[] things = x > 1 ? new String[1] : new Object[1];
            boolean[] flags = {x > 0};
            grid[x & 1][2] = bytes[1] + chars[0];
            things[0] = NAME;
            return grid[1][2] + things.length + (flags[0] ? grid.length : 0);
        }

        static char choose(int x) {
            switch (x) { case 0: x += 4; case 1: x *= 2; break; case 2: return 'c'; default: }
            switch (x) { case -100: return 'n'; case 8: return 'e'; case 1000: x = 0; }
            return (char) ('a' + x);
        }

        synchronized int guarded(int x) {
            int result = 1;
            try {
                result = 10 / x;
                if (x == 2) throw new IllegalStateException();
            } catch (ArithmeticException | IllegalStateException e) {
                result += e instanceof ArithmeticException ? 5 : 6;
            } catch (Error e) {
                count--;
                throw e;
            }
            return count += result;
        }

        int objects(int x) {
            Number number = x > 1 ? (Number) Long.valueOf(x) : (Number) Integer.valueOf(x);
            CharSequence text = other == null ? new StringBuilder(x > 0 ? "p" : "q") : (String) other;
            Subject next = new Subject(x == 0 ? 1 : 5, text);
            collect(x);
            return number.intValue() + text.length() + next.count + (next.other == text ? 1 : 0);
        }

        long shuffles(int x, long[] longs, int[] ints) {
            long a = longs[0]++ + (total += x) + ints[1]--;
            ratio = ratio++ + (small += x);
            flag = !flag;
            return a + (longs[1] = ints[0] = count++) + (long) ratio;
        }

        static void collect(int x) { if (x == 3) Mutants.churn(); }
    }

    static Object sink;
    public static void churn() { for (int i = 0; i < 64; i++) sink = new byte[4096]; }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    /** Whether it may loop, or lock without unlocking, which a VM need not notice (JVMS 2.11.10). */
    static boolean isUnfitToRun(byte[] bytes) {
        for (MethodModel method : ClassFile.of().parse(bytes).methods()) {
            if (!(method.code().orElse(null) instanceof CodeAttribute code)) continue;
            int at = 0;
            for (CodeElement element : code) {
                List<Label> targets = new ArrayList<>();
                switch (element) {
                    case BranchInstruction branch -> targets.add(branch.target());
                    case TableSwitchInstruction table -> { targets.add(table.defaultTarget()); table.cases().forEach(c -> targets.add(c.target())); }
                    case LookupSwitchInstruction lookup -> { targets.add(lookup.defaultTarget()); lookup.cases().forEach(c -> targets.add(c.target())); }
                    case DiscontinuedInstruction _, MonitorInstruction _ -> { return true; }
                    case ExceptionCatch handler when code.labelToBci(handler.handler()) < code.labelToBci(handler.tryEnd()) -> { return true; }
                    default -> {}
                }
                for (Label target : targets) if (code.labelToBci(target) <= at) return true;
                if (element instanceof Instruction instruction) at += instruction.sizeInBytes();
            }
        }
        return false;
    }

    static String outcome(byte[] bytes, boolean explains) {
        Class<?> mutant;
        try {
            mutant = new Loader().define(bytes);
            mutant.getDeclaredConstructors();
        } catch (LinkageError e) {
            // One byte can break several rules, and the order of the checks is not specified.
            return "refused" + (explains ? " # " + e.toString().replaceAll("\\s+", " ") : "");
        }
        try {
            if (isUnfitToRun(bytes)) return "accepted";
        } catch (RuntimeException e) {
            return "accepted";
        }
        StringJoiner results = new StringJoiner(" ");
        for (int x = 0; x < 4; x++) {
            try {
                Object result = ((IntFunction<?>) mutant.getConstructor().newInstance()).apply(x);
                results.add(result instanceof String text && !text.contains("@") ? Integer.toHexString(text.hashCode()) : "object");
            } catch (Throwable t) {
                results.add((t instanceof InvocationTargetException ? t.getCause() : t).getClass().getSimpleName());
            }
        }
        return results.toString();
    }

    /** The arguments, for a longer search, are the seed and the number of mutants. */
    public static void main(String[] args) throws Exception {
        byte[] original = ClassLoader.getSystemResourceAsStream("Mutants$Subject.class").readAllBytes();
        String text = new String(original, StandardCharsets.ISO_8859_1);
        List<int[]> bodies = new ArrayList<>();
        for (MethodModel method : ClassFile.of().parse(original).methods()) {
            byte[] code = ((CodeAttribute) method.code().get()).codeArray();
            bodies.add(new int[] {text.indexOf(new String(code, StandardCharsets.ISO_8859_1)), code.length});
        }
        Random random = new Random(args.length > 0 ? Long.parseLong(args[0]) : 1);
        println(outcome(original, false));
        for (int round = 0; round < (args.length > 1 ? Integer.parseInt(args[1]) : 1500); round++) {
            byte[] bytes = original.clone();
            bytes[7] = new byte[] {49, 52, 69}[random.nextInt(3)];
            int[] part = random.nextInt(3) == 0 ? new int[] {8, bytes.length - 8} : bodies.get(random.nextInt(bodies.size()));
            int at = part[0] + random.nextInt(part[1]);
            bytes[at] = (byte) (random.nextBoolean() ? random.nextInt(202) : bytes[at] + random.nextInt(-4, 5));
            println("version " + bytes[7] + ", byte " + at + " = " + (bytes[at] & 0xff) + ": " + outcome(bytes, args.length > 0));
        }
    }
}
