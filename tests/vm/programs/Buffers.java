import java.lang.foreign.Arena;
import java.nio.ByteBuffer;

/** Takes 256 MiB outside the heap, a mebibyte at a time: in buffers that it drops, or in arenas that it closes. */
public class Buffers {
    public static void main(String[] args) {
        for (int i = 0; i < 256; i++) {
            if (args[0].equals("dropped")) {
                ByteBuffer.allocateDirect(1 << 20);
            } else {
                try (var arena = Arena.ofConfined()) {
                    arena.allocate(1 << 20);
                }
            }
        }
    }
}
