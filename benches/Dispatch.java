import java.util.*;
import java.util.stream.*;

/** Runs one kind of loop as often as it is told, and prints the nanoseconds that it took. */
public class Dispatch {
    int total;

    int next(int value) {
        return value + 1;
    }

    public static void main(String[] args) {
        long rounds = Long.parseLong(args[1]), start = System.nanoTime();
        Dispatch self = new Dispatch();
        int[] items = new int[64];
        int value = 1;
        switch (args[0]) {
            case "arithmetic" -> {
                for (long i = 0; i < rounds; i++) value = (value ^ value >>> 7) * 31 + (int) i;
            }
            case "calls" -> {
                for (long i = 0; i < rounds; i++) value = self.next(value);
            }
            case "fields" -> {
                for (long i = 0; i < rounds; i++) self.total += items[(int) i & 63]++;
            }
            default -> {
                for (long i = 0; i < rounds; i++) {
                    Stream<String> words = IntStream.range(0, 20).mapToObj("w%d x"::formatted).flatMap(s -> Arrays.stream(s.split("\\s+")));
                    value += words.collect(Collectors.groupingBy(String::length, TreeMap::new, Collectors.toSet())).size();
                }
            }
        }
        System.out.println("ns " + (System.nanoTime() - start) + " " + value);
    }
}
