//! The least cycles that compiled code leaves between two uses of a register, from which the spec's latencies are
//! inferred. It prints tab-separated lines: hazard, registers, earlier use, later use, cycles, how often that few were
//! left, how often the pair was seen, and an example.
//!
//! `cargo run --release --example latencies -- SPEC_FOLDER CUBIN...`, with cubins of one ISA.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;

use sassure_analysis::{Access, Machine, Routine};
use sassure_codec::Codec;
use sassure_lang::timing::Hazard;
use sassure_lang::{Request, compile};
use sassure_program::{Decoded, cubin};

/// Further apart than any fixed latency.
const MOST_CYCLES: u32 = 40;

struct Seen {
    cycles: u32,
    at_least: u64,
    in_all: u64,
    example: String,
}

type Pairs = BTreeMap<(Hazard, String, String, String), Seen>;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [spec, cubins @ ..] = &arguments[..] else { return Err("give a spec folder and cubins".into()) };
    let (mut pairs, mut codec) = (Pairs::new(), None);
    for path in cubins {
        let module = cubin::read(&std::fs::read(path)?)?;
        if codec.is_none() {
            let request =
                Request { paths: vec![spec.into()], only: Some(module.isa.clone()), ..Request::default() };
            codec = compile(&request)
                .map_err(|errors| errors.to_string())?
                .pop()
                .map(|isa| Codec::new(Arc::new(isa)));
        }
        let codec = codec.as_ref().ok_or("the spec lacks this ISA")?;
        let machine = Machine::new(codec, &module.isa);
        for kernel in &module.kernels {
            let code = Decoded::new(codec, &kernel.code)?;
            let routine = Routine::new(&machine, &code, &kernel.jump_tables);
            (0..routine.ops.len()).for_each(|first| follow(&routine, first, &mut pairs));
        }
    }
    for ((hazard, file, earlier, later), Seen { cycles, at_least, in_all, example }) in pairs {
        println!("{}\t{file}\t{earlier}\t{later}\t{cycles}\t{at_least}\t{in_all}\t{example}", hazard.name());
    }
    Ok(())
}

/// Notes what collides with one instruction in the straight code after it.
fn follow(routine: &Routine, first: usize, pairs: &mut Pairs) {
    let earlier = &routine.ops[first];
    let (mut cycles, mut gone) = (0, Vec::new());
    for (second, later) in routine.ops.iter().enumerate().skip(first + 1) {
        let between = &routine.ops[second - 1];
        cycles += routine.machine.cycles(between.control);
        let own = [earlier.control.write, earlier.control.read];
        let has_waited = own.iter().flatten().any(|scoreboard| later.control.wait >> scoreboard & 1 != 0);
        if cycles > MOST_CYCLES || has_waited || between.usage.steers && between.usage.guard.is_none() {
            return;
        }
        for hazard in Hazard::ALL.into_iter().filter(|_| !later.usage.excludes(earlier.usage.guard)) {
            let from = if hazard == Hazard::WriteAfterRead {
                &earlier.usage.reads[..]
            } else {
                &earlier.usage.writes
            };
            let to =
                if hazard == Hazard::ReadAfterWrite { &later.usage.reads[..] } else { &later.usage.writes };
            for a in from.iter().filter(|access| !gone.contains(&access.register)) {
                for b in to.iter().filter(|access| access.register == a.register) {
                    let file = routine.machine.file(a.register).name.clone();
                    let key = (hazard, file, port(routine, first, a), port(routine, second, b));
                    let seen = pairs.entry(key).or_insert(Seen {
                        cycles: u32::MAX,
                        at_least: 0,
                        in_all: 0,
                        example: String::new(),
                    });
                    if cycles < seen.cycles {
                        let example =
                            format!("{} -> {}", routine.code.text(first), routine.code.text(second));
                        *seen = Seen { cycles, at_least: 0, example, ..*seen };
                    }
                    seen.at_least += u64::from(cycles == seen.cycles);
                    seen.in_all += 1;
                }
            }
        }
        gone.extend(&later.usage.kills);
    }
}

/// `Class INSTRUCTION operand register`
fn port(routine: &Routine, index: usize, access: &Access) -> String {
    let (codec, class) = (routine.machine.codec, routine.ops[index].class.map_or("?", |class| &class.name));
    let Ok(instruction) = &routine.code.entries[index].instruction else { return class.to_owned() };
    let (form, field) = (codec.form(instruction), access.field.map(usize::from));
    let nth = field.map_or(0, |field| u64::from(access.register.number) - instruction.fields[field]);
    format!(
        "{class} {} {} {nth}",
        codec.isa()[form.instr].name,
        field.map_or("-", |field| &form.fields[field].name)
    )
}
