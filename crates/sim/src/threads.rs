//! Fork and join on scoped host threads.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

/// Runs `work` on each number below `count` at once, and gives the results in order.
///
/// The first runs on this thread, and so does any for which the host refuses a thread.
pub fn each<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let mut results: Vec<Option<thread::Result<T>>> = (0..count).map(|_| None).collect();
    // Joining a thread would also wait for the system to take it down, which the scope does not.
    thread::scope(|scope| {
        let work = &work;
        let Some((own, others)) = results.split_first_mut() else {
            return;
        };
        for (number, result) in (1..).zip(others) {
            let leave = leave_this_core();
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                leave();
                *result = Some(catch_unwind(AssertUnwindSafe(|| work(number))));
            });
        }
        if count > 1 {
            // A thread that waits for this core has to run before it can leave.
            thread::yield_now();
        }
        *own = Some(Ok(work(0)));
    });
    let finish = |(number, result)| match result {
        Some(Ok(result)) => result,
        Some(Err(panic)) => resume_unwind(panic),
        None => work(number),
    };
    results.into_iter().enumerate().map(finish).collect()
}

/// Gives a function that moves the thread which calls it off this thread's core.
///
/// Linux may start a thread on its parent's core and keep it there for 20 ms, which is all of a
/// short run. The thread is moved only once, and stays free to run anywhere.
#[cfg(target_os = "linux")]
fn leave_this_core() -> impl FnOnce() {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

    let parents_core = sched_getcpu();
    move || {
        if sched_getcpu() == parents_core
            && parents_core < CpuSet::MAX_CPU
            && let Ok(allowed) = sched_getaffinity(None)
        {
            let mut others = allowed;
            others.unset(parents_core);
            // This fails if there is no other core.
            if sched_setaffinity(None, &others).is_ok() {
                let _ = sched_setaffinity(None, &allowed);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn leave_this_core() -> impl FnOnce() {
    || {}
}
