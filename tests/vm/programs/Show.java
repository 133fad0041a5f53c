import java.io.*;
import java.nio.file.*;

/** Prints what the launcher gave it. An argument is a command if it has a colon. */
public class Show {
    public static void main(String[] args) throws Exception {
        for (String argument : args) {
            String[] parts = argument.split(":", 2);
            switch (parts.length == 2 ? parts[0] : "") {
                case "property" -> System.out.println(parts[1] + "=" + System.getProperty(parts[1]));
                case "exit" -> System.exit(Integer.parseInt(parts[1]));
                case "throw" -> throw new IllegalStateException(parts[1]);
                case "assert" -> { assert false : parts[1]; }
                case "read" -> { try (var in = new FileInputStream(parts[1])) { System.out.println(in.read()); } catch (IOException e) { System.out.println(e); } }
                case "packages" -> {
                    java.lang.reflect.Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, (proxy, method, values) -> null);
                    System.out.println(java.util.Arrays.stream(Package.getPackages()).map(Package::getName).filter(parts[1]::equals).toList());
                }
                case "allocate" -> { try { System.out.println(new byte[Integer.parseInt(parts[1])].length); } catch (OutOfMemoryError e) { System.out.println("caught"); } }
                case "halt" -> Runtime.getRuntime().halt(Integer.parseInt(parts[1]));
                case "hook" -> Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println(parts[1])));
                case "signal" -> {
                    new ProcessBuilder("sh", "-c", "kill -" + parts[1] + " " + ProcessHandle.current().pid()).start().waitFor();
                    Thread.sleep(Long.MAX_VALUE);
                }
                default -> System.out.println(argument.chars().boxed().toList());
            }
        }
    }
}

class InstanceMain {
    void main() { System.out.println("instance"); }
}

class NoMain {}
