//! Java agents.

use crate::support::{self, carafe, run};
use crate::{program, same_as_hotspot, source};

fn agent(manifest: &str) -> String {
    support::jar_with_manifest("Agent", &source("Agent"), manifest).display().to_string()
}

#[test]
fn an_agent_transforms_a_class_as_it_is_loaded() {
    let option = format!("-javaagent:{}=a=b", agent("Premain-Class: Agent\n"));
    assert!(same_as_hotspot(|vm| vm.args([&option, "Subject"])).succeeds().has_line(&["after!"]));
}

#[test]
fn an_executable_jar_starts_its_own_agent() {
    let jar = agent("Launcher-Agent-Class: Agent\nMain-Class: Subject\n");
    assert!(same_as_hotspot(|vm| vm.args(["-jar", &jar])).succeeds().has_line(&["after!"]));
}

#[test]
fn a_bad_agent_is_named() {
    run(carafe().args(["-javaagent:missing.jar", "Subject"])).fails(1, "missing.jar");
    run(carafe().arg(format!("-javaagent:{}", program("Show").display())).arg("Show")).fails(1, "Premain-Class");
}
