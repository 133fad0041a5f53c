/** Exceptions, stack traces and walks, from twenty frames down. */
final class Stacks {
    private static long below(int depth, Corners.Job job, int size) throws Throwable {
        return depth == 0 ? job.run(size) : below(depth - 1, job, size) + 1;
    }

    private static void add(String name, int usual, Corners.Job once) {
        Corners.add(name, usual, size -> {
            long sum = 0;
            for (int i = 0; i < size; i++) {
                try {
                    sum += below(20, once, i);
                } catch (IllegalStateException e) {
                    sum += e.getMessage().length();
                }
            }
            return sum;
        });
    }

    static void register() {
        add("throw", 1_000, _ -> {
            throw new IllegalStateException("thrown");
        });
        add("stack-trace", 500, _ -> new Throwable().getStackTrace()[1].getMethodName().length());
        add("stack-walker", 500, _ -> StackWalker.getInstance().walk(
                frames -> frames.limit(15).mapToInt(frame -> frame.getMethodName().length()).skip(1).sum()));
        StackWalker walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
        add("caller-class", 2_000, _ -> walker.getCallerClass() == null ? 0 : 1);
    }
}
