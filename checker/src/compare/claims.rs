//! What has to hold for two runs to agree.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, Input, Looseness, Space, Term};

use super::execute::{Access, Ending, Run, merged};
use super::induction::Member;
use super::loose::open_bits;
use super::memory::{Moment, word_of};
use super::path::Path;
use super::setting::Setting;
use super::world::{LANE_BITS, Unknown, World};
use super::{Comparison, Location, Mode};

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Register(String),
    /// At the end, at the word with this index.
    Memory(Space, Term),
    Ending,
    /// What holds on the way, in words.
    Interim(String),
    /// In the loop of this number.
    Invariant(usize, Member),
    /// That the run never gets to what cannot be followed, for this reason.
    Obstacle(String),
    /// That no loop passes the bound.
    Bound,
}

impl Subject {
    pub fn describe(&self) -> String {
        match self {
            Subject::Register(name) => format!("that they agree on {name}"),
            Subject::Memory(space, _) => format!("that they agree on {} memory", space.name()),
            Subject::Ending => "that they end in the same way".to_owned(),
            Subject::Interim(claim) => format!("that {claim}"),
            Subject::Invariant(..) => "a loop's invariant".to_owned(),
            Subject::Obstacle(_) | Subject::Bound => "that the runs can be followed".to_owned(),
        }
    }
}

/// If `when` holds, `left` and `right` are equal, except in the `open` bits.
#[derive(Clone)]
pub struct Claim {
    pub subject: Subject,
    pub when: Term,
    pub left: Term,
    pub right: Term,
    pub open: Term,
}

impl Claim {
    pub fn differs(&self, world: &mut World) -> Term {
        let fixed = world.not(self.open);
        let [left, right] = [self.left, self.right].map(|side| world.and(side, fixed));
        world.differ(left, right)
    }

    pub fn roots(&self) -> [Term; 4] {
        [self.when, self.left, self.right, self.open]
    }
}

pub struct Problem {
    pub claims: Vec<Claim>,
    /// What is assumed of every run.
    pub context: Term,
    /// That both runs are followed to their ends, from a start that the user allows.
    pub is_followed: Term,
    pub landmarks: [Vec<Term>; 2],
    /// The second program's.
    pub inexact: Vec<(Looseness, Term, Term)>,
    pub addresses: Vec<Term>,
    pub has_events: bool,
    pub assumptions: BTreeSet<String>,
}

impl Problem {
    pub fn roots(&self) -> impl Iterator<Item = Term> {
        self.claims.iter().flat_map(Claim::roots).chain([self.context, self.is_followed])
    }
}

pub struct Claims<'a> {
    pub world: &'a mut World,
    pub settings: &'a [Setting<'a>; 2],
    pub runs: &'a [Run; 2],
    claims: Vec<Claim>,
    probes: Vec<Term>,
    /// What the user has given.
    given: Term,
    is_followed: Term,
    open: FxHashMap<Term, Term>,
}

impl<'a> Claims<'a> {
    pub fn new(
        world: &'a mut World,
        settings: &'a [Setting<'a>; 2],
        runs: &'a [Run; 2],
        given: Term,
    ) -> Self {
        let stops = runs.iter().flat_map(|run| run.obstacles.iter().map(|(when, _)| when).chain(&run.cut));
        let stops = world.any(stops.copied());
        let goes_on = world.not(stops);
        let is_followed = world.and(given, goes_on);
        Claims {
            world,
            settings,
            runs,
            claims: Vec::new(),
            probes: Vec::new(),
            given,
            is_followed,
            open: FxHashMap::default(),
        }
    }

    pub fn agree(&mut self, subject: Subject, when: Term, [left, right]: [Term; 2]) {
        let width = self.world.width(left);
        let open = match subject {
            Subject::Memory(..) | Subject::Interim(_) => open_bits(self.world, left, &mut self.open),
            _ => self.world.constant(0, width),
        };
        let when = self.world.and(when, self.is_followed);
        self.claims.push(Claim { subject, when, left, right, open });
    }

    pub fn hold(&mut self, subject: Subject, when: Term, holds: Term) {
        let (right, open) = (self.world.boolean(true), self.world.boolean(false));
        self.claims.push(Claim { subject, when, left: holds, right, open });
    }

    /// Claims that both get to their moments in the same runs, and gives when that is.
    pub fn together(&mut self, what: &str, moments: [&Moment; 2]) -> Term {
        let (whens, always) = (moments.map(|moment| moment.path.term(self.world)), self.world.boolean(true));
        self.agree(Subject::Interim(format!("both get to {what} in the same runs")), always, whens);
        self.world.all(whens)
    }

    /// Any one of the terms.
    fn probe(&mut self, mut terms: Vec<Term>) -> Option<Term> {
        let choice = self.world.common(Unknown::Probe(self.probes.len()), 32);
        for bit in 0..terms.len().next_power_of_two().ilog2() {
            let is_odd = self.world.slice(choice, bit, 1);
            terms = terms
                .chunks(2)
                .map(|pair| self.world.select(is_odd, pair[pair.len() - 1], pair[0]))
                .collect();
        }
        self.probes.extend(terms.first());
        terms.pop()
    }

    /// `place` is `None` at the end.
    pub fn same_memory(&mut self, space: Space, moments: [&Moment; 2], when: Term, place: Option<&str>) {
        let memories = self.runs.each_ref().map(|run| &run.memory);
        let words = [0, 1].map(|side| memories[side].stored_words(self.world, moments[side], space));
        let Some(word) = self.probe(words.concat()) else { return };
        let values = [0, 1].map(|side| memories[side].read(self.world, moments[side], space, word));
        let interim = |place| Subject::Interim(format!("they agree on {} memory at {place}", space.name()));
        self.agree(place.map_or(Subject::Memory(space, word), interim), when, values);
        if self.settings[0].is_source && space != Space::Local {
            let [allowed, written] =
                [0, 1].map(|side| memories[side].written(self.world, moments[side], space, word));
            let either = self.world.or(allowed, written);
            self.agree(
                Subject::Interim("the SASS stores only where the PTX does".to_owned()),
                when,
                [allowed, either],
            );
        }
    }

    fn events(&mut self) {
        let [first, second] = self.runs.each_ref().map(|run| &run.events);
        let name = |side: usize, index: usize| {
            let setting = &self.settings[side];
            format!("`{}` in {}", setting.program.code.text(index).trim_end_matches([' ', ';']), setting.name)
        };
        let paired = first.iter().zip(second).take_while(|(a, b)| a.kind == b.kind).count();
        let places = Vec::from_iter(first[..paired].iter().map(|event| name(0, event.index)));
        let unpaired =
            [0, 1].into_iter().find_map(|side| Some(name(side, self.runs[side].events.get(paired)?.index)));
        if let Some(place) = unpaired {
            let never = self.world.boolean(false);
            self.hold(
                Subject::Interim(format!("the other program has a counterpart of {place}")),
                self.given,
                never,
            );
        }
        for ((a, b), place) in first.iter().zip(second).zip(places) {
            let when = self.together(&place, [&a.moment, &b.moment]);
            for (&left, &right) in a.operands.iter().zip(&b.operands) {
                self.agree(
                    Subject::Interim(format!("they agree on the operands of {place}")),
                    when,
                    [left, right],
                );
            }
            for space in [Space::Global, Space::Shared] {
                self.same_memory(space, [&a.moment, &b.moment], when, Some(&place));
            }
        }
    }

    fn ends(&mut self, live_out: &[Location]) {
        let [ran_out, exited, trapped] = [Ending::RanOut, Ending::Exited, Ending::Trapped].map(|ending| {
            self.runs.each_ref().map(|run| {
                let ends = run.ends.iter().filter(|(own, _)| *own == ending);
                let paths = Vec::from_iter(ends.map(|(_, state)| state.path.term(self.world)));
                self.world.any(paths)
            })
        });
        // Each run ends in one way or goes round a loop, and loops are compared on their own.
        let always = self.world.boolean(true);
        self.agree(Subject::Ending, always, trapped);
        if self.settings[0].mode == Mode::Listings {
            self.agree(Subject::Ending, always, exited);
        }
        let when = self.world.or(ran_out[0], exited[0]);
        let has_registers = self.settings[0].mode == Mode::Listings;
        let states = [0, 1].map(|side| {
            let ends =
                self.runs[side].ends.iter().filter(|(ending, _)| has_registers && *ending != Ending::Trapped);
            merged(self.world, &self.settings[side], ends.map(|(_, state)| state.clone()).collect())
                .unwrap_or_default()
        });
        let written = [0, 1].into_iter().flat_map(|side| {
            let isa = self.settings[side].isa();
            states[side].registers.keys().map(move |&(file, number)| isa[file].register_name(number))
        });
        let spaces = if has_registers { &[Space::Global, Space::Shared][..] } else { &[Space::Global] };
        let mut everything = Vec::from_iter(BTreeSet::from_iter(written).into_iter().map(Location::Register));
        everything.extend(spaces.iter().copied().map(Location::Memory));
        for location in if live_out.is_empty() { &everything } else { live_out } {
            match location {
                Location::Register(name) => {
                    let [Some(a), Some(b)] =
                        self.settings.each_ref().map(|one| one.isa().register_named(name))
                    else {
                        continue;
                    };
                    let values = [(0, a), (1, b)]
                        .map(|(side, of)| states[side].read(self.world, &self.settings[side], of));
                    let width = self.world.width(values[0]).max(self.world.width(values[1]));
                    let values = values.map(|value| self.world.resize(value, width));
                    self.agree(
                        Subject::Register(self.settings[0].isa()[a.0].register_name(a.1)),
                        when,
                        values,
                    );
                }
                Location::Memory(space) => {
                    let launched = self.launched();
                    let path = Path::default().with(self.world, launched, true).unwrap_or_default();
                    let moments = self.runs.each_ref().map(|run| run.memory.now(&path));
                    self.same_memory(*space, moments.each_ref(), when, None);
                }
            }
        }
    }

    fn launched(&mut self) -> Term {
        if self.settings[0].mode == Mode::Listings {
            self.world.boolean(true)
        } else {
            self.world.own(Unknown::Launched, 1)
        }
    }

    /// The SASS may fault only where the PTX does.
    fn accesses_are_sound(&mut self) {
        let [assumed, wanted] = self
            .runs
            .each_ref()
            .map(|run| Vec::from_iter(run.accesses.iter().map(|access| access.is_aligned(self.world))));
        let assumed = self.world.all(assumed.into_iter().chain([self.is_followed]));
        for holds in BTreeSet::from_iter(wanted) {
            self.hold(Subject::Interim("the SASS's accesses are aligned".to_owned()), assumed, holds);
        }
        // A compiler may widen a load within its aligned 16 bytes.
        let [allowed, used] = self.runs.each_ref().map(|run| {
            let global = run.accesses.iter().filter(|access| access.space == Space::Global);
            Vec::from_iter(global.map(|access| {
                let word = word_of(self.world, access.address, 0);
                (access.when, self.world.binary_constant(BinaryOp::ShiftRight, word, 2))
            }))
        });
        let Some(cell) = self.probe(used.iter().map(|&(_, cell)| cell).collect()) else { return };
        let [is_allowed, is_used] = [allowed, used].map(|accesses| {
            let hits = Vec::from_iter(accesses.into_iter().map(|(when, other)| {
                let is_it = self.world.equal(cell, other);
                self.world.and(when, is_it)
            }));
            self.world.any(hits)
        });
        let (either, always) = (self.world.or(is_allowed, is_used), self.world.boolean(true));
        self.agree(
            Subject::Interim("the SASS reaches only the global memory that the PTX does".to_owned()),
            always,
            [is_allowed, either],
        );
    }

    /// That no store reaches what is promised not to change.
    fn promises(&mut self, accesses: &[Access], facts: &mut Vec<Term>) {
        let stores = || accesses.iter().filter(|store| store.is_store && store.space == Space::Global);
        for (load, store) in accesses
            .iter()
            .filter(|load| load.is_unchanging)
            .flat_map(|load| stores().map(move |store| (load, store)))
            .take(2000)
        {
            let size = load.bytes.max(store.bytes).ilog2();
            let [a, b] = [load, store].map(|access| self.world.slice(access.address, size, 64 - size));
            let (both, are_apart) = (self.world.and(load.when, store.when), self.world.differ(a, b));
            facts.push(self.world.implies(both, are_apart));
        }
    }

    /// How a thread's place relates to the launch's sizes.
    fn launch(&mut self, has_lanes: bool, facts: &mut Vec<Term>) {
        let world = &mut *self.world;
        for axis in 0..3 {
            for pair in
                [[Input::Thread(axis), Input::BlockDim(axis)], [Input::Block(axis), Input::GridDim(axis)]]
            {
                let [place, size] = pair.map(|input| world.input(input));
                facts.push(world.binary(BinaryOp::Less, place, size));
            }
        }
        let mut linear = world.constant(0, LANE_BITS);
        for axis in (0..3).rev().filter(|_| has_lanes) {
            let [place, size] = [Input::Thread(axis), Input::BlockDim(axis)].map(|input| {
                let whole = world.input(input);
                world.slice(whole, 0, LANE_BITS)
            });
            let before = world.binary(BinaryOp::Multiply, linear, size);
            linear = world.binary(BinaryOp::Add, before, place);
        }
        let lane = world.lane;
        facts.extend(has_lanes.then(|| world.equal(linear, lane)));
    }

    pub fn finish(mut self, comparison: &Comparison) -> Problem {
        let (runs, is_validation) = (self.runs, self.settings[0].is_source);
        self.events();
        self.ends(&comparison.live_out);
        if is_validation {
            self.accesses_are_sound();
        }
        let conflict = self.settings[0].program.conflict_with(&self.settings[1].program);
        let obstacles =
            runs.iter().flat_map(|run| run.obstacles.clone()).chain(conflict.map(|why| (self.given, why)));
        let mut stops = Vec::from_iter(obstacles.map(|(when, why)| (Subject::Obstacle(why), when)));
        stops.push((Subject::Bound, self.world.any(runs.iter().flat_map(|run| run.cut.clone()))));
        for (subject, when) in stops {
            let is_avoided = self.world.not(when);
            self.hold(subject, self.given, is_avoided);
        }

        let mut facts = vec![self.launched()];
        for run in &runs[..if is_validation { 1 } else { 2 }] {
            facts.extend(
                run.accesses
                    .iter()
                    .flat_map(|access| [access.is_aligned(self.world), access.is_in_bounds(self.world)]),
            );
            facts.extend(&run.facts);
            self.promises(&run.accesses, &mut facts);
        }
        let roots = Vec::from_iter(self.claims.iter().flat_map(Claim::roots).chain(facts.iter().copied()));
        let is_input = |term| matches!(self.world.unknown_of(term), Some(Unknown::Input(_)));
        if self.world.cone(roots.iter().copied()).into_iter().any(is_input) {
            let has_lanes = runs.iter().any(|run| run.reads_lane) || self.world.crosses_lanes(roots);
            self.launch(has_lanes, &mut facts);
        }
        Problem {
            context: self.world.all(BTreeSet::from_iter(facts)),
            is_followed: self.is_followed,
            landmarks: [[&runs[0].landmarks[..], &self.probes].concat(), runs[1].landmarks.clone()],
            claims: self.claims,
            inexact: runs[1].inexact.clone(),
            addresses: runs.iter().flat_map(|run| &run.accesses).map(|access| access.address).collect(),
            has_events: runs.iter().any(|run| !run.events.is_empty()),
            assumptions: runs.iter().flat_map(|run| run.assumptions.clone()).collect(),
        }
    }
}
