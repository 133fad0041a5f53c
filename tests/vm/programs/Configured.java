import java.io.*;
import java.nio.file.*;
import java.util.*;

/** Initialisers that read inputs. */
public class Configured {
    static class Old {
        static final Properties SETTINGS = new Properties();

        static {
            try (InputStream in = new FileInputStream("app.properties")) {
                SETTINGS.load(in);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    static class New {
        static final List<String> LINES = new ArrayList<>();

        static {
            try {
                Path path = Path.of("./app.properties");
                LINES.addAll(Files.exists(path) ? Files.readAllLines(path) : List.of());
                LINES.add(Files.readString(path).strip());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    static class Named {
        static final String TEXT = System.getenv("REGION") + " " + System.getProperty("mode");
    }

    static class Dependent {
        static final int SIZE = Old.SETTINGS.size();
    }

    public static void main(String[] args) {
        System.out.println(Old.SETTINGS + " " + New.LINES + " " + Named.TEXT + " " + Dependent.SIZE);
        System.out.println("shared " + (Integer.valueOf(500) == Integer.valueOf(500)));
    }
}
