//! Work on several host threads.

/// Runs `work` on each number below `count` at once, the first on this thread. What the host gives no thread
/// for runs here afterwards.
pub fn each<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let spawn = |number| {
            let leave = leave_this_core();
            let thread = std::thread::Builder::new().spawn_scoped(scope, move || {
                leave();
                work(number)
            });
            thread.ok()
        };
        let threads: Vec<_> = (0..count).map(|number| (number > 0).then(|| spawn(number))?).collect();
        if count > 1 {
            // A thread that waits for this core has to run before it can leave.
            std::thread::yield_now();
        }
        let results = threads.into_iter().enumerate().map(|(number, thread)| match thread {
            Some(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => work(number),
        });
        results.collect()
    })
}

/// For a new thread to call. Linux may start it on its parent's core and keep it there for 20 ms, which is all of a
/// short run. It is only moved once, and stays free to run anywhere.
#[cfg(target_os = "linux")]
fn leave_this_core() -> impl FnOnce() {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

    let parents = sched_getcpu();
    move || {
        if sched_getcpu() == parents
            && parents < CpuSet::MAX_CPU
            && let Ok(allowed) = sched_getaffinity(None)
        {
            let mut others = allowed;
            others.unset(parents);
            // It fails if there is no other core.
            let _ = sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &allowed));
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn leave_this_core() -> impl FnOnce() {
    || {}
}
