//! The files of FlexGripPlus, an open VHDL model of the G80.

pub mod bench;
pub mod instructions;
pub mod memory;
mod vhdl;

use std::path::Path;

/// The ISA that its instruction memory holds.
pub const ISA: &str = "sm_10";
/// Its largest real file is under 2 MiB.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

pub fn is_vhdl(path: &Path) -> bool {
    path.extension().is_some_and(|own| ["vhd", "vhdl"].iter().any(|known| own.eq_ignore_ascii_case(known)))
}
