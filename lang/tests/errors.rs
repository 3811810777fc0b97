//! Each file in `errors/` is a spec with one mistake, on the line that ends with the message expected.

use sassure_lang::{Diagnostics, Request, compile};

fn errors(text: &str) -> Diagnostics {
    let texts = vec![("bad.isa".to_owned(), text.to_owned())];
    compile(&Request { texts, ..Request::default() }).err().unwrap_or_default()
}

#[test]
fn each_mistake_is_reported_on_its_line() {
    let mut wrong = Vec::new();
    for entry in std::fs::read_dir("tests/errors").unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let mut marks = text
            .lines()
            .zip(1..)
            .filter_map(|(line, number)| Some((line.split_once("// error: ")?.1, number)));
        let ((expected, line), found) = (marks.next().unwrap(), errors(&text));
        let is_right = found.0.first().is_some_and(|error| {
            format!("{}; {}", error.message, error.help.as_deref().unwrap_or_default()).contains(expected)
                && error.places[0].0.line == line
        });
        if !is_right {
            wrong.push(format!("{} gave\n{found}", path.display()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn what_would_never_end_is_refused() {
    let behaviour = |items: &str, body: &str| {
        format!("isa x {{ state s: u32\n{items}\ninstr I {{ does {{ {body} }} }} }}")
    };
    for text in [
        behaviour("", &format!("s = {}1{};", "(".repeat(100_000), ")".repeat(100_000))),
        behaviour("", &format!("s = s{};", " + s".repeat(100_000))),
        behaviour("", &format!("s = {}s;", "~".repeat(100_000))),
        behaviour("", "for i in 0..1000000 { for j in 0..1000000 { s = s + 1; } }"),
        behaviour("fn f(x) { f(x) + f(x) }", "s = f(s);"),
        "isa x { layout L { use L } instr I { use L } }".to_owned(),
        "isa x { operand A = A instr I \" {a}\" { a: A } }".to_owned(),
        "isa x: y {} isa y: x {}".to_owned(),
    ] {
        assert!(!errors(&text).is_empty(), "{}", &text[..text.len().min(200)]);
    }
}

/// Deleting or changing a piece of a sound spec gives an error or another spec, and never a panic.
#[test]
fn damaged_specs_do_not_panic() {
    let text = include_str!("../../examples/pico/pico.isa");
    let words: Vec<&str> = text.split_inclusive([' ', '\n', '(', '{', ',']).collect();
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    let odd = [
        "0 ",
        "200 ",
        "0xffffffffffffffffffffffffffffffff ",
        "-1 ",
        "Reg ",
        "\"\" ",
        "",
        "",
        "9..2 ",
        "true ",
    ];
    for _ in 0..1500 {
        let mut damaged = words.clone();
        let at = random.usize(..words.len());
        damaged[at] =
            if random.bool() { words[random.usize(..words.len())] } else { odd[random.usize(..odd.len())] };
        refused += usize::from(!errors(&damaged.concat()).is_empty());
    }
    assert!(refused > 300);
}
