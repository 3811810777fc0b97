//! Copies from global to shared memory that can wait for the end of a row of threads, and then go as one burst.

use std::collections::BTreeSet;

use sassure_lang::ir::{Action, Node};

use super::flow::{Step, Variable};
use super::memory::{Kind, Memory, Reach, Region, access};
use super::phases::{Phase, Phases};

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
}

pub fn bursts(steps: &[Step], phase: &Phase, phases: &Phases, memory: &Memory) -> Vec<Burst> {
    // Each access of the phase: its step, a region, whether it stores, and its size.
    let mut accesses = Vec::new();
    for &number in &phase.steps {
        let behaviour = &steps[number].behaviour;
        for (place, effect) in behaviour.effects.iter().enumerate() {
            if let (Some(Reach::Regions(reached)), Some((_, _, bytes))) =
                (memory.reaches.get(&(number, place)), access(&behaviour.terms, &effect.action))
            {
                accesses.extend(
                    reached.iter().map(|&region| {
                        (number, region, matches!(effect.action, Action::Store { .. }), bytes)
                    }),
                );
            }
        }
    }
    // Nothing may see shared memory before the copy, or change its source. Ports may overlap.
    let region = |number: usize| -> &Region { &memory.regions[number] };
    let shared = || accesses.iter().filter(|access| region(access.1).kind == Kind::Shared);
    let is_exposed = shared().any(|access| !access.2)
        || accesses.iter().any(|access| access.2 && region(access.1).is_global());
    if phase.has_loops || is_exposed || BTreeSet::from_iter(shared().map(|access| access.3)).len() != 1 {
        return Vec::new();
    }
    let only_region =
        |number: usize| match Vec::from_iter(accesses.iter().filter(|access| access.0 == number))[..] {
            [&(_, region, _, _)] => Some(region),
            _ => None,
        };
    let burst = |&(store, to, _, bytes): &(usize, usize, bool, u32)| {
        let (step, terms) = (&steps[store], &steps[store].behaviour.terms);
        let [sassure_lang::ir::Effect { when, action: Action::Store { address, value, .. } }] =
            step.behaviour.effects[..]
        else {
            return None;
        };
        let variable = step.variable(value).filter(|_| step.is_sure(when) && only_region(store).is_some())?;
        let is_read_elsewhere = terms
            .cone([address, step.behaviour.guard])
            .into_iter()
            .any(|term| step.variable(term) == Some(variable))
            || phase
                .steps
                .iter()
                .any(|&other| other != store && steps[other].reads().any(|own| own == variable))
            || phases.all.iter().any(|phase| phase.live.contains(&variable));
        let fills = |step: &Step| match (&step.behaviour.effects[..], step.writes().next()) {
            ([load, _], Some((own, when, value))) => {
                own == variable
                    && step.is_sure(when)
                    && step.is_sure(load.when)
                    && step.behaviour.terms.node(value) == Node::Outcome(0)
            }
            _ => false,
        };
        let load = phase.steps.iter().copied().find(|&number| !is_read_elsewhere && fills(&steps[number]))?;
        let from = only_region(load)
            .filter(|&from| region(from).is_global() && region(from).element == region(to).element)?;
        Some(Burst { load, store, variable, from, to, elements: bytes / region(to).element })
    };
    shared().filter_map(burst).collect()
}
