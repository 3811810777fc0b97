//! A whole launch: its blocks shared out among host threads, and their reports joined.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, OnceLock};

use sassure_program::Decoded;
use sassure_semantics::{Global, Host, Launch, Report};

use crate::block::Runner;
use crate::frame::Slot;
use crate::interpret::Shared;
use crate::liveness::Liveness;
use crate::native::Native;
use crate::ops::{Program, Role};
use crate::{Engine, Options, lower, threads};

/// Compiling an instruction costs about as much as interpreting it this many times.
const COMPILING_COST: u64 = 32;
/// A host thread takes neighbouring blocks, which tend to use neighbouring memory, but not more than this.
const MOST_BLOCKS_AT_ONCE: u64 = 64;

/// What all host threads share.
pub struct Grid<'a> {
    pub code: &'a Decoded<'a>,
    pub launch: &'a Launch,
    pub global: &'a Global,
    pub options: Options<'a>,
    pub program: Program,
    /// The registers, of those that are words, whose starting values a warp may read.
    pub starting_words: Vec<Slot>,
    pub shared: Shared,
    pub liveness: Liveness,
    native: OnceLock<Option<Native>>,
    is_compiling: AtomicBool,
    next_block: AtomicU64,
    /// Blocks from this one on need not run, since there are no more or an earlier one has stopped the run.
    end: AtomicU64,
}

pub fn run(code: &Decoded, launch: &Launch, global: &Global, options: Options) -> Report {
    let grid = Grid::new(code, launch, global, options);
    let count = launch.blocks().min(options.threads.get() as u64) as usize;
    let mut parts: Vec<_> = threads::each(count, |_| grid.work()).into_iter().flatten().collect();
    parts.sort_by_key(|(block, _)| *block);
    parts.into_iter().fold(Report::default(), |mut whole, (_, part)| {
        if whole.stop.is_none() {
            whole.stop = part.stop;
            whole.registers.extend(part.registers);
            whole.output.extend(part.output);
        }
        whole.statistics += part.statistics;
        whole.profile.resize(whole.profile.len().max(part.profile.len()), Default::default());
        whole.profile.iter_mut().zip(part.profile).for_each(|(sum, counts)| *sum += counts);
        whole
    })
}

impl<'a> Grid<'a> {
    pub fn new(code: &'a Decoded<'a>, launch: &'a Launch, global: &'a Global, options: Options<'a>) -> Self {
        let program = lower::lower(code, launch, options.threads.get());
        let liveness = Liveness::new(&program, launch.keep_registers);
        let is_shown = options.watch.focus.is_some() || program.start.is_some();
        let is_read = |&slot: &Slot| {
            matches!(program.word_roles[slot as usize], Role::Register { .. })
                && (is_shown || liveness.is_live(0, false, slot))
        };
        Grid {
            code,
            launch,
            global,
            options,
            starting_words: (0..program.word_roles.len() as Slot).filter(is_read).collect(),
            shared: Shared { host: Host::new(launch.heap.clone()), lock: Mutex::new(()) },
            liveness,
            native: OnceLock::new(),
            is_compiling: AtomicBool::new(false),
            next_block: AtomicU64::new(0),
            end: AtomicU64::new(if code.entries.is_empty() { 0 } else { launch.blocks() }),
            program,
        }
    }

    /// Runs blocks until none is left. Gives reports by block, and one with the statistics of all.
    fn work(&self) -> Vec<(u64, Report)> {
        let (mut runner, mut parts) = (Runner::new(self), Vec::new());
        while let Some(blocks) = self.take_blocks() {
            for block in blocks.take_while(|&block| self.wants(block)) {
                let part = runner.run(block);
                if part.stop.is_some() {
                    self.end.fetch_min(block, Relaxed);
                }
                if part != Report::default() {
                    parts.push((block, part));
                }
                self.options.watch.progress.inspect(|blocks| _ = blocks.fetch_add(1, Relaxed));
            }
        }
        parts.push((0, runner.finish()));
        parts
    }

    fn take_blocks(&self) -> Option<Range<u64>> {
        let left = self.end.load(Relaxed).saturating_sub(self.next_block.load(Relaxed));
        let count = (left / 16 / self.options.threads.get() as u64).clamp(1, MOST_BLOCKS_AT_ONCE);
        let first = self.next_block.fetch_add(count, Relaxed);
        self.wants(first).then(|| first..first + count)
    }

    pub fn wants(&self, block: u64) -> bool {
        block < self.end.load(Relaxed)
    }

    /// The compiled kernel, if there is one by now. The thread that first finds it worth while compiles it.
    pub fn native(&self, steps_so_far: u64) -> Option<&Native> {
        let warps = self.launch.blocks().saturating_mul(self.launch.warps_per_block() as u64);
        let is_due = match self.options.engine {
            Engine::Portable | Engine::Vector => false,
            _ if self.options.watch.sees_every_access() => false,
            Engine::Compiled => true,
            Engine::Fastest => {
                warps > 8 * COMPILING_COST
                    || steps_so_far > COMPILING_COST * self.program.routines.len() as u64
            }
        };
        if is_due && !self.is_compiling.load(Relaxed) && !self.is_compiling.swap(true, Relaxed) {
            self.native.get_or_init(|| Native::compile(&self.program, &self.liveness));
        }
        self.native.get()?.as_ref()
    }
}
