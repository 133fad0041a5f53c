package exercise;

import java.util.List;

/** What programs commonly ask of the class library, most common first: the archive keeps that order. */
public class Main {
    interface Part { void run() throws Throwable; }

    static volatile int sink;

    static void use(Object... values) {
        for (Object value : values) sink += String.valueOf(value).length();
    }

    public static void main(String[] arguments) {
        System.out.println("Exercise with " + arguments.length + " arguments");
        List<Part> parts = List.of(Text::strings, Containers::collections, Containers::streams, Text::formats,
                Reflective::loaders, Reflective::reflection, InputOutput::files, Text::patterns, Text::numbers,
                Threads::concurrency, Text::time, Reflective::handles, InputOutput::archives, Services::logging,
                Services::xml, InputOutput::serialization, InputOutput::sockets, Services::security, Services::others);
        for (Part part : parts) {
            try {
                part.run();
            } catch (Throwable failure) {
                // A part that this machine rules out, such as sockets, only leaves the archive smaller.
                failure.printStackTrace();
            }
        }
    }
}
