import java.lang.ref.WeakReference;
import java.util.*;

/** What the VM keeps about objects. Each object stays reachable, so the tables grow with the size. */
final class Tables {
    static void register() {
        Corners.add("intern", 20_000, size -> {
            String[] kept = new String[size];
            for (int i = 0; i < size; i++) kept[i] = Integer.toString(i * 31, 36).intern();
            return kept[size - 1].hashCode();
        });
        Corners.add("identity-hash", 20_000, size -> {
            Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<>());
            for (int i = 0; i < size; i++) seen.add(new Object());
            return seen.size();
        });
        Corners.add("weak-reference", 20_000, size -> {
            var map = new WeakHashMap<String, WeakReference<int[]>>();
            String[] keys = new String[size];
            for (int i = 0; i < size; i++) map.put(keys[i] = Integer.toString(i), new WeakReference<>(new int[4]));
            return Arrays.stream(keys).filter(map::containsKey).count();
        });
    }
}
