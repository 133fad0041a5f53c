//! The launchers in a `JAVA_HOME` made by `carafectl home`.
//!
//! Each is a file with one line, `#!carafe --launcher`, so the kernel passes its path, which names the home and the tool.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::{Exit, words};

/// The first argument of a command that a launcher started. The second is the launcher's path.
pub const LAUNCHER_OPTION: &str = "--launcher";

/// The JDK's tools that need nothing of HotSpot, and their main classes.
pub const TOOLS: [(&str, &str); 16] = [
    ("jar", "jdk.jartool/sun.tools.jar.Main"),
    ("jarsigner", "jdk.jartool/sun.security.tools.jarsigner.Main"),
    ("javac", "jdk.compiler/com.sun.tools.javac.Main"),
    ("javadoc", "jdk.javadoc/jdk.javadoc.internal.tool.Main"),
    ("javap", "jdk.jdeps/com.sun.tools.javap.Main"),
    ("jdeprscan", "jdk.jdeps/com.sun.tools.jdeprscan.Main"),
    ("jdeps", "jdk.jdeps/com.sun.tools.jdeps.Main"),
    ("jimage", "jdk.jlink/jdk.tools.jimage.Main"),
    ("jlink", "jdk.jlink/jdk.tools.jlink.internal.Main"),
    ("jmod", "jdk.jlink/jdk.tools.jmod.Main"),
    ("jnativescan", "jdk.jdeps/com.sun.tools.jnativescan.Main"),
    ("jshell", "jdk.jshell/jdk.internal.jshell.tool.JShellToolProvider"),
    ("jwebserver", "jdk.httpserver/sun.net.httpserver.simpleserver.JWebServer"),
    ("keytool", "java.base/sun.security.tools.keytool.Main"),
    ("rmiregistry", "java.rmi/sun.rmi.registry.RegistryImpl"),
    ("serialver", "jdk.compiler/sun.tools.serialver.SerialVer"),
];

/// If a launcher started this command, turns `arguments` into those of `java`, and gives the launcher's home.
pub fn translate(arguments: &mut Vec<OsString>) -> Result<Option<PathBuf>, Exit> {
    let [option, launcher, given @ ..] = &arguments[..] else { return Ok(None) };
    if option != LAUNCHER_OPTION {
        return Ok(None);
    }
    let launcher = Path::new(launcher).canonicalize().unwrap_or_default();
    let name = launcher.file_name().unwrap_or_default();
    *arguments = match TOOLS.iter().find(|(tool, _)| name == *tool) {
        Some((tool, main)) => for_tool(tool, main, given),
        None if name == "java" => given.to_vec(),
        None => return Err(Exit::error(format!("Error: {LAUNCHER_OPTION} names none of the JDK's tools"))),
    };
    Ok(launcher.ancestors().nth(2).map(Path::to_owned))
}

fn for_tool(tool: &str, main: &str, given: &[OsString]) -> Vec<OsString> {
    let (for_vm, mut for_tool): (Vec<_>, Vec<_>) =
        given.iter().cloned().partition(|word| word.as_bytes().starts_with(b"-J"));
    let mut arguments: Vec<_> = for_vm.iter().map(|word| OsString::from_vec(word.as_bytes()[2..].to_vec())).collect();
    if matches!(tool, "javac" | "javadoc" | "jlink") {
        arguments.push("--add-modules=ALL-DEFAULT".into());
    }
    if let Ok(path) = std::env::var("CLASSPATH") {
        arguments.push(format!("-Denv.class.path={}", words::expand_wildcards(&path)).into());
    }
    for index in 1..for_tool.len() {
        if ["-cp", "-classpath", "--class-path"].iter().any(|option| for_tool[index - 1] == *option) {
            for_tool[index] = words::expand_wildcards(&for_tool[index].to_string_lossy()).into();
        }
    }
    arguments.into_iter().chain(["-m".into(), main.into()]).chain(for_tool).collect()
}
