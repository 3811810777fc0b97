//! Copies from global to shared memory that can wait for the end of a row of threads, and then go as one burst.

use std::collections::HashSet;

use sassure_lang::ir::{Action, Effect, Node};

use super::flow::{Step, Variable};
use super::memory::{Kind, Memory, Reach, access};
use super::phases::{Phase, Phases, within};

/// Each store to shared memory is compared with every open burst, so there are few.
const MOST_BURSTS: usize = 8;
const MOST_ROUNDS: u32 = 8;

/// A load whose value goes only to one store.
pub struct Burst {
    pub load: usize,
    pub store: usize,
    pub variable: Variable,
    /// Regions.
    pub from: usize,
    pub to: usize,
    /// In each thread's copy.
    pub elements: u32,
    /// In a loop, each of the first rounds has a burst of its own.
    pub rounds: u32,
}

/// One access to one region that it may reach.
#[derive(Clone, Copy)]
struct Touch {
    step: usize,
    region: usize,
    is_store: bool,
    bytes: u32,
}

fn touches(steps: &[Step], phase: &Phase, memory: &Memory) -> Vec<Touch> {
    let mut all = Vec::new();
    for &step in &phase.steps {
        let behaviour = &steps[step].behaviour;
        for (place, effect) in behaviour.effects.iter().enumerate() {
            let Some(Reach::Regions(reached)) = memory.reaches.get(&(step, place)) else { continue };
            let bytes = access(&behaviour.terms, &effect.action).map_or(0, |(_, _, bytes)| bytes);
            let is_store = matches!(effect.action, Action::Store { .. });
            all.extend(reached.iter().map(|&region| Touch { step, region, is_store, bytes }));
        }
    }
    all
}

/// The steps of its phase that a thread may take after this one.
fn later(steps: &[Step], from: usize) -> HashSet<usize> {
    let (mut seen, mut pending) = (HashSet::new(), vec![from]);
    while let Some(step) = pending.pop() {
        pending.extend(within(&steps[step]).filter(|&next| seen.insert(next)));
    }
    seen
}

fn loads_into(step: &Step, variable: Variable) -> bool {
    let ([load, _], Some((own, when, value))) = (&step.behaviour.effects[..], step.writes().next()) else {
        return false;
    };
    own == variable
        && step.is_sure(when)
        && step.is_sure(load.when)
        && step.behaviour.terms.node(value) == Node::Outcome(0)
}

/// The variable that the step stores, if it does nothing else with it.
fn stored(step: &Step) -> Option<Variable> {
    let [Effect { when, action: Action::Store { address, value, .. } }] = step.behaviour.effects[..] else {
        return None;
    };
    let others = step.behaviour.terms.cone([address, step.behaviour.guard]);
    step.variable(value).filter(|&variable| {
        step.is_sure(when) && others.iter().all(|&term| step.variable(term) != Some(variable))
    })
}

pub fn bursts(steps: &[Step], phase: &Phase, phases: &Phases, memory: &Memory) -> Vec<Burst> {
    let (touches, region) = (touches(steps, phase, memory), |touch: &Touch| &memory.regions[touch.region]);
    let fills =
        Vec::from_iter(touches.iter().filter(|touch| touch.is_store && region(touch).kind == Kind::Shared));
    let only_touch = |step: usize| match Vec::from_iter(touches.iter().filter(|touch| touch.step == step))[..]
    {
        [only] => Some(only),
        _ => None,
    };
    let burst = |store: &Touch| {
        let variable = stored(&steps[store.step]).filter(|_| only_touch(store.step).is_some())?;
        let is_read_elsewhere = phase
            .steps
            .iter()
            .any(|&other| other != store.step && steps[other].reads().any(|own| own == variable))
            || phases.all.iter().any(|phase| phase.live.contains(&variable));
        let load = only_touch(
            *phase.steps.iter().find(|&&step| !is_read_elsewhere && loads_into(&steps[step], variable))?,
        )?;
        // The thread must not look at shared memory before the copy, or change its source; ports may overlap. For another thread to do so is a race.
        let later = later(steps, load.step);
        let interferes = |touch: &Touch| {
            if touch.is_store { region(touch).is_global() } else { region(touch).kind == Kind::Shared }
        };
        let is_safe = !touches.iter().any(|touch| later.contains(&touch.step) && interferes(touch));
        let is_alike = region(load).is_global()
            && region(load).element == region(store).element
            && fills.iter().all(|fill| fill.bytes == store.bytes);
        (is_safe && is_alike).then(|| Burst {
            load: load.step,
            store: store.step,
            variable,
            from: load.region,
            to: store.region,
            elements: store.bytes / region(store).element,
            rounds: if later.contains(&load.step) { MOST_ROUNDS } else { 1 },
        })
    };
    fills.iter().copied().filter_map(burst).take(MOST_BURSTS).collect()
}
