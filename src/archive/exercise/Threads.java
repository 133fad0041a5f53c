package exercise;

import static exercise.Main.use;

import module java.base;

class Threads {
    static void concurrency() throws Exception {
        var lock = new ReentrantLock();
        var shared = new ReentrantReadWriteLock();
        var local = ThreadLocal.withInitial(StringBuilder::new);
        var queue = new ArrayBlockingQueue<Integer>(2);
        var total = new LongAdder();
        for (ExecutorService pool : List.of(Executors.newFixedThreadPool(2), Executors.newCachedThreadPool(), Executors.newSingleThreadScheduledExecutor(),
                new ForkJoinPool(2), Executors.newVirtualThreadPerTaskExecutor())) {
            var done = new CountDownLatch(8);
            for (int i = 0; i < 8; i++) {
                pool.submit(() -> {
                    for (Lock each : List.of(lock, shared.readLock(), shared.writeLock())) {
                        each.lock();
                        try { Thread.sleep(1); } finally { each.unlock(); }
                    }
                    total.add(local.get().append('a').length());
                    local.remove();
                    queue.put(1);
                    done.countDown();
                    return null;
                });
            }
            for (int i = 0; i < 8; i++) queue.take();
            use(done.await(5, TimeUnit.SECONDS), pool.submit(total::sum).get(5, TimeUnit.SECONDS), pool.invokeAll(List.<Callable<Integer>>of(() -> 1)).get(0).get(),
                    CompletableFuture.supplyAsync(() -> 1, pool).thenApply(n -> n + 1).thenCompose(CompletableFuture::completedFuture).exceptionally(failure -> 0).join());
            pool.shutdown();
            pool.awaitTermination(5, TimeUnit.SECONDS);
        }
        var permits = new Semaphore(0);
        var thread = new Thread(permits::release, "worker");
        thread.setDaemon(true);
        thread.start();
        permits.acquire();
        thread.join();
        thread.interrupt();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> use(total)));
        Cleaner.create().register(new Object(), () -> {}).clean();
        use(new AtomicInteger().incrementAndGet(), new AtomicLong().addAndGet(2), new AtomicBoolean().compareAndSet(false, true), new AtomicReference<>(1).updateAndGet(n -> n + 1),
                new AtomicReferenceArray<>(1).compareAndSet(0, null, 1), new AtomicIntegerArray(1).getAndIncrement(0), Containers.BOXES.parallelStream().map(Containers.Box::name).toList(),
                ScopedValue.where(ScopedValue.newInstance(), 1).call(() -> 1));
    }
}
