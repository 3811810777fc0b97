//! The fast simulator. Each instruction's behaviour is specialised once and lowered to micro-operations
//! on 32-lane words, which run on the host's vector unit.
//!
//! It shares no arithmetic and no scheduling with the reference evaluator, only the launch and state types.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod block;
mod compile;
mod effects;
mod frame;
mod graph;
mod limbs;
mod memory;
mod ops;
mod portable;
mod schedule;
pub mod softfloat;

use std::num::NonZero;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sassure_program::Decoded;
use sassure_semantics::{Global, Launch, Report};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Host threads. With one, a run is deterministic even if the kernel has races.
    pub threads: NonZero<usize>,
    /// Whether to use the host's vector instructions where it has them.
    pub vectors: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { threads: NonZero::<usize>::MIN, vectors: true }
    }
}

pub fn run(code: &Decoded, launch: &Launch, global: &Global, options: Options) -> Report {
    let program = compile::compile(code, launch);
    let blocks = if code.entries.is_empty() { 0 } else { launch.blocks() };
    let (next, atomics) = (AtomicU64::new(0), Mutex::new(()));
    let work = || {
        let mut runner = block::Runner::new(code, &program, launch, global, &atomics, options.vectors);
        let mut reports = Vec::new();
        while let Some(number) = Some(next.fetch_add(1, Relaxed)).filter(|&number| number < blocks) {
            let stop = runner.run(number).err();
            if stop.is_some() {
                next.fetch_max(blocks, Relaxed);
                reports.push((number, Report { stop, ..Report::default() }));
            } else if launch.keep_registers {
                reports.push((number, Report { registers: runner.registers(), ..Report::default() }));
            }
        }
        reports.push((0, Report { statistics: runner.statistics, ..Report::default() }));
        reports
    };
    let mut reports = std::thread::scope(|scope| {
        let helpers = 1..blocks.min(options.threads.get() as u64);
        // If the host has no more threads to give, those that it gave do all the work.
        let helpers: Vec<_> =
            helpers.map_while(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let mut reports = work();
        for helper in helpers {
            reports.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        reports
    });
    reports.sort_by_key(|(number, _)| *number);
    reports.into_iter().fold(Report::default(), |mut whole, (_, part)| {
        whole.stop = whole.stop.or(part.stop);
        whole.statistics += part.statistics;
        whole.registers.extend(part.registers);
        whole
    })
}
