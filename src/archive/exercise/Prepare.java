import module java.base;
import java.util.jar.Attributes;
import javax.tools.ToolProvider;

/** Compiles the exercise into a jar. Launched from source, it is itself the training for the compiler. */
public class Prepare {
    public static void main(String[] sources) throws IOException {
        var arguments = new ArrayList<>(List.of("-g", "-Xlint:all", "-d", "classes", "-sourcepath", "."));
        arguments.addAll(List.of(sources));
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(String[]::new)) != 0) {
            System.exit(1);
        }
        var manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        manifest.getMainAttributes().put(Attributes.Name.MAIN_CLASS, "exercise.Main");
        manifest.getMainAttributes().put(Attributes.Name.IMPLEMENTATION_VERSION, "1");
        manifest.getMainAttributes().put(Attributes.Name.MULTI_RELEASE, "true");
        var classes = Path.of("classes");
        try (var jar = new JarOutputStream(Files.newOutputStream(Path.of("exercise.jar")), manifest);
                var files = Files.walk(classes)) {
            for (Path file : files.filter(Files::isRegularFile).toList()) {
                jar.putNextEntry(new JarEntry(classes.relativize(file).toString()));
                Files.copy(file, jar);
            }
            jar.putNextEntry(new JarEntry("exercise/messages.properties"));
            jar.write("# A comment\ngreeting = Hello, {0} at {1,number,integer}\\u0021\n".getBytes());
            jar.putNextEntry(new JarEntry("META-INF/services/java.lang.Runnable"));
            jar.write("exercise.Reflective$Service\n".getBytes());
        }
        // Once more against the jar, as builds do.
        ToolProvider.getSystemJavaCompiler().run(null, null, null, "-cp", "exercise.jar", "-d", "classes", sources[0]);
    }
}
