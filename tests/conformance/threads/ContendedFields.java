// about: The fields that the library marks as contended lie a pair of cache lines from the header and from other fields.
// flags: --sun-misc-unsafe-memory-access=allow

import java.lang.reflect.Field;

public class ContendedFields {
    @SuppressWarnings("removal")
    static long offset(String type, String name) throws Exception {
        Field instance = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        return ((sun.misc.Unsafe) instance.get(null)).objectFieldOffset(Class.forName(type).getDeclaredField(name));
    }

    public static void main(String[] args) throws Exception {
        System.out.println("a cell's value is padded " + (offset("java.util.concurrent.atomic.Striped64$Cell", "value") > 128));
        String queue = "java.util.concurrent.ForkJoinPool$WorkQueue";
        System.out.println("top is apart from base " + (offset(queue, "top") - offset(queue, "base") > 128));
        System.out.println("top is near its group " + (Math.abs(offset(queue, "top") - offset(queue, "phase")) < 64));
    }
}
