//! The `sassure` command, as a user meets it.

mod by_hand;
mod codec;
mod conform;
mod containers;
mod coverage;
mod devices;
mod editing;
#[cfg(feature = "z3")]
mod equivalence;
mod exported_codecs;
mod exported_data;
mod flexgrip;
mod gpu;
mod inject;
mod insight;
mod linking;
mod manual;
mod notations;
#[cfg(feature = "z3")]
mod proofs;
mod ptx;
mod ptxas;
mod run;
mod scheduling;
mod shell;
mod synthesis;
#[cfg(feature = "z3")]
mod tutorials;
mod vectors;

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run in, which has `examples` and `kernels` in it.
struct Desk(TempDir);

struct Output {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Desk {
        let desk = Desk(TempDir::new().unwrap());
        for (target, name) in [("../examples", "examples"), ("tests/kernels", "kernels")] {
            std::os::unix::fs::symlink(std::fs::canonicalize(target).unwrap(), desk.path(name)).unwrap();
        }
        desk
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn write_script(&self, name: &str, text: &str) {
        // A child that another test is starting would inherit a handle of ours, and the file would be busy.
        self.write("script.txt", text);
        assert!(
            Command::new("install")
                .arg("script.txt")
                .arg(name)
                .current_dir(&self.0)
                .status()
                .unwrap()
                .success()
        );
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The arguments are split at spaces, and a `~` in one stands for a space. Any `NAME=value` before them is for the environment.
    fn try_run(&self, arguments: &str) -> Output {
        let mut arguments =
            arguments.split_whitespace().map(|argument| argument.replace('~', " ")).peekable();
        let settings = Vec::from_iter(std::iter::from_fn(|| arguments.next_if(|word| word.contains('='))));
        let output = Command::new(env!("CARGO_BIN_EXE_sassure"))
            .args(arguments)
            .env("SASSURE", env!("CARGO_BIN_EXE_sassure"))
            .envs(settings.iter().filter_map(|setting| setting.split_once('=')))
            .current_dir(&self.0)
            .output()
            .unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Output { code: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    fn run(&self, arguments: &str, code: i32) -> Output {
        let output = self.try_run(arguments);
        assert_eq!(output.code, code, "sassure {arguments}\n{}{}", output.stdout, output.stderr);
        output
    }

    /// What the script prints. It must succeed.
    #[track_caller]
    fn shell(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-c", script])
            .env("SASSURE", env!("CARGO_BIN_EXE_sassure"))
            .current_dir(&self.0)
            .output()
            .unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(output.status.success(), "{script}\n{stdout:.4000}{stderr:.4000}");
        stdout
    }

    #[track_caller]
    fn json(&self, arguments: &str, code: i32) -> Vec<Value> {
        self.run(&format!("{arguments} --json"), code)
            .stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, cause: &str) {
        let stderr = self.run(arguments, 2).stderr;
        assert!(stderr.contains(cause), "sassure {arguments}\n{stderr}");
    }
}
