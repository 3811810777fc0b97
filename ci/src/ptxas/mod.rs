//! Holds SASS behaviour to PTX's through the real compiler, and the compiler to both.

mod cases;
pub mod compiler;
mod compose;
mod finding;
mod operation;
pub mod program;
mod shrink;
pub mod templates;
pub mod trial;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

pub use cases::{Tried, Witness};
use compiler::{Compiler, Level, kernel_name};
pub use finding::{Finding, Reproducer};
pub use operation::Operation;
use program::{Program, Reader};
use sassure_codec::Codec;
use sassure_lang::Isa;
use sassure_program::{Module, cubin};
use trial::{Departure, Inputs, LAUNCHES, Trial};

use crate::values::seed_for;

/// How many operations of each PTX form to try alone.
pub const DEFAULT_COUNT: u32 = 2;
/// How many programs to give to one run of the compiler.
pub const BATCH: usize = 32;
/// Programs draw on this many operations of each form. Each is first tried alone, which takes time.
const MOST_SPOKEN: usize = 48;
/// How often a program is drawn before one with nothing to compare is given up.
const MOST_DRAWS: u64 = 32;

/// What every target shares: PTX, and the operations that may be part of it.
pub struct Source {
    ptx: Codec,
    candidates: Vec<Operation>,
    seed: u64,
}

impl Source {
    pub fn new(ptx: &Codec, seed: u64) -> Source {
        Source { ptx: trial::doubting(ptx.isa()), candidates: operation::candidates(ptx, seed), seed }
    }
}

/// One ISA, and the compiler for it.
pub struct Target<'a> {
    source: &'a Source,
    pub codec: &'a Codec,
    pub compiler: Compiler,
    /// Those that are each tried alone.
    pub operations: Vec<Arc<Operation>>,
    vocabulary: compose::Vocabulary,
    /// By name, whether an operation is right when alone. Only those go into programs.
    is_right: Mutex<HashMap<String, bool>>,
}

pub enum Verdict {
    /// With the number of results compared, and the builds that were run.
    Agrees(usize, Vec<Module>),
    Unknown(String),
    Wrong(Blame),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    /// PTX and the unoptimised build agree, and the optimised one does not.
    Optimiser,
    /// The unoptimised build is wrong, so either the compiler's translation is or the spec is.
    Translation,
    /// The compiler fails on a program that it has read as valid.
    Crash,
}

impl<'a> Target<'a> {
    /// It has at most `count` operations of each PTX form.
    pub fn new(source: &'a Source, tool: &Path, codec: &'a Codec, count: usize) -> Result<Self, String> {
        let (compiler, ptx) = (Compiler::new(tool, codec.isa())?, source.ptx.isa());
        let by_form = source.candidates.chunk_by(|a, b| a.lineage[2] == b.lineage[2]);
        let (wanted, mut valid) = (count.max(MOST_SPOKEN), Vec::new());
        // Some forms have thousands of candidates, and the compiler takes seconds to read that many.
        let mut short: Vec<(&[Operation], usize)> = by_form.map(|all| (all, 0)).collect();
        for size in (0..).map(|round| wanted << round) {
            let mut next = Vec::from_iter(short.iter().flat_map(|(rest, _)| rest.iter().take(size)));
            if next.is_empty() {
                break;
            }
            compiler.retain_valid(ptx, &mut next);
            short.retain_mut(|(rest, found)| {
                *found += next.iter().filter(|operation| operation.lineage[2] == rest[0].lineage[2]).count();
                *rest = &rest[size.min(rest.len())..];
                *found < wanted && !rest.is_empty()
            });
            valid.extend(next);
        }
        let first_of_each_form = |most: usize| {
            let mut taken = BTreeMap::<&str, usize>::new();
            let early = valid.iter().filter(|operation| {
                let taken = taken.entry(&operation.lineage[2]).or_default();
                *taken += 1;
                *taken <= most
            });
            Vec::from_iter(early.map(|&operation| Arc::new(operation.clone())))
        };
        let operations = first_of_each_form(count);
        let vocabulary = compose::Vocabulary::new(ptx, &first_of_each_form(MOST_SPOKEN));
        Ok(Target { source, codec, compiler, operations, vocabulary, is_right: Mutex::default() })
    }

    pub fn ptx(&self) -> &'a Isa {
        self.source.ptx.isa()
    }

    /// A use whose result PTX leaves open, such as a division by a constant zero, hides the others. So there may be fewer.
    fn alone(&self, operation: &Arc<Operation>) -> Program {
        let whole = compose::alone(self.ptx(), operation, seed_for(self.source.seed, &operation.name));
        if !self.shows_nothing(&whole) {
            return whole;
        }
        let results = whole.applications().take(1).flat_map(|applied| applied.results()).collect();
        Program { statements: whole.statements[..1].to_vec(), results, ..whole }
    }

    /// Whether PTX leaves every result open, so that any build would agree.
    fn shows_nothing(&self, program: &Program) -> bool {
        self.trial(program).is_ok_and(|trial| (0..LAUNCHES).all(|launch| trial.specified(launch).is_empty()))
    }

    /// Each operation in a program of its own, built with and without optimisation.
    pub fn try_alone(&self, operations: &[Arc<Operation>]) -> Vec<(Program, Verdict)> {
        let programs: Vec<Program> = operations.iter().map(|operation| self.alone(operation)).collect();
        let verdicts = self.judge(&programs, &[Level::Optimised, Level::Unoptimised]);
        let mut is_right = self.is_right.lock().unwrap_or_else(PoisonError::into_inner);
        for (operation, verdict) in operations.iter().zip(&verdicts) {
            is_right.insert(operation.name.clone(), matches!(verdict, Verdict::Agrees(..)));
        }
        programs.into_iter().zip(verdicts).collect()
    }

    /// The generated programs with these numbers.
    pub fn programs(&self, numbers: &[u64]) -> Vec<Program> {
        let seeds = numbers
            .iter()
            .map(|number| seed_for(self.source.seed, &format!("{}/{number}", self.codec.isa().name)));
        let chosen: Vec<(u64, Vec<Arc<Operation>>)> =
            seeds.map(|seed| (seed, self.vocabulary.choose(self.ptx(), seed))).collect();
        let known = |operation: &Operation| {
            self.is_right.lock().unwrap_or_else(PoisonError::into_inner).get(&operation.name).copied()
        };
        let untried = chosen
            .iter()
            .flat_map(|(_, operations)| operations)
            .filter(|operation| known(operation).is_none());
        let untried: BTreeMap<&str, Arc<Operation>> =
            untried.map(|operation| (&*operation.name, operation.clone())).collect();
        Vec::from_iter(untried.into_values()).chunks(BATCH).for_each(|batch| drop(self.try_alone(batch)));
        let program = |(seed, mut operations): (u64, Vec<Arc<Operation>>)| {
            operations.retain(|operation| known(operation) == Some(true));
            let draw = |attempt: u64| compose::random(self.ptx(), &operations, seed.wrapping_add(attempt));
            (0..MOST_DRAWS).map(draw).find(|program| !self.shows_nothing(program)).unwrap_or_else(|| draw(0))
        };
        chosen.into_iter().map(program).collect()
    }

    pub fn trial<'p>(&'p self, program: &'p Program) -> Result<Trial<'p>, String> {
        self.trial_on(program, (0..LAUNCHES).map(|launch| Inputs::new(self.ptx(), program, launch)).collect())
    }

    fn trial_on<'p>(&'p self, program: &'p Program, inputs: Vec<Inputs>) -> Result<Trial<'p>, String> {
        Trial::new(&self.source.ptx, &self.compiler, program, inputs)
    }

    /// Builds at these levels. What is wrong when optimised is built without optimisation too.
    pub fn judge(&self, programs: &[Program], levels: &[Level]) -> Vec<Verdict> {
        let trials: Vec<_> = programs.iter().map(|program| self.trial(program)).collect();
        let mut verdicts: Vec<Verdict> = trials
            .iter()
            .map(|trial| match trial {
                Ok(_) => Verdict::Agrees(0, Vec::new()),
                Err(why) => Verdict::Unknown(format!("the spec cannot run the PTX: {why}")),
            })
            .collect();
        for level in [Level::Optimised, Level::Unoptimised] {
            let is_due = |index: &usize| match verdicts[*index] {
                Verdict::Agrees(..) => levels.contains(&level),
                Verdict::Wrong(blame) => blame == Blame::Optimiser,
                Verdict::Unknown(_) => false,
            };
            let due: Vec<usize> = (0..programs.len()).filter(is_due).collect();
            let builds = self.build(&Vec::from_iter(due.iter().map(|&index| &programs[index])), level);
            for (index, build) in due.into_iter().zip(builds) {
                let (Ok(trial), verdict) = (&trials[index], &mut verdicts[index]) else { continue };
                let Ok(build) = build else {
                    *verdict = Verdict::Wrong(Blame::Crash);
                    continue;
                };
                match (trial.hold(self.codec, &build), &mut *verdict) {
                    (Ok(count), Verdict::Agrees(total, builds)) => {
                        *total += count;
                        builds.push(build);
                    }
                    (Ok(_), _) => {}
                    (Err(Departure::Unknown(why)), _) => *verdict = Verdict::Unknown(why),
                    (Err(_), _) if level == Level::Optimised => *verdict = Verdict::Wrong(Blame::Optimiser),
                    (Err(_), _) => *verdict = Verdict::Wrong(Blame::Translation),
                }
            }
        }
        verdicts
    }

    /// Each program's kernel, or what the compiler said of it.
    pub fn build(&self, programs: &[&Program], level: Level) -> Vec<Result<Module, String>> {
        if programs.is_empty() {
            return Vec::new();
        }
        match self.compiler.compile(&self.compiler.module(self.ptx(), programs, Reader::Compiler), level) {
            Ok(bytes) => (0..programs.len()).map(|index| cubin::link(&bytes, &kernel_name(index))).collect(),
            Err(errors) if programs.len() == 1 => vec![Err(errors)],
            Err(_) => {
                programs.chunks(programs.len().div_ceil(2)).flat_map(|half| self.build(half, level)).collect()
            }
        }
    }

    /// Shrinks a program that is wrong, and describes what is left.
    pub fn investigate(&self, program: Program, blame: Blame) -> Finding {
        let levels: &[Level] = if blame == Blame::Optimiser {
            &[Level::Optimised]
        } else {
            &[Level::Optimised, Level::Unoptimised]
        };
        let is_alike = |verdict: &Verdict| matches!(verdict, Verdict::Wrong(own) if *own == blame);
        let program =
            shrink::shrink(program, |candidates| self.judge(candidates, levels).iter().position(is_alike));
        Finding::new(self, &program, blame)
    }
}
