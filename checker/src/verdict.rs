//! What comes of an obligation.

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The assumptions are the inferred parts of the spec that the proof leans on.
    Proved {
        assumptions: Vec<String>,
    },
    Refuted(Counterexample),
    Undecided(String),
}

impl Verdict {
    pub fn status(&self) -> &'static str {
        match self {
            Verdict::Proved { .. } => "proved",
            Verdict::Refuted(_) => "refuted",
            Verdict::Undecided(_) => "undecided",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Counterexample {
    pub summary: String,
    /// Instructions, words or starting values, each with its name.
    pub values: Vec<(String, String)>,
    /// For a theorem: its code with these registers, and then how they ended.
    pub trace: Vec<String>,
}

impl Counterexample {
    pub fn new(summary: impl Into<String>) -> Self {
        Counterexample { summary: summary.into(), values: Vec::new(), trace: Vec::new() }
    }

    pub fn with(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.values.push((name.into(), value.into()));
        self
    }
}

/// Why a step of a proof did not go through.
pub enum Unproved {
    Refuted(Counterexample),
    Undecided(String),
}

pub type Proof = Result<(), Unproved>;

impl Unproved {
    /// The verdict on a solver's model, after it has been replayed.
    pub fn after_replay(confirmed: Option<Counterexample>) -> Unproved {
        let spurious =
            || Unproved::Undecided("z3's counterexample did not hold up when it was replayed".to_owned());
        confirmed.map_or_else(spurious, Unproved::Refuted)
    }
}

impl From<Unproved> for Verdict {
    fn from(unproved: Unproved) -> Verdict {
        match unproved {
            Unproved::Refuted(counterexample) => Verdict::Refuted(counterexample),
            Unproved::Undecided(reason) => Verdict::Undecided(reason),
        }
    }
}
