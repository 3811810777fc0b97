//! Tests of the simulator, against the reference evaluator and against known results.

mod cancel;
mod differential;
mod fixture;
mod floats;
mod shapes;
mod stepping;
mod threads;
mod watching;
