//! A program that a build gets wrong, as it is told to people.

use std::collections::BTreeSet;
use std::fmt::Write;

use sassure_program::{Decoded, Module};

use super::compiler::{Level, kernel_name};
use super::program::{Origin, Program, Reader};
use super::trial::{Departure, Inputs, Trial};
use super::{Blame, Target};

const MOST_LISTED: usize = 48;

pub struct Finding {
    /// The mnemonics that are left after shrinking. Findings that share it are likely to be one bug.
    pub signature: String,
    pub message: String,
    pub reproducer: Reproducer,
}

/// A module whose opening comment says how to see the difference, and the rows of sources that it is run on.
pub struct Reproducer {
    pub ptx: String,
    pub sources: Vec<u8>,
}

impl Reproducer {
    /// Stands in the comment for the name that the files get.
    pub const NAME: &str = "{name}";
}

impl Finding {
    pub(super) fn new(target: &Target, program: &Program, blame: Blame) -> Finding {
        let opcodes = program.applications().flat_map(|applied| applied.operation.name.split('+'));
        let opcodes: BTreeSet<&str> = opcodes.filter_map(|name| name.split([':', '.']).next()).collect();
        let level = if blame == Blame::Translation { Level::Unoptimised } else { Level::Optimised };
        let mut message = match blame {
            Blame::Optimiser => {
                "ptxas miscompiles this: PTX and the -O0 build agree, and the -O3 build does not\n"
            }
            Blame::Translation => "PTX and the -O0 build differ, so either ptxas or the spec is wrong\n",
            Blame::Crash => "ptxas fails on this\n",
        }
        .to_owned();
        message += &program.body(target.ptx(), Reader::Compiler);
        let mut inputs = Inputs::new(target.ptx(), program, 0);
        let build = |level| target.build(&[program], level).remove(0);
        let built = build(level)
            .and_then(|built| if blame == Blame::Crash { build(Level::Unoptimised) } else { Ok(built) });
        let mut listing = String::new();
        match (built, target.trial(program)) {
            (Err(errors), _) | (_, Err(errors)) => message += errors.trim(),
            (Ok(build), Ok(trial)) => {
                let trial = narrowed(target, trial, &build);
                match trial.hold(target.codec, &build) {
                    Err(Departure::Value { launch, thread, register, found }) => {
                        let expected;
                        (inputs, expected) = trial.launches[launch].clone();
                        let (name, wanted) =
                            (program.name_of(trial.ptx, register), trial.slot(&expected, thread, register));
                        let given = given(&trial, &inputs, thread);
                        let _ = write!(
                            message,
                            "in thread {thread}, with {given}: {name} should be {wanted:#x}, and is {found:#x}"
                        );
                    }
                    Err(Departure::Fault(why) | Departure::Unknown(why)) => message += &why,
                    Ok(_) => message += "it did not happen again when the kernel was compiled alone",
                }
                listing = caveats(target, &trial, &build) + &listed(target, &build);
            }
        }
        let ptx = format!(
            "{}\n{}",
            instructions(target, level, &message, &inputs),
            target.compiler.module(target.ptx(), &[program], Reader::Compiler)
        );
        let reproducer = Reproducer { ptx, sources: inputs.rows };
        Finding { signature: Vec::from_iter(opcodes).join(" "), message: message + &listing, reproducer }
    }
}

/// The trial of just the thread that goes wrong, if it does so alone.
fn narrowed<'p>(target: &'p Target, trial: Trial<'p>, build: &Module) -> Trial<'p> {
    let Err(Departure::Value { launch, thread, .. }) = trial.hold(target.codec, build) else { return trial };
    let (Inputs { rows, common }, _) = trial.launches[launch].clone();
    let lone = Inputs { rows: rows[thread * common.len()..][..common.len()].to_vec(), common };
    let is_wrong = |lone: &Trial| {
        !trial.program.has_idiom() && matches!(lone.hold(target.codec, build), Err(Departure::Value { .. }))
    };
    target.trial_on(trial.program, vec![lone]).ok().filter(is_wrong).unwrap_or(trial)
}

fn given(trial: &Trial, inputs: &Inputs, thread: usize) -> String {
    let each = trial.program.inputs().into_iter().map(|input| {
        let (kind, value) = match trial.program.registers[input].1 {
            Origin::Thread => ("", trial.slot(&inputs.rows, thread, input)),
            Origin::Launch => ("parameter ", trial.slot(&inputs.common, 0, input)),
            Origin::Constant(value) => ("constant ", value),
        };
        format!("{kind}{} = {value:#x}", trial.program.name_of(trial.ptx, input))
    });
    Vec::from_iter(each).join(", ")
}

/// The blame holds only if the spec is right about the build, and it says where it may not be.
fn caveats(target: &Target, trial: &Trial, build: &Module) -> String {
    let mut notes = BTreeSet::new();
    for instruction in trial.executed(target.codec, build) {
        let Ok(special) = target.codec.specialise(&instruction, None) else { continue };
        let name = &target.codec.form(&instruction).name;
        notes.extend(special.inferences().map(|note| format!("\nthe spec infers of {name}: {note}")));
        notes.extend(special.looseness().map(|_| format!("\nthe spec leaves some results of {name} open")));
    }
    String::from_iter(notes)
}

/// The build's code, if it is short, without what pads it.
fn listed(target: &Target, build: &Module) -> String {
    let Ok(code) = Decoded::new(target.codec, &build.kernels[0].code) else { return String::new() };
    let padding = target.codec.role("nop").ok().map(|nop| nop.form);
    let shown = (0..code.entries.len())
        .filter(|&index| code.entries[index].instruction.as_ref().ok().map(|known| known.form) != padding);
    let lines: Vec<String> = shown.map(|index| format!("\n  {}", code.text(index))).collect();
    if lines.len() > MOST_LISTED { String::new() } else { format!("\nthe build is{}", lines.concat()) }
}

fn instructions(target: &Target, level: Level, message: &str, inputs: &Inputs) -> String {
    let (name, flags) = (Reproducer::NAME, target.compiler.flags(level).join(" "));
    let launch = format!(
        "--kernel {} --block {} --arg buf={name}.bin --arg zeros={} --arg bytes={} --save 1=-",
        kernel_name(0),
        inputs.threads(),
        inputs.rows.len(),
        hex::encode(&inputs.common)
    );
    let commands = format!(
        "ptxas {flags} {name}.ptx -o {name}.cubin\nsassure run {name}.ptx {launch}\nsassure run {name}.cubin {launch}"
    );
    [message, "", &commands]
        .iter()
        .flat_map(|part| part.split('\n'))
        .map(|line| format!("// {line}").trim_end().to_owned() + "\n")
        .collect()
}
