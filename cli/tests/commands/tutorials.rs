//! The tutorials' commands, run as they are written.

use std::path::Path;
use std::process::Command;

use crate::Desk;

/// A `$ ` line starts a command and `> ` lines go on with it. Each other line must be printed, in
/// order; `…` stands for any text. A block whose heading has a name after its language is that file.
fn follow(page: &str) {
    let desk = Desk::new();
    let text = std::fs::read_to_string(format!("../docs/tutorials/{page}.md")).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_sassure")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut steps = Vec::new();
    for block in text.split("```").skip(1).step_by(2) {
        let (heading, contents) = block.split_once('\n').unwrap();
        if heading == "console" {
            steps.extend(block.split("\n$ ").skip(1).map(str::to_owned));
        } else if let Some((_language, file)) = heading.split_once(' ') {
            let script = format!("mkdir -p $(dirname {file}); cat > {file} <<'END'\n{contents}END");
            steps.push(script.replace('\n', "\n> "));
        }
    }
    assert!(steps.len() > 3, "{page} has no commands");
    for step in steps {
        let step = step.replace("\n> ", "\0");
        let (command, expected) = step.split_once('\n').unwrap_or((&step, ""));
        let script = format!(
            "set -o pipefail; exec 2>&1; {}",
            command.replace('\0', "\n")
        );
        let output = Command::new("bash")
            .args(["-c", &script])
            .env("PATH", &path)
            .current_dir(desk.path(""))
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        let status = command
            .split_once("# status ")
            .map_or(0, |(_, status)| status.parse().unwrap());
        assert_eq!(output.status.code(), Some(status), "{script}\n{printed}");
        let mut lines = printed.lines();
        for wanted in expected.lines() {
            assert!(
                lines.any(|line| fits(line.trim_end(), wanted)),
                "{script}\ndoes not print\n{wanted}\nbut\n{printed}"
            );
        }
    }
}

fn fits(line: &str, pattern: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('…') else {
        return line == pattern;
    };
    let has_rest = |rest: &str| {
        (0..=rest.len())
            .filter_map(|at| rest.get(at..))
            .any(|rest| fits(rest, pattern))
    };
    line.strip_prefix(start).is_some_and(has_rest)
}

#[test]
#[ignore = "needs NVIDIA's tools"]
fn the_kernel_tuner() {
    follow("tuner");
}

#[test]
#[ignore = "needs NVIDIA's tools"]
fn gpu_tests_with_no_gpu() {
    follow("ci");
}

#[test]
fn the_reliability_researcher() {
    follow("reliability");
}

#[test]
#[ignore = "needs clang"]
fn the_author_of_a_spec() {
    follow("rv32im");
}

#[test]
fn the_tool_author() {
    follow("tool-author");
}
