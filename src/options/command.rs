//! The launcher's half of the command line: argument files, the environment, and which program to run.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::{Action, ArchiveTask, Exit, Options, Program, ProgramKind, Stream, vm_options, words};

const SOURCE_LAUNCHER: &str = "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher";

/// What a source launch adds to the boot layer.
pub const SOURCE_MODULES: &str = "--add-modules=ALL-DEFAULT";

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// The options that take a value as the next word: their spellings, the normal one first, and what the value is.
const WITH_VALUE: [(&[&str], &str); 14] = [
    (&["--class-path", "-cp", "-classpath"], "class path specification"),
    (&["-jar"], "jar file specification"),
    (&["--module", "-m"], "module name"),
    (&["--describe-module", "-d"], "module name"),
    (&["--source"], "source version"),
    (&["--module-path", "-p"], "module path specification"),
    (&["--upgrade-module-path"], "module path specification"),
    (&["--add-modules"], "modules to be specified"),
    (&["--limit-modules"], "modules to be specified"),
    (&["--add-exports"], "modules to be specified"),
    (&["--add-opens"], "modules to be specified"),
    (&["--add-reads"], "modules to be specified"),
    (&["--patch-module"], "modules to be specified"),
    (&["--enable-native-access"], "modules to be specified"),
];

impl Options {
    /// Parses the words after the command's name.
    pub fn parse(arguments: Vec<OsString>, environment: Environment) -> Result<Options, Exit> {
        let mut command = Command::default();
        if let Some(path) = environment("CLASSPATH") {
            command.set_class_path(&path.to_string_lossy());
        }
        if let Some(words) = command.variable(environment, "JDK_JAVA_OPTIONS", "NOTE: ")? {
            command.read(words)?;
            if command.options.action != Action::Nothing {
                return Err(Exit::error(
                    "Error: JDK_JAVA_OPTIONS may hold neither a main class nor an option that ends the command",
                ));
            }
        }
        command.read(arguments)?;
        command.describe_program();

        let before = command.variable(environment, "JAVA_TOOL_OPTIONS", "")?.unwrap_or_default();
        let after = command.variable(environment, "_JAVA_OPTIONS", "")?.unwrap_or_default();
        let Command { mut options, for_vm, .. } = command;
        vm_options::apply(&mut options, before.into_iter().map(text).chain(for_vm).chain(after.into_iter().map(text)))?;

        let makes_archive = matches!(options.archive.task, ArchiveTask::Assemble { .. } | ArchiveTask::DumpBase { .. });
        if options.action == Action::Nothing && !makes_archive && options.show_settings.is_none() {
            return Err(Exit::usage());
        }
        Ok(options)
    }
}

fn text(word: OsString) -> String {
    word.into_string().unwrap_or_else(|word| word.to_string_lossy().into_owned())
}

/// The words still to be read, with `@argfiles` expanded as they are reached.
struct Words {
    given: std::vec::IntoIter<OsString>,
    from_file: VecDeque<OsString>,
}

impl Words {
    fn next(&mut self, expand: bool) -> Result<Option<String>, Exit> {
        while self.from_file.is_empty() {
            let Some(word) = self.given.next() else { return Ok(None) };
            match word.as_bytes() {
                [b'@', rest @ ..] if expand && rest.starts_with(b"@") => {
                    return Ok(Some(text(OsString::from_vec(rest.to_vec()))));
                }
                [b'@', path @ ..] if expand && !path.is_empty() => {
                    let path = OsStr::from_bytes(path);
                    let unreadable = |_| Exit::error(format!("Error: could not open `{}'", path.display()));
                    self.from_file = words::split_argument_file(&std::fs::read(path).map_err(unreadable)?).into();
                }
                // The kernel passes the options of a script's `#!` line as one word.
                line if line.starts_with(b"--source") && line.contains(&b' ') => {
                    self.from_file = words::split_argument_file(line).into();
                }
                _ => return Ok(Some(text(word))),
            }
        }
        Ok(self.from_file.pop_front().map(text))
    }
}

#[derive(Default)]
struct Command {
    options: Options,
    /// The options that are the VM's to read.
    for_vm: Vec<String>,
    has_class_path: bool,
    has_source_version: bool,
    no_argument_files: bool,
}

impl Command {
    fn variable(&mut self, environment: Environment, name: &str, prefix: &str) -> Result<Option<Vec<OsString>>, Exit> {
        let Some(value) = environment(name).filter(|value| !value.is_empty()) else { return Ok(None) };
        self.options.notices.push(format!("{prefix}Picked up {name}: {}", value.display()));
        let unmatched = || Exit::error(format!("Error: Unmatched quote in environment variable {name}"));
        words::split_variable(value.as_bytes()).ok_or_else(unmatched).map(Some)
    }

    /// Reads options up to the program's name. The words after that are the program's.
    fn read(&mut self, words: Vec<OsString>) -> Result<(), Exit> {
        let mut words = Words { given: words.into_iter(), from_file: VecDeque::new() };
        while !matches!(self.options.action, Action::Run(_) | Action::Version(_) | Action::FullVersion { .. }) {
            let Some(word) = words.next(!self.no_argument_files)? else { break };
            let attached = word.split_once('=').filter(|_| word.starts_with("--"));
            let name = attached.map_or(word.as_str(), |(name, _)| name);
            if let Some((names, what)) = WITH_VALUE.iter().find(|(names, _)| names.contains(&name)) {
                let is_path = names[0] == "--class-path";
                let value = match attached {
                    Some((_, value)) => Some(value.to_owned()),
                    None if names[0] == "-jar" => self.jar_name(&mut words)?,
                    None => words.next(!self.no_argument_files)?.filter(|value| is_path || !value.starts_with('-')),
                };
                let value = value.filter(|value| is_path || !value.is_empty());
                self.option_with_value(
                    names[0],
                    value.ok_or_else(|| Exit::error(format!("Error: {name} requires {what}")))?,
                )?;
            } else if word.starts_with('-') {
                self.option(word)?;
            } else if self.has_source_version || (word.ends_with(".java") && std::fs::exists(&word).unwrap_or(false)) {
                self.for_vm.push(SOURCE_MODULES.into());
                self.options.arguments.push(word.into());
                self.run(ProgramKind::Source, SOURCE_LAUNCHER.into());
            } else {
                self.run(ProgramKind::Class, word);
            }
        }
        self.options.arguments.extend(words.from_file.into_iter().chain(words.given));
        Ok(())
    }

    /// Options may stand between `-jar` and the jar, and start scripts do put them there.
    fn jar_name(&mut self, words: &mut Words) -> Result<Option<String>, Exit> {
        while let Some(word) = words.next(!self.no_argument_files)? {
            if !word.starts_with('-') {
                return Ok(Some(word));
            }
            match WITH_VALUE.iter().find(|(names, _)| names.contains(&word.as_str())) {
                Some((names, _)) => match words.next(!self.no_argument_files)? {
                    Some(value) => self.option_with_value(names[0], value)?,
                    None => break,
                },
                None => self.option(word)?,
            }
        }
        Ok(None)
    }

    fn option_with_value(&mut self, name: &str, value: String) -> Result<(), Exit> {
        match name {
            "-jar" | "--module" if self.has_source_version => {
                return Err(Exit::error(format!("Error: option {name} is not allowed with --source")));
            }
            "--class-path" => self.set_class_path(&value),
            "-jar" => {
                self.set_class_path(&value);
                self.run(ProgramKind::Jar, value);
            }
            "--module" => {
                self.for_vm.push(format!("-Djdk.module.main={}", value.split('/').next().unwrap_or_default()));
                self.run(ProgramKind::Module, value);
            }
            "--describe-module" => self.options.action = Action::DescribeModule(value),
            "--source" => {
                self.has_source_version = true;
                self.for_vm.push(format!("-Djdk.internal.javac.source={value}"));
            }
            _ => self.for_vm.push(format!("{name}={value}")),
        }
        Ok(())
    }

    fn option(&mut self, word: String) -> Result<(), Exit> {
        let options = &mut self.options;
        let stream = if word.starts_with("--") || word == "-Xinternalversion" { Stream::Out } else { Stream::Err };
        match word.as_str() {
            "-h" | "-help" | "-?" | "--help" | "-X" | "--help-extra" => {
                return Err(Exit { to_stdout: stream == Stream::Out, status: 0, ..Exit::usage() });
            }
            "-version" | "--version" | "-Xinternalversion" => options.action = Action::Version(stream),
            "-fullversion" | "--full-version" => {
                options.action = Action::FullVersion { to_stdout: stream == Stream::Out }
            }
            "-showversion" | "--show-version" => options.show_version = Some(stream),
            "--dry-run" => options.dry_run = true,
            "--list-modules" => options.action = Action::ListModules,
            "--validate-modules" => {
                options.action = Action::ValidateModules;
                self.for_vm.push("-Djdk.module.validation=true".into());
            }
            "--show-module-resolution" => self.for_vm.push("-Djdk.module.showModuleResolution=true".into()),
            "--disable-@files" => self.no_argument_files = true,
            "-Xdiag" => self.for_vm.push("-Dsun.java.launcher.diag=true".into()),
            "-verbosegc" => self.for_vm.push("-verbose:gc".into()),
            "-noclassgc" => self.for_vm.push("-Xnoclassgc".into()),
            "-verify" => self.for_vm.push("-Xverify:all".into()),
            "-verifyremote" => self.for_vm.push("-Xverify:remote".into()),
            "-noverify" => self.for_vm.push("-Xverify:none".into()),
            "-server" | "-client" => {}
            _ if word.starts_with("-splash:") => {}
            _ if word == "-XshowSettings" || word.starts_with("-XshowSettings:") => options.show_settings = Some(word),
            _ if ["-ms", "-mx", "-ss"].iter().any(|old| word.starts_with(old)) => {
                self.for_vm.push(format!("-X{}", &word[1..]))
            }
            _ => {
                self.has_class_path |= word.starts_with("-Djava.class.path=");
                self.for_vm.push(word);
            }
        }
        Ok(())
    }

    fn set_class_path(&mut self, path: &str) {
        self.has_class_path = true;
        self.for_vm.push(format!("-Djava.class.path={}", words::expand_wildcards(path)));
    }

    fn run(&mut self, kind: ProgramKind, name: String) {
        // The module queries take the place of a program, wherever they stand.
        if self.options.action == Action::Nothing {
            self.options.action = Action::Run(Program { kind, name });
        }
    }

    /// Sets the properties through which the launcher tells the library what it launched.
    fn describe_program(&mut self) {
        self.options.set_property("java.class.path", "");
        self.options.set_property("sun.java.launcher", "SUN_STANDARD");
        let Action::Run(program) = &self.options.action else { return };
        let mut line = program.name.clone();
        for argument in &self.options.arguments {
            line.extend([" ", &argument.to_string_lossy()]);
        }
        if !self.has_class_path && program.kind != ProgramKind::Module {
            self.set_class_path(".");
        }
        self.options.set_property("sun.java.command", &line);
    }
}
