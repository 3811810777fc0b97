//! One thread's control flow, with each call expanded in place.

use indexmap::IndexSet;
use sassure_lang::FileId;
use sassure_lang::ir::{Action, Behaviour, Builder, Input, Node, Term};
use sassure_program::{Decoded, Module};

use super::Refusal;

pub const MOST_STEPS: usize = 200_000;

/// An instruction, as one chain of calls reaches it.
pub struct Step {
    pub index: usize,
    pub behaviour: Behaviour,
    /// How many calls are open.
    pub depth: usize,
    /// Where the guard holds, the first of these whose condition does.
    pub edges: Vec<(Term, Target)>,
    /// If none does.
    pub otherwise: Option<Target>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Step(usize),
    /// That step, once every thread has reached the barrier.
    Barrier(usize),
    Exit,
    Trap,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Variable {
    Register(FileId, u64),
    /// What the call at this depth pushed.
    Call(usize),
}

impl Step {
    pub fn targets(&self) -> impl DoubleEndedIterator<Item = Target> {
        self.edges.iter().map(|&(_, target)| target).chain(self.otherwise)
    }

    pub fn variable(&self, term: Term) -> Option<Variable> {
        match self.behaviour.terms.node(term) {
            Node::Register(file, number) => {
                Some(Variable::Register(file, self.behaviour.terms.as_constant(number)? as u64))
            }
            Node::Outcome(effect) if matches!(self.behaviour.effects[effect].action, Action::Pop { .. }) => {
                Some(Variable::Call(self.depth - 1))
            }
            _ => None,
        }
    }

    pub fn reads(&self) -> impl Iterator<Item = Variable> {
        self.behaviour.terms.iter().filter_map(|term| self.variable(term))
    }

    /// Each with its condition and its value.
    pub fn writes(&self) -> impl Iterator<Item = (Variable, Term, Term)> {
        self.behaviour.effects.iter().filter_map(|effect| match effect.action {
            Action::Write { file, number, value } => Some((
                Variable::Register(file, self.behaviour.terms.as_constant(number)? as u64),
                effect.when,
                value,
            )),
            Action::Push { value, .. } => Some((Variable::Call(self.depth), effect.when, value)),
            _ => None,
        })
    }

    pub fn is_sure(&self, condition: Term) -> bool {
        self.behaviour.terms.as_constant(condition) == Some(1)
    }
}

/// An instruction's index, and that of each open call.
type Place = (usize, Vec<usize>);

/// The first is where a thread starts.
pub fn steps(code: &Decoded, module: &Module) -> Result<Vec<Step>, Refusal> {
    let (mut places, mut steps) =
        (IndexSet::<Place>::from_iter((!code.entries.is_empty()).then(Place::default)), Vec::new());
    while let Some((index, calls)) = places.get_index(steps.len()).cloned() {
        if places.len() > MOST_STEPS {
            return Err(Refusal(
                index,
                format!("with its calls expanded, the kernel has more than {MOST_STEPS} instructions"),
            ));
        }
        let step = specialised(code, index, calls.len())
            .and_then(|behaviour| Router { code, module, index, calls, places: &mut places }.step(behaviour));
        steps.push(step.map_err(|what| Refusal(index, what))?);
    }
    Ok(steps)
}

fn specialised(code: &Decoded, index: usize, depth: usize) -> Result<Behaviour, String> {
    let entry = &code.entries[index];
    let behaviour = code.codec.specialise(entry.instruction.as_ref()?, Some(entry.offset))?;
    let behaviour = behaviour.specialise(&code.codec.isa().files, |node| {
        matches!(node, Node::Input(Input::Pushed(_))).then_some((depth > 0).into())
    });
    let of_term = |term: Term| match behaviour.terms.node(term) {
        Node::Gather(..) | Node::Ballot(_) | Node::Input(Input::Active | Input::Running | Input::Live) => {
            Some("it works across a warp, whose threads here run one after another")
        }
        Node::Input(Input::Clock) => Some("it reads the clock"),
        Node::Register(_, number) if behaviour.terms.as_constant(number).is_none() => {
            Some("it chooses a register as it runs")
        }
        _ => None,
    };
    let of_action = |action: &Action| match *action {
        Action::Park { .. } | Action::Yield { .. } => {
            Some("it waits for other threads, which here run one after another")
        }
        Action::Barrier { threads, waits, .. }
            if !waits || behaviour.terms.as_constant(threads) != Some(0) =>
        {
            Some("its barrier is for part of the block")
        }
        Action::Service(..) => Some("it needs the host"),
        _ => None,
    };
    let obstacle = behaviour
        .terms
        .iter()
        .find_map(of_term)
        .or(behaviour.effects.iter().find_map(|effect| of_action(&effect.action)));
    behaviour.gap().or(obstacle.map(str::to_owned)).map_or(Ok(behaviour), Err)
}

struct Router<'a> {
    code: &'a Decoded<'a>,
    module: &'a Module,
    index: usize,
    calls: Vec<usize>,
    places: &'a mut IndexSet<Place>,
}

impl Router<'_> {
    fn reach(&mut self, (index, calls): Place, as_target: fn(usize) -> Target) -> Target {
        if index < self.code.entries.len() {
            as_target(self.places.insert_full((index, calls)).0)
        } else {
            Target::Exit
        }
    }

    fn step(mut self, mut behaviour: Behaviour) -> Result<Step, String> {
        let mut terms = Builder::after(std::mem::take(&mut behaviour.terms));
        let when = |wanted: fn(&Action) -> bool| {
            behaviour.effects.iter().filter(move |effect| wanted(&effect.action)).map(|effect| effect.when)
        };
        let meets = terms.any(when(|action| matches!(action, Action::Barrier { .. })));
        let mut edges =
            Vec::from_iter(when(|action| *action == Action::Trap).map(|when| (when, Target::Trap)));
        edges.extend(when(|action| *action == Action::Exit).map(|when| (when, Target::Exit)));
        let pushes = when(|action| matches!(action, Action::Push { .. })).next().is_some();
        let pops = when(|action| matches!(action, Action::Pop { .. })).next().is_some();
        let (mut is_met, mut ways) = (terms.as_constant(meets) == Some(0), Vec::new());
        for effect in behaviour.effects.iter().rev() {
            if let Action::Jump(target) = effect.action {
                ways.push((effect.when, self.destination(terms.as_constant(target), pushes, pops)?));
            }
        }
        for (when, place) in ways {
            if !is_met {
                edges.push((terms.and(when, meets), self.reach(place.clone(), Target::Barrier)));
            }
            if when != meets {
                edges.push((when, self.reach(place, Target::Step)));
            }
            is_met |= when == meets;
        }
        let next = (self.index + 1, self.calls.clone());
        if !is_met {
            edges.push((meets, self.reach(next.clone(), Target::Barrier)));
        }
        let sure = edges.iter().position(|&(when, _)| terms.as_constant(when) == Some(1));
        edges.truncate(sure.map_or(edges.len(), |place| place + 1));
        let otherwise = (sure.is_none() || terms.as_constant(behaviour.guard) != Some(1))
            .then(|| self.reach(next, Target::Step));
        behaviour.terms = terms.finish();
        Ok(Step { index: self.index, behaviour, depth: self.calls.len(), edges, otherwise })
    }

    fn destination(&self, target: Option<u128>, pushes: bool, pops: bool) -> Result<Place, String> {
        if pops {
            let (call, outer) = self.calls.split_last().ok_or("it returns from no call")?;
            return Ok((call + 1, outer.to_vec()));
        }
        let target =
            target.ok_or(if pushes { "it calls through a pointer" } else { "it branches through a table" })?
                as u64;
        if let Some((_, name)) =
            self.module.externs.iter().enumerate().find(|(nth, _)| Module::extern_address(*nth) == target)
        {
            return Err(format!("`{name}` is not defined here"));
        }
        if pushes && self.calls.contains(&self.index) {
            return Err("it is recursive".to_owned());
        }
        let index = self.code.index_of(target).ok_or("it jumps out of the code")?;
        Ok((index, self.calls.iter().copied().chain(pushes.then_some(self.index)).collect()))
    }
}
