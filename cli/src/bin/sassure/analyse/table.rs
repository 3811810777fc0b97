//! A kernel's instructions, with what is known of each beside it.

use std::fmt::Write;

use sassure_analysis::{Liveness, Register, Routine};

use crate::routines::Subject;

const MOST_TEXT_COLUMNS: usize = 64;

pub fn table(subject: &Subject, draws_ranges: bool) -> String {
    let (routine, mut text) = (subject.routine, String::new());
    let (liveness, length) = (Liveness::new(routine), routine.unpadded_length());
    let lines = Vec::from_iter((0..length).map(|index| {
        let names = routine.constant_names(index, subject.kernel);
        let comment = if names.is_empty() { String::new() } else { format!("  // {}", names.join(", ")) };
        routine.code.text(index) + &comment
    }));
    let width = lines.iter().map(String::len).max().unwrap_or(0).min(MOST_TEXT_COLUMNS);
    let is_general =
        |register: &Register| liveness.registers.first().is_some_and(|first| first.file == register.file);
    let most_live =
        (0..length).map(|index| liveness.before(index).filter(is_general).count()).max().unwrap_or(0);
    let conflicts = (0..length).filter(|&index| !routine.bank_conflicts(index).is_empty()).count();
    let _ = writeln!(
        text,
        "{} ({}): instructions {length}, issue cycles {}, bank conflicts {conflicts}, most registers live {most_live}",
        subject.kernel.name.replace(char::is_control, "?"),
        subject.target(),
        routine.static_cycles()
    );
    for heading in if draws_ranges { headings(routine, &liveness) } else { Vec::new() } {
        let _ = writeln!(
            text,
            "{:indent$}{}",
            "",
            heading.trim_end(),
            indent = width + "  /*0000*/  0000    ".len()
        );
    }
    for block in routine.blocks() {
        let (start, mut cycle) = (routine.offset(block.instructions.start), 0);
        let cycles: u32 = block.instructions.clone().map(|index| routine.cycles(index)).sum();
        let next =
            String::from_iter(block.successors.iter().map(|&next| format!(" {:#x}", routine.offset(next))));
        let next = if next.is_empty() && !block.escapes { " the end" } else { &next };
        let _ = writeln!(
            text,
            "block {start:#x}: issue cycles {cycles}, then{next}{}",
            if block.escapes { " other code" } else { "" }
        );
        for index in block.instructions {
            let mut beside = match draws_ranges {
                true => ranges(routine, &liveness, index),
                false => format!(
                    "live {}  free {}",
                    runs(routine, liveness.before(index).collect()),
                    runs(routine, liveness.free(routine, index))
                ),
            };
            if let conflict @ [_, ..] = &routine.bank_conflicts(index)[..] {
                beside += "  bank conflict:";
                conflict.iter().for_each(|&register| beside.extend([" ", &routine.machine.name(register)]));
            }
            let _ = writeln!(
                text,
                "{}",
                format!("  /*{:04x}*/  {cycle:4}  {:width$}  {beside}", routine.offset(index), lines[index])
                    .trim_end()
            );
            cycle += routine.cycles(index);
        }
    }
    text + "\n"
}

/// Such as `R0-R3,R8,P0`.
fn runs(routine: &Routine, registers: Vec<Register>) -> String {
    let name = |register: &Register| routine.machine.name(*register);
    let runs = registers.chunk_by(|a, b| a.file == b.file && a.number + 1 == b.number).map(|run| match run {
        [first, .., last] => format!("{}-{}", name(first), name(last)),
        _ => name(&run[0]),
    });
    if registers.is_empty() { "none".to_owned() } else { Vec::from_iter(runs).join(",") }
}

/// The registers' names, written downwards.
fn headings(routine: &Routine, liveness: &Liveness) -> Vec<String> {
    let names = Vec::from_iter(liveness.registers.iter().map(|&register| routine.machine.name(register)));
    let height = names.iter().map(String::len).max().unwrap_or(0);
    let letter = |name: &String, row: usize| {
        (row + name.len()).checked_sub(height).and_then(|place| name.chars().nth(place)).unwrap_or(' ')
    };
    (0..height).map(|row| names.iter().map(|name| letter(name, row)).collect()).collect()
}

/// With the marks that `nvdisasm -plr` uses.
fn ranges(routine: &Routine, liveness: &Liveness, index: usize) -> String {
    let (usage, live) = (&routine.ops[index].usage, Vec::from_iter(liveness.after(index)));
    let mark = |&register: &Register| match (usage.is_read(register), usage.is_written(register)) {
        (true, true) => 'x',
        (true, false) => 'v',
        (false, true) => '^',
        _ if live.binary_search(&register).is_ok() => ':',
        _ => ' ',
    };
    liveness.registers.iter().map(mark).collect()
}
