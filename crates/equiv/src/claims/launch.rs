//! Claims and facts about the launch: its bounds, and where a thread lies in it.

use sassure_lang::ir::{BinaryOp, Input, Term};
use sassure_program::Bounds;

use super::builder::Claims;
use super::claim::Subject;
use crate::terms::world::{LANE_BITS, World};

const LAUNCHABLE: &str =
    "the GPU has the registers and the memory to launch both, and a launch has no clusters";

/// Claims that the second program takes every launch that the first does. It gives the condition
/// that the first takes the launch, which is to be assumed.
pub fn claim_bounds(claims: &mut Claims) -> Term {
    let [first, second] = claims.settings.each_ref().map(|setting| setting.bounds());
    let [a, b] = claims.settings.each_ref().map(|setting| setting.name);
    if !claims.settings[0].is_listing() {
        claims.assume(LAUNCHABLE);
    }
    if let Some([x, y, z]) = first.required_block {
        claims.assume(format!("a block is {x},{y},{z} threads, as {a} requires"));
    }
    if let Some(threads) = first.max_threads {
        claims.assume(format!(
            "a block has at most {threads} threads, as {a} requires"
        ));
    }

    let first_takes_it = is_within(claims.world, first);
    let second_takes_it = is_within(claims.world, second);
    if second_takes_it != first_takes_it {
        let claim = format!("{b} takes every launch that {a} does");
        claims.hold(Subject::Interim(claim), claims.is_followed, second_takes_it);
    }
    if first.required_cluster != second.required_cluster
        || first.needs_cluster != second.needs_cluster
    {
        claims.fail(format!("{b} is launched in the same clusters as {a}"));
    }
    first_takes_it
}

/// What any launch of a program with these bounds has, as facts that are each easy for the solver.
pub fn simple_facts(world: &mut World, bounds: Bounds) -> Vec<Term> {
    let mut facts = indices_are_in_range(world);
    facts.push(lane_follows_thread(world));
    for axis in 0..3 {
        let size = world.input(Input::BlockDim(axis));
        if let Some(required) = bounds.required_block {
            facts.push(world.equals(size, required[axis].into()));
        }
        if let Some(limit) = bounds.max_threads {
            facts.push(world.binary_constant(BinaryOp::Less, size, u128::from(limit) + 1));
        }
    }
    facts
}

/// The facts that a thread lies in its block, and a block in its grid.
pub fn indices_are_in_range(world: &mut World) -> Vec<Term> {
    let mut is_below = |index, size| {
        let index = world.input(index);
        let size = world.input(size);
        world.binary(BinaryOp::Less, index, size)
    };
    let mut facts = Vec::new();
    for axis in 0..3 {
        facts.push(is_below(Input::Thread(axis), Input::BlockDim(axis)));
        facts.push(is_below(Input::Block(axis), Input::GridDim(axis)));
    }
    facts
}

/// The fact that a thread's lane is the low bits of its number in the block.
pub fn lane_follows_thread(world: &mut World) -> Term {
    let low_bits = |world: &mut World, input| {
        let whole = world.input(input);
        world.slice(whole, 0, LANE_BITS)
    };
    let mut number = world.constant(0, LANE_BITS);
    for axis in (0..3).rev() {
        let index = low_bits(world, Input::Thread(axis));
        let size = low_bits(world, Input::BlockDim(axis));
        let before = world.binary(BinaryOp::Multiply, number, size);
        number = world.binary(BinaryOp::Add, before, index);
    }
    let lane = world.lane;
    world.equal(number, lane)
}

/// The condition that the block's sizes meet the bounds.
fn is_within(world: &mut World, bounds: Bounds) -> Term {
    let mut conditions = Vec::new();
    let mut threads = world.constant(1, 32);
    for axis in 0..3 {
        if let Some(required) = bounds.required_block {
            let size = world.input(Input::BlockDim(axis));
            conditions.push(world.equals(size, required[axis].into()));
        }
        if let Some(limit) = bounds.max_threads {
            let size = world.input(Input::BlockDim(axis));
            threads = world.binary(BinaryOp::Multiply, threads, size);
            let too_many = u128::from(limit) + 1;
            conditions.push(world.binary_constant(BinaryOp::Less, threads, too_many));
        }
    }
    world.all(conditions)
}
