//! The back end for AVX2, where a segment is a loop over the four quarters of a warp.
//!
//! A bit is a vector with all ones or all zeros in each lane.

mod access;
mod allocate;
mod arithmetic;
mod loads;
mod quarters;
mod stores;
mod vex;
