//! Work on several host threads.

/// Runs `work` on each number below `count` at once, the first on this thread. What the host gives no thread
/// for runs here afterwards.
pub fn each<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let spawn = |number| {
            (number > 0)
                .then(|| std::thread::Builder::new().spawn_scoped(scope, move || work(number)).ok())?
        };
        let threads: Vec<_> = (0..count).map(spawn).collect();
        let results = threads.into_iter().enumerate().map(|(number, thread)| match thread {
            Some(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => work(number),
        });
        results.collect()
    })
}
