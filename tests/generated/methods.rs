//! Programs for the compiler: arithmetic, loops over arrays, objects that seldom escape, locks and exceptions.
//!
//! Each method runs often with tame arguments, so that it is compiled on guesses, and then with any.

use fastrand::Rng;

const METHODS: usize = 40;
const SUPPORT: &str = include_str!("Support.java");

/// Each type's name, the stem of its variables, and the stem of its arrays.
const TYPES: [(&str, &str, &str); 7] = [
    ("int", "i", "ia"),
    ("long", "l", "la"),
    ("double", "d", "da"),
    ("float", "f", "fa"),
    ("byte", "i", "ba"),
    ("short", "i", "sa"),
    ("char", "i", "ca"),
];

struct Writer {
    rng: Rng,
    method: usize,
    /// How many loops enclose the statement. Their counters are `k0` and on.
    loops: usize,
    names: usize,
}

pub fn program(seed: u64) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), method: 0, loops: 0, names: 0 };
    let methods: String = (0..METHODS).map(|method| writer.method(method)).collect();
    let list: Vec<_> = (0..METHODS).map(|method| format!("Main::m{method}")).collect();
    let main = format!("public static void main(String[] args) {{ drive({}); }}", list.join(", "));
    format!("{SUPPORT}\npublic class Main extends Support {{\n{methods}{main}\n}}\n")
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Expands each `$` and letter of a template.
    fn fill(&mut self, template: &str, depth: u32) -> String {
        let mut parts = template.split('$');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let below = depth.saturating_sub(1);
            text += &match part.as_bytes()[0] {
                b'I' => self.number(0, below),
                b'L' => self.number(1, below),
                b'D' => self.number(2, below),
                b'C' => self.condition(below),
                b'P' => self.object(below),
                b'X' => self.index(),
                b'S' => (0..self.rng.u8(1..4)).map(|_| self.statement(below)).collect(),
                b'n' => self.rng.u8(..2).to_string(),
                _ => self.rng.u8(1..9).to_string(),
            };
            text += &part[1..];
        }
        text
    }

    fn choose(&mut self, templates: &[&str], depth: u32) -> String {
        let template = self.pick(templates);
        self.fill(template, depth)
    }

    fn method(&mut self, method: usize) -> String {
        self.method = method;
        let body = self.fill(if method < 8 { "$S" } else { "$S$S" }, if method < 8 { 2 } else { 4 });
        format!(
            "static long m{method}(int i0, int i1, P p0) {{
    long l0 = i0 * 77L, l1 = i1; double d0 = i0, d1 = 0.5; float f0 = i1, f1 = 3; Integer w0 = i0, w1 = 1000;
    P p1 = new P(i0, l1); int[] small = {{i0, i1, 2}};
{body}    return i0 + i1 * 31L + l0 + l1 * 7 + bits(d0 + d1) + bits(f0 - f1) + w0 + w1 + p0.sum() + p1.sum() + small[1];
}}
"
        )
    }

    fn counter(&mut self) -> String {
        if self.loops == 0 { "i0".into() } else { format!("k{}", self.loops - 1 - self.rng.usize(..self.loops) / 2) }
    }

    fn index(&mut self) -> String {
        let forms = ["#", "#", "#", "#", "#", "# + $k", "# + i1", "# - 1", "2 * #", "70 - #", "i1 & 63", "$k"];
        let counter = self.counter();
        self.choose(&forms, 0).replace('#', &counter)
    }

    fn number(&mut self, of: usize, depth: u32) -> String {
        let (name, variable, array) = TYPES[of];
        let leaves = ["@$n", "@$n", "#$n[$X]", "#$n[$X]", "$k", "-$k"];
        let own: &[&str] = match (name, depth > 0 && self.rng.u8(..4) > 0) {
            (_, false) if self.rng.u8(..3) > 0 => &leaves,
            ("long", false) => &["p$n.y", "total", "Long.MIN_VALUE", "0x123456789L"],
            ("double" | "float", false) => &["0.1f", "-0.0f", "i$n"],
            (_, false) => {
                &["p$n.x", "w$n", "small[$n]", "Integer.MAX_VALUE", "Integer.MIN_VALUE", "255", "^", "ba$n[$X]"]
            }
            ("double" | "float", true) => {
                &["% + %", "% - %", "% * %", "% / %", "Math.abs(%)", "Math.min(%, %)", "$L", "$C ? % : %"]
            }
            (_, true) => &[
                "% + %",
                "% + %",
                "% - %",
                "% * %",
                "% & %",
                "% | %",
                "% ~ %",
                "% << $I",
                "% >> $k",
                "% >>> $k",
                "% / $k",
                "% / -$k",
                "% ! $k",
                "% / (% | 1)",
                "% ! %",
                "Math.max(%, %)",
                "Math.min(%, %)",
                "Math.abs(%)",
                "$C ? % : %",
                "(byte) %",
                "(char) %",
                "$L",
                "$D",
                "$P.get()",
                "Long.compare($L, $L)",
            ],
        };
        let (template, counter) = (self.pick(own).replace('@', variable).replace('#', array), self.counter());
        let mut text = String::new();
        for (index, part) in template.replace('^', &counter).replace('~', "^").split('%').enumerate() {
            text += &if index == 0 { String::new() } else { self.number(of, depth - 1) };
            text += &self.fill(&part.replace('!', "%"), depth);
        }
        format!("(({name}) (0 + ({text})))")
    }

    fn condition(&mut self, depth: u32) -> String {
        let simple =
            ["$I < $I", "$I == $I", "$L >= $L", "$D < $D", "!($D > $D)", "($I & 1) == 0", "i0 > 200", "i1 < 0"];
        let others =
            ["p$n instanceof Q", "p0 == p1", "p$n.next == null", "w0 == w1", "$C && $C", "$C || $C", "p$n.test($I)"];
        let templates: &[&str] = if depth > 0 && self.rng.bool() { &others } else { &simple };
        format!("({})", self.choose(templates, depth))
    }

    fn object(&mut self, depth: u32) -> String {
        let others = ["new P($I, $L)", "new Q($I)", "new R($P)", "($C ? $P : $P)", "$P.plus($P)", "p$n.orSelf()"];
        self.choose(if depth > 0 { &others } else { &["p0", "p1"] }, depth)
    }

    fn statement(&mut self, depth: u32) -> String {
        let simple = [
            "i$n += $I;",
            "i1 = $I & 7;",
            "l$n ^= $L;",
            "d$n += $D;",
            "p$n = $P;",
            "p1 = $P;",
            "p$n.x = $I;",
            "p$n.y += $L;",
            "p$n.next = $P;",
            "w$n = $I;",
            "w0 = w1;",
            "small[$n] += $I;",
            "small[$I & 3] = 1;",
            "total += $L;",
            "if (i0 > 200) kept = $P;",
            "if (i1 < 0) return $L;",
            "p$n.add($I);",
            "l0 += kept.x;",
            "p$n.b = (byte) $I; l1 += p$n.b;",
        ];
        let nested = [
            "if ($C) { $S }",
            "if ($C) { $S } else { $S }",
            "synchronized (p$n) { $S }",
            "try { $S } finally { $S }",
            "try { $S } catch (ArithmeticException | IndexOutOfBoundsException #) { $S }",
            "try { $S } catch (RuntimeException #) { l0 += #.getClass().getName().length(); }",
            "switch ($I & 7) { case 0: $S case 1: $S break; case 5: $S break; default: $S }",
            "for (int # : list) { i0 += #; if ($C) break; }",
        ];
        self.names += 1;
        let name = format!("e{}", self.names);
        let text = match self.rng.u8(..12) {
            0..3 if depth > 0 && self.loops < 2 => self.counted_loop(depth),
            3..6 if depth > 0 => self.pick(&nested).replace('#', &name),
            6 if self.method >= 8 && self.loops == 0 => format!("l0 += m{}($I & 63, i1, $P);", self.rng.u8(..8)),
            7 => self.array_statement(2),
            8 if self.loops > 0 => self.pick(&["if ($C) break;", "if ($C) continue;"]).into(),
            _ => return self.choose(&simple, 3) + "\n",
        };
        self.fill(&text, depth.max(1)) + "\n"
    }

    fn array_statement(&mut self, depth: u32) -> String {
        let of = self.rng.usize(..TYPES.len());
        let (_, variable, array) = TYPES[of];
        let template = match self.rng.u8(..4) {
            0 => return format!("{array}$n[$X] = {};", self.number(of, depth)),
            1 => self.pick(&[
                "@$n += #$n[$X] * #$n[$X];",
                "@0 = Math.max(@0, #$n[$X]);",
                "@1 -= #$n[$X];",
                "@0 += #0[$X];",
            ]),
            _ if (2..4).contains(&of) => self.pick(&["#$n[$X] += #$n[$X] * @$n;", "#$n[$X] = -#$n[$X] / 3;"]),
            _ => self.pick(&[
                "#$n[$X] += #$n[$X] ^ i1;",
                "#$n[$X] *= #$n[$X] << $k;",
                "#$n[$X] >>= $k;",
                "#$n[$X] = #$n[$X];",
            ]),
        };
        template.replace('@', variable).replace('#', array)
    }

    fn counted_loop(&mut self, depth: u32) -> String {
        let heads = [
            "# = 0; # < ia0.length - 12; #++",
            "# = 0; # < 60; #++",
            "# = 1; # < (i0 & 127); #++",
            "# = i1 & 15; # <= 50; # += $k",
            "# = 55; # > 0; #--",
            "# = i0 & 63; # >= 2; # -= $k",
            "# = 0; # + 3 < 40; # += 2",
            "# = 0; # != (i0 & 31); #++",
            "# = Integer.MAX_VALUE - 40; # > 0; # += $k",
            "# = 0; # < $k; #++",
        ];
        let head = self.pick(&heads).replace('#', &format!("k{}", self.loops));
        let head = if head.contains("!=") { head.replace("(i0 & 31)", "list.size()") } else { head };
        self.loops += 1;
        let body = if self.rng.bool() {
            "$S".into()
        } else {
            (0..self.rng.u8(1..3)).map(|_| self.array_statement(1)).collect::<String>()
        };
        let body = self.fill(&body, depth);
        self.loops -= 1;
        let counter = format!("k{}", self.loops);
        if head.contains("MAX_VALUE") || self.rng.u8(..4) > 0 {
            return format!("for (int {head}) {{ {body} }}");
        }
        format!(
            "for (long {}) {{ int {counter} = (int) w{counter}; {body} }}",
            head.replace(&counter, &format!("w{counter}"))
        )
    }
}
