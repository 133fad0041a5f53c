// about: Each access to a mapped file past its end is an InternalError, and works again once the file has grown.

import module java.base;
import static java.lang.IO.println;

public class TruncatedMapping {
    static void faults(String name, Runnable access) {
        try {
            access.run();
            Thread.sleep(1);
            println(name + " allowed");
        } catch (InternalError | InterruptedException e) {
            println(name + " " + e.getClass().getSimpleName());
        }
    }

    public static void main(String[] args) throws Exception {
        try (RandomAccessFile file = new RandomAccessFile("data", "rw")) {
            MappedByteBuffer buffer = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 1 << 20);
            file.setLength(0);
            faults("read", () -> buffer.get(70_000));
            faults("read again", () -> buffer.get(70_000));
            faults("write", () -> buffer.putLong(70_000, 1));
            faults("copy", () -> buffer.get(0, new byte[1 << 20]));
            file.seek(70_000);
            file.write(42);
            println(buffer.get(70_000));
        }
    }
}
