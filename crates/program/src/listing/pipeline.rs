//! Makes items on all cores, and uses them in order on this thread, which also makes its share.
//!
//! So there are no more busy threads than cores, and few items wait at any time.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::sync_channel;

/// So many items for each thread may wait to be used.
const WAITING_PER_THREAD: usize = 2;

/// `new_maker` gives each thread the function by which it makes the item with a number. The first
/// error of `consume` ends the work.
pub fn in_order<T: Send, E, M: FnMut(usize) -> T>(
    count: usize,
    new_maker: impl Fn() -> M + Sync,
    mut consume: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let next = AtomicUsize::new(0);
    let claim = || Some(next.fetch_add(1, Relaxed)).filter(|&number| number < count);
    let threads = rayon::current_num_threads().min(count);
    let room = WAITING_PER_THREAD * threads;
    rayon::in_place_scope(|scope| {
        let (sender, receiver) = sync_channel(room);
        for _ in 1..threads {
            let sender = sender.clone();
            let claim = &claim;
            let new_maker = &new_maker;
            scope.spawn(move |_| {
                let mut make = new_maker();
                while let Some(number) = claim()
                    && sender.send((number, make(number))).is_ok()
                {}
            });
        }
        drop(sender);

        let mut make = new_maker();
        let mut made = BTreeMap::new();
        let mut due = 0;
        while due < count {
            if let Some(item) = made.remove(&due) {
                consume(item)?;
                due += 1;
            } else if let Ok((number, item)) = receiver.try_recv() {
                made.insert(number, item);
            } else if made.len() < room
                && let Some(number) = claim()
            {
                made.insert(number, make(number));
            } else if let Ok((number, item)) = receiver.recv() {
                made.insert(number, item);
            } else {
                // A thread has panicked, and the scope passes that on.
                break;
            }
        }
        Ok(())
    })
}
