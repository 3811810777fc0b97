//! The interpreter: it runs one routine on one warp, a micro-operation at a time.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod block_in_singles;
mod block_product;
mod effects;
mod execute;
mod observer;
pub mod portable;
mod probe;
pub mod softfloat;
mod state;
mod together;

pub use observer::Observer;
pub use probe::Probe;
pub use state::{Interpreter, Request, SharedHost};
