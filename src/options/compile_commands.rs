//! Reading `-XX:CompileCommand` and `-XX:CompileCommandFile`.

use super::{Exit, Options, words};

/// HotSpot's commands that mean nothing here.
const IGNORED: &str = "log break BreakAtExecute BreakAtCompile MemLimit MemStat PrintAssembly PrintCompilation \
    PrintInlining PrintIntrinsics PrintNMethods PrintOptoAssembly PrintDebugInfo PrintRelocations PrintDependencies \
    BackgroundCompilation RepeatCompilation ReplayInline DumpReplay DumpInline CompileThresholdScaling ControlIntrinsic \
    DisableIntrinsic BlockLayoutByFrequency TraceOptoPipelining TraceOptoOutput TraceSpilling Vectorize CloneMapDebug \
    IncrementalInlineForceCleanup MaxNodeLimit";
const SEPARATORS: [char; 3] = [',', ' ', '\t'];

/// What a command says of the methods that match it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    Exclude,
    CompileOnly,
    Inline,
    DontInline,
    Blackhole,
    /// Prints the graph after each pass.
    Print,
}

impl Directive {
    /// Its spelling, in which case doesn't matter.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn named(name: &str) -> Option<Directive> {
        use Directive::*;
        [Exclude, CompileOnly, Inline, DontInline, Blackhole, Print]
            .into_iter()
            .find(|it| it.name() == name.to_lowercase())
    }
}

/// A directive for the methods that match. A pattern may begin or end with `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileCommand {
    pub directive: Directive,
    pub class: String,
    pub method: String,
    /// A prefix of the descriptor.
    pub descriptor: String,
    /// Whether the directive is given or withdrawn.
    pub value: bool,
    /// Whether `quiet` came before it.
    pub is_quiet: bool,
}

/// The commands that the flags give, in order.
pub(super) fn read(options: &Options) -> Result<Vec<CompileCommand>, Exit> {
    let (mut commands, mut is_quiet) = (Vec::new(), false);
    for (name, value) in &options.flags {
        let text = match name.as_str() {
            "CompileCommand" => value.clone(),
            "CompileCommandFile" => words::read_text(name, value)?,
            _ => continue,
        };
        for line in words::lines(&text) {
            is_quiet |= line == "quiet";
            if line != "quiet" {
                let unclear = |why| Exit::bad_option(format_args!("CompileCommand: {why} in the line '{line}'"));
                commands.extend(parse(line, is_quiet).map_err(unclear)?);
            }
        }
    }
    Ok(commands)
}

/// Reads `directive,a/B.m(I)V,true`, or the older `option,a/B.m,Directive,...`. The class may be `a.B::`, the descriptor
/// and the value may be left out, and spaces may stand for commas and for the dot.
fn parse(line: &str, is_quiet: bool) -> Result<Vec<CompileCommand>, String> {
    const NO_METHOD: &str = "no method is named";
    let mut words = line.split(SEPARATORS).filter(|word| !word.is_empty()).peekable();
    let (first, pattern) = (words.next().unwrap_or_default(), words.next().ok_or(NO_METHOD)?);
    let (name, own) = pattern.split_at(pattern.find('(').unwrap_or(pattern.len()));
    let (class, method) = match name.split_once("::").or_else(|| name.rsplit_once('.')) {
        Some(parts) => parts,
        None => (name, words.next().ok_or(NO_METHOD)?),
    };
    let (method, attached) = method.split_at(method.find('(').unwrap_or(method.len()));
    let descriptor = [own, attached, words.next_if(|word| word.starts_with('(')).unwrap_or_default()].concat();
    let command = |directive, value| {
        let (class, method, descriptor) = (class.replace('.', "/"), method.into(), descriptor.clone());
        CompileCommand { directive, class, method, descriptor, value, is_quiet }
    };
    let mut commands = Vec::new();
    if first == "option" {
        while let Some(word) = words.next() {
            commands.extend(Directive::named(word).map(|directive| command(directive, words.peek() != Some(&"false"))));
        }
    } else if let Some(directive) = Directive::named(first) {
        let value = words.next().map_or(Ok(true), |word| word.parse().map_err(|_| format!("'{word}' is no value")))?;
        commands.push(command(directive, value));
    } else if !IGNORED.split(' ').any(|name| name.eq_ignore_ascii_case(first)) {
        return Err(format!("'{first}' is no command"));
    }
    Ok(commands)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only(line: &str) -> CompileCommand {
        let [command] = parse(line, false).unwrap().try_into().unwrap();
        command
    }

    #[test]
    fn every_spelling_names_the_same_method() {
        let expected = only("dontinline,a/B.m");
        assert_eq!((expected.directive, &*expected.class, &*expected.method), (Directive::DontInline, "a/B", "m"));
        let others = ["dontinline,a.B::m,true", "dontinline a/B m", "DontInline, a/B.m", "option,a.B::m,DontInline"];
        others.into_iter().for_each(|line| assert_eq!(only(line), expected, "{line}"));
        assert_eq!(only("exclude,*.run(I)V").descriptor, "(I)V");
        assert_eq!(only("exclude A run (I)V").descriptor, "(I)V");
        assert!(!only("exclude,A.m,false").value && !only("option,A.m,bool,Exclude,false").value);
    }

    #[test]
    fn only_what_hotspot_knows_is_ignored() {
        assert_eq!(parse("MaxNodeLimit,A.m,100", false), Ok(Vec::new()));
        for line in ["exclde,A.m", "exclude", "exclude,A", "exclude A::m # why"] {
            assert!(parse(line, false).is_err(), "{line}");
        }
    }
}
