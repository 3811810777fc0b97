//! What all the host threads of a run share: the lowered kernel, its compiled code, and the queue
//! of clusters. With no clusters, each block is one.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use sassure_lang::Isa;
use sassure_program::Decoded;
use sassure_runtime::{Global, Launch, may_wait_for_others};

use crate::compilation::Compilation;
use crate::frame::Slot;
use crate::interpret::SharedHost;
use crate::native::Native;
use crate::options::{Engine, Options};
use crate::program::Program;
use crate::sanitize::Sanitizer;

/// Compiling an instruction costs about as much as interpreting it this many times.
const COMPILING_COST: u64 = 32;
/// Starting a host thread costs about as much as running this many instructions.
const THREAD_COST: u64 = 8192;
/// A host thread takes up to this many neighbouring clusters, which tend to use neighbouring memory.
const MAX_CLUSTERS_AT_ONCE: u64 = 64;

pub struct Grid<'a> {
    pub code: &'a Decoded<'a>,
    pub launch: &'a Launch,
    pub global: &'a Global,
    pub options: Options<'a>,
    pub program: Arc<Program>,
    pub compilation: Arc<Compilation>,
    /// The registers' words whose starting values a warp may read.
    pub starting_words: Vec<Slot>,
    pub host: SharedHost,
    pub sanitizer: Option<Mutex<Sanitizer>>,
    cancel: &'a AtomicBool,
    next_cluster: AtomicU64,
    /// Clusters from this one on need not run: there are no more, or one has stopped the run.
    end: AtomicU64,
}

impl<'a> Grid<'a> {
    pub fn new(
        code: &'a Decoded<'a>,
        launch: &'a Launch,
        global: &'a Global,
        options: Options<'a>,
    ) -> Self {
        let cancel = options.cancel_flag();
        let threads = options.threads.get();
        let compilation = match options.cache {
            Some(cache) => cache.compilation(code, launch, options.watch.sanitize, threads, cancel),
            None => {
                let recipe = options.recipe_for_one_launch();
                Arc::new(Compilation::new(code, launch, recipe, threads, cancel))
            }
        };
        Grid::of(compilation, code, launch, global, options)
    }

    /// The same, for code that has been lowered.
    pub fn of(
        compilation: Arc<Compilation>,
        code: &'a Decoded<'a>,
        launch: &'a Launch,
        global: &'a Global,
        options: Options<'a>,
    ) -> Self {
        let sanitize = options.watch.sanitize;
        let host = SharedHost::new(launch);
        host.services.guard_heap(sanitize);
        let sanitizer = sanitize.then(|| {
            let sanitizer = Sanitizer::new(code.codec.isa(), launch, &compilation, &host.services);
            Mutex::new(sanitizer)
        });
        let program = compilation.program.clone();
        // Liveness knows neither what a focus shows nor what the launch convention reads.
        let starting_words = if options.watch.focus.is_some() || program.start.is_some() {
            program.register_words().collect()
        } else {
            compilation.live_words.clone()
        };
        let clusters = if code.entries.is_empty() {
            0
        } else {
            launch.clusters()
        };
        Grid {
            code,
            launch,
            global,
            options,
            program,
            compilation,
            starting_words,
            host,
            sanitizer,
            cancel: options.cancel_flag(),
            next_cluster: AtomicU64::new(0),
            end: AtomicU64::new(clusters),
        }
    }

    pub fn isa(&self) -> &'a Isa {
        self.code.codec.isa()
    }

    #[inline(always)]
    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Relaxed)
    }

    /// Hands out the next clusters by guided self-scheduling: fewer at a time as the end comes
    /// near. The last of them may lie past the end.
    pub fn take_clusters(&self) -> Range<u64> {
        let left = self
            .end
            .load(Relaxed)
            .saturating_sub(self.next_cluster.load(Relaxed));
        let threads = self.options.threads.get() as u64;
        let count = (left / 16 / threads).clamp(1, MAX_CLUSTERS_AT_ONCE);
        let first = self.next_cluster.fetch_add(count, Relaxed);
        first..first + count
    }

    /// True if the report may still depend on this cluster.
    pub fn wants(&self, cluster: u64) -> bool {
        cluster < self.end.load(Relaxed)
    }

    /// Notes that a cluster has stopped the run, so that later ones need not go on.
    pub fn stop_at(&self, cluster: u64) {
        self.end.fetch_min(cluster, Relaxed);
    }

    pub fn has_stopped(&self) -> bool {
        self.end.load(Relaxed) < self.launch.clusters()
    }

    /// True if a block could be waiting for one of another cluster.
    pub fn may_wait_for_others(&self) -> bool {
        let known = &self.compilation.may_wait_for_others;
        self.launch.resident_clusters > 1
            && self.launch.clusters() > 1
            && *known.get_or_init(|| may_wait_for_others(self.code))
    }

    /// The compiled kernel, if there is one by now. The threads that find it worth while
    /// compile it together.
    pub fn native(&self, steps_so_far: u64) -> Option<&Native> {
        let vectors = self.options.engine.vectors()?;
        let is_worth_compiling = match self.options.engine {
            _ if self.options.watch.profile => return None,
            Engine::Fastest => {
                let steps = steps_so_far + self.compilation.earlier_steps();
                let instructions = self.program.routines.len() as u64;
                self.warps() > 8 * COMPILING_COST || steps > COMPILING_COST * instructions
            }
            _ => true,
        };
        if is_worth_compiling {
            self.compilation.compile_once(vectors, self.cancel);
        }
        self.compilation.native(vectors)
    }

    /// Gives `None` if the host cannot run compiled code, or if the run is cancelled.
    pub fn compile(&self) -> Option<Arc<Native>> {
        let vectors = Engine::Compiled.vectors()?;
        self.compilation.compile(vectors, self.cancel)
    }

    pub fn warps(&self) -> u64 {
        let warps_per_block = self.launch.warps_per_block() as u64;
        self.launch.blocks().saturating_mul(warps_per_block)
    }

    /// How many host threads the launch is worth.
    pub fn threads(&self) -> usize {
        if self.compilation.expected_steps(self.warps()) < THREAD_COST {
            return 1;
        }
        self.options.running_threads(self.launch)
    }
}
