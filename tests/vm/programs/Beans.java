import com.sun.management.*;
import java.lang.management.ManagementFactory;
import java.util.concurrent.*;
import javax.management.*;
import javax.management.openmbean.CompositeData;

/** Reads every attribute of every platform bean, and waits for a collector's notification. */
public class Beans {
    public static void main(String[] args) throws Exception {
        var causes = new LinkedBlockingQueue<String>();
        for (var collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            ((NotificationEmitter) collector).addNotificationListener(
                (event, _) -> causes.add(GarbageCollectionNotificationInfo.from((CompositeData) event.getUserData()).getGcCause()), null, null);
        }
        System.gc();
        while (!causes.take().equals("System.gc()")) {}
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        for (ObjectName name : server.queryNames(null, null)) {
            for (var attribute : server.getMBeanInfo(name).getAttributes()) {
                try {
                    if (attribute.isReadable()) server.getAttribute(name, attribute.getName());
                } catch (RuntimeMBeanException e) {
                    if (!(e.getCause() instanceof UnsupportedOperationException)) throw e;
                }
            }
        }
        var flags = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        System.out.println(flags.getVMOption("MaxHeapSize").getValue() + " " + flags.getVMOption("UseCompressedOops").getValue());
    }
}
