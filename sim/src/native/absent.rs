//! Stands in for the code generator on a host that it does not know.

use std::convert::Infallible;

use sassure_semantics::FaultKind;

use crate::liveness::Liveness;
use crate::memory::Memory;
use crate::ops::Program;
use crate::schedule::Choice;
use crate::warp::Warp;

pub struct Native(Infallible);

pub struct Context<'a>(&'a Native);

#[allow(dead_code)]
pub enum Left {
    Before(u32),
    JumpedBack(u32),
    Split { at: u32, taken: u32, target: u32 },
    Fault { at: u32, kind: FaultKind, lane: usize },
}

impl Native {
    pub fn compile(_: &Program, _: &Liveness) -> Option<Native> {
        None
    }
}

impl<'a> Context<'a> {
    pub fn new(native: &'a Native) -> Self {
        Context(native)
    }

    pub fn starts_at(&self, _: u32) -> bool {
        match self.0.0 {}
    }

    pub fn run(&mut self, _: &mut Warp, _: &mut Memory, _: Choice, _: u64, _: u64) -> Left {
        match self.0.0 {}
    }
}
