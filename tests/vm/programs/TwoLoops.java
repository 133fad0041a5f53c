/** The first call makes `work` hot in its second loop, after the interpreter has run the first. */
public class TwoLoops {
    interface Step {
        int next(int value);
    }

    record Add(int amount) implements Step {
        public int next(int value) {
            return value + amount;
        }
    }

    record Negate() implements Step {
        public int next(int value) {
            return -value;
        }
    }

    static int work(Step step, int first, int second) {
        int value = step.next(0);
        for (int i = 0; i < first; i++) value = step.next(value);
        for (int i = 0; i < second; i++) value ^= i;
        return value;
    }

    public static void main(String[] args) {
        int sum = new Negate().next(1) + work(new Add(1), 10, 1_000_000);
        for (int i = 0; i < 100; i++) sum += work(new Add(i), 10_000, 10);
        System.out.println(sum);
    }
}
