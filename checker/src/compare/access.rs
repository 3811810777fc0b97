//! Loads and stores: which memory they reach, and what makes them sound.

use sassure_lang::ir::{BinaryOp, Node, Space, Term};
use sassure_program::{BANK_BYTES, BANKS};

use super::execute::Access;
use super::memory::word_of;
use super::path::Path;
use super::step::Step;
use super::world::World;

/// No block has more shared memory, and no thread more local memory.
pub const MOST_OWN_BYTES: u64 = 1 << 20;
/// The flag of the loads whose memory nothing stores to.
const UNCHANGING: &str = "unchanging_load";
const GLOBAL_POINTERS: &str = "generic pointers that come from outside point to global memory";

impl Step<'_, '_> {
    /// Stores the value if there is one, and otherwise gives what is loaded.
    pub fn access(
        &mut self,
        path: &Path,
        space: Space,
        address: Term,
        bytes: u32,
        stored: Option<Term>,
    ) -> Term {
        let (address, is_unchanging) = (self.value(address), self.is_unchanging());
        let mut value = stored;
        for (path, space, address) in self.places(path, space, address) {
            let (world, setting, run) =
                (&mut *self.executor.world, self.executor.setting, &mut self.executor.run);
            let address = match space {
                Space::Shared if setting.shared_shift != 0 => {
                    let narrow = world.slice(address, 0, 32);
                    let shifted = world.binary_constant(
                        BinaryOp::Add,
                        narrow,
                        u128::from(setting.shared_shift).wrapping_neg(),
                    );
                    world.resize(shifted, 64)
                }
                _ => address,
            };
            let when = path.term(world);
            run.accesses.push(Access {
                when,
                space,
                address,
                bytes,
                is_store: stored.is_some(),
                is_unchanging,
            });
            run.landmarks.extend([when, address].into_iter().chain(stored));
            run.landmarks.extend((0..bytes.div_ceil(4)).map(|nth| word_of(world, address, nth)));
            match stored {
                Some(_) if space == Space::Constant => {
                    self.executor.obstacle(&path, self.state.index, "it stores to constant memory")
                }
                Some(stored) => run.memory.store(world, &path, space, address, stored),
                None => {
                    let (loaded, is_here) =
                        (run.memory.load(world, &path, space, address, bytes), path.given(world, &self.path));
                    value = Some(value.map_or(loaded, |other| world.select(is_here, loaded, other)));
                }
            }
        }
        value.unwrap_or_else(|| self.executor.world.constant(0, 8 * bytes))
    }

    fn is_unchanging(&self) -> bool {
        let (code, flag) =
            (self.executor.setting.program.code, self.executor.setting.isa().roles.get(UNCHANGING));
        flag.zip(code.entries[self.state.index].instruction.as_ref().ok()).is_some_and(
            |(flag, instruction)| {
                code.codec
                    .form(instruction)
                    .field_named(flag)
                    .is_some_and(|field| instruction.fields[field] != 0)
            },
        )
    }

    fn places(&mut self, path: &Path, space: Space, address: Term) -> Vec<(Path, Space, Term)> {
        let (world, setting, run) =
            (&mut *self.executor.world, self.executor.setting, &mut self.executor.run);
        if space != Space::Generic {
            return vec![(path.clone(), space, address)];
        }
        let (mut places, mut rest) = (Vec::new(), Some(path.clone()));
        for &(space, base) in setting.program.windows() {
            let Some(path) = rest.clone() else { break };
            let offset = world.binary_constant(BinaryOp::Add, address, u128::from(base).wrapping_neg());
            let is_inside = world.binary_constant(BinaryOp::Less, offset, Space::WINDOW_BYTES.into());
            // A constant's generic address is a stale copy for a store, and is never assumed.
            let may_be_inside = if setting.has_open_windows {
                space != Space::Constant
            } else {
                is_made_from(world, address, base)
            };
            if !may_be_inside {
                let (here, is_outside) = (path.term(world), world.not(is_inside));
                run.facts.push(world.implies(here, is_outside));
                run.assumptions.extend((!setting.has_open_windows).then(|| GLOBAL_POINTERS.to_owned()));
                continue;
            }
            let inside = match space {
                Space::Constant => {
                    let (bank, within) = (
                        world.slice(offset, BANK_BYTES.ilog2(), 8),
                        world.slice(offset, 0, BANK_BYTES.ilog2()),
                    );
                    let [bank, within] = [bank, within].map(|half| world.resize(half, 32));
                    world.concat(bank, within)
                }
                _ => {
                    let within = world.slice(offset, 0, Space::WINDOW_BYTES.ilog2());
                    world.resize(within, 64)
                }
            };
            places.extend(path.with(world, is_inside, true).map(|path| (path, space, inside)));
            rest = path.with(world, is_inside, false);
        }
        places.extend(rest.map(|path| (path, Space::Global, address)));
        places
    }
}

/// Whether a constant near the window's base, or near its upper half, goes into the address.
fn is_made_from(world: &World, address: Term, base: u64) -> bool {
    world.cone([address]).into_iter().any(|term| match world.node(term) {
        Node::Const(value) => {
            [base, base & 0xffff_ffff].iter().any(|&start| {
                start != 0 && value.wrapping_sub(start.into()) < Space::WINDOW_BYTES as u128 / 2
            }) || base >> 32 != 0 && value == u128::from(base >> 32)
        }
        _ => false,
    })
}

impl Access {
    pub fn is_aligned(&self, world: &mut World) -> Term {
        let low = world.binary_constant(BinaryOp::And, self.address, (self.bytes - 1).into());
        let holds = world.equals(low, 0);
        world.implies(self.when, holds)
    }

    /// In memory that could exist.
    pub fn is_in_bounds(&self, world: &mut World) -> Term {
        let allowed = match self.space {
            Space::Constant => u64::from(BANKS - 1) << 32 | (BANK_BYTES - 1),
            Space::Shared | Space::Local => MOST_OWN_BYTES - 1,
            Space::Global | Space::Generic => u64::MAX >> 2,
        };
        let outside = world.binary_constant(BinaryOp::And, self.address, (!allowed).into());
        let holds = world.equals(outside, 0);
        world.implies(self.when, holds)
    }
}
