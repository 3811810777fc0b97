//! A kernel's control-flow graph, for Graphviz.

use std::fmt::Write;

use crate::routines::Subject;

pub fn graph(subject: &Subject) -> String {
    let (routine, name) = (subject.routine, escaped(&subject.kernel.name));
    let mut text = format!(
        "digraph \"{name}\" {{\n  label=\"{name}\";\n  labelloc=t;\n  node [shape=box, fontname=monospace];\n"
    );
    for block in routine.blocks() {
        let (start, end) = (routine.offset(block.instructions.start), block.instructions.end);
        let cycles: u32 = block.instructions.clone().map(|index| routine.cycles(index)).sum();
        let lines = block
            .instructions
            .map(|index| format!("{:04x}  {}\\l", routine.offset(index), escaped(&routine.code.text(index))));
        let _ =
            writeln!(text, "  b{start:x} [label=\"{}issue cycles {cycles}\\r\"];", String::from_iter(lines));
        for next in block.successors {
            let _ = writeln!(
                text,
                "  b{start:x} -> b{:x}{};",
                routine.offset(next),
                if next == end { " [style=dashed]" } else { "" }
            );
        }
        if block.escapes {
            let _ = writeln!(text, "  b{start:x} -> \"other code\";");
        }
    }
    text + "}\n"
}

/// Graphviz reads entities even in a quoted string.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, "?")
}
