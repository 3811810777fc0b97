//! Elaborates the `.isa` files and embeds the results, so that start-up parses nothing.

use std::collections::HashMap;
use std::error::Error;
use std::fmt::Write;
use std::mem::take;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use sassure_lang::{FormSummary, Isa, Request, compile};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<ExitCode> {
    println!("cargo::rerun-if-changed=isa");
    let root = env::current_dir()?.join("isa");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Relative paths keep the builder's folders out of the binary.
    env::set_current_dir(&root)?;
    let files = spec_files(Path::new("."))?;
    // The files outside any folder declare the ISAs, and include the others.
    let mut paths = files.clone();
    paths.retain(|file| file.components().count() == 1);
    let request = Request {
        paths,
        ..Request::default()
    };
    let mut isas = match compile(&request) {
        Ok(isas) => isas,
        Err(errors) => {
            eprintln!("{errors}");
            return Ok(ExitCode::FAILURE);
        }
    };
    // Real architectures go first, and of those the oldest.
    isas.sort_by_key(|isa| (!isa.is_encoded(), isa.name.len(), isa.name.clone()));

    let code = embed_isas(isas, &out)? + &embed_sources(&files, &root)?;
    fs::write(out.join("embedded.rs"), code)?;
    Ok(ExitCode::SUCCESS)
}

/// Writes the ISAs into `out`, and gives the code for `ELABORATED`, `NAMES` and `PARTS`.
///
/// `NAMES` has a line for each ISA: its own name, and then its siblings'. As one text, they take
/// one page to look through.
fn embed_isas(isas: Vec<Isa>, out: &Path) -> Result<String> {
    let mut parts = Parts::default();
    let mut code = String::from("const ELABORATED: &[&[u8]] = &[\n");
    let mut names = String::new();
    for mut isa in isas {
        let mut forms = Vec::new();
        for form in &mut take(&mut isa.forms) {
            let cases = parts.add(take(&mut form.cases).pack());
            let rest = parts.add(postcard::to_stdvec(form)?);
            forms.push((FormSummary::of(form), rest, cases));
        }
        let theorems = parts.add(take(&mut isa.theorems).pack());
        let prose = parts.add(take(&mut isa.prose).pack());
        let file = out.join(&isa.name);
        fs::write(&file, postcard::to_stdvec(&(&isa, theorems, prose, forms))?)?;
        writeln!(code, "include_bytes!({file:?}),")?;
        writeln!(names, "{}", Vec::from_iter(isa.names()).join(" "))?;
    }
    code.push_str("];\n");
    writeln!(code, "const NAMES: &str = {names:?};")?;
    let file = out.join("parts");
    fs::write(&file, parts.bytes)?;
    writeln!(code, "static PARTS: &[u8] = include_bytes!({file:?});")?;
    Ok(code)
}

/// Gives the code for `SOURCES`, which has the text of each file.
fn embed_sources(files: &[PathBuf], root: &Path) -> Result<String> {
    let mut code = String::from("const SOURCES: &[(&str, &str)] = &[\n");
    for file in files {
        let name = file.to_string_lossy().replace('\\', "/");
        writeln!(code, "({name:?}, include_str!({:?})),", root.join(file))?;
    }
    code.push_str("];\n");
    Ok(code)
}

/// What is unpacked only when it is used. Each part is kept once for all the ISAs that have it.
#[derive(Default)]
struct Parts {
    bytes: Vec<u8>,
    places: HashMap<Vec<u8>, Range<usize>>,
}

impl Parts {
    /// Gives where the part lies in `bytes`.
    fn add(&mut self, part: Vec<u8>) -> Range<usize> {
        let place = self.places.entry(part).or_insert_with_key(|packed| {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(packed);
            start..self.bytes.len()
        });
        place.clone()
    }
}

/// Every `.isa` file under a folder, sorted.
fn spec_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(spec_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "isa") {
            files.push(path.strip_prefix(".")?.to_owned());
        }
    }
    files.sort();
    Ok(files)
}
