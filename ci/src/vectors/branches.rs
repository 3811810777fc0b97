//! Vectors that take every branch of a form's behaviour: random ones while they find more, and then z3's.

use sassure_codec::Codec;
use sassure_lang::FormId;
use sassure_lang::ir::{Behaviour, Term};
use sassure_semantics::step::step;

use super::{Branches, Kind, Vector, offset, random};
use crate::values::Values;

/// Random draws end after this many in a row that take no new branch.
const PATIENCE: usize = 10;

/// One case of the form.
struct Goals<'a> {
    pins: &'a [(usize, u64)],
    /// With a term for each branch.
    behaviour: Behaviour,
    open: Vec<Term>,
}

struct Cover<'a> {
    codec: &'a Codec,
    vectors: Vec<Vector>,
    tally: Branches,
    most: usize,
}

pub fn cover(codec: &Codec, form: FormId, values: &mut Values, most: usize) -> (Vec<Vector>, Branches) {
    let goals = codec.isa()[form].cases.iter().map(|case| {
        let paths = case.behaviour.paths();
        let behaviour = Behaviour { terms: paths.terms.finish(), ..case.behaviour.clone() };
        Goals { pins: &case.pins, behaviour, open: paths.branches }
    });
    let (mut cases, mut cover) =
        (Vec::from_iter(goals), Cover { codec, vectors: Vec::new(), tally: Branches::default(), most });
    let mut idle = 0;
    while idle < PATIENCE + cases.len() && !cover.is_full() && cases.iter().any(|case| !case.open.is_empty())
    {
        idle += 1;
        let Some(vector) = random(codec, form, Kind::Execution, values) else { continue };
        let is_own = |case: &&mut Goals| {
            case.pins.iter().all(|&(field, value)| vector.instruction.fields[field] == value)
        };
        if cases.iter_mut().find(is_own).is_some_and(|case| cover.offer(case, vector)) {
            idle = 0;
        }
    }
    #[cfg(feature = "z3")]
    if !cover.is_full() && cases.iter().any(|case| !case.open.is_empty()) {
        sassure_checker::inputs::repeatably(|| cases.iter_mut().for_each(|case| cover.solve(form, case)));
    }
    cover.tally.open += cases.iter().map(|case| case.open.len()).sum::<usize>();
    (cover.vectors, cover.tally)
}

impl Cover<'_> {
    fn is_full(&self) -> bool {
        self.vectors.len() >= self.most
    }

    /// Runs a candidate on the reference evaluator, and keeps it if some lane takes an open branch.
    fn offer(&mut self, case: &mut Goals, vector: Vector) -> bool {
        let (codec, before) = (self.codec, case.open.len());
        if let Ok(stepped) =
            step(codec.isa(), &case.behaviour, &vector.instruction.fields, offset(codec), &vector.state)
        {
            case.open.retain(|branch| stepped.values[branch.index()].iter().all(|&is_taken| is_taken == 0));
        }
        self.tally.taken += before - case.open.len();
        self.vectors.extend((case.open.len() < before).then_some(vector));
        case.open.len() < before
    }

    #[cfg(feature = "z3")]
    fn solve(&mut self, form: FormId, case: &mut Goals) {
        use sassure_checker::inputs::{Inputs, Search};

        if case.open.is_empty() {
            return;
        }
        let (behaviour, mut hard) = (case.behaviour.clone(), Vec::new());
        let mut inputs = Inputs::new(self.codec.isa(), form, case.pins, &behaviour, offset(self.codec));
        // One question settles all that are impossible, which most are by now.
        while !self.is_full() {
            let easy = Vec::from_iter(case.open.iter().copied().filter(|branch| !hard.contains(branch)));
            match if easy.is_empty() { break } else { inputs.meet_any(&easy) } {
                Search::Found(instruction, state, met) => {
                    if !self.offer(case, Vector { instruction, state }) {
                        hard.extend(if met.is_empty() { easy } else { met });
                    }
                }
                Search::Impossible => {
                    self.tally.impossible += easy.len();
                    case.open.retain(|branch| hard.contains(branch));
                }
                Search::Unknown => hard.extend(easy),
            }
        }
        for branch in hard {
            match if self.is_full() || !case.open.contains(&branch) {
                continue;
            } else {
                inputs.meet_exactly(branch)
            } {
                Search::Found(instruction, state, _) => _ = self.offer(case, Vector { instruction, state }),
                Search::Impossible => {
                    self.tally.impossible += 1;
                    case.open.retain(|&other| other != branch);
                }
                Search::Unknown => {}
            }
        }
    }
}
