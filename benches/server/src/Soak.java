import java.io.InputStream;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.*;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Tomcat serves 64 connections on 127.0.0.1, while its web application is replaced by a new version every few seconds. */
public class Soak {
    static final AtomicLong REQUESTS = new AtomicLong(), ERRORS = new AtomicLong();
    static volatile int version;
    static volatile boolean isOver;

    static Context deploy(Tomcat tomcat, Path base, int number) throws Exception {
        Path war = base.resolve("shop" + number + ".war");
        try (var zip = new ZipOutputStream(Files.newOutputStream(war))) {
            zip.putNextEntry(new ZipEntry("index.jsp"));
            zip.write(("<%@ page session='false' %>" + number + " ${param.n * 2} <%= new java.util.TreeSet<>("
                    + "java.util.List.of(request.getParameter(\"n\").split(\"\"))).size() %>").getBytes());
        }
        Context context = tomcat.addWebapp("/shop" + number, war.toString());
        ask(tomcat, number, 0);
        return context;
    }

    static void ask(Tomcat tomcat, int number, int n) {
        var page = URI.create("http://127.0.0.1:" + tomcat.getConnector().getLocalPort() + "/shop" + number + "/?n=" + n);
        try (InputStream body = page.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
            String text = new String(body.readAllBytes());
            if (!text.equals(number + " " + n * 2 + " " + Integer.toString(n).chars().distinct().count())) {
                throw new IllegalStateException(page + " gives " + text);
            }
            REQUESTS.incrementAndGet();
        } catch (Exception e) {
            ERRORS.incrementAndGet();
            e.printStackTrace();
        }
    }

    static String residentKilobytes() throws Exception {
        var lines = Files.readAllLines(Path.of("/proc/self/status")).stream();
        return lines.filter(line -> line.startsWith("VmRSS")).findFirst().orElseThrow().replaceAll("\\D", "");
    }

    public static void main(String[] args) throws Exception {
        Path base = Path.of("").toAbsolutePath();
        var tomcat = new Tomcat();
        tomcat.setBaseDir(base.toString());
        Files.createDirectory(base.resolve("webapps"));
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getConnector().setProperty("maxKeepAliveRequests", "-1");
        tomcat.start();
        var deployed = new ArrayDeque<>(List.of(deploy(tomcat, base, 0)));
        var clients = new ArrayList<Thread>();
        for (int i = 0; i < 64; i++) {
            var random = new Random(i);
            clients.add(Thread.ofPlatform().start(() -> {
                while (!isOver) {
                    ask(tomcat, version, random.nextInt(1_000_000));
                }
            }));
        }
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000;
        while (System.nanoTime() < end) {
            Thread.sleep(2000);
            deployed.add(deploy(tomcat, base, version + 1));
            version++;
            // A version stays until the requests that were made of it have long been answered.
            if (deployed.size() > 3) {
                tomcat.getHost().removeChild(deployed.remove());
            }
            System.out.println(residentKilobytes() + " " + REQUESTS + " " + ERRORS);
        }
        isOver = true;
        for (Thread client : clients) {
            client.join();
        }
        tomcat.stop();
        tomcat.destroy();
    }
}
