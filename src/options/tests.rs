//! Tests of the command line, through [`Options::parse`].

use std::fs;

use super::*;

fn parse_in(line: &str, variables: &[(&str, &str)]) -> Result<Options, Exit> {
    let environment = |name: &str| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.into());
    Options::parse(line.split_whitespace().map(Into::into).collect(), &environment)
}

fn parse(line: &str) -> Options {
    parse_in(line, &[]).unwrap()
}

fn program(kind: ProgramKind, name: &str) -> Action {
    Action::Run(Program { kind, name: name.into() })
}

#[test]
fn words_after_the_program_are_its_own() {
    let options = parse("-Da=1 -Da=2 -Db Main -Dc=3 @file");
    assert_eq!(options.action, program(ProgramKind::Class, "Main"));
    assert_eq!(options.arguments, ["-Dc=3", "@file"]);
    assert_eq!([options.property("a"), options.property("b"), options.property("c")], [Some("2"), Some(""), None]);
    assert_eq!(options.property("sun.java.command"), Some("Main -Dc=3 @file"));
    assert_eq!(options.vm_arguments, ["-Da=1", "-Da=2", "-Db"]);
}

#[test]
fn the_class_path_comes_from_the_most_specific_source() {
    let with_variable = |line| parse_in(line, &[("CLASSPATH", "env")]).unwrap().class_path().to_owned();
    assert_eq!(parse("Main").class_path(), ".");
    assert_eq!(parse("-m a/b").class_path(), "");
    assert_eq!(with_variable("Main"), "env");
    assert_eq!(with_variable("--class-path=a:b Main"), "a:b");
    assert_eq!(with_variable("-cp a -jar -Xmx1g app.jar"), "app.jar");
}

#[test]
fn wildcards_name_a_folders_jars() {
    let folder = tempfile::tempdir().unwrap();
    ["b.jar", "a.JAR", "c.zip"].iter().for_each(|name| fs::write(folder.path().join(name), "").unwrap());
    let path = folder.path().display();
    assert_eq!(parse(&format!("-cp x:{path}/* Main")).class_path(), format!("x:{path}/a.JAR:{path}/b.jar"));
}

#[test]
fn module_options_become_numbered_properties() {
    let options = parse("-p mods --add-opens a/p=b --add-opens=a/q=b -m app/p.Main");
    assert_eq!(options.action, program(ProgramKind::Module, "app/p.Main"));
    assert_eq!(options.property("jdk.module.addopens.1"), Some("a/q=b"));
    assert_eq!(options.module_key(), "jdk.module.main=app\njdk.module.path=mods\n");
    assert_eq!(parse("-Djdk.module.addopens.0=x Main").property("jdk.module.addopens.0"), None);
}

#[test]
fn a_source_file_is_the_source_launchers_first_argument() {
    let options = parse("--source 25 script a");
    assert!(matches!(options.action, Action::Run(Program { kind: ProgramKind::Source, .. })));
    assert_eq!(options.arguments, ["script", "a"]);
    assert_eq!(options.property("jdk.module.addmods.0"), Some("ALL-DEFAULT"));
}

#[test]
fn argument_files_have_quotes_comments_and_continuations() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "# note\n-Da=\"x y\\t\\\n    z\" -Db='#' # more\nMain first").unwrap();
    let options = parse(&format!("@{} second", file.path().display()));
    assert_eq!([options.property("a"), options.property("b")], [Some("x y\tz"), Some("#")]);
    assert_eq!(options.arguments, ["first", "second"]);
}

#[test]
fn variables_surround_the_command_line() {
    let variables =
        [("JAVA_TOOL_OPTIONS", "-Da=tool -Db='t t'"), ("JDK_JAVA_OPTIONS", "-cp x"), ("_JAVA_OPTIONS", "-Xmx8m")];
    let options = parse_in("-Da=line -Xmx1g Main", &variables).unwrap();
    assert_eq!([options.property("a"), options.property("b")], [Some("line"), Some("t t")]);
    assert_eq!((options.class_path(), options.heap.maximum, options.notices.len()), ("x", Some(8 << 20), 3));
    assert!(parse_in("Main", &[("JDK_JAVA_OPTIONS", "Other")]).is_err());
}

#[test]
fn the_most_specific_assertion_option_wins() {
    let assertions = parse("-ea -da:a... -ea:a.b... -da:a.b.C -da:... Main").assertions;
    let enabled = ["x.Y", "a.Y", "a.b.c.Y", "a.b.C", "Main"].map(|class| assertions.enabled(class, false));
    assert_eq!(enabled, [true, false, true, false, false]);
    assert!(!assertions.enabled("java.lang.String", true));
}

#[test]
fn both_families_of_archive_flags_agree() {
    let task = |line| parse(line).archive.task;
    assert_eq!(task("-XX:AOTCacheOutput=a Main"), ArchiveTask::Train { record: None, archive: Some("a".into()) });
    assert_eq!(task("-XX:AOTCacheOutput=a Main"), task("-XX:ArchiveClassesAtExit=a Main"));
    assert_eq!(task("-XX:AOTMode=record -XX:AOTConfiguration=r Main"), task("-XX:DumpLoadedClassList=r Main"));
    assert_eq!(
        task("-XX:AOTMode=create -XX:AOTConfiguration=r -XX:AOTCache=a"),
        task("-Xshare:dump -XX:SharedClassListFile=r -XX:SharedArchiveFile=a")
    );
    assert_eq!(task("-Xshare:dump"), ArchiveTask::DumpBase { archive: None });
    assert_eq!(parse("-XX:AOTCache=a -XX:AOTMode=on M").archive, parse("-XX:SharedArchiveFile=a -Xshare:on M").archive);
}

#[test]
fn tuning_flags_of_start_scripts_are_accepted() {
    let options = parse(
        "-server -Xms1g -Xss512k -XX:+UseG1GC -XX:MaxGCPauseMillis=200 -XX:MaxRAMPercentage=75.0 \
         -XX:+UnlockExperimentalVMOptions -XX:G1NewSizePercent=30 -XX:MaxDirectMemorySize=1k -XX:-Inline Main",
    );
    assert_eq!((options.heap.initial, options.heap.stack), (Some(1 << 30), Some(512 << 10)));
    assert_eq!((options.heap.max_ram_percentage, options.tier.inline), (Some(75.0), false));
    assert_eq!(options.property("sun.nio.MaxDirectMemorySize"), Some("1024"));
    assert!(parse_in("-XX:+Nonsense -Xnonsense -XX:+IgnoreUnrecognizedVMOptions Main", &[]).is_ok());
}

#[test]
fn bad_options_get_hotspots_message_and_status() {
    for (line, message) in [
        ("-foo M", "Unrecognized option: -foo\nError: Could not create the Java Virtual Machine."),
        ("-XX:+Foo M", "Unrecognized VM option 'Foo'"),
        ("-XX:UseG1GC M", "Missing +/- setting for VM option 'UseG1GC'"),
        ("-XX:+MaxHeapSize M", "Unexpected +/- setting in VM option 'MaxHeapSize'"),
        ("-XX:MaxRAMPercentage=200 M", "Improperly specified VM option 'MaxRAMPercentage=200'"),
        ("-XX:+UseEpsilonGC M", "is experimental and must be enabled"),
        ("-Xmx3q M", "Invalid maximum heap size: -Xmx3q"),
        ("-Xms2g -Xmx1g M", "Initial heap size set to a larger value"),
        ("-Xmx40g M", "-Xmx is above the largest heap"),
        ("-XX:+UseG1GC -XX:+UseSerialGC M", "Multiple garbage collectors selected"),
        ("-XX:AOTMode=create", "AOTConfiguration must be specified"),
        ("-agentlib:jdwp=server=y M", "the agent jdwp"),
        ("-Xlog:foo M", "Invalid tag 'foo'"),
        ("-cp", "Error: -cp requires class path specification"),
        ("@/nonexistent", "could not open `/nonexistent'"),
        ("", "Usage:"),
    ] {
        let exit = parse_in(line, &[]).unwrap_err();
        assert!(exit.status == 1 && exit.message.contains(message), "{line}: {exit:?}");
    }
}

#[test]
fn no_mixture_of_fragments_panics() {
    let fragments: Vec<_> =
        "- -- -X -XX: + = : , é k 9 0x -D -ea ... -Xmx -Xlog: gc * \" -jar -m AOTMode -ms @@ /".split(' ').collect();
    let mut seed = 1_u64;
    let mut refused = 0;
    for _ in 0..20_000 {
        let mut line = String::new();
        for _ in 0..6 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            line += fragments[(seed >> 33) as usize % fragments.len()];
            line += if seed >> 61 == 0 { " " } else { "" };
        }
        refused += usize::from(
            parse_in(&line, &[("JAVA_TOOL_OPTIONS", &line[..usize::from(line.starts_with('"'))])]).is_err(),
        );
    }
    assert!((1..20_000).contains(&refused));
}

#[test]
fn a_jdk_of_another_release_is_named() {
    let home = tempfile::tempdir().unwrap();
    assert!(Jdk::at(home.path()).unwrap_err().contains("no release file"));
    fs::write(home.path().join("release"), "JAVA_VERSION=\"17.0.9\"\n").unwrap();
    assert!(Jdk::at(home.path()).unwrap_err().contains("is JDK 17.0.9"));
    fs::write(home.path().join("release"), "JAVA_VERSION=\"25\"\n").unwrap();
    assert_eq!(Jdk::at(home.path()).unwrap().runtime_version, "25");
}
