//! A lowered kernel, and its compiled code once there is any.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use sassure_program::Decoded;
use sassure_runtime::Launch;

use crate::frame::{Location, Slot};
use crate::liveness::Liveness;
use crate::lower::{KernelLowering, Recipe};
use crate::native::{Compiled, Compiling, Native};
use crate::program::Program;
use crate::sanitize::Survey;
use crate::threads;
use crate::vectors::Vectors;

pub struct Compilation {
    pub program: Arc<Program>,
    pub may_use_local_memory: bool,
    /// The registers' words that a warp may read before it writes them.
    pub live_words: Vec<Slot>,
    /// Whether its blocks can wait for one another, once a launch has needed to know.
    pub may_wait_for_others: OnceLock<bool>,
    /// What the sanitizer makes of each instruction, once it has looked.
    pub survey: OnceLock<Arc<Survey>>,
    pub liveness: Liveness,
    /// These two are by [`Vectors`].
    native: [OnceLock<Option<Arc<Native>>>; 2],
    under_way: [Mutex<Option<Arc<Compiling>>>; 2],
    /// The warp instructions of the launches that have ended.
    earlier_steps: AtomicU64,
    /// How many of them a warp of the last launch ran, on average.
    steps_per_warp: AtomicU64,
}

impl Compilation {
    pub fn new(
        code: &Decoded,
        launch: &Launch,
        recipe: Recipe,
        threads: usize,
        cancel: &AtomicBool,
    ) -> Compilation {
        let lowering = KernelLowering::new(code, launch, recipe);
        threads::each(lowering.useful_threads(threads), |_| {
            lowering.help(cancel, |program| program);
        });
        Compilation::of(lowering.finish(), launch)
    }

    pub fn of(program: Program, launch: &Launch) -> Compilation {
        let liveness = Liveness::new(&program, launch.keep_registers);
        let live_words = program
            .register_words()
            .filter(|&slot| liveness.is_live_in_step(0, Location::Word(slot)))
            .collect();
        Compilation {
            may_use_local_memory: program.may_use_local_memory(),
            program: Arc::new(program),
            live_words,
            may_wait_for_others: OnceLock::new(),
            survey: OnceLock::new(),
            liveness,
            native: Default::default(),
            under_way: Default::default(),
            earlier_steps: AtomicU64::new(0),
            steps_per_warp: AtomicU64::new(u64::MAX),
        }
    }

    /// The compiled code, if there is any by now.
    pub fn native(&self, vectors: Vectors) -> Option<&Native> {
        self.native[vectors as usize].get()?.as_deref()
    }

    /// Compiles the kernel unless that has been done. The threads that call this share the work.
    pub fn compile_once(&self, vectors: Vectors, cancel: &AtomicBool) {
        let native = &self.native[vectors as usize];
        if native.get().is_some() {
            return;
        }
        let under_way = &self.under_way[vectors as usize];
        let under_way = || under_way.lock().unwrap_or_else(PoisonError::into_inner);
        let compiling = under_way()
            .get_or_insert_with(|| Arc::new(Compiling::new(&self.program, vectors)))
            .clone();
        match compiling.help(&self.program, &self.liveness, cancel) {
            Compiled::Done(compiled) => _ = native.set(compiled),
            // A later launch may try again.
            Compiled::Cancelled => *under_way() = None,
        }
    }

    /// Gives `None` if the host cannot run compiled code, or if the run is cancelled.
    pub fn compile(&self, vectors: Vectors, cancel: &AtomicBool) -> Option<Arc<Native>> {
        match Compiling::new(&self.program, vectors).help(&self.program, &self.liveness, cancel) {
            Compiled::Done(compiled) => compiled,
            Compiled::Cancelled => None,
        }
    }

    pub fn earlier_steps(&self) -> u64 {
        self.earlier_steps.load(Relaxed)
    }

    /// The instructions that this many warps would run if each did as in the last launch. Before
    /// any launch, it is as many as can be.
    pub fn expected_steps(&self, warps: u64) -> u64 {
        self.steps_per_warp.load(Relaxed).saturating_mul(warps)
    }

    pub fn count_launch(&self, warps: u64, steps: u64) {
        self.earlier_steps.fetch_add(steps, Relaxed);
        self.steps_per_warp.store(steps / warps.max(1), Relaxed);
    }
}
