//! What a run keeps while it is under way, and how it records what instructions do.

use std::collections::BTreeSet;
use std::time::Instant;

use rustc_hash::FxHashMap;
use sassure_lang::ir::Term;

use super::guesses::Guesses;
use super::guide::Guide;
use super::interference::Log;
use super::memory::Memory;
use super::run::{CutPoint, Run};
use super::state::{Ending, State, Unwritten};
use super::strand::{Branch, Strand};
use super::traffic::Traffic;
use crate::matching::matcher::Matcher;
use crate::oracle::Oracle;
use crate::reason::{Obstacle, Reason};
use crate::setup::precondition::LoopInvariant;
use crate::setup::program::Register;
use crate::setup::setting::Setting;
use crate::terms::path::Path;
use crate::terms::world::World;

/// How two programs are run.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub settings: &'a [Setting<'a>; 2],
    /// The side that runs first. The other follows its loops, and takes on its terms.
    pub leader: usize,
    pub invariants: &'a [LoopInvariant],
    pub loops: Loops,
    /// A loop that is unrolled goes round on a new condition at most this often.
    pub bound: u32,
    /// False if each thread is to see only its own stores, whatever its lanes may exchange.
    pub pairs_exchanges: bool,
    pub deadline: Instant,
    /// How many terms the world may come to have.
    pub max_terms: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Loops {
    Unrolled,
    /// One round of each stands for all, and only says which variables are equal.
    Classes,
    /// The same, where variables that count are functions of the number of rounds.
    Counters,
    /// The same, where the first program's counters are assumed not to overflow.
    SmallCounters,
}

pub enum Role<'a> {
    Leader,
    Follower(Box<Guide<'a>>),
    /// It runs one round of a loop to see what that does, and nothing of it is kept.
    Probe,
}

/// Why a run is given up.
pub enum Halt {
    /// A guess has changed.
    Stale,
    Failed(Reason),
}

/// The states inside one round of a loop, or outside all loops.
#[derive(Default)]
pub struct Frame {
    pub of_loop: Option<usize>,
    /// Those that have yet to go on.
    pub pending: Vec<State>,
    /// Those that have gone back to the header.
    pub again: Vec<State>,
}

pub struct Executor<'a> {
    pub world: &'a mut World,
    pub oracle: &'a mut Oracle,
    pub guesses: &'a mut Guesses,
    pub plan: Plan<'a>,
    /// 0 for the first program, and 1 for the second.
    pub side: usize,
    pub setting: &'a Setting<'a>,
    pub role: Role<'a>,
    pub run: Run,
    /// The lanes that hold threads.
    pub start: Path,
    /// The innermost is last.
    pub frames: Vec<Frame>,
    /// How many loops have states that are in no frame.
    pub loops_with_states_aside: usize,
    /// The strands that have gone round again after a typical round.
    pub gone_round: Vec<Strand>,
    /// The strands that have let others give up a wait.
    pub gave_way: Vec<Strand>,
    pub steps: usize,
    /// How many times the present instruction has branched.
    pub branches: usize,
    /// For each space that threads share.
    pub traffic: [Traffic; 2],
    pub log: Log,
    /// For a probe, true if it has passed an event that shares memory.
    pub shares_memory: bool,
    /// The place of each term's last cut point.
    noted: FxHashMap<Term, usize>,
    /// The values that crossed between lanes in a loop's typical round, each with that loop's
    /// exits.
    of_one_round: FxHashMap<Term, BTreeSet<Branch>>,
}

impl<'a> Executor<'a> {
    pub fn new(
        world: &'a mut World,
        oracle: &'a mut Oracle,
        guesses: &'a mut Guesses,
        plan: Plan<'a>,
        side: usize,
        role: Role<'a>,
        memory: Memory,
    ) -> Self {
        let setting = &plan.settings[side];
        Executor {
            run: Run::new(memory),
            start: setting.whole_path(world),
            world,
            oracle,
            guesses,
            plan,
            side,
            setting,
            role,
            frames: vec![Frame::default()],
            loops_with_states_aside: 0,
            gone_round: Vec::new(),
            gave_way: Vec::new(),
            steps: 0,
            branches: 0,
            traffic: Default::default(),
            log: Log::default(),
            shares_memory: false,
            noted: FxHashMap::default(),
            of_one_round: FxHashMap::default(),
        }
    }

    pub fn other_setting(&self) -> &'a Setting<'a> {
        &self.plan.settings[1 - self.side]
    }

    /// `None` unless this is the follower, and there is a solver.
    pub fn matcher(&mut self) -> Option<Matcher<'_>> {
        match &mut self.role {
            Role::Follower(guide) if self.oracle.is_active() => Some(Matcher {
                world: self.world,
                oracle: self.oracle,
                leader: guide.leader,
                memo: &mut guide.memo,
            }),
            _ => None,
        }
    }

    /// Offers the other program a value that is computed on the path. The follower gets the
    /// leader's term for it, if there is one.
    pub fn share(&mut self, path: &Path, value: Term) -> Term {
        if let Some(mut matcher) = self.matcher() {
            return matcher.find(path, value);
        }
        self.note(path, value);
        value
    }

    /// Records a cut point, if some other run will look at it.
    pub fn note(&mut self, path: &Path, term: Term) {
        let is_wanted = match self.role {
            Role::Leader => self.oracle.is_active(),
            Role::Follower(_) => false,
            Role::Probe => true,
        };
        if !is_wanted || self.world.as_constant(term).is_some() {
            return;
        }
        let cut_points = &mut self.run.cut_points;
        if let Some(&last) = self.noted.get(&term)
            && path.is_within(self.world, &cut_points[last].path)
        {
            return;
        }
        self.noted.insert(term, cut_points.len());
        let point = || CutPoint {
            term,
            path: path.clone(),
        };
        cut_points.push(point());
        if self.world.is_crossing(term) {
            self.run.crossings.push(point());
        }
    }

    /// Records an assumption that is made of the first program, and proved of the second.
    pub fn assume_of_first(&mut self, assumption: &str) {
        if self.side == 0 {
            self.run.assume(assumption);
        }
    }

    /// Records what is assumed of the first program, and has to be proved of the second.
    pub fn require(&mut self, holds: Term, words: &'static str) {
        self.run.requirements.push((holds, words));
        if self.side == 0 {
            self.oracle.assume(self.world, holds);
        }
    }

    /// Records that a thread on `path` cannot be followed past the instruction at `index`.
    pub fn obstacle(&mut self, path: &Path, index: usize, obstacle: Obstacle) {
        let when = path.term(self.world);
        let place = self.setting.place(index);
        let reason = Reason::Blocked { place, obstacle };
        self.run.obstacles.push((when, reason));
    }

    pub fn end(&mut self, ending: Ending, mut state: State) {
        // A listing's registers are read once more, to be compared.
        if self.setting.is_listing() {
            self.read_all(&mut state);
        }
        self.run.ends.push((ending, state));
    }

    pub fn unwritten(&self) -> Unwritten {
        if self.setting.is_source && self.oracle.is_active() {
            Unwritten::Adopts
        } else {
            Unwritten::StaysOpen
        }
    }

    /// The states that are not running now, and have not ended.
    pub fn waiting(&self) -> impl Iterator<Item = &State> {
        let frames = self.frames.iter();
        frames.flat_map(|frame| frame.pending.iter().chain(&frame.again))
    }

    /// True if other lanes may give way while these wait, which lets them go on alone.
    pub fn may_give_up(&self, strand: &Strand) -> bool {
        let is_concurrent = |other: &Strand| other.is_concurrent_with(strand);
        // What lanes do in later rounds, and on ways that are yet to be run, has not been seen.
        let has_unseen_rivals = (self.frames.len() > 1 && strand.is_staggered())
            || self.loops_with_states_aside > 0
            || self.waiting().any(|other| is_concurrent(&other.strand));
        self.setting.flow.gives_way
            && (has_unseen_rivals || self.gave_way.iter().any(is_concurrent))
    }

    /// A register as the state's instruction finds it.
    pub fn read(&mut self, state: &State, register: Register) -> Term {
        let value = state.read(self.world, self.setting, register);
        if !self.setting.is_shared_by_strands(register) {
            return value;
        }
        self.log.read(&state.strand, state.index, register, value);
        let interference = &self.guesses.interference[self.side];
        if interference.reads.contains(&(state.index, register)) {
            let width = self.world.width(value);
            return self.world.havoc(width);
        }
        value
    }

    /// Takes in what other strands have done to the warp's registers.
    pub fn read_all(&mut self, state: &mut State) {
        let written: Vec<Register> = state.registers.keys().copied().collect();
        for register in written {
            let value = self.read(state, register);
            state.registers.insert(register, value);
        }
    }

    /// Remembers a value that crossed between the lanes of one round of a loop.
    pub fn note_round(&mut self, strand: &Strand, term: Term) {
        let exits = strand.loop_exits();
        if !exits.is_empty() && self.world.as_constant(term).is_none() {
            self.of_one_round.entry(term).or_default().extend(exits);
        }
    }

    /// True if the term holds such a value, of a loop that these lanes have left in different
    /// rounds. The terms describe one round, so they cannot say what another lane has.
    pub fn spans_rounds(&self, strand: &Strand, term: Term) -> bool {
        if self.of_one_round.is_empty() {
            return false;
        }
        let exits = strand.loop_exits();
        let cone = self.world.cone([term]);
        cone.iter()
            .filter_map(|part| self.of_one_round.get(part))
            .any(|own| !own.is_subset(&exits))
    }
}
