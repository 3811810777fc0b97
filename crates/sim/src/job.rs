//! A job in parts, which whatever host threads come along share out among themselves.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError, RwLock, TryLockError};
use std::thread;

pub struct Job<Part, Whole> {
    count: usize,
    next: AtomicUsize,
    /// Each thread holds this for reading while it may have a part under way.
    busy: RwLock<()>,
    parts: Mutex<Vec<Option<Part>>>,
    whole: OnceLock<Whole>,
}

impl<Part, Whole> Job<Part, Whole> {
    pub fn new(count: usize) -> Self {
        Job {
            count,
            next: AtomicUsize::new(0),
            busy: RwLock::new(()),
            parts: Mutex::new((0..count).map(|_| None).collect()),
            whole: OnceLock::new(),
        }
    }

    /// Makes parts until none is left, and then waits for the whole. One of the threads makes that
    /// of all the parts, in order.
    pub fn help(
        &self,
        mut make: impl FnMut(usize) -> Part,
        join: impl FnOnce(Vec<Part>) -> Whole,
    ) -> &Whole {
        let parts = || self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        let busy = self.busy.read();
        loop {
            let index = self.next.fetch_add(1, Relaxed);
            if index >= self.count {
                break;
            }
            let part = make(index);
            parts()[index] = Some(part);
        }
        drop(busy);

        // The wait is short, and a core that went to sleep would take long to wake.
        let _alone = loop {
            if let Some(whole) = self.whole.get() {
                return whole;
            }
            match self.busy.try_write() {
                Err(TryLockError::WouldBlock) => thread::yield_now(),
                alone => break alone,
            }
        };
        self.whole.get_or_init(|| {
            let all: Option<Vec<Part>> = parts().iter_mut().map(Option::take).collect();
            join(all.expect("no thread has panicked in the job"))
        })
    }

    /// The whole, if some thread has made it.
    pub fn into_whole(self) -> Option<Whole> {
        self.whole.into_inner()
    }
}
