// about: The library's service threads are alive from the start.

import module java.base;
import static java.lang.IO.println;

public class ServiceThreads {
    public static void main(String[] args) {
        Map<String, Thread> threads = new TreeMap<>();
        Thread.getAllStackTraces().keySet().forEach(thread -> threads.put(thread.getName(), thread));
        for (String name : List.of("main", "Reference Handler", "Finalizer", "Signal Dispatcher", "Common-Cleaner")) {
            Thread thread = threads.get(name);
            println(name + ": alive " + thread.isAlive() + ", daemon " + thread.isDaemon() + ", in " + thread.getThreadGroup().getName());
        }
    }
}
