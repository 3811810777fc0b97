//! What makes a run defined. It is assumed of the first program, and proved of the second.

use std::collections::BTreeSet;

use sassure_lang::ir::{BinaryOp, Space, Term};
use sassure_program::{BANK_BYTES, BANKS};

use super::builder::Claims;
use super::claim::Subject;
use super::cover::{Partner, accesses_of_other_rounds};
use crate::execute::access::Access;
use crate::execute::memory::location_bits;
use crate::execute::traffic::SPACES;
use crate::setup::mode::Mode;
use crate::setup::setting::Setting;
use crate::terms::rewrite;
use crate::terms::world::World;

/// No block has more shared memory, and no thread more local memory.
pub const MAX_OWN_BYTES: u64 = 1 << 20;
/// Memory is mapped in aligned cells of this size, so a load may be widened within one.
pub const CELL_BYTES: u64 = 16;
/// At most this many pairs of a load and a store are assumed not to meet.
const MAX_PROMISES: usize = 2000;

/// The facts that hold in every run in which the first program is defined. It makes these accesses.
pub fn assume_the_first_is_defined(claims: &mut Claims, accesses: &[Access]) -> Vec<Term> {
    let run = &claims.runs[0];
    let setting = &claims.settings[0];
    let name = setting.name;
    let mut facts = run.facts.clone();
    facts.extend(run.requirements.iter().map(|&(holds, _)| holds));
    for access in accesses {
        facts.push(is_aligned(claims.world, access));
        facts.push(is_in_bounds(claims.world, setting, access));
    }
    if !run.accesses.is_empty() {
        claims.assume(format!(
            "the accesses of {name} are aligned and in bounds, and memory is mapped {CELL_BYTES} \
             bytes at a time"
        ));
    }
    if run.accesses.iter().any(|one| SPACES.contains(&one.space)) {
        claims.assume(no_races(setting));
    }

    let loads = || run.accesses.iter().filter(|load| load.is_unchanging);
    let stores = || {
        let accesses = run.accesses.iter();
        accesses.filter(|store| store.is_store && store.space == Space::Global)
    };
    if loads().next().is_some() {
        claims.assume(format!("nothing stores to what {name} loads as unchanging"));
    }
    let pairs = loads().flat_map(|load| stores().map(move |store| (load, store)));
    for (load, store) in pairs.take(MAX_PROMISES) {
        facts.push(are_apart(claims.world, load, store));
    }
    facts
}

/// It gives the first program's accesses that the claims rest on.
pub fn claim_the_second_is_defined(claims: &mut Claims) -> Vec<Access> {
    let [first, second] = claims.runs;
    let name = claims.settings[1].name;
    let mut allowed = first.accesses.clone();
    let mut doubts = Doubts::default();
    for access in &second.accesses {
        doubts.add(claims, access, &allowed);
    }
    if !doubts.all().is_empty() && !first.typical_rounds.is_empty() {
        allowed.extend(accesses_of_other_rounds(claims.world, first));
        for access in std::mem::take(&mut doubts).all() {
            doubts.add(claims, access, &allowed);
        }
    }

    let claim = format!("the accesses of {name} are aligned");
    claim_implied(
        claims,
        &claim,
        &allowed,
        &doubts.alignment,
        |world, _, access| is_aligned(world, access),
    );
    for &(holds, words) in &second.requirements {
        let subject = Subject::Interim(format!("in {name}, {words}"));
        claims.hold(subject, claims.is_followed, holds);
    }
    for space in [Space::Global, Space::Shared, Space::Local, Space::Constant] {
        claim_only_what_exists(claims, space, &allowed, &doubts.existence);
    }

    let promised: Vec<&Access> = allowed.iter().filter(|load| load.is_unchanging).collect();
    let sizes = promised
        .iter()
        .chain(&doubts.constancy)
        .map(|load| load.bytes);
    let unit = sizes.min().unwrap_or(1).into();
    let claim = format!("what {name} loads as unchanging does not change");
    claim_within(claims, claim, promised, doubts.constancy, [unit, 0]);

    claim_descriptors(claims);
    allowed
}

/// The second program's accesses of which something does not plainly follow from the first's.
#[derive(Default)]
struct Doubts<'a> {
    alignment: Vec<&'a Access>,
    existence: Vec<&'a Access>,
    /// That what is loaded as unchanging is so.
    constancy: Vec<&'a Access>,
}

impl<'a> Doubts<'a> {
    fn add(&mut self, claims: &mut Claims, access: &'a Access, allowed: &[Access]) {
        let [first, second] = claims.settings;
        let shift = if access.space == Space::Local {
            second.local_shift
        } else {
            0
        };
        let bytes = i128::from(access.bytes);

        let shows_alignment = |partner: &Partner| {
            partner.access.bytes >= access.bytes
                && (partner.offset - i128::from(shift)) % bytes == 0
        };
        let holds = is_aligned(claims.world, access);
        let always = claims.world.boolean(true);
        if !claims.world.is_constant(holds, true)
            && !claims.is_covered(access, allowed, shows_alignment)
            && !claims.is_proved(always, [holds, always])
        {
            self.alignment.push(access);
        }

        // Only the low bits of an address in a small space make its location.
        let size = second.declared_bytes(access.space);
        let is_whole = claims.world.greatest(access.address) >> location_bits(access.space) == 0;
        let has_room = first.declared_bytes(access.space) + shift <= size;
        let is_declared = claims
            .world
            .binary_constant(BinaryOp::Less, access.address, size.into());
        let exists = claims.world.is_constant(is_declared, true)
            || (is_whole && has_room && claims.is_covered(access, allowed, |_| true))
            || (size > 0 && claims.is_proved(access.when, [is_declared, always]));
        if !exists {
            self.existence.push(access);
        }

        if access.is_unchanging && access.follows_a_change {
            let is_promised = (0..bytes).all(|byte| {
                let promises_it = |partner: &Partner| {
                    let reach = partner.offset..partner.offset + i128::from(partner.access.bytes);
                    partner.access.is_unchanging && reach.contains(&byte)
                };
                claims.is_covered(access, allowed, promises_it)
            });
            if !is_promised {
                self.constancy.push(access);
            }
        }
    }

    fn all(&self) -> Vec<&'a Access> {
        let mut all = [&self.alignment[..], &self.existence, &self.constancy].concat();
        all.sort_by_key(|&access| std::ptr::from_ref(access));
        all.dedup_by_key(|&mut access| std::ptr::from_ref(access));
        all
    }
}

fn no_races(first: &Setting) -> String {
    let name = first.name;
    match first.mode {
        Mode::Listings => format!(
            "no other warp races with {name}, and the addresses that its registers start with are \
             each lane's own"
        ),
        Mode::Kernels => {
            format!("no two threads of {name} race, where lanes that run together are in step")
        }
        Mode::Validation => format!("no two threads of {name} race"),
    }
}

/// Claims that the condition holds of each of the second program's accesses, given that it does of
/// the first's.
fn claim_implied(
    claims: &mut Claims,
    claim: &str,
    assumed: &[Access],
    wanted: &[&Access],
    condition: fn(&mut World, &Setting, &Access) -> Term,
) {
    let [first, second] = claims.settings;
    let mut seen = BTreeSet::new();
    for access in wanted {
        let holds = condition(claims.world, second, access);
        if claims.world.is_constant(holds, true) || !seen.insert(holds) {
            continue;
        }
        // Those at a known distance are nearly always enough, and the context has the others.
        let mut premises = vec![claims.is_followed];
        for other in assumed.iter().filter(|other| other.space == access.space) {
            if claims
                .world
                .distance(access.location, other.location)
                .is_some()
            {
                premises.push(condition(claims.world, first, other));
            }
        }
        let given = claims.world.all(premises.iter().copied());
        let near = claims.world.all(premises[1..].iter().copied());
        let always = claims.world.boolean(true);
        if !premises.contains(&holds) && !claims.is_proved(near, [holds, always]) {
            let subject = Subject::Interim(format!("{claim}, at {}", second.place(access.index)));
            claims.hold(subject, given, holds);
        }
    }
}

/// Claims that the second program reaches only what it declares of the space, or what the first
/// reaches.
fn claim_only_what_exists(claims: &mut Claims, space: Space, allowed: &[Access], used: &[&Access]) {
    let [first, second] = claims.settings;
    let used: Vec<&Access> = used
        .iter()
        .copied()
        .filter(|access| access.space == space)
        .collect();
    let claim = format!(
        "{} reaches only {} memory that exists",
        second.name,
        space.name()
    );

    // A load outside a bank gives something unknown, and does not fault.
    if space == Space::Constant {
        return claim_implied(claims, &claim, allowed, &used, is_in_bounds);
    }

    let size = second.declared_bytes(space);
    // What the first reaches may lie in the part that only it declares.
    let vouches = |access: &&Access| access.space == space && size >= first.declared_bytes(space);
    let allowed = allowed.iter().filter(vouches).collect();
    claim_within(claims, claim, allowed, used, [CELL_BYTES, size]);
}

/// Claims that each cell of `unit` bytes that `used` reaches is one that `allowed` does, or lies
/// below `size`.
fn claim_within(
    claims: &mut Claims,
    claim: String,
    allowed: Vec<&Access>,
    used: Vec<&Access>,
    [unit, size]: [u64; 2],
) {
    let Some(first) = used.first() else {
        return;
    };
    let claim = format!("{claim}, from {} on", claims.settings[1].place(first.index));
    let allowed = reaches(claims.world, &allowed, unit);
    let mut used = reaches(claims.world, &used, unit);
    let declared_cells = u128::from(size.div_ceil(unit));
    used.retain(|reach| {
        let cell = claims.world.as_constant(reach.cell);
        !allowed.contains(reach) && cell.is_none_or(|cell| cell >= declared_cells)
    });
    let Some(cell) = claims.probe(used.iter().map(|reach| reach.cell).collect()) else {
        return;
    };

    let world = &mut *claims.world;
    let is_reached = any_reaches(world, &allowed, cell);
    let is_used = any_reaches(world, &used, cell);
    let is_declared = world.binary_constant(BinaryOp::Less, cell, declared_cells);
    let is_allowed = world.or(is_reached, is_declared);
    let is_either = world.or(is_allowed, is_used);
    claims.always_agree(Subject::Interim(claim), [is_allowed, is_either]);
}

/// The spec does not say what a descriptor does, so each has to be the first program's, or else the
/// driver's.
fn claim_descriptors(claims: &mut Claims) {
    let [first, second] = claims.runs;
    let setting = &claims.settings[1];
    let mut known: BTreeSet<Term> = first.descriptors.iter().map(|one| one.value).collect();
    if known.is_empty() {
        if setting.is_listing() {
            return;
        }
        known.extend(setting.driver_pairs(claims.world));
    }

    for descriptor in &second.descriptors {
        if known.contains(&descriptor.value) {
            continue;
        }
        let world = &mut *claims.world;
        let mut matches = Vec::new();
        for &other in &known {
            if world.width(other) == world.width(descriptor.value) {
                matches.push(world.equal(other, descriptor.value));
            }
        }
        let is_known = world.any(matches);
        let when = world.and(descriptor.when, claims.is_followed);
        let place = setting.place(descriptor.index);
        let subject = Subject::Interim(format!("{place} has the right descriptor"));
        claims.hold(subject, when, is_known);
    }
}

/// The cell that an access reaches, and when.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Reach {
    when: Term,
    cell: Term,
}

fn reaches(world: &mut World, accesses: &[&Access], unit: u64) -> BTreeSet<Reach> {
    let mut reaches = BTreeSet::new();
    for access in accesses {
        for offset in (0..access.bytes).step_by(unit as usize) {
            let address = rewrite::plus(world, access.address, offset.into());
            reaches.insert(Reach {
                when: access.when,
                cell: rewrite::slice(world, address, unit.ilog2(), 64 - unit.ilog2()),
            });
        }
    }
    reaches
}

fn any_reaches(world: &mut World, reaches: &BTreeSet<Reach>, cell: Term) -> Term {
    let mut hits = Vec::new();
    for reach in reaches {
        let is_it = world.equal(cell, reach.cell);
        hits.push(world.and(reach.when, is_it));
    }
    world.any(hits)
}

/// The condition that two aligned accesses do not meet.
fn are_apart(world: &mut World, a: &Access, b: &Access) -> Term {
    let size_bits = a.bytes.max(b.bytes).ilog2();
    let [a_block, b_block] = [a, b].map(|one| world.slice(one.address, size_bits, 64 - size_bits));
    let both_happen = world.and(a.when, b.when);
    let differ = world.differ(a_block, b_block);
    world.implies(both_happen, differ)
}

fn is_aligned(world: &mut World, access: &Access) -> Term {
    let holds = has_none_of(world, access.address, (access.bytes - 1).into());
    world.implies(access.when, holds)
}

/// The condition that the access is in memory that could exist.
fn is_in_bounds(world: &mut World, setting: &Setting, access: &Access) -> Term {
    let address = access.address;
    let holds = match access.space {
        Space::Constant => {
            let allowed = u64::from(BANKS - 1) << 32 | (BANK_BYTES - 1);
            has_none_of(world, address, !allowed)
        }
        Space::Local if !setting.is_listing() => {
            let size = setting.declared_bytes(Space::Local);
            world.binary_constant(BinaryOp::Less, address, size.into())
        }
        Space::Shared | Space::Local => has_none_of(world, address, !(MAX_OWN_BYTES - 1)),
        Space::Tensor => has_none_of(world, address, !(Space::TENSOR_BYTES - 1)),
        Space::Global | Space::Generic => has_none_of(world, address, !(u64::MAX >> 2)),
    };
    world.implies(access.when, holds)
}

fn has_none_of(world: &mut World, address: Term, bits: u64) -> Term {
    let bits = world.constant(bits.into(), 64);
    let found = rewrite::binary(world, BinaryOp::And, address, bits);
    world.equals(found, 0)
}
