//! Claims about what is paired and not modelled: events, exchanges between lanes, and the rounds of
//! loops.
//!
//! The follower's run has paired each of its events with one of the leader's. They must happen in
//! the same runs, and both programs must have stored the same by then.

use sassure_lang::ir::{Space, Term};

use super::builder::Claims;
use super::claim::Subject;
use crate::execute::access::Access;
use crate::execute::event::{Event, Kind};
use crate::execute::memory::Moment;
use crate::execute::run::Run;
use crate::execute::traffic::SPACES;
use crate::terms::path::Path;
use crate::terms::world::World;

/// At most this many pairs of accesses are checked for running in either order.
const MAX_PAIRS: usize = 1 << 20;

pub fn claim_events(claims: &mut Claims) {
    let leader = claims.leader;
    let follower = 1 - leader;
    let runs = claims.runs;
    let mut copies: Vec<Vec<&Path>> = vec![Vec::new(); runs[leader].events.len()];
    for pair in &runs[follower].pairs {
        let own = &runs[follower].events[pair.own];
        let theirs = pair.leaders.map(|number| &runs[leader].events[number]);
        match (pair.leaders, theirs) {
            (Some(number), Some(theirs)) if pair.fits => {
                copies[number].push(&pair.path);
                let events = if leader == 0 {
                    [theirs, own]
                } else {
                    [own, theirs]
                };
                pair_events(claims, events, &pair.path);
            }
            _ => {
                let mut claim = format!(
                    "the other program has a counterpart of {}",
                    describe(claims, follower, own)
                );
                if let Some(theirs) = theirs {
                    claim += &format!(", where it comes to {}", describe(claims, leader, theirs));
                }
                let when = pair.path.term(claims.world);
                let never = claims.world.boolean(false);
                claims.always_agree(Subject::Unpaired(claim), [when, never]);
            }
        }
    }

    for (event, copies) in runs[leader].events.iter().zip(copies) {
        let place = describe(claims, leader, event);
        let subject = if copies.is_empty() {
            Subject::Unpaired(format!("the other program has a counterpart of {place}"))
        } else {
            Subject::Interim(format!("both get to {place} in the same runs"))
        };
        let path = &event.moment.path;
        let whens: Vec<Term> = copies.iter().map(|copy| copy.term(claims.world)).collect();
        let is_paired = claims.world.any(whens);
        let oracle = &mut *claims.oracle;
        if oracle.is_active()
            && copies
                .iter()
                .all(|copy| oracle.is_within(claims.world, copy, path))
            && oracle
                .narrowed(claims.world, path, is_paired, false)
                .is_none()
        {
            continue;
        }
        let happens = path.term(claims.world);
        claims.always_agree(subject, [happens, is_paired]);
    }

    if !claims.settings[0].is_source {
        for space in SPACES {
            claim_no_new_races(claims, space);
        }
    }
}

fn describe(claims: &Claims, side: usize, event: &Event) -> String {
    let place = claims.settings[side].place(event.index);
    match event.request.kind {
        Kind::Enter(_) => format!("the loop at {place}"),
        Kind::Again(..) => format!("the next round of the loop at {place}"),
        Kind::Exchange(_) => format!("{place}, which may see what other lanes store,"),
        _ => place,
    }
}

fn pair_events(claims: &mut Claims, [first, second]: [&Event; 2], path: &Path) {
    let place = format!(
        "{} and {}",
        describe(claims, 0, first),
        describe(claims, 1, second)
    );
    let kind = &first.request.kind;
    let Some(path) = path.and(claims.world, &first.moment.path) else {
        return;
    };
    let when = path.term(claims.world);
    if matches!(kind, Kind::Barrier { .. } | Kind::WarpOrder) && second.is_apart && !first.is_apart
    {
        let claim = format!("the warp comes to {} as one", describe(claims, 1, second));
        let never = claims.world.boolean(false);
        claims.always_agree(Subject::Unpaired(claim), [when, never]);
    }
    for (&left, &right) in first.request.operands.iter().zip(&second.request.operands) {
        let claim = format!("they agree on the operands of {place}");
        claims.agree(Subject::Interim(claim), when, [left, right]);
    }

    if let Kind::Exchange(space) = *kind {
        // A lane that is not at the exchange may have made the stores that it sees.
        let everyone = claims.whole_path();
        let moments = [first, second].map(|exchange| Moment {
            path: everyone.clone(),
            entries: exchange.moment.entries,
        });
        return claims.same_memory(space, moments.each_ref(), &everyone, Some(&place));
    }
    for space in kind.spaces() {
        claims.same_memory(space, [&first.moment, &second.moment], &path, Some(&place));
    }
}

/// Lanes that are apart have no order, so the second program may not part two accesses that the
/// first orders.
fn claim_no_new_races(claims: &mut Claims, space: Space) {
    let in_first = unordered_pairs(claims.world, &claims.runs[0], space);
    let in_second = unordered_pairs(claims.world, &claims.runs[1], space);
    let has_no_new = in_second.is_some_and(|count| count == 0 || Some(count) == in_first);
    if !has_no_new {
        claims.fail(format!(
            "the lanes of {} load and store {} memory in the same order",
            claims.settings[1].name,
            space.name()
        ));
    }
}

/// How many pairs of a store and another access may meet and run in either order. `None` if there
/// are too many to count.
fn unordered_pairs(world: &mut World, run: &Run, space: Space) -> Option<usize> {
    let is_parted = |access: &&Access| {
        access.space == space && !access.strand.is_whole() && !access.is_unchanging
    };
    let parted: Vec<&Access> = run.accesses.iter().filter(is_parted).collect();
    let stores = || parted.iter().filter(|access| access.is_store);
    if stores().count() * parted.len() > MAX_PAIRS {
        return None;
    }
    let mut count = 0;
    for store in stores() {
        for other in &parted {
            // Two lanes that met there would also have collided in the store itself.
            let is_own = other.address == store.address && other.when == store.when;
            if other.strand.is_concurrent_with(&store.strand)
                && !is_own
                && !store.is_disjoint_from(world, other)
            {
                count += 1;
            }
        }
    }
    Some(count)
}
