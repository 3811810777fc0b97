//! Stands in for the compiler on a host that it does not know.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::halt::{Halted, NativeExit};
use crate::inspector::Inspector;
use crate::liveness::Liveness;
use crate::memory::Memory;
use crate::program::Program;
use crate::relay::{Relay, RelayEnd};
use crate::schedule::{Choice, StepBudget};
use crate::vectors::Vectors;
use crate::warp::Warp;

/// There is never a value of this type.
pub struct Native(Infallible);

pub enum Compiled {
    Done(Option<Arc<Native>>),
    #[expect(dead_code, reason = "nothing takes long enough")]
    Cancelled,
}

pub struct Compiling;

impl Compiling {
    pub fn new(_: &Program, _: Vectors) -> Compiling {
        Compiling
    }

    pub fn help(&self, _: &Program, _: &Liveness, _: &AtomicBool) -> Compiled {
        Compiled::Done(None)
    }
}

pub struct Context<'a>(&'a Native);

impl<'a> Context<'a> {
    pub fn new(native: &'a Native) -> Self {
        Context(native)
    }

    pub fn starts_at(&self, _: u32) -> bool {
        match self.0.0 {}
    }

    pub fn run(
        &mut self,
        _: &mut Warp,
        _: &mut Memory,
        _: Inspector,
        _: &mut Choice,
        _: StepBudget,
    ) -> NativeExit {
        match self.0.0 {}
    }

    pub fn run_relay(&mut self, _: &mut [Warp], _: &mut Memory, _: Relay) -> RelayEnd {
        match self.0.0 {}
    }

    pub fn take_fault(&mut self, _: usize) -> Box<Halted> {
        match self.0.0 {}
    }

    pub fn take_thread_instructions(&mut self) -> u64 {
        match self.0.0 {}
    }
}
