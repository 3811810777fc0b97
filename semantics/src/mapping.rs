//! Data at an address of the user's choosing.

use sassure_lang::Diagnostic;
use sassure_program::{BANK_BYTES, BANKS};

use crate::Bound;
use crate::arguments::put;

#[derive(Clone, Debug)]
pub struct Mapping {
    /// Of constant memory; `None` is global memory.
    pub bank: Option<u32>,
    pub address: u64,
    pub bytes: Vec<u8>,
}

impl Mapping {
    /// Generated code adds offsets to a buffer's end, which must not wrap.
    const GLOBAL_END: u64 = 1 << 63;

    pub(crate) fn apply(&self, bound: &mut Bound) -> Result<(), Diagnostic> {
        let Mapping { bank, address, ref bytes } = *self;
        let end = address.saturating_add(bytes.len() as u64);
        let space = bank.map_or("global".to_owned(), |bank| format!("const{bank}"));
        let refuse = |why: String| Err(Diagnostic::new(format!("cannot map {space}:{address:#x}: {why}")));
        match bank {
            Some(BANKS..) => return refuse(format!("banks are numbered below {BANKS}")),
            Some(_) if end > BANK_BYTES => return refuse(format!("a bank ends at {BANK_BYTES:#x}")),
            Some(bank) => put(bound.launch.constants.entry(bank).or_default(), address, bytes),
            None if end > Self::GLOBAL_END => {
                return refuse(format!("memory ends at {:#x}", Self::GLOBAL_END));
            }
            None => match bound.global.overlapping(address..end.max(address + 1)) {
                Some(other) => {
                    return refuse(format!("it overlaps the {} bytes at {:#x}", other.size, other.address));
                }
                None => bound.global.insert_padded(address, bytes, bytes.len() as u64).or_else(refuse)?,
            },
        }
        Ok(())
    }
}
