//! Class graphs whose initialisers read, write and cycle. The program's argument chooses the order of entry.

use fastrand::Rng;

const CLASSES: usize = 24;

pub fn program(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let classes: String = (0..CLASSES).map(|index| class(rng, index)).collect();
    let uses: String = (0..CLASSES)
        .map(|n| {
            format!("case {n} -> C{n}.show() + \" \" + (C{n}.link == C{}.list) + C{n}.count++;\n", rng.usize(..CLASSES))
        })
        .collect();
    format!(
        r#"import java.util.*;
public class Main {{
    static String use(int index) {{
        try {{ return switch (index) {{ {uses} default -> ""; }}; }} catch (LinkageError e) {{ return e.getClass().getName(); }}
    }}
    public static void main(String[] args) {{
        Random random = new Random(Integer.parseInt(args[0]));
        for (int i = 0; i < {CLASSES} * 3; i++) System.out.println(use(random.nextInt({CLASSES})));
    }}
}}
{classes}"#
    )
}

fn class(rng: &mut Rng, index: usize) -> String {
    // Most dependencies point one way, so that there are settled classes as well as cycles.
    let other = |rng: &mut Rng| if rng.u8(..8) == 0 { rng.usize(..CLASSES) } else { rng.usize(..=index) };
    let statement = |rng: &mut Rng| {
        let (to, number) = (other(rng), rng.u8(1..9));
        match rng.u8(..24) {
            0..4 => format!("count += C{to}.FIXED;"),
            4..6 => format!("count += C{to}.count * {number};"),
            6 => format!("C{to}.count += {number};"),
            7 => format!("if (C{to}.list != null) C{to}.list.add({index});"),
            8 => format!("if (C{to}.table != null) C{to}.table[{}] ^= {index};", number % 4),
            9 => format!("if (C{to}.table != null) count += C{to}.table[{}];", number % 4),
            10 => format!("link = C{to}.list;"),
            11 => format!("count += Integer.getInteger(\"input{}\", 0);", number % 3),
            12 => "assert ++count > -1 || true;".into(),
            13 if number < 4 => format!("System.out.println(\"C{index}\");"),
            14 if number < 4 => format!("if (C{to}.count % 5 == 1) throw new IllegalStateException();"),
            15 => format!("if (count % 2 == 0) count += new C{to}().own;"),
            16 => format!("count += ((java.util.function.IntSupplier) () -> C{to}.FIXED + {number}).getAsInt();"),
            17 => format!("text += C{to}.text;"),
            _ => format!("list.add({number}); table[{}] += count;", number % 4),
        }
    };
    let parent = if index > 0 && rng.u8(..5) == 0 { format!("extends C{}", rng.usize(..index)) } else { String::new() };
    let body: String = (0..rng.u8(..4)).map(|_| statement(rng)).collect();
    format!(
        r#"class C{index} {parent} {{
    static final List<Integer> list = new ArrayList<>();
    static final int[] table = new int[4];
    static final int FIXED;
    static int count = {index};
    static String text = "t{index}";
    static Object link;
    int own = FIXED;
    static {{ {body} FIXED = count; }}
    static String show() {{ return text + " " + FIXED + " " + count + list + Arrays.toString(table) + link; }}
}}
"#
    )
}
