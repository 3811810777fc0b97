//! A form's behaviours. They are most of an ISA's size, so a built-in ISA unpacks them lazily.

use serde::{Deserialize, Serialize};

use crate::ir::Behaviour;
use crate::packed::Packed;

/// The behaviour when some fields have given values. Fields that decide a width make several cases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// Those fields, each with its value.
    pub pins: Vec<(usize, u64)>,
    pub behaviour: Behaviour,
}

/// The cases of one form.
pub type Cases = Packed<Case>;
