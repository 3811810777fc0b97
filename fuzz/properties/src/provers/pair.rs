//! Gives a kernel and a mutant of it to a prover, and checks the verdict by running both.

use std::fmt;
use std::num::NonZero;
use std::time::Duration;

use arbitrary::Unstructured;
use sassure_checker::Options;
use sassure_codec::Codec;
use sassure_equiv::{Comparison, Mode, Program};
use sassure_lang::ir::Space;
use sassure_program::{Decoded, Module, listing, ptx};

use super::fragments::{Kind, of_kinds};
use super::kernel::Kernel;
use super::observe::{Start, observe};
use crate::isas::builtin_codec;
use crate::properties::Outcome;

const MODES: [Mode; 3] = [Mode::Kernels, Mode::Validation, Mode::Listings];
const TIME_LIMIT: Duration = Duration::from_millis(500);
const UNROLL: u32 = 4;
/// Values of the kernel's third parameter. The `rare` wrapper runs its body only for the last.
const NUMBERS: [u32; 2] = [6, 0x5a_17c3];

/// A kernel, and machine code that may or may not do the same.
pub struct Pair {
    kernel: Kernel,
    mutant: Vec<String>,
    mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Proved,
    Refuted,
    Undecided,
}

/// A verdict that a run contradicts. It displays with the mutant's listing.
#[derive(Debug)]
pub struct FalseVerdict {
    pub description: String,
    listing: String,
}

impl fmt::Display for FalseVerdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}\n{}", self.description, self.listing)
    }
}

pub fn proved_implies_equal_runs(source: &mut Unstructured) -> arbitrary::Result<Outcome> {
    let kernel = Kernel::arbitrary(source)?;
    let mutant = if source.ratio(1, 8)? {
        kernel.lines(&[])
    } else {
        kernel.mutant(source)?
    };
    let pair = Pair {
        kernel,
        mutant,
        mode: *source.choose(&MODES)?,
    };
    Ok(match pair.check() {
        Ok(Some(_)) => Outcome::Passed,
        Ok(None) => Outcome::Discarded,
        Err(error) => Outcome::Failed(error.to_string()),
    })
}

/// Each fragment alone and in each mode: as it is, and with each of its slips.
pub fn single_slips() -> Vec<Pair> {
    let mut pairs = Vec::new();
    for fragment in of_kinds(&[Kind::Lanes, Kind::Block]) {
        let kernel = Kernel::new(&[vec![fragment]], 0x55);
        let mut mutants = vec![kernel.lines(&[])];
        mutants.extend(kernel.slips().into_iter().map(|slip| kernel.lines(&[slip])));
        for mutant in mutants {
            for mode in MODES {
                pairs.push(Pair {
                    kernel: kernel.clone(),
                    mutant: mutant.clone(),
                    mode,
                });
            }
        }
    }
    pairs
}

impl Pair {
    pub fn is_unchanged(&self) -> bool {
        self.mutant == self.kernel.lines(&[])
    }

    /// The mode, the fragments, and the lines that only one side has.
    pub fn summary(&self) -> String {
        let right = self.kernel.lines(&[]);
        let lost: Vec<&String> = right
            .iter()
            .filter(|line| !self.mutant.contains(line))
            .collect();
        let added: Vec<&String> = self
            .mutant
            .iter()
            .filter(|line| !right.contains(line))
            .collect();
        let change = if self.is_unchanged() {
            "no change".to_owned()
        } else if lost.is_empty() && added.is_empty() {
            "lines are moved or repeated".to_owned()
        } else {
            format!("{lost:?} became {added:?}")
        };
        format!(
            "{:?} of {}: {change}",
            self.mode,
            self.kernel.names.join(", ")
        )
    }

    /// The prover's verdict, or `None` if the mutant is no program.
    pub fn check(&self) -> Result<Option<Verdict>, FalseVerdict> {
        let right = assemble(&self.kernel.lines(&[]));
        let right = right.unwrap_or_else(|| panic!("{} does not assemble", self.summary()));
        let Some(mutant) = assemble(&self.mutant) else {
            return Ok(None);
        };
        let verdict = match self.mode {
            Mode::Validation => self.prove(&self.source(), &mutant),
            Mode::Kernels | Mode::Listings => self.prove(&right, &mutant),
        };
        let contradiction = match verdict {
            Verdict::Proved => self
                .difference(&right, &mutant)
                .map(|how| format!("proved, but {how}")),
            Verdict::Refuted if self.is_unchanged() => Some("right code is refuted".to_owned()),
            Verdict::Refuted | Verdict::Undecided => None,
        };
        match contradiction {
            Some(how) => Err(FalseVerdict {
                description: format!("{}: {how}", self.summary()),
                listing: self.mutant.join("\n"),
            }),
            None => Ok(Some(verdict)),
        }
    }

    fn source(&self) -> Module {
        let text = &self.kernel.ptx;
        ptx::link(codec(ptx::ISA), "kernel.ptx", text, None)
            .unwrap_or_else(|error| panic!("{error:?} in\n{text}"))
    }

    fn prove(&self, first: &Module, second: &Module) -> Verdict {
        let first_code = decode(first);
        let second_code = decode(second);
        let comparison = Comparison {
            programs: [
                Program {
                    code: &first_code,
                    module: first,
                },
                Program {
                    code: &second_code,
                    module: second,
                },
            ],
            mode: self.mode,
            live_out: Vec::new(),
            preconditions: Vec::new(),
            invariants: Vec::new(),
            unroll: UNROLL,
            runs_trials: false,
        };
        let options = Options::new(NonZero::<usize>::MIN, TIME_LIMIT);
        match comparison.decide(&options).expect("the solver can be used") {
            sassure_equiv::Finding::Proved { .. } => Verdict::Proved,
            sassure_equiv::Finding::Refuted(_) => Verdict::Refuted,
            sassure_equiv::Finding::Bounded { .. } | sassure_equiv::Finding::Undecided(_) => {
                Verdict::Undecided
            }
        }
    }

    /// How the mutant runs otherwise than the right machine code, if it does.
    fn difference(&self, right: &Module, mutant: &Module) -> Option<String> {
        // A proof of listings speaks of what is left in shared and local memory too.
        let spaces: &[Space] = if self.mode == Mode::Listings {
            &[Space::Shared, Space::Local]
        } else {
            &[]
        };
        for start in self.starts() {
            let Some(wanted) =
                observe(&decode(right), right, start, spaces).filter(|run| run.is_whole())
            else {
                panic!("{} does not run", self.summary());
            };
            let difference = match observe(&decode(mutant), mutant, start, spaces) {
                Some(found) => wanted.difference(&found),
                None => Some("the mutant cannot be launched".to_owned()),
            };
            if let Some(difference) = difference {
                return Some(format!("{difference}, with {start:?}"));
            }
        }
        None
    }

    /// Launches that a proof in this mode speaks of.
    fn starts(&self) -> Vec<Start> {
        let of_shape = |threads, blocks| {
            NUMBERS.map(|number| Start {
                threads,
                blocks,
                number,
            })
        };
        match self.mode {
            Mode::Listings => of_shape(32, 1).to_vec(),
            _ if self.kernel.has_required_block => of_shape(64, 2).to_vec(),
            _ => [of_shape(64, 2), of_shape(96, 1)].concat(),
        }
    }
}

fn codec(isa: &str) -> &'static Codec {
    builtin_codec(isa).expect("the ISA is built in")
}

fn assemble(lines: &[String]) -> Option<Module> {
    let text = lines.join("\n");
    let isa = listing::parts("kernel.sass", &text).ok()?.remove(0).isa?;
    listing::assemble(codec(&isa), "kernel.sass", &text, None)
        .ok()?
        .into_module()
        .ok()
}

fn decode(module: &Module) -> Decoded<'static> {
    Decoded::new(codec(&module.isa), &module.kernels[0].code)
        .expect("the code is whole instructions")
}
