//! Runs the checks whose results a ledger holds.

use std::collections::BTreeSet;
use std::path::Path;

use sassure_codec::Codec;

use super::{Evidence, Ledger};
use crate::gpu::record::Record;
use crate::nvdisasm;
use crate::ptxas::{Source, Target};
use crate::report::Status;

const INSTRUCTIONS_PER_FORM: usize = 50;
pub const OPERATIONS_PER_FORM: usize = 8;
pub const PROGRAMS: u64 = 64;

impl Ledger {
    #[cfg(feature = "z3")]
    pub fn measure_proofs(
        &mut self,
        codec: &Codec,
        options: sassure_checker::Options,
    ) -> Result<(), sassure_lang::Diagnostic> {
        use sassure_checker::{Property, Verdict, discharge, form_obligations};

        let (mut obligations, mut unproved) = (form_obligations(codec), BTreeSet::new());
        obligations.retain(|obligation| obligation.property != Property::WellBehaved);
        discharge(&obligations, options, |obligation, verdict, _| {
            unproved.extend((!matches!(verdict, Verdict::Proved { .. })).then_some(obligation.subject));
            Ok(())
        })?;
        self.enter(codec.isa(), Evidence::Proved, |form| {
            codec.isa().is_encoded() && !unproved.contains(&*form.name)
        });
        Ok(())
    }

    pub fn measure_nvdisasm(&mut self, codec: &Codec, tool: &Path) -> Result<(), String> {
        let (isa, forms) = (codec.isa(), Vec::from_iter(codec.isa().form_ids()));
        let results = nvdisasm::conform(tool, codec, &forms, INSTRUCTIONS_PER_FORM, 0)?;
        let passed = isa.forms.iter().zip(results).filter(|(_, result)| result.status == Status::Pass);
        let passed: BTreeSet<&str> = passed.map(|(form, _)| &*form.name).collect();
        self.enter(isa, Evidence::Nvdisasm, |form| passed.contains(&*form.name));
        Ok(())
    }

    /// Gives the PTX forms that were seen to agree.
    pub fn measure_ptxas(
        &mut self,
        codec: &Codec,
        source: &Source,
        tool: &Path,
    ) -> Result<BTreeSet<String>, String> {
        let target = Target::new(source, tool, codec, OPERATIONS_PER_FORM)?;
        let (isa, witnesses) = (codec.isa(), target.witnesses(PROGRAMS));
        let executed = witnesses.iter().flat_map(|witness| &witness.executed);
        let run: BTreeSet<&str> = executed.map(|instruction| &*isa[instruction.form].name).collect();
        self.enter(isa, Evidence::Ptxas, |form| run.contains(&*form.name));
        let applied = witnesses.iter().flat_map(|witness| witness.program.applications());
        Ok(applied.map(|applied| applied.operation.lineage[2].clone()).collect())
    }

    pub fn measure_silicon(&mut self, codec: &Codec, records: &[Record]) {
        let (isa, mut right, mut wrong) = (codec.isa(), BTreeSet::new(), BTreeSet::new());
        for record in records.iter().filter(|record| isa.answers_to(&record.isa)) {
            let names = record.forms(codec).into_iter().map(|form| &*isa[form].name);
            if record.judge(codec).status == Status::Pass { &mut right } else { &mut wrong }.extend(names);
        }
        self.enter(isa, Evidence::Silicon, |form| {
            right.contains(&*form.name) && !wrong.contains(&*form.name)
        });
    }
}
