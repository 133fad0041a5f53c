package exercise;

import static exercise.Main.use;

import module java.base;
import java.lang.annotation.Annotation;
import java.lang.reflect.Proxy;

public class Reflective {
    @Retention(RetentionPolicy.RUNTIME) @Inherited @Target({ElementType.TYPE, ElementType.METHOD, ElementType.FIELD, ElementType.PARAMETER})
    @interface Mark { String value() default ""; int[] order() default {}; Class<?> type() default Object.class; TimeUnit unit() default TimeUnit.DAYS; boolean on() default true; }

    @Mark(value = "bean", order = 1)
    public static class Bean<T extends Comparable<T>> extends AbstractList<T> {
        @Mark private String name = "a";
        private volatile int count;
        private volatile long total;
        public Map<String, List<? extends T>> index;
        static boolean flag;
        public Bean() {}
        public Bean(String name, int count) { this.name = name; this.count = count; }
        @Mark("getter") public String getName() { return name; }
        public void setName(@Mark String name) { this.name = name; }
        public static long sum(int a, long b, double c, Object d) { return a + b; }
        @Override public T get(int index) { throw new UnsupportedOperationException(); }
        @Override public int size() { return 0; }
    }

    public static class Service implements Runnable { public void run() {} }

    static void loaders() throws Exception {
        URL jar = Main.class.getProtectionDomain().getCodeSource().getLocation();
        try (var loader = new URLClassLoader(new URL[] {Path.of("classes").toUri().toURL(), jar}, ClassLoader.getPlatformClassLoader())) {
            use(Class.forName("exercise.Containers", true, loader), loader.loadClass("java.sql.Date"), Collections.list(loader.getResources("META-INF/MANIFEST.MF")));
        }
        try (var loader = new URLClassLoader(new URL[] {jar}, null); var in = loader.getResource("exercise/messages.properties").openStream()) {
            use(loader.loadClass("exercise.Text").getPackage().getImplementationVersion(), in.readAllBytes().length);
        }
        try (var in = Main.class.getResourceAsStream("messages.properties"); var own = Object.class.getResourceAsStream("Object.class")) {
            new Properties().load(in);
            use(own.read(), ClassLoader.getSystemResource("absent"), Thread.currentThread().getContextClassLoader().getResourceAsStream("absent/x"));
        }
        try {
            Class.forName("exercise.Absent");
        } catch (ClassNotFoundException expected) {
            use(expected);
        }
        for (Runnable service : ServiceLoader.load(Runnable.class)) service.run();
        use(ServiceLoader.load(FileSystemProvider.class).stream().map(ServiceLoader.Provider::type).toList(), String.class.getPackage(),
                String.class.getModule().isExported("java.lang"), StackWalker.getInstance().walk(frames -> frames.map(StackWalker.StackFrame::getMethodName).toList()),
                StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE).getCallerClass());
    }

    static void reflection() throws Exception {
        Class<?> type = Bean.class;
        Object bean = type.getDeclaredConstructor().newInstance();
        use(type.getConstructor(String.class, int.class).newInstance("b", 1), type.getSimpleName(), type.getCanonicalName(), type.getGenericSuperclass(),
                type.getTypeParameters()[0].getBounds()[0], type.getEnclosingClass(), type.getInterfaces().length, type.getGenericInterfaces().length,
                type.getAnnotation(Mark.class).value(), type.isAnnotationPresent(Deprecated.class), type.getFields().length, type.getMethods().length,
                type.isAnonymousClass(), type.isMemberClass(), Modifier.toString(type.getModifiers()), type.getDeclaredClasses().length,
                Containers.Box.class.getRecordComponents()[0].getAccessor().invoke(Containers.BOXES.get(0)), Array.get(Array.newInstance(type, 1), 0),
                type.getMethod("getName").invoke(bean), type.getMethod("setName", String.class).invoke(bean, "c"),
                type.getMethod("sum", int.class, long.class, double.class, Object.class).invoke(null, 1, 2L, 3.0, ""));
        for (Field field : type.getDeclaredFields()) {
            field.setAccessible(true);
            field.set(bean, field.get(bean));
            use(field, field.getGenericType(), field.getAnnotations().length, field.hashCode());
        }
        for (Method method : type.getDeclaredMethods()) {
            use(method, method.toGenericString(), method.getGenericReturnType(), method.getParameterAnnotations().length, Arrays.toString(method.getParameters()), method.isBridge());
            for (Annotation mark : method.getDeclaredAnnotations()) use(mark, mark.hashCode(), mark.equals(mark), mark.annotationType().getAnnotations().length);
        }
        var proxy = (Comparator<?>) Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {Comparator.class, Closeable.class}, (self, method, arguments) -> 0);
        use(proxy.compare(null, null), new ClassValue<String>() { protected String computeValue(Class<?> key) { return key.getName(); } }.get(type));
    }

    static void handles() throws Throwable {
        MethodHandles.Lookup lookup = MethodHandles.privateLookupIn(Bean.class, MethodHandles.lookup());
        MethodHandle getter = lookup.findVirtual(Bean.class, "getName", MethodType.methodType(String.class));
        MethodHandle sum = lookup.unreflect(Bean.class.getMethod("sum", int.class, long.class, double.class, Object.class));
        var bean = (Bean<?>) lookup.findConstructor(Bean.class, MethodType.methodType(void.class)).invoke();
        VarHandle count = lookup.findVarHandle(Bean.class, "count", int.class), name = lookup.findVarHandle(Bean.class, "name", String.class);
        use((String) getter.invokeExact(bean), getter.bindTo(bean).invoke(), sum.invokeWithArguments(1, 2L, 3.0, ""), MethodHandles.insertArguments(sum, 0, 1, 2L).invoke(3.0, ""),
                MethodHandles.guardWithTest(MethodHandles.constant(boolean.class, true), getter, getter).invoke(bean),
                MethodHandles.dropArguments(getter, 1, int.class).invoke(bean, 1), lookup.findGetter(Bean.class, "name", String.class).invoke(bean),
                count.compareAndSet(bean, 0, 1), (int) count.getAndAdd(bean, 1), (String) name.getAcquire(bean),
                (long) MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN).get(new byte[8], 0),
                LambdaMetafactory.metafactory(lookup, "apply", MethodType.methodType(Function.class), MethodType.genericMethodType(1), getter, getter.type()).getTarget().invoke());
    }
}
