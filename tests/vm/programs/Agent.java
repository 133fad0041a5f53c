import java.lang.instrument.*;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;

/** An agent that edits a constant of the class {@code Subject} as it is loaded. */
public class Agent implements ClassFileTransformer {
    public static void premain(String options, Instrumentation instrumentation) {
        System.out.println("premain " + options + " " + (instrumentation.getObjectSize(new long[10]) >= 80));
        instrumentation.addTransformer(new Agent());
    }

    public static void agentmain(String options, Instrumentation instrumentation) { premain(options, instrumentation); }

    @Override
    public byte[] transform(Module module, ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (!name.equals("Subject")) return null;
        System.out.println(module.isNamed() + " " + loader.getName() + " " + old + " " + (domain != null));
        return new String(bytes, StandardCharsets.ISO_8859_1).replace("before", "after!").getBytes(StandardCharsets.ISO_8859_1);
    }
}

class Subject {
    public static void main(String[] args) { System.out.println("before"); }
}
