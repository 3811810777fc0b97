//! A progress bar for long runs, on a terminal.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use sassure::{Error, Launch, Outcome};

const FIRST_SHOWN_AFTER: Duration = Duration::from_secs(1);
const REDRAWN_EVERY: Duration = Duration::from_millis(100);

pub fn run(launch: Launch, blocks: u64) -> Result<Outcome, Error> {
    if !std::io::stderr().is_terminal() {
        return launch.run();
    }
    let (done, (running, ended)) = (Arc::new(AtomicU64::new(0)), mpsc::channel::<()>());
    let launch = launch.progress(done.clone());
    let draw = move || {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} blocks, {elapsed}");
        let (bar, mut wait) =
            (ProgressBar::new(blocks).with_style(style.expect("it is sound")), FIRST_SHOWN_AFTER);
        while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
            bar.set_position(done.load(Relaxed));
            wait = REDRAWN_EVERY;
        }
        bar.finish_and_clear();
    };
    std::thread::scope(|scope| {
        // If the host has no thread to give, the run goes on without a bar.
        let _ = std::thread::Builder::new().spawn_scoped(scope, draw);
        let _running = running;
        launch.run()
    })
}
