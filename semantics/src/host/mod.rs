//! What the host does for a kernel. Both executions share it, as it is not the behaviour of an instruction.

mod heap;
mod printf;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use heap::Heap;
use sassure_lang::ir::Service;

use crate::{FaultKind, Site};

/// Reads 1 to 8 bytes at a generic address, as the thread that asks would.
pub type Reader<'a> = &'a dyn Fn(u64, u32) -> Result<u64, FaultKind>;

/// Where the thread's place goes in the text of a failed assertion.
const ASSERTION: &str = "Assertion `";

pub struct Host {
    heap: Mutex<Heap>,
}

impl Host {
    pub fn new(heap: Range<u64>) -> Host {
        Host { heap: Mutex::new(Heap::new(heap)) }
    }

    /// Forgets all that has been allocated.
    pub fn reset(&self, heap: Range<u64>) {
        *self.heap.lock().unwrap_or_else(PoisonError::into_inner) = Heap::new(heap);
    }

    /// What is printed goes to `output`.
    pub fn serve(
        &self,
        service: Service,
        arguments: &[u64],
        read: Reader,
        output: &mut Vec<u8>,
    ) -> Result<u64, FaultKind> {
        const MOST_SHOWN: usize = 1 << 16;
        let heap = || self.heap.lock().unwrap_or_else(PoisonError::into_inner);
        match service {
            Service::Print => {
                Ok(printf::print(read, arguments[0], arguments[1], output)?.cast_unsigned().into())
            }
            Service::FailAssertion => {
                let [message, file, function] = [0, 1, 3].map(|index| {
                    Ok(String::from_utf8_lossy(&text(read, arguments[index], MOST_SHOWN)?).into_owned())
                });
                let line = arguments[2] as u32;
                Err(FaultKind::Assertion(format!(
                    "{}:{line}: {}: {ASSERTION}{}` failed.",
                    file?, function?, message?
                )))
            }
            Service::Allocate => Ok(heap().allocate(arguments[0]).unwrap_or(0)),
            Service::Free if arguments[0] == 0 || heap().free(arguments[0]) => Ok(0),
            Service::Free => Err(FaultKind::Assertion(format!(
                "`free` was given {:#x}, which `malloc` did not give or which is already free",
                arguments[0]
            ))),
        }
    }

    /// The whole line that a GPU prints for [`FaultKind::Assertion`], which names the thread too.
    pub fn assertion_at(message: &str, site: Site) -> String {
        let [block, thread] = [site.block, site.thread].map(|[x, y, z]| format!("[{x},{y},{z}]"));
        message.replacen(ASSERTION, &format!("block: {block}, thread: {thread} {ASSERTION}"), 1)
    }
}

/// At most this many bytes of a C string.
fn text(read: Reader, address: u64, most: usize) -> Result<Vec<u8>, FaultKind> {
    if address == 0 {
        return Ok(if most < "(null)".len() { Vec::new() } else { b"(null)".to_vec() });
    }
    let bytes = (0..most as u64).map(|index| read(address.wrapping_add(index), 1).map(|byte| byte as u8));
    bytes.take_while(|byte| *byte != Ok(0)).collect()
}
