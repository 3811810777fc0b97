//! Evaluates terms on test values. Samples guide the other stages and find counterexamples, and no
//! proof rests on them.

pub mod sampler;
pub mod table;
mod taint;
