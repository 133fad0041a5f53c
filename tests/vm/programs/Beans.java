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
        var crossings = new LinkedBlockingQueue<String>();
        ((NotificationEmitter) ManagementFactory.getMemoryMXBean()).addNotificationListener((event, _) -> crossings.add(event.getType()), null, null);
        for (var pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.isUsageThresholdSupported() && pool.isCollectionUsageThresholdSupported()) pool.setCollectionUsageThreshold(8 << 20);
        }
        var large = new byte[16 << 20];
        System.gc();
        System.out.println(crossings.take() + " " + large.length);
        var threads = ManagementFactory.getThreadMXBean();
        threads.setThreadContentionMonitoringEnabled(true);
        Thread.sleep(20);
        System.out.println(threads.getThreadInfo(Thread.currentThread().threadId()).getWaitedTime() >= 19);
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
        String changes = "HeapDumpOnOutOfMemoryError=TRUE HeapDumpOnOutOfMemoryError=yes HeapDumpPath=dumps MinHeapFreeRatio=30"
            + " MaxHeapFreeRatio=60 MaxHeapFreeRatio=29 MinHeapFreeRatio=-1 MaxHeapFreeRatio=101 MaxHeapSize=1";
        for (String change : changes.split(" ")) {
            String[] parts = change.split("=");
            try {
                flags.setVMOption(parts[0], parts[1]);
                System.out.println(flags.getVMOption(parts[0]));
            } catch (IllegalArgumentException _) {
                System.out.println(change + " is refused");
            }
        }
    }
}
