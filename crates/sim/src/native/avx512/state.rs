//! The state of the back end while it emits one list of operations.

use std::ops::{Deref, DerefMut};

use super::registers::{Half, Registers};
use crate::graph::Value;
use crate::native::emitter::Emitter;
use crate::native::segment::Segment;

pub struct Avx512<'e> {
    emitter: &'e mut Emitter,
    /// The segment whose operations these are. With none, they are those of an update, for the
    /// lane whose number is in `ebx`.
    pub(super) segment: Option<&'e Segment<'e>>,
    /// True if the update is also for the next 15 lanes.
    pub(super) updates_half: bool,
    pub(super) registers: Registers,
}

impl<'e> Avx512<'e> {
    pub fn new(emitter: &'e mut Emitter, segment: Option<&'e Segment<'e>>) -> Self {
        Avx512 {
            emitter,
            segment,
            updates_half: false,
            registers: Registers::default(),
        }
    }

    /// Keeps code that seldom runs out of the way. It cannot ask for registers.
    pub(super) fn out_of_line(&mut self, emit: impl FnOnce(&mut Avx512) + 'static) {
        self.cold(move |emitter| emit(&mut Avx512::new(emitter, None)));
    }

    pub(super) fn is_uniform(&self, value: Value) -> bool {
        self.segment
            .is_none_or(|segment| segment.is_known_uniform(value))
    }

    /// The halves in which a value has to be computed.
    pub(super) fn halves(&self, value: Value) -> &'static [Half] {
        if self.is_uniform(value) {
            &[Half::Low]
        } else {
            &Half::BOTH
        }
    }

    /// The half of a value that stands for this one.
    pub(super) fn kept_half(&self, value: Value, half: Half) -> Half {
        if self.is_uniform(value) {
            Half::Low
        } else {
            half
        }
    }
}

impl Deref for Avx512<'_> {
    type Target = Emitter;

    fn deref(&self) -> &Emitter {
        self.emitter
    }
}

impl DerefMut for Avx512<'_> {
    fn deref_mut(&mut self) -> &mut Emitter {
        self.emitter
    }
}
