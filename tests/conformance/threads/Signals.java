// about: A request to end runs the shutdown hooks whatever the only thread is doing, and programs can handle signals.

import module java.base;
import static java.lang.IO.println;

public class Signals {
    static volatile long sink;

    static void child(String activity) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> println("hook ran")));
        println("ready");
        switch (activity) {
            case "reading" -> System.in.read();
            case "sleeping" -> Thread.sleep(60_000);
            case "computing" -> { while (true) sink++; }
            case "copying" -> { for (byte[] a = new byte[1 << 20], b = a.clone(); ; ) System.arraycopy(a, 0, b, 0, a.length); }
        }
    }

    public static void main(String[] args) throws Throwable {
        if (args.length > 0) { child(args[0]); return; }
        String java = ProcessHandle.current().info().command().orElseThrow();
        for (String activity : List.of("reading", "sleeping", "computing", "copying")) {
            Process process = new ProcessBuilder(java, "-cp", System.getProperty("java.class.path"), "Signals", activity).start();
            BufferedReader output = process.inputReader();
            output.readLine();
            Thread.sleep(20);
            process.toHandle().destroy();
            println(activity + ": " + output.readLine() + ", status " + process.waitFor());
        }
        Semaphore handled = new Semaphore(0);
        sun.misc.Signal signal = new sun.misc.Signal("USR1");
        sun.misc.Signal.handle(signal, s -> { println(s + " on " + Thread.currentThread().getName()); handled.release(); });
        for (int i = 0; i < 2; i++) { sun.misc.Signal.raise(signal); handled.acquire(); }
        for (String name : List.of("QUIT", "KILL", "NONESUCH"))
            try { sun.misc.Signal.handle(new sun.misc.Signal(name), s -> {}); } catch (IllegalArgumentException e) { println(e.getMessage()); }
    }
}
