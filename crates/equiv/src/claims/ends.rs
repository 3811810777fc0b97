//! Claims about how two runs end, and about what they leave behind.

use std::collections::BTreeSet;

use sassure_lang::ir::{Space, Term};

use super::builder::Claims;
use super::claim::Subject;
use crate::execute::state::{Ending, State, Unwritten};
use crate::setup::mode::Location;
use crate::terms::path::Path;

/// With more ends than this, memory is compared at all of them at once.
const MAX_ENDS: usize = 8;

pub fn claim(claims: &mut Claims, live_out: &[Location]) {
    let is_listing = claims.settings[0].is_listing();
    let ran_out = when_they_end(claims, Ending::RanOut);
    let exited = when_they_end(claims, Ending::Exited);
    let trapped = when_they_end(claims, Ending::Trapped);
    // Each run ends in one way or goes round a loop, and loops are compared on their own.
    claims.always_agree(Subject::Ending, trapped);
    if is_listing {
        claims.always_agree(Subject::Ending, exited);
    }

    let when = claims.world.or(ran_out[0], exited[0]);
    let states = [0, 1].map(|side| last_state(claims, side));
    let path = claims.whole_path();
    let moments = claims.runs.each_ref().map(|run| run.memory.now(&path));
    let locations = if live_out.is_empty() {
        &default_live_out(claims, &states)
    } else {
        live_out
    };
    // Each way in which the follower ends has its own stores, and most are plain on it.
    let ends = claims.runs[1 - claims.leader].ends.iter();
    let ends = ends.filter(|(ending, _)| *ending != Ending::Trapped);
    let mut paths: Vec<Path> = ends.map(|(_, end)| end.path.clone()).collect();
    if !claims.oracle.is_active() || paths.len() > MAX_ENDS {
        paths = path.with(claims.world, when, true).into_iter().collect();
    }
    let same_memory = |claims: &mut Claims, space, place| {
        for path in &paths {
            claims.same_memory(space, moments.each_ref(), path, place);
        }
    };
    for location in locations {
        match location {
            Location::Register(name) => same_register(claims, name, &states, when),
            Location::Memory(space) => same_memory(claims, *space, None),
        }
    }

    // Threads that go on may load what this one has left.
    let mut accesses = claims.runs.iter().flat_map(|run| &run.accesses);
    if !is_listing && accesses.any(|access| access.space == Space::Shared && !access.is_store) {
        same_memory(claims, Space::Shared, Some("the end"));
    }
    let kinds = |side: usize| states[side].stack.iter().map(|&(kind, _)| kind);
    if live_out.is_empty() && kinds(0).ne(kinds(1)) {
        claims.fail("they leave the same entries on the control stack".to_owned());
    }
}

/// For each program, the condition that it ends in this way.
fn when_they_end(claims: &mut Claims, ending: Ending) -> [Term; 2] {
    claims.runs.each_ref().map(|run| {
        let ends = run.ends.iter().filter(|(own, _)| *own == ending);
        let paths: Vec<Term> = ends.map(|(_, end)| end.path.term(claims.world)).collect();
        claims.world.any(paths)
    })
}

/// What a listing leaves if it does not trap. A kernel leaves no registers and no stack.
fn last_state(claims: &mut Claims, side: usize) -> State {
    let setting = &claims.settings[side];
    if !setting.is_listing() {
        return State::default();
    }
    let states = claims.runs[side]
        .ends
        .iter()
        .filter(|(ending, _)| *ending != Ending::Trapped)
        .map(|(_, state)| state.clone());
    State::merged(
        claims.world,
        setting,
        states.collect(),
        Unwritten::StaysOpen,
    )
    .unwrap_or_default()
}

/// All that either listing writes, or a kernel's global memory.
fn default_live_out(claims: &Claims, states: &[State; 2]) -> Vec<Location> {
    if !claims.settings[0].is_listing() {
        return vec![Location::Memory(Space::Global)];
    }
    let mut names = BTreeSet::new();
    for (state, setting) in states.iter().zip(claims.settings) {
        for &register in state.registers.keys() {
            names.insert(setting.register_name(register));
        }
    }
    let spaces = [Space::Global, Space::Shared, Space::Local].map(Location::Memory);
    let registers = names.into_iter().map(Location::Register);
    registers.chain(spaces).collect()
}

/// A register that only one of the ISAs has is not compared.
fn same_register(claims: &mut Claims, name: &str, states: &[State; 2], when: Term) {
    let [first, second] = claims.settings;
    let Some(in_first) = first.isa().register_named(name) else {
        return;
    };
    let Some(in_second) = second.isa().register_named(name) else {
        return;
    };
    let left = states[0].read(claims.world, first, in_first);
    let right = states[1].read(claims.world, second, in_second);
    let width = claims.world.width(left).max(claims.world.width(right));
    let values = [left, right].map(|value| claims.world.resize(value, width));
    let subject = Subject::Register(first.register_name(in_first));
    claims.agree(subject, when, values);
}
