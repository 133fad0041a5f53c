//! Runs each `group/Case.java` here on carafe and on HotSpot, and compares their output and exit status.
//! docs/testing.md describes the directives that start a case.

#[path = "../support/mod.rs"]
mod support;

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use support::Output;

const PHASED_KEYS: [&str; 9] = ["flags", "args", "env", "stdin", "file", "cwd", "classpath", "exit", "replace"];
const OTHER_KEYS: [&str; 6] = ["about", "timeout", "archive", "varies", "secret", "jar-stat"];

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance");

struct Case {
    group: String,
    name: String,
    source: String,
    /// Options for carafe alone.
    flags: Vec<String>,
}

impl Case {
    fn header(&self) -> &str {
        self.source.split("\n\n").next().unwrap_or_default()
    }

    fn directives(&self) -> impl Iterator<Item = (&str, &str)> {
        self.header().lines().filter_map(|line| line.strip_prefix("// ")?.split_once(": "))
    }

    fn all(&self, key: &str, phase: &str) -> Vec<&str> {
        let phased = format!("{phase}-{key}");
        self.directives().filter(|&(own, _)| own == key || own == phased).map(|(_, value)| value).collect()
    }

    fn one(&self, key: &str, phase: &str) -> Option<&str> {
        self.all(key, phase).pop()
    }

    fn words(&self, key: &str, phase: &str) -> Vec<String> {
        shlex::split(&self.all(key, phase).join(" ")).expect("quotes are closed")
    }

    fn varies(&self, line: &str) -> bool {
        self.all("varies", "").iter().any(|prefix| line.starts_with(prefix))
    }

    /// Puts the phase's jar at `path`. A jar that replaces another is younger, unless the case wants its times kept.
    fn place_jar(&self, phase: &str, path: &Path) {
        let mut body = self.source[self.header().len()..].to_owned();
        for (old, new) in self.all("replace", phase).iter().filter_map(|rule| rule.split_once(" => ")) {
            assert!(body.contains(old), "nothing to replace for {old}");
            body = body.replace(old, new);
        }
        let jar = fs::read(support::jar(&self.name, &[self.header(), &body].concat())).unwrap();
        if fs::read(path).is_ok_and(|present| present == jar) {
            return;
        }
        let before = fs::metadata(path).ok();
        fs::write(path, &jar).unwrap();
        if let Some(before) = before {
            let kept = self.one("jar-stat", "") == Some("unchanged");
            assert!(!kept || before.len() == jar.len() as u64, "the replacement changes the jar's size");
            let time = before.modified().unwrap() + Duration::from_secs(if kept { 0 } else { 10 });
            fs::File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
        }
    }

    /// Lays out one phase's jar and files under `work`, and runs the case.
    fn launch(&self, phase: &str, work: &Path, vm: &mut Command) -> Output {
        let (jar, root) = (work.join("app.jar"), work.join("root"));
        self.place_jar(phase, &jar);
        let _ = fs::remove_dir_all(&root);
        let folder = root.join(self.one("cwd", phase).unwrap_or("cwd"));
        fs::create_dir_all(&folder).unwrap();
        for (name, text) in self.all("file", phase).iter().filter_map(|rule| rule.split_once(" = ")) {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text.replace("\\n", "\n")).unwrap();
        }
        let folders = self.words("classpath", phase).into_iter().map(|name| root.join(name));
        let class_path = std::env::join_paths([jar].into_iter().chain(folders)).unwrap();
        vm.current_dir(folder)
            .env("HOME", work)
            .envs(self.words("env", phase).iter().filter_map(|word| word.split_once('=')));
        vm.args(self.words("flags", phase)).arg("-cp").arg(class_path).arg(&self.name).args(self.words("args", phase));
        let input: String = self.all("stdin", phase).iter().flat_map(|line| [line, "\n"]).collect();
        support::run_with(vm, &input, self.one("timeout", "").map_or(60, |seconds| seconds.parse().unwrap()))
    }

    fn status(&self, phase: &str) -> i32 {
        self.one("exit", phase).map_or(0, |status| status.parse().unwrap())
    }

    /// What HotSpot prints, with no archive.
    fn expected(&self, phase: &str) -> String {
        let answer = support::cached(&self.source, &format!("-{}-{phase}.txt", self.name), |work| {
            let output = self.launch(phase, work, &mut support::hotspot());
            assert!(output.status == self.status(phase) && !output.stdout.is_empty(), "on HotSpot: {output:#?}");
            output.stdout.into_bytes()
        });
        fs::read_to_string(answer).unwrap()
    }

    /// Runs one phase on carafe, checks it against HotSpot, and gives the lines that may vary.
    fn compare(&self, phase: &str, work: &Path, flags: &[&str]) -> Vec<String> {
        let output = self.launch(phase, work, support::carafe().args(&self.flags).args(flags));
        let masked = |text: &str| -> Vec<String> {
            text.lines()
                .map(|line| if self.varies(line) { line.split('=').next().unwrap() } else { line }.to_owned())
                .collect()
        };
        let (expected, actual) = (masked(&self.expected(phase)), masked(&output.stdout));
        if let Some(index) =
            (0..expected.len().max(actual.len())).find(|&index| expected.get(index) != actual.get(index))
        {
            let (expected, actual, stderr) = (expected.get(index), actual.get(index), &output.stderr);
            panic!(
                "{phase} {:?}, line {}\nexpected: {expected:?}\nactual:   {actual:?}\n{stderr}",
                self.flags,
                index + 1
            );
        }
        assert_eq!(output.status, self.status(phase), "{phase} {flags:?}: exit status\n{}", output.stderr);
        output.stdout.lines().filter(|line| self.varies(line)).map(String::from).collect()
    }

    fn check(&self) {
        for (key, _) in self.directives() {
            let bare = key.trim_start_matches("train-").trim_start_matches("run-");
            assert!(PHASED_KEYS.contains(&bare) || OTHER_KEYS.contains(&key), "unknown directive {key}");
        }
        let work = tempfile::tempdir().unwrap();
        if self.group == "archive" || std::env::var_os("CARAFE_TEST_ARCHIVES").is_some() {
            self.check_with_archive(work.path())
        } else {
            _ = self.compare("run", work.path(), &[])
        }
    }

    fn check_with_archive(&self, work: &Path) {
        let archive = work.join("app.aot");
        let trained = self.compare("train", work, &[&format!("-XX:AOTCacheOutput={}", archive.display())]);
        let bytes = fs::read(&archive).expect("training writes an archive");
        for secret in self.all("secret", "") {
            let wide: Vec<u8> = secret.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let holds = |text: &[u8]| bytes.windows(text.len()).any(|window| window == text);
            assert!(!holds(secret.as_bytes()) && !holds(&wide), "the archive holds the secret {secret}");
        }
        let named = format!("-XX:AOTCache={}", archive.display());
        let (strict, mode) = ([named.as_str(), "-XX:AOTMode=on"], self.one("archive", ""));
        if mode == Some("truncated") {
            fs::write(&archive, &bytes[..bytes.len() / 2]).unwrap();
            assert_eq!(self.launch("run", work, support::carafe().args(strict)).fails(1, "damaged").stdout, "");
        }
        let mut seen: HashSet<String> = trained.into_iter().collect();
        for _ in 0..2 {
            let varying = self.compare("run", work, if mode.is_none() { &strict } else { &strict[..1] });
            let is_new = self.group != "archive" || !varying.iter().any(|line| seen.contains(line));
            assert!(is_new, "a run repeats an earlier value: {varying:?}");
            seen.extend(varying);
        }
    }
}

/// Checks a case in the default mode. The cases that aim at the compiler also run with it off, and with it always on.
fn check(group: &str, name: &str) {
    let source = fs::read_to_string(format!("{FOLDER}/{group}/{name}.java")).unwrap();
    let flags = shlex::split(&std::env::var("CARAFE_TEST_FLAGS").unwrap_or_default()).expect("quotes are closed");
    let modes: &[_] = if group == "jit" && flags.is_empty() { &[None, Some("-Xint"), Some("-Xcomp")] } else { &[None] };
    for mode in modes {
        let flags = flags.iter().cloned().chain(mode.map(String::from)).collect();
        Case { group: group.into(), name: name.into(), source: source.clone(), flags }.check();
    }
}

macro_rules! cases {
    ($($group:ident { $($name:ident)+ })+) => {
        $(#[allow(non_snake_case)]
        mod $group {
            $(#[test]
            fn $name() {
                super::check(stringify!($group), stringify!($name));
            })+
        })+

        #[test]
        fn every_case_is_listed() {
            let listed = [$($(concat!(stringify!($group), "/", stringify!($name), ".java"),)+)+];
            for (name, _) in support::files_in(FOLDER.as_ref()) {
                assert!(name == "main.rs" || listed.contains(&name.as_str()), "add {name} to the list in {}", file!());
            }
        }
    };
}

cases! {
    archive {
        ArchivedHeapUnderGc
        AssertionsAndStdin
        ChangedJar
        ChangedJarSameStat
        ClockAndRandom
        CompiledForOtherInputs
        EnvAndProperties
        FailingInitialisers
        FilesAndResources
        IdentityAndInterning
        LocaleZoneAndMachine
        MutatedDuringTraining
        RegistriesAndOrder
        SecretFromEnvironment
        SideEffects
        TruncatedArchive
    }
    gc {
        CleanersAndFinalizers
        DeepStructures
        DirectBuffers
        DroppedArguments
        Fragmentation
        HeapDump
        HugeArrays
        IdentityAcrossMoves
        InternedStrings
        MetadataReuse
        OldToYoungStores
        OutOfMemoryRecovery
        ParallelAllocation
        ReferenceStrengths
    }
    jit {
        Arithmetic
        CallSitesAndHandles
        Cryptography
        HierarchyInvalidation
        IdleLoops
        InlinedExceptions
        Materialisation
        MemorySegments
        OsrEntry
        RangeChecks
        Reductions
        StackOverflow
        UntakenBranches
    }
    runtime {
        CallSiteShapes
        ChannelsAndInflaters
        CompileAndRun
        ConcurrentInitialisation
        ForeignCalls
        HotRedeploy
        InitialisationTriggers
        LoadersAndConstraints
        ManagementBeans
        Modules
        Mutants
        ProcessesFilesSockets
        ProxyShapes
        ReflectionAndProxies
        ReflectiveCalls
        RejectedClasses
        ResolutionErrors
        ShutdownAndExit
        TracesAndMessages
        TruncatedMapping
    }
    threads {
        ContendedFields
        DaemonsAndHandlers
        DeadlocksAndDumps
        ExecutorsAndForkJoin
        ManyPlatformThreads
        ManyVirtualThreads
        MemoryModelLitmus
        MixedMonitors
        MonitorsAndInterrupts
        SafepointsInLoops
        ScopedValues
        ServiceThreads
        Signals
        VirtualThreadBlocking
    }
}
