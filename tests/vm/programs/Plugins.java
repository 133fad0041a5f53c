import java.net.*;
import java.nio.file.*;
import java.security.*;
import java.util.*;
import java.util.zip.*;

/** Loads the classes shop.A and shop.B from the jars that its arguments name, and tells what it finds. */
public class Plugins {
    /** Reads a jar within a jar, as Spring Boot's launcher does. */
    static class Nested extends ClassLoader {
        final Map<String, byte[]> files = new HashMap<>();

        final ProtectionDomain domain;

        Nested(String outer) throws Exception {
            var place = URI.create("jar:" + Path.of(outer).toUri() + "!/inner.jar!/").toURL();
            domain = new ProtectionDomain(new CodeSource(place, (CodeSigner[]) null), null);
            try (var jar = new ZipFile(outer); var inner = new ZipInputStream(jar.getInputStream(jar.getEntry("inner.jar")))) {
                for (ZipEntry entry; (entry = inner.getNextEntry()) != null; ) {
                    files.put(entry.getName(), inner.readAllBytes());
                }
            }
        }

        protected Class<?> findClass(String name) {
            byte[] file = files.get(name.replace('.', '/') + ".class");
            return defineClass(name, file, 0, file.length, domain);
        }
    }

    public static void main(String[] args) throws Exception {
        var urls = new URL[args.length];
        for (int i = 0; i < args.length; i++) {
            urls[i] = Path.of(args[i]).toUri().toURL();
        }
        ClassLoader loader = args.length == 0 ? Plugins.class.getClassLoader()
                : args[0].equals("outer.jar") ? new Nested(args[0]) : new URLClassLoader(urls);
        for (String name : List.of("shop.A", "shop.B")) {
            try {
                Class<?> found = loader.loadClass(name);
                System.out.println(found.getConstructor().newInstance() + ", signers " + (found.getSigners() != null) + ", sealed " + found.getPackage().isSealed());
            } catch (SecurityException e) {
                System.out.println(e);
            }
        }
    }
}
