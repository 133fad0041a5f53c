import java.util.*;

/** A cache of the given size whose entries are read, changed and replaced at random, amid short-lived garbage. */
public class Churn {
    record Item(long id, String name, int[] history) {}

    static final class Order {
        final List<Item> items = new ArrayList<>(8);
        Order related;
    }

    /** What an order takes, with its eight items. */
    static final int ORDER_BYTES = 1000;

    static Item item(SplittableRandom random) {
        long id = random.nextLong(1L << 40);
        return new Item(id, "item-" + id, new int[6]);
    }

    static Order order(SplittableRandom random) {
        var order = new Order();
        for (int i = 0; i < 8; i++) {
            order.items.add(item(random));
        }
        return order;
    }

    public static void main(String[] args) {
        var random = new SplittableRandom(1);
        var orders = new Order[(int) (Long.parseLong(args[0]) * (1 << 20) / ORDER_BYTES) & ~1];
        Arrays.setAll(orders, _ -> order(random));
        System.gc();
        long live = Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
        System.out.println("begin " + (live >> 20));
        long requests = Long.parseLong(args[1]), sum = 0, start = System.nanoTime();
        for (long request = 0; request < requests; request++) {
            int index = random.nextInt(orders.length);
            Order draft = order(random), stored = orders[index];
            sum += draft.items.get(7).name().length() + stored.items.get(0).id();
            switch ((int) (request & 7)) {
                case 0 -> {
                    stored.related = null;
                    orders[index] = draft;
                }
                case 3 -> stored.items.set(random.nextInt(8), draft.items.get(0));
                case 6 -> stored.related = orders[index ^ 1];
                default -> {}
            }
        }
        System.out.println("end " + (System.nanoTime() - start) / 1_000_000 + " " + sum);
    }
}
