//! Operations and programs as the cases of a report.

use std::sync::Arc;

use rayon::prelude::*;
use sassure_codec::Instruction;
use sassure_program::Module;

use super::compiler::Level;
use super::program::Program;
use super::{BATCH, Operation, Reproducer, Target, Verdict};
use crate::report::CaseResult;

pub struct Tried {
    pub result: CaseResult,
    pub reproducer: Option<Reproducer>,
}

/// A program whose builds agree with its PTX, and the instructions that ran in them.
pub struct Witness {
    pub program: Program,
    pub builds: Vec<Module>,
    pub executed: Vec<Instruction>,
}

impl Target<'_> {
    pub fn operation_id(&self, operation: &Operation) -> String {
        format!("{}/{}", self.codec.isa().name, operation.name)
    }

    pub fn program_id(&self, number: u64) -> String {
        format!("{}/program/{number}", self.codec.isa().name)
    }

    pub fn program_number(id: &str) -> Option<u64> {
        id.to_lowercase().split_once("/program/")?.1.parse::<u32>().ok().map(u64::from)
    }

    pub fn try_operations(&self, operations: &[Arc<Operation>]) -> Vec<Tried> {
        let judged = operations.iter().zip(self.try_alone(operations));
        let tried = judged.map(|(operation, (program, verdict))| {
            self.conclude(self.operation_id(operation), program, verdict)
        });
        // An operation's id says all that its signature would.
        tried.map(|tried| Tried { result: CaseResult { signature: None, ..tried.result }, ..tried }).collect()
    }

    pub fn try_programs(&self, numbers: &[u64], levels: &[Level]) -> Vec<Tried> {
        let programs = self.programs(numbers);
        let judged = numbers.iter().zip(self.judge(&programs, levels)).zip(programs);
        judged
            .map(|((&number, verdict), program)| self.conclude(self.program_id(number), program, verdict))
            .collect()
    }

    fn conclude(&self, id: String, program: Program, verdict: Verdict) -> Tried {
        let result = match verdict {
            Verdict::Agrees(0, _) => CaseResult::skip(id, "PTX leaves all its results open".to_owned()),
            Verdict::Agrees(compared, _) => CaseResult::pass(id, compared),
            Verdict::Unknown(why) => CaseResult::skip(id, why),
            Verdict::Wrong(blame) => {
                let finding = self.investigate(program, blame);
                let signature = Some(format!("{}/{}", self.codec.isa().name, finding.signature));
                let result = CaseResult { signature, ..CaseResult::fail(id, finding.message) };
                return Tried { result, reproducer: Some(finding.reproducer) };
            }
        };
        Tried { result, reproducer: None }
    }

    /// Of every operation alone, and then of this many programs.
    pub fn witnesses(&self, programs: u64) -> Vec<Witness> {
        let witness = |(program, verdict): (Program, Verdict)| {
            let Verdict::Agrees(1.., builds) = verdict else { return None };
            let trial = self.trial(&program).ok()?;
            let executed = builds.iter().flat_map(|build| trial.executed(self.codec, build)).collect();
            Some(Witness { program, builds, executed })
        };
        let together = |numbers: &[u64]| {
            let programs = self.programs(numbers);
            let verdicts = self.judge(&programs, &[Level::Optimised]);
            programs.into_iter().zip(verdicts)
        };
        let (alone, numbers) = (
            self.operations.par_chunks(BATCH).flat_map_iter(|batch| self.try_alone(batch)),
            Vec::from_iter(0..programs),
        );
        let mut witnesses: Vec<Witness> = alone.filter_map(witness).collect();
        witnesses.par_extend(numbers.par_chunks(BATCH).flat_map_iter(together).filter_map(witness));
        witnesses
    }
}
