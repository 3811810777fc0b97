//! The back end for AVX-512, where a warp's word is two vectors and a bit is one mask register.
//!
//! Each operation is done for the whole warp before the next, so a segment may hold any accesses,
//! gathers and ballots. A value that is the same in every lane takes only one vector.

mod access;
mod additions;
mod allocate;
mod arithmetic;
mod evex;
mod lane_by_lane;
mod loads;
mod mover;
mod operations;
mod prefetch;
mod registers;
mod scalar;
mod state;
mod stores;
mod updates;

pub use mover::Mover;
pub use state::Avx512;
