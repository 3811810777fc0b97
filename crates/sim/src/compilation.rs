//! A lowered kernel, and its compiled code once there is any.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use sassure_program::Decoded;
use sassure_runtime::Launch;

use crate::frame::{Location, Slot};
use crate::liveness::Liveness;
use crate::lower::{Recipe, lower};
use crate::native::Native;
use crate::program::Program;
use crate::sanitize::Survey;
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
    native: [OnceLock<Option<Native>>; 2],
    is_compiling: [AtomicBool; 2],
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
        let program = lower(code, launch, recipe, threads, cancel);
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
            is_compiling: Default::default(),
            earlier_steps: AtomicU64::new(0),
            steps_per_warp: AtomicU64::new(u64::MAX),
        }
    }

    /// The compiled code, if there is any by now.
    pub fn native(&self, vectors: Vectors) -> Option<&Native> {
        self.native[vectors as usize].get()?.as_ref()
    }

    /// The first thread to call this compiles the kernel, and the others return at once.
    pub fn compile_once(&self, vectors: Vectors, cancel: &AtomicBool) {
        let is_compiling = &self.is_compiling[vectors as usize];
        if is_compiling.load(Relaxed) || is_compiling.swap(true, Relaxed) {
            return;
        }
        let native = self.compile(vectors, cancel);
        if cancel.load(Relaxed) {
            // A later launch may try again.
            is_compiling.store(false, Relaxed);
        } else {
            self.native[vectors as usize].get_or_init(|| native);
        }
    }

    /// Gives `None` if the host cannot run compiled code, or if the run is cancelled.
    pub fn compile(&self, vectors: Vectors, cancel: &AtomicBool) -> Option<Native> {
        Native::compile(&self.program, &self.liveness, vectors, cancel)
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
