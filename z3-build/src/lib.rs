//! Finds z3 for a build script, so that plain `cargo build` needs nothing installed but Python.
//!
//! An rpath reaches only the crate that prints it, so each crate that links z3 into a binary calls [`link`].

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The official wheel's version. Distributions' own z3 packages are often too old for the bindings.
const VERSION: &str = "5.4.1.0";
const LINUX_X86_64_SHA256: &str = "e680ce083683abca5d07c3e55c2f620ff9a29cb91c548eeeea27ae29e8060522";
const FOLDER_VARIABLE: &str = "SASSURE_Z3_DIR";

pub fn link() {
    println!("cargo::rerun-if-env-changed={FOLDER_VARIABLE}");
    match env::var_os(FOLDER_VARIABLE).map_or_else(cached_wheel, |folder| Ok(folder.into())) {
        Ok(folder) => {
            let folder = folder.display();
            println!("cargo::rerun-if-changed={folder}");
            println!("cargo::rustc-link-search=native={folder}");
            println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
        }
        Err(cause) => println!(
            "cargo::error=cannot fetch z3 with pip: {}. Set {FOLDER_VARIABLE} to a folder that holds libz3 4.13.3 \
             or later, or build with --no-default-features to leave the prover out.",
            cause.trim().replace('\n', " ")
        ),
    }
}

fn cached_wheel() -> Result<PathBuf, String> {
    let home = || env::var_os("HOME").map(|home| Path::new(&home).join(".cache"));
    let cache =
        env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from).or_else(home);
    let cache = cache.ok_or("HOME is not set")?.join("sassure");
    let (folder, draft) = (cache.join(format!("z3-{VERSION}")), cache.join("z3-draft"));
    let describe = |error: std::io::Error| format!("{}: {error}", cache.display());
    // Several build scripts get here at once.
    let lock = fs::create_dir_all(&cache)
        .and_then(|()| fs::File::create(cache.join("z3.lock")))
        .map_err(describe)?;
    lock.lock().map_err(describe)?;
    if !folder.exists() {
        let requirements = cache.join("z3-requirements.txt");
        let is_pinned = cfg!(all(target_os = "linux", target_arch = "x86_64"));
        let hash = if is_pinned { format!(" --hash=sha256:{LINUX_X86_64_SHA256}") } else { String::new() };
        fs::write(&requirements, format!("z3-solver=={VERSION}{hash}\n")).map_err(describe)?;
        let output = Command::new("python3")
            .args([
                "-m",
                "pip",
                "install",
                "--quiet",
                "--no-deps",
                "--only-binary=:all:",
                "--upgrade",
                "--target",
            ])
            .args([draft.as_os_str(), "--requirement".as_ref(), requirements.as_os_str()])
            .output()
            .map_err(|error| format!("python3: {error}"))?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        fs::rename(&draft, &folder).map_err(describe)?;
    }
    Ok(folder.join("z3/lib"))
}
