//! What the host does for a kernel. Both executions share it, as it is not the behaviour of an instruction.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sassure_lang::ir::Service;

use crate::FaultKind;

/// Reads 1 to 8 bytes at a generic address, as the thread that asks would.
pub type Reader<'a> = &'a dyn Fn(u64, u32) -> Result<u64, FaultKind>;

pub struct Host {
    next: AtomicU64,
    end: u64,
}

impl Host {
    pub fn new(heap: Range<u64>) -> Host {
        Host { next: heap.start.into(), end: heap.end }
    }

    /// What is printed goes to `output`.
    pub fn serve(
        &self,
        service: Service,
        arguments: &[u64],
        read: Reader,
        output: &mut Vec<u8>,
    ) -> Result<u64, FaultKind> {
        match service {
            Service::Print => {
                output.extend(text(read, arguments[0])?);
                Ok(0)
            }
            Service::FailAssertion => {
                Err(FaultKind::Assertion(String::from_utf8_lossy(&text(read, arguments[0])?).into()))
            }
            Service::Allocate => {
                let after = |next: u64| next.checked_add(arguments[0].checked_next_multiple_of(16)?);
                let fitting = |next: u64| after(next).filter(|&end| end <= self.end);
                Ok(self.next.try_update(Relaxed, Relaxed, fitting).unwrap_or(0))
            }
            Service::Free => Ok(0),
        }
    }
}

fn text(read: Reader, address: u64) -> Result<Vec<u8>, FaultKind> {
    let bytes = (0..).map(|index| read(address.wrapping_add(index), 1).map(|byte| byte as u8));
    bytes.take_while(|byte| *byte != Ok(0)).collect()
}
