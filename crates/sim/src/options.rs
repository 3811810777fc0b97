//! How a launch is run, and what is observed on the way.

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64};

use sassure_runtime::{Launch, Registers};

use crate::cache::Cache;
use crate::lower::{Folding, Recipe};
use crate::vectors::Vectors;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The number of host threads. With one, a run is deterministic even if the kernel has races.
    pub threads: NonZero<usize>,
    pub engine: Engine,
    pub watch: Watch<'a>,
    /// Once this flag is set, the run ends with `Stop::Cancelled`. The interpreter looks at it
    /// before each instruction, and compiled code every few turns.
    pub cancel: Option<&'a AtomicBool>,
    /// Where the kernel is kept for its next launch.
    pub cache: Option<&'a Cache>,
}

impl<'a> Options<'a> {
    /// A run that cannot be cancelled has a flag too, which spares the hot loop a test for `None`.
    pub(crate) fn cancel_flag(&self) -> &'a AtomicBool {
        static NEVER_CANCELLED: AtomicBool = AtomicBool::new(false);
        self.cancel.unwrap_or(&NEVER_CANCELLED)
    }

    pub(crate) fn recipe_for_one_launch(&self) -> Recipe<'a> {
        Recipe {
            folding: Folding::All,
            sanitize: self.watch.sanitize,
        }
    }

    /// How many host threads can run the blocks of a launch.
    pub(crate) fn running_threads(&self, launch: &Launch) -> usize {
        if self.watch.sanitize {
            return 1;
        }
        launch.clusters().clamp(1, self.threads.get() as u64) as usize
    }
}

impl Default for Options<'_> {
    fn default() -> Self {
        Options {
            threads: NonZero::<usize>::MIN,
            engine: Engine::default(),
            watch: Watch::default(),
            cancel: None,
            cache: None,
        }
    }
}

/// Every engine gives the same results. One that the host lacks falls back on the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Engine {
    /// Interprets in plain Rust.
    Portable,
    /// Interprets with AVX2 and FMA.
    Vector,
    /// Compiles the kernel for AVX2 before it starts.
    CompiledForAvx2,
    /// Does the same for AVX-512.
    Compiled,
    /// Compiles the kernel once the run is long enough to repay that.
    #[default]
    Fastest,
}

impl Engine {
    /// The widest vectors that it compiles for, if it compiles.
    pub(crate) fn vectors(self) -> Option<Vectors> {
        static AVOIDS_AVX512: LazyLock<bool> =
            LazyLock::new(|| std::env::var_os("SASSURE_NO_AVX512").is_some());
        match self {
            Engine::Portable | Engine::Vector => None,
            Engine::Compiled | Engine::Fastest if !*AVOIDS_AVX512 => Some(Vectors::Avx512),
            _ => Some(Vectors::Avx2),
        }
    }
}

/// What a run observes as it goes. A warp that is watched is interpreted.
#[derive(Clone, Copy, Default)]
pub struct Watch<'a> {
    /// Turns the sanitizer on, and has one host thread run all blocks.
    pub sanitize: bool,
    /// Fills the report's profile.
    pub profile: bool,
    pub focus: Option<Focus<'a>>,
    /// Counts the blocks that have ended.
    pub progress: Option<&'a AtomicU64>,
}

/// Some lanes of one warp, and the callback that is told what they do.
#[derive(Clone, Copy)]
pub struct Focus<'a> {
    pub block: [u32; 3],
    pub warp: usize,
    pub lanes: u32,
    /// True if every instruction is to be reported with [`Event::Ran`].
    pub trace: bool,
    /// The indices of the instructions that are to be reported with [`Event::Reached`].
    pub dumps: &'a [usize],
    pub report: &'a (dyn Fn(Event) + Sync),
}

/// What the lanes in focus did. Masks hold only those lanes, and `running` is never empty.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The lanes are about to run an instruction that has a dump.
    Reached {
        index: usize,
        running: u32,
        /// All the registers that the code names.
        registers: Registers,
    },
    /// The lanes have run an instruction, in a trace.
    Ran {
        index: usize,
        running: u32,
        active: u32,
        /// The registers that the instruction can write, as they are now.
        written: Registers,
    },
}
