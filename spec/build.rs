//! Elaborates the `.isa` files and embeds the results, so that start-up parses nothing.

use std::collections::HashMap;
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use sassure_lang::{Form, Request, compile};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=isa");
    let (root, out) = (env::current_dir()?.join("isa"), PathBuf::from(env::var("OUT_DIR")?));
    // Relative paths keep this machine's folders out of the binary.
    env::set_current_dir(&root)?;
    let files = spec_files(Path::new("."))?;
    let paths = files.iter().filter(|file| file.components().count() == 1).cloned().collect();
    let mut isas = compile(&Request { paths, ..Request::default() }).unwrap_or_else(|errors| {
        eprintln!("{errors}");
        std::process::exit(1)
    });
    // Real architectures first, oldest first.
    isas.sort_by_key(|isa| (!isa.is_encoded(), isa.name.len(), isa.name.clone()));

    // Behaviours are kept apart, and once for all the ISAs that inherit them unchanged.
    let (mut behaviours, mut places) = (Vec::new(), HashMap::new());
    let mut code = String::from("const ELABORATED: &[(&[&str], &[u8])] = &[\n");
    for isa in &mut isas {
        let place_of = |form: &mut Form| {
            let place = places.entry(std::mem::take(&mut form.cases).pack()).or_insert_with_key(|packed| {
                behaviours.extend_from_slice(packed);
                behaviours.len() - packed.len()..behaviours.len()
            });
            place.clone()
        };
        let (file, places) = (out.join(&isa.name), Vec::from_iter(isa.forms.iter_mut().map(place_of)));
        fs::write(&file, postcard::to_stdvec(&(&isa, places))?)?;
        writeln!(code, "(&{:?}, include_bytes!({file:?})),", Vec::from_iter(isa.names()))?;
    }
    fs::write(out.join("behaviours"), behaviours)?;
    writeln!(code, "];\nstatic BEHAVIOURS: &[u8] = include_bytes!({:?});", out.join("behaviours"))?;
    code.push_str("const SOURCES: &[(&str, &str)] = &[\n");
    for file in &files {
        writeln!(
            code,
            "({:?}, include_str!({:?})),",
            file.to_string_lossy().replace('\\', "/"),
            root.join(file)
        )?;
    }
    code.push_str("];\n");
    Ok(fs::write(out.join("embedded.rs"), code)?)
}

fn spec_files(folder: &Path) -> Result<Vec<PathBuf>, Box<dyn Error>> {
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
