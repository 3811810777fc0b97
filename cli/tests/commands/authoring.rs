//! `fmt` and `explain --source`.

use crate::Desk;

const UNTIDY: &str = "isa x{\n  word 8\n\n\ninstr I{fixed 0..8=1}\n}";
const TIDY: &str = "isa x {\n  word 8\n\n  instr I { fixed 0..8 = 1 }\n}\n";

#[test]
fn fmt_checks_and_rewrites_a_folder() {
    let desk = Desk::new();
    desk.shell("mkdir -p specs/inner specs/.hidden");
    for name in [
        "specs/inner/a.isa",
        "specs/.hidden/b.isa",
        "specs/notes.txt",
    ] {
        desk.write(name, UNTIDY);
    }
    desk.write("specs/tidy.isa", TIDY);
    desk.shell("chmod a-w specs/tidy.isa");

    assert_eq!(
        desk.run("fmt --check specs", 1).stdout,
        "specs/inner/a.isa:1: not formatted\n"
    );
    assert_eq!(desk.text("specs/inner/a.isa"), UNTIDY);
    assert_eq!(
        desk.run("fmt specs", 0).stdout,
        "specs/inner/a.isa: formatted\n"
    );
    assert_eq!(desk.text("specs/inner/a.isa"), TIDY);
    assert_eq!(desk.text("specs/.hidden/b.isa"), UNTIDY);
    let reports = desk.json("fmt --check specs", 0);
    assert_eq!(reports.len(), 2);
    assert!(
        reports
            .iter()
            .all(|report| report["first_change"].is_null())
    );
    assert_eq!(desk.shell("\"$SASSURE\" fmt - < specs/notes.txt"), TIDY);
}

#[test]
fn fmt_harms_no_file() {
    let desk = Desk::new();
    let kept: [(&str, &[u8], &str); 3] = [
        ("broken.isa", b"isa x {  word }", "broken.isa:1"),
        ("latin.isa", b"isa  x {} // caf\xe9", "not UTF-8"),
        ("locked.isa", UNTIDY.as_bytes(), "read-only"),
    ];
    for (name, bytes, cause) in kept {
        desk.write(name, bytes);
        desk.write("windows.isa", UNTIDY.replace('\n', "\r\n"));
        desk.shell("chmod -f a-w locked.isa || true");
        desk.refuses(&format!("fmt {name} windows.isa"), cause);
        assert_eq!(desk.read(name), bytes);
        assert_eq!(desk.text("windows.isa"), TIDY.replace('\n', "\r\n"));
    }
    desk.refuses("fmt missing.isa", "cannot read missing.isa");
    desk.refuses("fmt kernels/", "holds no .isa file");
}

#[test]
fn the_source_of_an_instruction_is_that_of_its_isa() {
    let desk = Desk::new();
    let volta = desk.run("explain --source iadd3.x --isa sm_70", 0).stdout;
    let turing = desk.run("explain --source IADD3 --isa sm_75", 0).stdout;
    for part in [
        "use Arithmetic(0x010) {   // volta/operands.isa:",
        "fixed 0..9 = 0x010",
        "a: SourceA(Invertible)",
        "operand Negatable(",
        "fn term(",
    ] {
        assert!(
            volta.contains(part) && turing.contains(part),
            "{part}\n{volta}"
        );
    }
    let addition = "// Added at turing/operands.isa:";
    assert!(turing.contains(addition) && !volta.contains(addition));
}

#[test]
fn the_source_of_a_users_instruction() {
    let desk = Desk::new();
    desk.write(
        "x.isa",
        r#"isa parent {
  word 8
  state s: u8
  enum Size: 2 { A = 0 }
  fn twice(x) { x + x }
  fn unused(x) { x }
  /// Multiplies.
  layout Scale(by, bits, mark) {
    size: Size @ bits   /// How much.
    text shown = "{mark}!"
    does {
      let by = by * 2;
      s = twice(s) * by;
    }
  }
  instr I "{size}{shown}" { use Scale(1 + 2, 0..2, ".M") }
}
isa child: parent {
  extend enum Size { B = 1 }
  extend layout Scale { reserved 2..8 }
}
"#,
    );
    insta::assert_snapshot!(
        desk.run("explain --source I --spec x.isa --isa child", 0)
            .stdout
    );
    let reports = desk.json("explain --source mv~a0,a1 --spec examples/rv32im", 0);
    assert_eq!(reports[0]["instruction"], "addi");
}
