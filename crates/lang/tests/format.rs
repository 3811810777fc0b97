//! The formatter.

use std::fs;
use std::path::{Path, PathBuf};

use sassure_lang::{Isa, Request, compile, format};

const PICO: &str = include_str!("../../../examples/pico/pico.isa");

#[test]
fn an_untidy_file_gets_the_standard_layout() {
    let formatted = format("x.isa", include_str!("format/untidy.isa")).unwrap();
    assert_eq!(formatted, include_str!("format/tidy.isa"));
}

#[test]
fn formatting_twice_changes_nothing() {
    let mut files = Vec::new();
    for folder in [
        "../../spec/isa",
        "../../examples",
        "../../checker/tests/cases",
        "tests/format",
    ] {
        add_spec_files(Path::new(folder), &mut files);
    }
    assert!(files.len() > 100);
    for file in files {
        let once = format("x.isa", &fs::read_to_string(&file).unwrap()).unwrap();
        assert_eq!(format("x.isa", &once).unwrap(), once, "{}", file.display());
    }
}

#[test]
fn the_spaces_of_a_file_do_not_matter() {
    let expected = format("x.isa", PICO).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let mut untidy = String::new();
        for line in PICO.lines() {
            // Texts, comments and a theorem's code are kept as they are.
            let kept =
                line.find(['"', '/'])
                    .unwrap_or(if line.contains("ADD") { 0 } else { line.len() });
            untidy += &[" ", "\t"][random.usize(..2)].repeat(random.usize(..9));
            for word in line[..kept].split_whitespace() {
                untidy += word;
                untidy += &" ".repeat(random.usize(1..4));
            }
            untidy += &line[kept..];
            untidy.push('\n');
        }
        assert_eq!(format("x.isa", &untidy).unwrap(), expected);
    }
}

/// Wherever lines are broken or comments put, a file that parses keeps its bits, behaviour and prose.
#[test]
fn a_damaged_file_keeps_its_meaning() {
    const PIECES: [&str; 7] = [
        "\n",
        "\n\n\n",
        " /* a\n b */ ",
        " // c\n",
        " /// d\n",
        "\n/// e\n",
        "",
    ];
    let words: Vec<&str> = PICO
        .split_inclusive([' ', '\n', '(', '{', ',', '['])
        .collect();
    let mut random = fastrand::Rng::with_seed(2);
    let mut compared = 0;
    for _ in 0..300 {
        let mut damaged = words.clone();
        for _ in 0..3 {
            damaged.insert(
                random.usize(..words.len()),
                PIECES[random.usize(..PIECES.len())],
            );
        }
        let text = damaged.concat();
        let Some(before) = meaning(&text) else {
            continue;
        };
        let formatted = format("x.isa", &text).unwrap();
        assert_eq!(format("x.isa", &formatted).unwrap(), formatted);
        assert!(
            meaning(&formatted) == Some(before),
            "{text}\nbecame\n{formatted}"
        );
        compared += 1;
    }
    assert!(compared > 50, "{compared}");
}

/// The ISA with its prose, but with no places or quotations.
fn meaning(text: &str) -> Option<String> {
    let request = Request {
        texts: vec![("x.isa".to_owned(), text.to_owned())],
        ..Request::default()
    };
    let isa: Isa = compile(&request).ok()?.pop()?;
    let mut docs: Vec<_> = isa.instrs.iter().map(|instr| &isa[instr.doc]).collect();
    docs.extend(
        isa.forms
            .iter()
            .flat_map(|form| &form.fields)
            .map(|field| &isa[field.doc]),
    );
    let terms: Vec<_> = isa.theorems.iter().map(|theorem| &theorem.terms).collect();
    Some(format!("{:?} {docs:?} {terms:?}", isa.forms))
}

fn add_spec_files(folder: &Path, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            add_spec_files(&path, files);
        } else if path.extension().is_some_and(|extension| extension == "isa") {
            files.push(path);
        }
    }
}
