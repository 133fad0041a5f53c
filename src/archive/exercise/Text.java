package exercise;

import static exercise.Main.use;

import module java.base;

class Text {
    static void strings() throws IOException {
        for (String text : List.of(" The quick, brown fox\n", "na\u00efve \u4e16\u754c \ud83d\ude00")) {
            use(text.trim(), text.strip(), text.toUpperCase(), text.toLowerCase(Locale.ROOT), text.toUpperCase(Locale.ENGLISH),
                    text.substring(1, 4), text.indexOf('o'), text.indexOf("ow", 2), text.lastIndexOf(' '), text.lastIndexOf("e"),
                    text.replace('o', '0'), text.replace("fox", "dog"), text.split(",").length, text.isBlank(), text.repeat(2),
                    text.startsWith("T"), text.endsWith("x"), text.contains("ui"), text.compareTo("a"), text.concat("!"),
                    text.equalsIgnoreCase(text.toUpperCase()), text.compareToIgnoreCase("b"), text.regionMatches(1, "The", 0, 3),
                    text.contentEquals(new StringBuilder(text)), text.hashCode(), text.intern(), text.codePointAt(2),
                    text.codePointCount(0, 5), text.chars().sum(), text.codePoints().count(), text.lines().count(),
                    new String(text.toCharArray()), String.valueOf(text.toCharArray(), 1, 3), String.join("/", text, text),
                    text.indent(2), text.stripIndent(), new StringTokenizer(text, " ,").nextToken(),
                    new StringJoiner(",", "[", "]").add(text).add(text));
            for (String name : List.of("UTF-8", "ISO-8859-1", "US-ASCII", "UTF-16", "UTF-16BE", "UTF-16LE", "windows-1252")) {
                Charset charset = Charset.forName(name);
                use(new String(text.getBytes(name), name), charset.decode(charset.encode(text)), charset.newEncoder().canEncode('a'));
            }
            var builder = new StringBuilder(text).append(1).append(2L).append(.5).append(.25f).append('c').append(true)
                    .append((Object) null).append(text, 1, 3).append(new char[2]).appendCodePoint(0x1f600).insert(1, "x");
            builder.deleteCharAt(0).delete(1, 2).replace(0, 1, "ab").reverse().setCharAt(0, 'z');
            builder.setLength(6);
            use(builder.indexOf("b"), builder.substring(1), builder.charAt(1), new StringBuffer(text).append(1).append(text).append('c'));
            for (char c : text.toCharArray()) {
                use(Character.isLetter(c), Character.isDigit(c), Character.isLetterOrDigit(c), Character.isWhitespace(c),
                        Character.isUpperCase(c), Character.isLowerCase(c), Character.toUpperCase(c), Character.toLowerCase(c),
                        Character.isJavaIdentifierStart(c), Character.isJavaIdentifierPart(c), Character.getType(c),
                        Character.digit(c, 16), Character.isSurrogate(c), c);
            }
        }
        use(Integer.parseInt("-12"), Integer.valueOf("7"), Integer.decode("0x10"), Long.parseLong("12345678901"), Long.toHexString(-1),
                Integer.toHexString(255), Integer.toBinaryString(5), Integer.toString(99, 3), Double.parseDouble("1.5e-3"),
                Double.parseDouble("0.1234567890123456789"), Float.parseFloat("2.5"), Boolean.parseBoolean("true"), Short.valueOf("1"),
                Byte.valueOf("1"), 1e21, 1 / 3.0, Integer.getInteger("absent", 1), Boolean.getBoolean("absent"), System.getenv("ABSENT"),
                System.getProperty("user.dir"), System.getProperties().stringPropertyNames(), System.getenv().size(), Runtime.version());
        try {
            Integer.parseInt("x");
        } catch (NumberFormatException cause) {
            var failure = new IllegalStateException("wrapped", cause);
            failure.addSuppressed(new IOException());
            failure.printStackTrace(new PrintWriter(new StringWriter()));
            use(failure.getStackTrace()[0], Thread.currentThread().getStackTrace().length);
        }
        System.err.print("");
        System.out.print(1);
        System.out.println(2L);
        System.out.println(new Object());
        System.out.flush();
    }

    static void formats() {
        System.out.printf("%s %d%n", "a", 1);
        use(String.format("%-8s|%5d|%08.3f|%x|%,d|%c|%b|%e|%%|%2$s", "a", 1, 2.5, 255, 1234567L, 'c', true, 1e5),
                String.format(Locale.ROOT, "%.2f %02X %s", 1 / 3.0, (byte) 9, BigDecimal.TEN), String.format(Locale.US, "%10.1f", 2f),
                MessageFormat.format(ResourceBundle.getBundle("exercise.messages").getString("greeting"), "you", 3),
                MessageFormat.format("{0,choice,0#none|1#one} {1}", 1, 2.5), new DecimalFormat("#,##0.00").format(1234.5),
                NumberFormat.getInstance(Locale.US).format(12), Locale.forLanguageTag("en-GB").toLanguageTag(), Locale.of("en", "US"),
                HexFormat.of().formatHex(new byte[3]), Base64.getDecoder().decode(Base64.getEncoder().encodeToString(new byte[10])).length,
                URLDecoder.decode(URLEncoder.encode("a b/\u00e9", StandardCharsets.UTF_8), StandardCharsets.UTF_8),
                URI.create("http://localhost:80/a/../b?q=1#f").normalize().resolve("c"), new Scanner("12 word").nextInt());
    }

    static void patterns() {
        String text = "Order 66: alice@example.org, 2024-01-31; BOB_99 paid $4.50\nnext line";
        for (String regex : List.of("\\d+", "(\\w+)@([a-z.]+)", "^\\s*order\\b", "(?<year>\\d{4})-(\\d\\d)-\\d{1,2}", "[^,;]*?[,;]",
                "(?:paid|owes)\\s+\\$[0-9]+(\\.\\d+)?", "(?=B)\\p{Upper}+_\\S*", "(?<!\\d)(\\d)\\1", ".*line$", "(a|b)*c", "(ab)+\\p{L}")) {
            for (int flags : new int[] {0, Pattern.CASE_INSENSITIVE | Pattern.MULTILINE | Pattern.DOTALL}) {
                Matcher matcher = Pattern.compile(regex, flags).matcher(text);
                while (matcher.find()) use(matcher.group(), matcher.start(), matcher.end(), matcher.group(matcher.groupCount()));
                use(matcher.reset().matches(), matcher.lookingAt(), matcher.replaceAll("<$0>"), matcher.replaceFirst(Matcher.quoteReplacement("$")));
            }
        }
        use(text.split("\\s*[,;]\\s*").length, text.replaceAll("\\s+", " "), text.matches(Pattern.quote("a.b")));
    }

    static void numbers() {
        BigInteger big = new BigInteger("123456789012345678901234567890");
        BigDecimal price = new BigDecimal("19.990");
        use(big.multiply(big).add(BigInteger.ONE).subtract(big).divide(BigInteger.valueOf(97)).mod(big).shiftLeft(70).shiftRight(3).gcd(big),
                big.pow(5).toString(16), big.modPow(big, big.add(BigInteger.TWO).setBit(0)), big.toByteArray().length, big.doubleValue(),
                price.multiply(BigDecimal.valueOf(3)).add(BigDecimal.ONE).subtract(BigDecimal.valueOf(.5)).setScale(2, RoundingMode.HALF_UP),
                price.divide(new BigDecimal(7), MathContext.DECIMAL128).divide(price, 4, RoundingMode.HALF_EVEN).toPlainString(),
                price.stripTrailingZeros().compareTo(new BigDecimal(big)), price.doubleValue(), price.longValue(), price.hashCode(),
                new BigDecimal(.1).round(MathContext.DECIMAL64), Math.sqrt(2), Math.pow(2, .5), Math.log(3), Math.log10(3), Math.exp(1),
                Math.sin(1), Math.cos(1), Math.floor(1.5), Math.ceil(1.5), Math.round(2.5), Math.floorMod(-1, 3), Math.addExact(1, 2), Math.random());
        for (RandomGenerator random : List.of(new Random(1), new SplittableRandom(1), ThreadLocalRandom.current())) {
            use(random.nextInt(), random.nextInt(10), random.nextInt(1, 5), random.nextLong(), random.nextDouble(), random.nextBoolean(), random.nextGaussian());
        }
    }

    static void time() throws ParseException {
        ZonedDateTime now = ZonedDateTime.now();
        LocalDate date = LocalDate.parse("2024-02-29").plusDays(40).minusMonths(1);
        var format = new SimpleDateFormat("yyyy-MM-dd'T'HH:mm:ss.SSSZ EEE MMM", Locale.US);
        Calendar calendar = Calendar.getInstance(TimeZone.getTimeZone("UTC"));
        calendar.add(Calendar.DAY_OF_MONTH, 1);
        use(now, date.getDayOfWeek(), date.toEpochDay(), date.atTime(LocalTime.NOON).toInstant(ZoneOffset.UTC), Instant.now(), LocalDateTime.now(),
                Instant.parse("2020-01-01T00:00:00Z"), OffsetDateTime.now(ZoneId.of("Europe/Paris")), Duration.between(now, now.plusHours(2)),
                ChronoUnit.DAYS.between(date, now.toLocalDate()), YearMonth.from(date), Period.ofDays(3), TimeUnit.SECONDS.toMillis(2),
                DateTimeFormatter.ofPattern("dd MMM yyyy HH:mm:ss.SSS").format(now), DateTimeFormatter.ISO_OFFSET_DATE_TIME.format(now),
                format.parse(format.format(new Date())), new SimpleDateFormat("HH:mm").format(calendar.getTime()), TimeZone.getDefault().getID());
    }
}
