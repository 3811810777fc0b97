//! Gathers all that has to hold for two runs to agree, and all that is assumed of them.

use std::collections::BTreeSet;

use sassure_lang::ir::Term;

use super::builder::Claims;
use super::claim::{Claim, Problem, Subject};
use super::{ends, launch, pairing, safety};
use crate::reason::Reason;
use crate::setup::mode::Location;
use crate::terms::world::Unknown;

pub fn state(mut claims: Claims, live_out: &[Location]) -> Problem {
    pairing::claim_events(&mut claims);
    ends::claim(&mut claims, live_out);
    let accesses = safety::claim_the_second_is_defined(&mut claims);
    claim_the_runs_are_followed(&mut claims);

    let mut facts = safety::assume_the_first_is_defined(&mut claims, &accesses);
    facts.extend(claims.runs.iter().flat_map(|run| &run.loop_facts));
    facts.push(claims.whole_path().term(claims.world));
    facts.push(launch::claim_bounds(&mut claims));
    facts.extend(launch_facts(&mut claims, &facts));
    let facts: BTreeSet<Term> = facts.into_iter().collect();

    let [first, second] = claims.runs;
    let accesses = first.accesses.iter().chain(&second.accesses);
    let cut_points = claims.runs[claims.leader]
        .cut_points
        .iter()
        .map(|point| point.term);
    Problem {
        claims: claims.claims,
        context: claims.world.all(facts),
        is_followed: claims.is_followed,
        cut_points: cut_points.chain(claims.probes).collect(),
        addresses: accesses.map(|access| access.address).collect(),
        has_events: !first.events.is_empty() || !second.events.is_empty(),
        is_bounded: !claims.runs[claims.leader].past_bound.is_empty(),
        has_typical_rounds: !first.typical_rounds.is_empty(),
        assumptions: claims.assumptions,
    }
}

/// Claims that no run meets an obstacle or passes a loop's bound.
fn claim_the_runs_are_followed(claims: &mut Claims) {
    let mut stops = Vec::new();
    for (when, reason) in claims.runs.iter().flat_map(|run| &run.obstacles) {
        stops.push((Subject::Obstacle(reason.clone()), *when));
    }
    let [first, second] = claims.settings;
    if let Some(name) = first.program.conflict_with(&second.program) {
        let name = name.to_owned();
        let subject = Subject::Obstacle(Reason::VariablesDiffer { name });
        stops.push((subject, claims.given));
    }
    let past_bound = claims.runs.iter().flat_map(|run| &run.past_bound);
    stops.push((
        Subject::Bound,
        claims.world.any(past_bound.map(|&(when, _)| when)),
    ));

    for (subject, when) in stops {
        if claims.world.is_constant(when, false) {
            continue;
        }
        let is_avoided = claims.world.not(when);
        claims.hold(subject, claims.given, is_avoided);
    }
}

/// How a thread's place relates to its launch, if any claim or fact depends on that.
fn launch_facts(claims: &mut Claims, facts: &[Term]) -> Vec<Term> {
    let world = &mut *claims.world;
    let of_claims = claims.claims.iter().flat_map(Claim::roots);
    let cone = world.cone(of_claims.chain(facts.iter().copied()));
    let is_input = |&term: &Term| matches!(world.unknown_of(term), Some(Unknown::Input(_)));
    if !cone.iter().any(is_input) {
        return Vec::new();
    }

    let has_lanes = claims.runs.iter().any(|run| run.reads_lane)
        || cone.iter().any(|&term| world.is_crossing(term));
    let mut facts = launch::indices_are_in_range(world);
    if has_lanes {
        facts.push(launch::lane_follows_thread(world));
    }
    facts
}
