import java.io.*;
import java.util.*;
import java.util.jar.*;
import org.osgi.framework.*;

public class Bundles {
    public static class Activator implements BundleActivator {
        static int starts;

        public void start(BundleContext context) {
            System.out.println("start " + context.getBundle().getVersion() + " " + ++starts);
        }

        public void stop(BundleContext context) {
            System.out.println("stop " + context.getBundle().getVersion());
        }
    }

    public static void main(String[] args) throws Exception {
        var felix = new org.apache.felix.framework.Felix(new HashMap<>(Map.of(
                Constants.FRAMEWORK_STORAGE, args[0], Constants.FRAMEWORK_SYSTEMPACKAGES, "org.osgi.framework")));
        felix.start();
        List<Bundle> bundles = new ArrayList<>();
        for (String version : List.of("1.0", "2.0")) {
            String headers = "Manifest-Version: 1.0\nBundle-ManifestVersion: 2\nBundle-SymbolicName: shop\nBundle-Version: "
                    + version + "\nBundle-Activator: Bundles$Activator\nImport-Package: org.osgi.framework\n";
            var bytes = new ByteArrayOutputStream();
            try (var jar = new JarOutputStream(bytes, new Manifest(new ByteArrayInputStream(headers.getBytes())))) {
                jar.putNextEntry(new JarEntry("Bundles$Activator.class"));
                Bundles.class.getResourceAsStream("Bundles$Activator.class").transferTo(jar);
            }
            bundles.add(felix.getBundleContext().installBundle(version, new ByteArrayInputStream(bytes.toByteArray())));
            bundles.getLast().start();
        }
        for (Bundle bundle : bundles) bundle.uninstall();
        felix.stop();
        felix.waitForStop(0);
    }
}
