//! The stages of a comparison, in order.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sassure_checker::{Options, STACK_BYTES, Session};
use sassure_lang::Diagnostic;

use crate::attempt::{Attempt, Stated};
use crate::claims::claim::{Problem, Subject};
use crate::decide::task::{Decision, Task};
use crate::execute::executor::{Loops, Plan};
use crate::finding::Finding;
use crate::reason::Reason;
use crate::refute::refuter::Refuter;
use crate::refute::trial::{self, Trials};
use crate::sample::sampler::{Kind, Sampler};
use crate::sample::table::Table;
use crate::setup::mode::{Location, Mode};
use crate::setup::nest::Heads;
use crate::setup::precondition::{LoopInvariant, Precondition};
use crate::setup::program::Program;
use crate::setup::setting::Setting;
use crate::terms::world::{MAX_TERMS, World};

/// Where loops cannot be unrolled as far as was asked, they are unrolled this far.
const LEAST_BOUND: u32 = 2;

const IDENTITIES: &str = "IEEE identities, which are tested and not proved: operands commute, signs \
                          move, a square needs no abs, and 1, 2 and -0 simplify";
const LAYOUT: &str =
    "variables, stacks and the windows of generic addresses lie where `run` puts them";
const SCHEDULED: &str = "the machine code is scheduled rightly, which `lint` checks";

/// The question whether the second program may replace the first.
pub struct Comparison<'a> {
    pub programs: [Program<'a>; 2],
    pub mode: Mode,
    /// What must agree. If it is empty: all that either listing writes, or a kernel's global
    /// memory.
    pub live_out: Vec<Location>,
    pub preconditions: Vec<Precondition>,
    pub invariants: Vec<LoopInvariant>,
    /// How many rounds of a loop are followed, if its condition is not constant and induction
    /// fails.
    pub unroll: u32,
    /// True if both are also run on a few launches. The fuzzer does without, to test the proof
    /// alone.
    pub runs_trials: bool,
}

impl Comparison<'_> {
    /// The options' time limit bounds the whole answer. It is an error if z3 cannot be loaded.
    pub fn decide(&self, options: &Options) -> Result<Finding, Diagnostic> {
        let deadline = Instant::now() + options.time_limit;
        let session = Session::new(options)?;
        let find = || {
            let mut kernels = self.programs.iter().map(Program::kernel);
            if let Some(why) = kernels.find_map(|kernel| kernel.obstacle.clone()) {
                return Ok(Finding::Undecided(Reason::UnsupportedKernel(why)));
            }
            let mut kernels = self.programs.iter().map(Program::kernel);
            if kernels.any(|kernel| kernel.bounds.has_clusters()) {
                return Ok(Finding::Undecided(Reason::Clusters));
            }
            let settings = &Setting::both(self.programs, self.mode, Heads::Entries);
            check_loop_heads(&self.invariants, &settings[1])?;
            let search = Search {
                comparison: self,
                settings,
                session: &session,
                options,
                deadline,
            };
            Ok(search.find())
        };
        // Walks over terms recurse as deeply as a program is long.
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new()
                .stack_size(4 * STACK_BYTES)
                .spawn_scoped(scope, find)
                .map_err(|error| Diagnostic::io(format!("cannot start a thread: {error}")))?;
            let finding = thread.join();
            finding.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

fn check_loop_heads(invariants: &[LoopInvariant], setting: &Setting) -> Result<(), Diagnostic> {
    let heads = setting.flow.graph.heads();
    let heads: BTreeSet<u64> = heads.map(|index| setting.offset(index)).collect();
    let Some(stray) = invariants.iter().find(|one| !heads.contains(&one.offset)) else {
        return Ok(());
    };
    let heads: Vec<String> = heads.iter().map(|offset| format!("{offset:#x}")).collect();
    let help = if heads.is_empty() {
        "it has no loops".to_owned()
    } else {
        format!("its loops start at {}", heads.join(", "))
    };
    let message = format!(
        "--invariant: no loop of {} starts at {:#x}",
        setting.name, stray.offset
    );
    Err(Diagnostic::usage(message).help(help))
}

/// A comparison that is under way.
struct Search<'a> {
    comparison: &'a Comparison<'a>,
    settings: &'a [Setting<'a>; 2],
    session: &'a Arc<Session>,
    options: &'a Options,
    deadline: Instant,
}

impl<'a> Search<'a> {
    fn find(&self) -> Finding {
        let comparison = self.comparison;
        // Random testing owes nothing to the terms, so it is also a check on the proof.
        let trials = if comparison.runs_trials {
            let deadline = self.share_of_time(5);
            trial::run(
                self.settings,
                &comparison.preconditions,
                &comparison.live_out,
                deadline,
            )
        } else {
            Trials::NoDifference
        };
        let is_unsure = match trials {
            // The terms give a listing's counterexample with only the registers that matter.
            Trials::Differ(difference) if comparison.mode == Mode::Listings => {
                return match self.by_unrolling(comparison.unroll, self.share_of_time(10)) {
                    shorter @ Finding::Refuted(_) => shorter,
                    _ => Finding::Refuted(difference),
                };
            }
            Trials::Differ(difference) => return Finding::Refuted(difference),
            // Only a compiler has the right to differ where the spec is not sure.
            Trials::Unsure => comparison.mode != Mode::Validation,
            Trials::NoDifference => false,
        };
        match self.prove() {
            Finding::Proved { .. } | Finding::Bounded { .. } if is_unsure => {
                Finding::Undecided(Reason::UnsureDifference)
            }
            finding => finding,
        }
    }

    fn prove(&self) -> Finding {
        let has_loops = |setting: &Setting| !setting.flow.graph.nest.loops.is_empty();
        let mut failure = None;
        if self.settings.iter().all(has_loops) {
            let ways = match self.comparison.mode {
                Mode::Kernels | Mode::Validation => {
                    &[Loops::Counters, Loops::SmallCounters, Loops::Classes][..]
                }
                Mode::Listings => &[Loops::Counters, Loops::Classes],
            };
            for &loops in ways {
                // Most loops that fail as they are do so because a counter may wrap round.
                let deadline = match loops {
                    Loops::Counters if ways.contains(&Loops::SmallCounters) => {
                        self.share_of_time(4)
                    }
                    Loops::Counters | Loops::SmallCounters => self.all_but(4),
                    Loops::Classes | Loops::Unrolled => self.share_of_time(3),
                };
                match self.by_induction(loops, deadline) {
                    Ok(finding) => return finding,
                    Err(reason) => _ = failure.get_or_insert(reason),
                }
                if loops == Loops::Counters
                    && let Some(finding) = self.by_rotating()
                {
                    return finding;
                }
            }
        }

        let bound = self.comparison.unroll;
        let may_do_less = failure.is_some() && bound > LEAST_BOUND;
        let deadline = if may_do_less {
            self.all_but(3)
        } else {
            self.deadline
        };
        let mut finding = self.by_unrolling(bound, deadline);
        if may_do_less && let Finding::Undecided(_) = finding {
            finding = self.by_unrolling(LEAST_BOUND, self.deadline);
        }
        match finding {
            Finding::Bounded {
                rounds,
                assumptions,
                ..
            } => Finding::Bounded {
                rounds,
                reason: failure,
                assumptions,
            },
            Finding::Undecided(reason) => Finding::Undecided(failure.unwrap_or(reason)),
            decided => decided,
        }
    }

    fn by_induction(&self, loops: Loops, deadline: Instant) -> Result<Finding, Reason> {
        let attempt = self.attempt(loops, self.comparison.unroll, deadline);
        let Stated { world, problem, .. } = attempt.state(&World::new())?;
        let sampler = Sampler::new(
            &world,
            &self.settings[0],
            problem.roots(),
            &problem.addresses,
        );
        let mut table = Table::drawn(&sampler, Kind::Tame, 0, 16);
        let rows = [problem.context, problem.is_followed].map(|term| table.values(&world, term));
        let task = Task {
            session: self.session,
            threads: self.options.threads,
            deadline,
            is_inductive: true,
            refuter: None,
            has_start: rows[0].iter().zip(&*rows[1]).any(|(&a, &b)| a & b != 0),
        };
        match self.decide(&task, world, &problem, attempt.plan) {
            Finding::Undecided(reason) => Err(reason),
            Finding::Bounded { .. } => Err(Reason::NoInvariant),
            finding => Ok(finding),
        }
    }

    /// Induction over loops that start after their last exits, if that moves the start of any.
    fn by_rotating(&self) -> Option<Finding> {
        let comparison = self.comparison;
        let settings = &Setting::both(comparison.programs, comparison.mode, Heads::AfterExits);
        let mut pairs = settings.iter().zip(self.settings);
        let is_new = pairs.any(|(new, old)| new.flow.graph.heads().ne(old.flow.graph.heads()));
        if !is_new || !comparison.invariants.is_empty() {
            return None;
        }
        let rotated = Search { settings, ..*self };
        rotated
            .by_induction(Loops::Counters, self.share_of_time(4))
            .ok()
    }

    fn by_unrolling(&self, bound: u32, deadline: Instant) -> Finding {
        // Each thread sees only its own stores here, which is enough to find most differences.
        let mut plain = self.attempt(Loops::Unrolled, bound, deadline);
        plain.session = None;
        plain.plan.leader = 0;
        plain.plan.pairs_exchanges = false;
        let Stated {
            world,
            problem,
            has_exchanges,
        } = match plain.state(&World::new()) {
            Ok(stated) => stated,
            Err(reason) => return Finding::Undecided(reason),
        };
        let live_out = &self.comparison.live_out;
        let sampler = Sampler::new(
            &world,
            &self.settings[0],
            problem.roots(),
            &problem.addresses,
        );
        let refuter = Refuter::new(
            &world,
            self.settings,
            live_out,
            &problem,
            &sampler,
            deadline,
        );
        let has_start = match refuter.sample(&world) {
            Ok(has_start) => has_start,
            Err(difference) => return Finding::Refuted(difference),
        };

        let prove = |pairs_exchanges: bool, deadline: Instant| {
            let mut attempt = self.attempt(Loops::Unrolled, bound, deadline);
            attempt.plan.pairs_exchanges = pairs_exchanges;
            attempt.plan.max_terms += 2 * world.len();
            let task = Task {
                session: self.session,
                threads: self.options.threads,
                deadline,
                is_inductive: false,
                refuter: Some(&refuter),
                has_start,
            };
            match attempt.state(&world) {
                Ok(stated) => self.decide(&task, stated.world, &stated.problem, attempt.plan),
                Err(reason) => Finding::Undecided(reason),
            }
        };
        match prove(true, deadline) {
            Finding::Undecided(reason) if has_exchanges => match prove(false, deadline) {
                refuted @ Finding::Refuted(_) => refuted,
                _ => Finding::Undecided(reason),
            },
            finding => finding,
        }
    }

    fn attempt(&self, loops: Loops, bound: u32, deadline: Instant) -> Attempt<'a> {
        // The one that is unrolled more has to lead. A compiler never undoes unrolling.
        let size = |setting: &Setting| -> usize {
            let loops = setting.flow.graph.nest.loops.iter();
            loops.map(|one| one.nodes.len()).sum()
        };
        let [first, second] = self.settings;
        let plan = Plan {
            settings: self.settings,
            leader: usize::from(first.is_source || size(second) > size(first)),
            invariants: &self.comparison.invariants,
            loops,
            bound,
            pairs_exchanges: true,
            deadline,
            max_terms: MAX_TERMS,
        };
        Attempt {
            plan,
            preconditions: &self.comparison.preconditions,
            live_out: &self.comparison.live_out,
            session: Some(self.session),
        }
    }

    fn decide(&self, task: &Task, world: World, problem: &Problem, plan: Plan) -> Finding {
        let mut assumptions: Vec<String> = problem.assumptions.iter().cloned().collect();
        if world.has_used_identities {
            assumptions.push(IDENTITIES.to_owned());
        }
        if self.comparison.mode != Mode::Listings {
            assumptions.push(LAYOUT.to_owned());
        }
        assumptions.push(SCHEDULED.to_owned());
        for given in &self.comparison.preconditions {
            assumptions.push(format!("--assume {}", given.text));
        }

        match task.decide(world, problem) {
            Err(difference) => Finding::Refuted(difference),
            Ok(decision) if let Some(reason) = failure(&decision) => Finding::Undecided(reason),
            Ok(decision) if decision.0.is_empty() => Finding::Proved {
                assumptions,
                by_induction: problem.has_typical_rounds,
            },
            Ok(_) => Finding::Bounded {
                rounds: plan.bound,
                reason: None,
                assumptions,
            },
        }
    }

    /// The time that is left, over `divisor`, from now.
    fn share_of_time(&self, divisor: u32) -> Instant {
        Instant::now() + self.time_left() / divisor
    }

    /// The time at which that share is all that is left.
    fn all_but(&self, divisor: u32) -> Instant {
        self.deadline - self.time_left() / divisor
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

fn failure(decision: &Decision) -> Option<Reason> {
    let open = decision.first_failure()?;
    if let Subject::Obstacle(reason) = &open.subject {
        return Some(reason.clone());
    }
    let mut claim = open.subject.describe();
    if !open.places.is_empty() {
        claim += &format!(", which {} write", open.places.join(" and "));
    }
    Some(Reason::Unproved {
        claim,
        why: open.why.clone(),
    })
}
