import java.net.*;
import java.nio.file.*;
import java.util.zip.*;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

public class Deploy {
    public static void main(String[] args) throws Exception {
        var tomcat = new Tomcat();
        tomcat.setBaseDir(args[0]);
        Files.createDirectory(Path.of(args[0], "webapps"));
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.start();
        for (int version = 1; version <= 2; version++) {
            Path war = Path.of(args[0], "shop" + version + ".war");
            try (var zip = new ZipOutputStream(Files.newOutputStream(war))) {
                zip.putNextEntry(new ZipEntry("index.jsp"));
                zip.write(("version " + version + ": ${param.n * 2} <% for (int i = 0; i < 3; i++) { %><%= i %><% } %>").getBytes());
            }
            Context shop = tomcat.addWebapp("/shop" + version, war.toString());
            var page = URI.create("http://127.0.0.1:" + tomcat.getConnector().getLocalPort() + shop.getPath() + "/?n=" + args[1]);
            try (var body = page.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
                System.out.println(new String(body.readAllBytes()));
            }
            tomcat.getHost().removeChild(shop);
        }
        tomcat.stop();
        tomcat.destroy();
    }
}
