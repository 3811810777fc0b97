//! Finding scheduling hazards: missing stalls and waits, and wrong uses of the operand cache.
//! Also finding the quirks that a program meets, where the spec says that an implementation differs.
//!
//! ```
//! let listing = "S2R R0, SR_TID.X; {stall=1 write_barrier=0}\nMOV R1, R0; {stall=1}";
//! let input = sassure::Input::from_bytes("copy.sass", listing).isa("sm_75");
//! let reports = sassure::lint::lint(&input)?;
//! assert_eq!(reports[0].status(), sassure::Status::Finding);
//! assert_eq!(reports[0].hazards[0].line, Some(2));
//! # Ok::<(), sassure::Error>(())
//! ```

use sassure_analysis::hazards::{Gap, Hazards, Problem};
use sassure_analysis::quirks::{self, Meeting};
use sassure_lang::Form;
use serde::{Serialize, Serializer};

use crate::error::Error;
use crate::input::Input;
use crate::isa::Isa;
use crate::status::Status;
use crate::unit::Routine;

/// What was found in one kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Its symbol, which is `main` in code that names none.
    pub kernel: String,
    /// The ISA that it is for.
    pub isa: String,
    /// How many instructions it has.
    pub instructions: usize,
    /// The hazards.
    pub hazards: Vec<Hazard>,
    /// The reasons why there may be more.
    pub gaps: Vec<String>,
    /// The quirks that only unusual values show, each once. They do not change the status.
    pub rare_quirks: Vec<String>,
}

/// An instruction that may run too early or with the wrong operand, or that has a quirk. It
/// serialises as the JSON of `lint`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hazard {
    /// The kernel's symbol.
    pub kernel: String,
    /// The ISA that the kernel is for.
    pub isa: String,
    /// The instruction's offset.
    pub offset: u64,
    /// The kind of hazard, as the command's manual lists them.
    pub kind: &'static str,
    /// What is wrong, and what would mend it.
    pub message: String,
    /// The instruction's text.
    pub text: String,
    /// The offset of the earlier instruction that it depends on, or for a quirk its own.
    pub cause: u64,
    /// The file that has it.
    pub file: String,
    /// Its line, if that file is a listing.
    pub line: Option<usize>,
}

/// A report for each chosen kernel of an input. [`Input::for_each_unit`] and [`Routine::lint`] give
/// them as they come, for a large library.
pub fn lint(input: &Input) -> Result<Vec<Report>, Error> {
    let mut reports = Vec::new();
    input.for_each_unit(|unit| {
        reports.extend(unit.map_routines(|routine| routine.lint())?);
        Ok(())
    })?;
    Ok(reports)
}

impl Isa {
    /// True if its instructions carry stalls and scoreboards.
    pub fn has_scheduling_control(&self) -> bool {
        self.model().timing.scheduler.is_some()
    }

    /// True if it has scheduling control or quirks, which are what `lint` checks.
    pub fn can_be_linted(&self) -> bool {
        let has_quirks = |form: &Form| !form.quirks.is_empty();
        self.has_scheduling_control() || self.model().forms.iter().any(has_quirks)
    }
}

impl Routine<'_> {
    /// Looks for hazards.
    pub fn lint(&self) -> Report {
        let mut report = Report {
            kernel: self.name().to_owned(),
            isa: self.unit.target().to_owned(),
            instructions: self.code.ops.len(),
            hazards: Vec::new(),
            gaps: Vec::new(),
            rare_quirks: Vec::new(),
        };
        if !self.unit.isa.can_be_linted() {
            report.gaps.push(format!(
                "{} has no scheduling control to check",
                self.unit.isa.name()
            ));
            return report;
        }
        if self.unit.isa.has_scheduling_control() {
            self.add_hazards(&mut report);
        } else {
            report.gaps.extend(self.unknown_words());
        }
        if !self.kernel.is_bare() && self.code.ops.is_empty() {
            report.gaps.push("it has no code".to_owned());
        }
        self.add_quirks(&mut report);
        report
    }

    fn add_hazards(&self, report: &mut Report) {
        let found = self.code.hazards();
        // Bare code may be a fragment, which need not end.
        let must_end = !self.kernel.is_bare();
        for finding in &found.findings {
            if must_end || finding.problem != Problem::Overrun {
                report.hazards.push(Hazard {
                    cause: self.code.offset(finding.cause),
                    ..self.hazard(
                        finding.at,
                        finding.problem.kind(),
                        self.code.describe(finding),
                    )
                });
            }
        }
        report.gaps = self.gaps(&found);
    }

    fn add_quirks(&self, report: &mut Report) {
        let mut rare: Vec<(Meeting, usize)> = Vec::new();
        for meeting in quirks::meetings(self.code.code) {
            let message = &meeting.quirk.message;
            if !meeting.quirk.is_rare {
                report
                    .hazards
                    .push(self.hazard(meeting.at, "quirk", message.clone()));
                continue;
            }
            match rare
                .iter_mut()
                .find(|(first, _)| first.quirk.message == *message)
            {
                Some((_, others)) => *others += 1,
                None => rare.push((meeting, 0)),
            }
        }
        for (first, others) in rare {
            let mut place = self.quote(first.at);
            if others > 0 {
                place += &format!(" and {others} more");
            }
            report
                .rare_quirks
                .push(format!("{place}: {}", first.quirk.message));
        }
    }

    fn unknown_words(&self) -> Option<String> {
        let code = self.code.code;
        let first = (0..code.entries.len()).find(|&index| code.instruction(index).is_none())?;
        Some(format!(
            "the spec does not define some words, such as {}, so their quirks are not known",
            self.quote(first)
        ))
    }

    fn quote(&self, index: usize) -> String {
        let text = self.code.code.text(index);
        format!("`{text}` at {:#x}", self.code.offset(index))
    }

    /// A hazard of this instruction alone.
    fn hazard(&self, at: usize, kind: &'static str, message: String) -> Hazard {
        let place = self.listing_line(at);
        let included_file = place.and_then(|place| place.file);
        Hazard {
            kernel: self.name().to_owned(),
            isa: self.unit.target().to_owned(),
            offset: self.code.offset(at),
            kind,
            message,
            text: self.code.code.text(at),
            cause: self.code.offset(at),
            file: included_file.map_or_else(|| self.unit.input.name(), str::to_owned),
            line: place.map(|place| place.line),
        }
    }

    fn gaps(&self, found: &Hazards) -> Vec<String> {
        let first = |wanted: Gap| found.gaps.iter().find(|(_, gap)| **gap == wanted);
        let mut gaps = Vec::new();
        if let Some(index) = self.code.unchecked().next() {
            gaps.push(format!(
                "the spec gives no timing for {} of the instructions, such as {}, so hazards around them are not looked for",
                self.code.unchecked().count(),
                self.quote(index)
            ));
        }
        if let Some((&index, _)) = first(Gap::UnknownTarget) {
            gaps.push(format!(
                "it is not known where {} goes, so hazards past it are not looked for",
                self.quote(index)
            ));
        }
        if first(Gap::TooManyPaths).is_some() {
            gaps.push("its flow is too tangled to follow every path".to_owned());
        }
        gaps
    }
}

impl Report {
    /// A finding if there is a hazard, and otherwise undecided if there is a gap.
    pub fn status(&self) -> Status {
        if !self.hazards.is_empty() {
            Status::Finding
        } else if !self.gaps.is_empty() {
            Status::Undecided
        } else {
            Status::Holds
        }
    }
}

/// The file is there only with a line.
impl Serialize for Hazard {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Line<'a> {
            kernel: &'a str,
            isa: &'a str,
            offset: u64,
            kind: &'a str,
            message: &'a str,
            text: &'a str,
            cause: u64,
            #[serde(skip_serializing_if = "Option::is_none")]
            file: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            line: Option<usize>,
        }
        let line = Line {
            kernel: &self.kernel,
            isa: &self.isa,
            offset: self.offset,
            kind: self.kind,
            message: &self.message,
            text: &self.text,
            cause: self.cause,
            file: self.line.map(|_| &*self.file),
            line: self.line,
        };
        line.serialize(serializer)
    }
}
