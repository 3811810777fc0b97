//! What the lanes of a warp tell each other through memory, with no barrier between.
//!
//! Machine code need not mark this: lanes that run together see each other's stores. So an access
//! that may reach what another lane has stored is an exchange. Both programs must have stored the
//! same by then, in every lane, and memory may hold anything afterwards.

use sassure_lang::ir::Space;

use super::access::Access;
use crate::setup::mode::Mode;
use crate::terms::path::Path;
use crate::terms::world::World;

/// The spaces that threads share.
pub const SPACES: [Space; 2] = [Space::Global, Space::Shared];

/// The space's index in [`SPACES`].
pub fn index_of(space: Space) -> Option<usize> {
    SPACES.iter().position(|&shared| shared == space)
}

/// Which accesses of a space are exchanges.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pairing {
    /// None. Each thread sees only its own stores, which is enough to find most differences.
    #[default]
    Alone,
    /// Those that may reach what another lane has stored.
    Possible,
    /// All of them, since any may be volatile.
    Everything,
}

/// One for each of [`SPACES`].
pub type Pairings = [Pairing; 2];

/// What has happened in one space so far.
#[derive(Clone, Default)]
pub struct Traffic(Vec<Entry>);

#[derive(Clone)]
enum Entry {
    /// The access with this index among the run's.
    Access(usize),
    /// On this path, all that came before has been seen.
    Settled(Path),
    /// An earlier round may have done anything.
    LoopTop,
}

impl Traffic {
    pub fn add_access(&mut self, number: usize) {
        self.0.push(Entry::Access(number));
    }

    pub fn settle(&mut self, path: &Path) {
        self.0.push(Entry::Settled(path.clone()));
    }

    pub fn start_round(&mut self) {
        self.0.push(Entry::LoopTop);
    }

    /// True if other lanes may have a part in what comes of an access on `path`. `earlier` has the
    /// run's accesses so far.
    pub fn may_involve_others(
        &self,
        world: &mut World,
        mode: Mode,
        earlier: &[Access],
        path: &Path,
        access: &Access,
    ) -> bool {
        if access.is_unchanging {
            return false;
        }
        let Some(recent) = self.unsettled(world, earlier, path) else {
            return true;
        };
        (mode == Mode::Kernels && may_be_volatile(&recent, access))
            || may_meet_a_store(world, &recent, path, access)
    }

    /// The accesses since the lanes on the path last saw all of the space, the latest first. `None`
    /// if those include an earlier round's.
    fn unsettled<'a>(
        &self,
        world: &World,
        earlier: &'a [Access],
        path: &Path,
    ) -> Option<Vec<&'a Access>> {
        let mut accesses = Vec::new();
        for entry in self.0.iter().rev() {
            match entry {
                Entry::Access(number) => accesses.push(&earlier[*number]),
                Entry::Settled(on) if path.is_within(world, on) => break,
                Entry::Settled(_) => {}
                Entry::LoopTop => return None,
            }
        }
        Some(accesses)
    }
}

/// A kernel that goes to one place of shared memory again may be signalling, or polling, and must
/// do so as often.
fn may_be_volatile(recent: &[&Access], access: &Access) -> bool {
    let is_repeated = |earlier: &&Access| {
        earlier.address == access.address && (earlier.is_store || !access.is_store)
    };
    access.space == Space::Shared && recent.iter().any(is_repeated)
}

/// True if the access may reach what another lane has stored.
fn may_meet_a_store(world: &mut World, recent: &[&Access], path: &Path, access: &Access) -> bool {
    let mut rivals: Vec<&Access> = Vec::new();
    for &store in recent.iter().filter(|earlier| earlier.is_store) {
        if store.is_disjoint_from(world, access) {
            continue;
        }
        // Another lane that reached these bytes would have collided with this one in that store.
        let is_own = |other: &Access| other.lies_within(world, store);
        let is_part_of_it = |rival: &&Access| is_own(rival) && rival.when == store.when;
        if path.implies(world, store.when) && is_own(access) && rivals.iter().all(is_part_of_it) {
            return access.is_store && access.when != store.when;
        }
        rivals.push(store);
    }
    !rivals.is_empty()
}
