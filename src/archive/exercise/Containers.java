package exercise;

import static exercise.Main.use;
import static java.util.stream.Collectors.*;

import module java.base;

class Containers {
    enum Size { SMALL, MEDIUM, LARGE }
    sealed interface Shape permits Circle, Box {}
    record Circle(double radius) implements Shape {}
    record Box(String name, int width, long area, Size size) implements Shape {}

    static final List<Box> BOXES = IntStream.range(0, 80).mapToObj(i -> new Box("box" + i * 37 % 50, i * 13 % 11, i * 7L, Size.values()[i % 3])).toList();

    static void collections() {
        List<String> words = new ArrayList<>();
        for (Box box : BOXES) words.add(box.name());
        for (Collection<String> items : List.<Collection<String>>of(new ArrayList<>(), new LinkedList<>(), new ArrayDeque<>(), new HashSet<>(),
                new LinkedHashSet<>(), new TreeSet<>(), new PriorityQueue<>(), new Vector<>(), new Stack<>(), new CopyOnWriteArrayList<>(),
                new CopyOnWriteArraySet<>(), new ConcurrentLinkedQueue<>(), new ConcurrentLinkedDeque<>(), new LinkedBlockingQueue<>(),
                ConcurrentHashMap.newKeySet(), Collections.synchronizedList(new ArrayList<>()), Collections.newSetFromMap(new IdentityHashMap<>()))) {
            items.addAll(words);
            use(items.add("x"), items.contains("box7"), items.remove("box3"), items.removeIf("box9"::equals), items.removeAll(Set.of("box1")),
                    items.containsAll(List.of("x")), items.toArray().length, items.toArray(new String[0]).length, items.hashCode(), items,
                    items.equals(words), items.stream().count(), List.copyOf(items), Set.copyOf(items), Collections.unmodifiableCollection(items).size());
            items.forEach(Main::use);
            for (String item : items) use(item);
            if (items instanceof List<String> list) {
                list.add(1, list.set(0, list.remove(2)));
                list.sort(null);
                list.listIterator(1).previous();
                use(list.indexOf("x"), list.subList(1, 4), list.getFirst(), list.getLast(), list.reversed().get(0), Collections.unmodifiableList(list).iterator().next());
            }
            if (items instanceof Queue<String> queue) use(queue.offer("q"), queue.peek(), queue.poll());
            if (items instanceof Deque<String> deque) { deque.push("p"); deque.addLast("l"); use(deque.pop(), deque.pollLast(), deque.descendingIterator().next()); }
            items.clear();
        }
        for (Map<String, Integer> map : List.<Map<String, Integer>>of(new HashMap<>(), new LinkedHashMap<>(), new TreeMap<>(), new TreeMap<>(String.CASE_INSENSITIVE_ORDER),
                new Hashtable<>(), new WeakHashMap<>(), new IdentityHashMap<>(), new ConcurrentHashMap<>(), new ConcurrentSkipListMap<>(), Collections.synchronizedMap(new HashMap<>()))) {
            for (String word : words) map.merge(word, 1, Integer::sum);
            map.putAll(Map.of("a", 1, "b", 2));
            use(map.put("c", 3), map.get("a"), map.getOrDefault("z", 0), map.containsKey("b"), map.containsValue(3), map.putIfAbsent("d", 4),
                    map.computeIfAbsent("e", String::length), map.compute("e", (key, old) -> 5), map.computeIfPresent("e", (key, old) -> null),
                    map.remove("a"), map.replace("b", 3), map.keySet(), map.values(), map, map.equals(new HashMap<>(map)), map.hashCode(),
                    Map.copyOf(new HashMap<>(map)).entrySet(), new ArrayList<>(map.values()), Collections.unmodifiableMap(map).entrySet().iterator().next());
            map.forEach(Main::use);
            map.entrySet().removeIf(entry -> entry.getValue() > 1);
            use(map.entrySet().stream().count(), map.values().stream().count(), map.keySet().stream().count());
            if (map instanceof NavigableMap<String, Integer> sorted) use(sorted.firstKey(), sorted.lastEntry(), sorted.floorKey("c"), sorted.ceilingEntry("b"), sorted.headMap("c"), sorted.tailMap("c"), sorted.descendingMap());
            map.clear();
        }
        var bySize = new EnumMap<Size, Integer>(Size.class);
        for (Size size : EnumSet.allOf(Size.class)) bySize.put(size, size.ordinal());
        var bits = new BitSet();
        bits.set(3, 200);
        bits.clear(70);
        bits.or((BitSet) bits.clone());
        int[] numbers = new Random(1).ints(600, 0, 1000).toArray();
        long[] longs = Arrays.stream(numbers).asLongStream().toArray();
        double[] doubles = Arrays.stream(numbers).asDoubleStream().toArray();
        Arrays.sort(numbers);
        Arrays.sort(longs);
        Arrays.sort(doubles);
        Arrays.fill(longs, 1);
        Collections.shuffle(words, new Random(1));
        words.sort(Comparator.comparing(String::length).thenComparing(Comparator.reverseOrder()));
        Collections.reverse(words);
        use(bySize, EnumSet.of(Size.SMALL, Size.valueOf("LARGE")), EnumSet.noneOf(Size.class), bits.nextSetBit(0), bits.cardinality(), Arrays.binarySearch(numbers, 5),
                Arrays.equals(numbers, Arrays.copyOf(numbers, 600)), Arrays.hashCode(numbers), Arrays.toString(Arrays.copyOfRange(numbers, 1, 4)),
                Arrays.deepToString(new Object[] {numbers}), Arrays.asList(1, 2), Collections.max(words), Collections.nCopies(2, "a"), Collections.singletonList(1),
                Collections.singleton(1), Collections.singletonMap(1, 2), Collections.emptyList(), Collections.emptyMap(), Collections.emptySet(),
                Collections.list(Collections.enumeration(words)), Objects.hash(1, "a"), Objects.requireNonNullElse(null, 1), Map.ofEntries(Map.entry(1, 2)),
                Optional.of("a").map(String::length).filter(n -> n > 0).flatMap(Optional::of).or(Optional::empty).orElseGet(() -> 0),
                new WeakReference<>(words).get(), new SoftReference<>(words).get(), UUID.nameUUIDFromBytes(new byte[1]));
        for (Shape shape : List.of(new Circle(1), BOXES.get(0))) {
            use(shape, shape.hashCode(), shape.equals(BOXES.get(1)), switch (shape) {
                case Circle(double radius) when radius > 2 -> "large";
                case Circle circle -> "round";
                case Box box -> switch (box.size()) { case SMALL -> "small"; default -> box.name(); };
            });
        }
    }

    static void streams() {
        Comparator<Box> order = Comparator.comparingInt(Box::width).thenComparingLong(Box::area).thenComparing(Box::name).reversed();
        use(BOXES.stream().filter(box -> box.width() > 2).map(Box::name).distinct().sorted().skip(1).limit(20).collect(joining(", ", "[", "]")),
                BOXES.stream().sorted(order).peek(Main::use).takeWhile(box -> box.width() > 1).dropWhile(box -> box.width() > 9).collect(toList()),
                BOXES.stream().collect(groupingBy(Box::size, TreeMap::new, mapping(Box::name, toSet()))),
                BOXES.stream().collect(groupingBy(Box::width)), BOXES.stream().collect(groupingBy(Box::name, counting())),
                BOXES.stream().collect(partitioningBy(box -> box.area() > 99, summingLong(Box::area))), BOXES.stream().collect(toMap(Box::area, Function.identity())),
                BOXES.stream().collect(toMap(Box::name, Box::width, Integer::sum, LinkedHashMap::new)), BOXES.stream().collect(averagingDouble(Box::area)),
                BOXES.stream().collect(summingInt(Box::width)), BOXES.stream().collect(summarizingLong(Box::area)), BOXES.stream().collect(maxBy(order)),
                BOXES.stream().collect(collectingAndThen(toCollection(ArrayDeque::new), Collection::size)), BOXES.stream().collect(toUnmodifiableSet()).size(),
                BOXES.stream().flatMap(box -> Stream.of(box.name(), box.size().name())).toArray(String[]::new).length,
                BOXES.stream().<String>mapMulti((box, sink) -> sink.accept(box.name())).reduce("", String::concat),
                BOXES.stream().anyMatch(box -> box.width() > 9), BOXES.stream().allMatch(Objects::nonNull), BOXES.stream().noneMatch(Predicate.not(Objects::nonNull)),
                BOXES.stream().findFirst(), BOXES.stream().min(Comparator.comparingDouble(Box::area)), BOXES.stream().iterator().next(),
                BOXES.stream().mapToInt(Box::width).filter(n -> n > 1).map(n -> n * 2).sorted().summaryStatistics(), BOXES.stream().mapToInt(Box::width).max(),
                BOXES.stream().mapToLong(Box::area).sum(), BOXES.stream().mapToLong(Box::area).max(), BOXES.stream().mapToDouble(Box::area).average(),
                BOXES.stream().mapToDouble(Box::area).sum(), IntStream.rangeClosed(1, 9).flatMap(n -> IntStream.of(n, n)).boxed().toList(),
                LongStream.range(0, 9).map(n -> n + 1).mapToObj(Long::toString).count(), IntStream.range(0, 9).sum(), Stream.iterate(1, n -> n * 2).limit(9).toList(),
                Stream.concat(Stream.generate(() -> 1).limit(2), Stream.ofNullable(2)).count(), Arrays.stream(new String[] {"a"}).findAny(),
                Map.of("a", 1).entrySet().stream().sorted(Map.Entry.<String, Integer>comparingByValue().thenComparing(Map.Entry.comparingByKey())).toList(),
                StreamSupport.stream(Spliterators.spliteratorUnknownSize(BOXES.iterator(), 0), false).gather(Gatherers.windowFixed(7)).count());
        BOXES.stream().forEach(Main::use);
        IntStream.range(0, 3).forEach(Main::use);
    }
}
