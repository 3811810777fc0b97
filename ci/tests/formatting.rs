//! `fmt` must leave every digest as it is, since ledgers and journals rest on them.

use std::fs;
use std::path::Path;

use sassure_ci::evidence::digest::of_isas;
use sassure_fuzz::builtin_codec;
use sassure_lang::{Request, compile, format};

/// The built-in ISAs come from files that are the formatting of these untidy ones.
#[test]
fn the_spec_has_the_same_digests_before_and_after_formatting() {
    let mut untidy = Vec::new();
    add_untidy_files(Path::new(""), &mut untidy);
    let library: Vec<(&str, &str)> = untidy
        .iter()
        .map(|(name, text)| (&**name, &**text))
        .collect();
    let roots = library.iter().filter(|(name, _)| !name.contains('/'));
    let extensions =
        roots.map(|(name, _)| format!("extend isa {} {{}}\n", name.trim_end_matches(".isa")));
    let request = Request {
        texts: vec![("all.isa".to_owned(), extensions.collect())],
        library: &library,
        ..Request::default()
    };
    let isas = compile(&request).unwrap();
    assert!(isas.len() >= 17);
    for isa in &isas {
        let formatted = builtin_codec(&isa.name).unwrap().isa();
        assert_eq!(of_isas([isa]), of_isas([formatted]), "{}", isa.name);
    }
}

fn add_untidy_files(folder: &Path, files: &mut Vec<(String, String)>) {
    let root = Path::new("../spec/isa");
    for entry in fs::read_dir(root.join(folder)).unwrap() {
        let path = folder.join(entry.unwrap().file_name());
        if root.join(&path).is_dir() {
            add_untidy_files(&path, files);
            continue;
        }
        let name = path.to_str().unwrap().to_owned();
        let tidy = fs::read_to_string(root.join(&path)).unwrap();
        let untidy: String = tidy.lines().map(untidy_line).collect();
        assert!(
            format(&name, &untidy).unwrap() == tidy,
            "run `sassure fmt spec/isa` for {name}"
        );
        files.push((name, untidy));
    }
}

/// Up to its first text or comment, a line loses its indentation and its columns.
fn untidy_line(line: &str) -> String {
    let (code, kept) = line.split_at(line.find(['"', '/', ';']).unwrap_or(line.len()));
    let mut code = code.trim_start().replace(" = ", "=");
    while code.contains("  ") {
        code = code.replace("  ", " ");
    }
    match line {
        "" => "\n\n\n".to_owned(),
        _ => format!("{code}{kept}\t\n"),
    }
}
