//! The user's conditions, as terms.

use sassure_lang::ir::{Space, Term};
use sassure_program::Extent;

use crate::execute::memory::Memory;
use crate::execute::state::State;
use crate::setup::precondition::{Operand, Precondition};
use crate::setup::setting::Setting;
use crate::terms::path::Path;
use crate::terms::world::{Unknown, World};

/// The condition that they all hold.
pub fn all(world: &mut World, setting: &Setting, preconditions: &[Precondition]) -> Term {
    let start = State::default();
    let conditions = preconditions
        .iter()
        .map(|one| holds(world, setting, one, &start));
    let conditions: Vec<Term> = conditions.collect();
    world.all(conditions)
}

/// The condition that it holds of the state's registers.
pub fn holds(
    world: &mut World,
    setting: &Setting,
    condition: &Precondition,
    state: &State,
) -> Term {
    let operands = condition.operands.iter();
    let values: Vec<Term> = operands
        .map(|&one| value(world, setting, one, state))
        .collect();
    let theorem = &condition.theorem;
    world.import(&theorem.terms, &values)[theorem.ensures.index()]
}

fn value(world: &mut World, setting: &Setting, operand: Operand, state: &State) -> Term {
    match operand {
        Operand::Register(register) => state.read(world, setting, register),
        Operand::Input(input) => setting.input(world, input),
        Operand::Constant(address) => {
            let memory = Memory::new(world, setting);
            let address = world.constant(address.into(), 64);
            memory.load(
                world,
                &memory.now(&Path::default()),
                Space::Constant,
                address,
                4,
            )
        }
        Operand::Parameter(Extent { offset, size }) => {
            let skipped = offset % 4;
            let low = world.per_warp(Unknown::Parameter(offset - skipped), 32);
            let high = world.per_warp(Unknown::Parameter(offset - skipped + 4), 32);
            let both = world.concat(high, low);
            world.slice(both, 8 * skipped as u32, 8 * size.min(8 - skipped) as u32)
        }
    }
}
