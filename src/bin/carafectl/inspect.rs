//! `carafectl inspect`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use carafe_aot::{Archive, Record, Refusal, Trust};
use clap::{ArgMatches, Command, arg, value_parser};
use serde_json::{Value, json};

use crate::{Result, why};

pub fn command() -> Command {
    Command::new("inspect")
        .about("Verifies an archive or a training record, and says what it holds")
        .args([arg!(<FILE>).value_parser(value_parser!(PathBuf)), arg!(--json "Print JSON")])
}

pub fn run(options: &ArgMatches) -> Result<ExitCode> {
    let path: &PathBuf = options.get_one("FILE").expect("it is required");
    let named = |refusal| format!("{}: {refusal}", path.display());
    let summary = match Archive::open(path, Trust::Named) {
        Err(Refusal::Foreign(_)) if path.is_file() => {
            let Record { classes, methods, initialized, .. } = Record::read(path).map_err(named)?;
            json!({"kind": "record", "classes": classes.len(), "methods": methods.len(), "initialisations": initialized.len()})
        }
        opened => summarise(path, &opened.and_then(|archive| archive.verify().map(|()| archive)).map_err(named)?)?,
    };
    if options.get_flag("json") {
        println!("{summary:#}");
    } else if summary["kind"] == "record" {
        let [classes, methods, initialisations] = ["classes", "methods", "initialisations"].map(|key| &summary[key]);
        println!("A training record of {classes} classes, {methods} methods and {initialisations} initialisations");
    } else {
        print(&summary);
    }
    Ok(ExitCode::SUCCESS)
}

/// A section that holds text. An archive for options that rule archives out has none.
pub fn text(archive: &Archive, section: &str) -> Result<String> {
    Ok(String::from_utf8(
        archive.section(section).map(|section| archive.read(section)).transpose()?.unwrap_or_default(),
    )?)
}

fn summarise(path: &Path, archive: &Archive) -> Result<Value> {
    let parts = archive.sections().iter().map(|section| json!({"name": section.name, "bytes": section.size}));
    let source = |line: &str| {
        let [classes, files, code, name] = line.splitn(4, '\t').collect::<Vec<_>>()[..] else { return None };
        let [classes, files, code] = [classes, files, code].map(|number| number.parse::<u64>().ok());
        Some(json!({"name": name, "classes": classes?, "class_file_bytes": files?, "code_bytes": code?}))
    };
    let report = text(archive, "initialisers")?;
    let classes =
        |outcome| why::entries(&report).filter(|it| it.outcome == outcome).map(|it| it.class).collect::<Vec<_>>();
    Ok(json!({
        "kind": "archive",
        "problem": problem(path, archive)?,
        "class_path": archive.inputs().class_path().map(Path::to_string_lossy).collect::<Vec<_>>(),
        "options": archive.inputs().options().lines().collect::<Vec<_>>(),
        "parts": parts.collect::<Vec<_>>(),
        "sources": text(archive, "sources")?.lines().filter_map(source).collect::<Vec<_>>(),
        "initialisers": {"settled": classes("settled"), "guarded": classes("guarded"), "live": classes("live")},
    }))
}

/// Why carafe refuses the archive here, with the class path and options that it was made with.
fn problem(path: &Path, archive: &Archive) -> Result<Option<String>> {
    let mut carafe = std::process::Command::new(crate::carafe()?);
    carafe.args(["-XX:AOTMode=on", &format!("-XX:AOTCache={}", path.display())]);
    carafe.args(archive.inputs().options().lines().map(|option| match option.split_once('=') {
        Some(("jdk.module.path", path)) => format!("--module-path={path}"),
        Some((key, modules)) if key.starts_with("jdk.module.addmods.") => format!("--add-modules={modules}"),
        _ => format!("-D{option}"),
    }));
    let output =
        carafe.arg("-cp").arg(std::env::join_paths(archive.inputs().class_path())?).arg("-version").output()?;
    let said = String::from_utf8_lossy_owned([output.stdout, output.stderr].concat());
    Ok((!output.status.success()).then(|| said.lines().last().unwrap_or("carafe has failed").to_owned()))
}

fn print(summary: &Value) {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let plain = |value: &Value| value.as_str().map_or(value.to_string(), |text| text.replace(char::is_control, "?"));
    match &summary["problem"] {
        Value::Null => println!("An intact archive that is valid here"),
        problem => println!("An intact archive that is not valid here. {}", plain(problem)),
    }
    list(&summary["class_path"]).iter().for_each(|entry| println!("class path: {}", plain(entry)));
    list(&summary["options"]).iter().for_each(|option| println!("option: {}", plain(option)));
    let [settled, guarded, live] = ["settled", "guarded", "live"].map(|key| list(&summary["initialisers"][key]).len());
    println!("initialisers: {settled} settled, {guarded} guarded, {live} live\n\n     bytes  part");
    list(&summary["parts"]).iter().for_each(|part| println!("{:>10}  {}", plain(&part["bytes"]), plain(&part["name"])));
    println!("\n   classes  file bytes  code bytes  source");
    for source in list(&summary["sources"]) {
        let [classes, files, code, name] =
            ["classes", "class_file_bytes", "code_bytes", "name"].map(|key| plain(&source[key]));
        println!("{classes:>10}  {files:>10}  {code:>10}  {name}");
    }
}
