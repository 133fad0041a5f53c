import com.sun.jna.*;
import java.sql.*;
import java.util.*;
import net.jpountz.lz4.LZ4Factory;
import net.jpountz.xxhash.XXHashFactory;

public class Libraries {
    public interface Order extends Callback {
        int invoke(Pointer a, Pointer b);
    }

    public interface C extends Library {
        void qsort(int[] numbers, long count, long size, Order order);

        int snprintf(byte[] buffer, long size, String format, Object... values);
    }

    public static void main(String[] args) throws Exception {
        int size = Integer.parseInt(args[0]);
        try (Connection db = DriverManager.getConnection("jdbc:sqlite::memory:")) {
            org.sqlite.Function.create(db, "shout", new org.sqlite.Function() {
                @Override
                protected void xFunc() throws SQLException {
                    result(value_text(0).toUpperCase());
                }
            });
            String query = "with recursive n(i) as (select 1 union all select i + 1 from n where i < " + size + ")"
                    + " select group_concat(shout('é' || i)) from n";
            System.out.println(db.createStatement().executeQuery(query).getString(1));
            try {
                db.createStatement().execute("select * from nothing_here");
            } catch (SQLException e) {
                System.out.println(e);
            }
        }

        C c = Native.load("c", C.class);
        int[] numbers = new Random(1).ints(size * 20, 0, 1000).toArray();
        c.qsort(numbers, numbers.length, 4, (a, b) -> a.getInt(0) - b.getInt(0));
        byte[] text = new byte[64];
        c.snprintf(text, text.length, "%d %s %.2f", numbers[size], "and", 2.5);
        System.out.println(Native.toString(text));

        byte[] plain = Arrays.toString(numbers).repeat(50).getBytes();
        for (LZ4Factory lz4 : List.of(LZ4Factory.nativeInstance(), LZ4Factory.unsafeInstance())) {
            byte[] packed = lz4.highCompressor().compress(plain), back = lz4.fastDecompressor().decompress(packed, plain.length);
            System.out.println(packed.length + " " + XXHashFactory.nativeInstance().hash64().hash(back, 0, back.length, 1));
        }
    }
}
