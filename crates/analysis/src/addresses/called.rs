//! Which constants hold the function pointers that a kernel calls, or point to variables that do.

use std::collections::BTreeSet;

use sassure_codec::Codec;
use sassure_program::cubin::CalledConstant;
use sassure_program::{Decoded, Kernel};

use super::trace::{Tracer, Uses};
use crate::copies::Origin;
use crate::machine::Machine;
use crate::routine::Routine;

/// The address of bank 1. Bank 0 has the parameters, and no variables.
const FIRST_VARIABLE_ADDRESS: u64 = 1 << 32;

/// The constants that a kernel's function pointers come straight from, if its variables may hold
/// any.
pub fn called_constants(codec: &Codec, target: &str, kernel: &Kernel) -> BTreeSet<CalledConstant> {
    if !kernel.has_function_table
        && !kernel.address_taken.is_empty()
        && let Ok(code) = Decoded::new(codec, &kernel.code)
        && code.calls_by_offset()
    {
        let machine = Machine::untimed(codec, target);
        return trace_constants(&Routine::new(&machine, &code, &kernel.flow()));
    }
    BTreeSet::new()
}

fn trace_constants(routine: &Routine) -> BTreeSet<CalledConstant> {
    let mut tracer = Tracer::new(routine);
    let mut called = BTreeSet::new();
    for index in 0..routine.ops.len() {
        let Some(copies) = tracer.copies(index) else {
            continue;
        };
        for written in &copies.written {
            let [Origin::Constant(address @ FIRST_VARIABLE_ADDRESS..)] = written.origins[..] else {
                continue;
            };
            let uses = tracer.uses_of_result(index, written.register);
            if is_pointer(&uses) {
                called.insert(CalledConstant::Itself(address));
            }
            for &(node, _) in &uses.consumers {
                if loads_pointer(routine, &mut tracer, routine.graph.nodes[node].index) {
                    called.insert(CalledConstant::PointedTo(address));
                }
            }
        }
    }
    called
}

fn loads_pointer(routine: &Routine, tracer: &mut Tracer, index: usize) -> bool {
    let usage = &routine.ops[index].usage;
    match usage.writes.first() {
        Some(result) if usage.loads => is_pointer(&tracer.uses_of_result(index, result.register)),
        _ => false,
    }
}

fn is_pointer(uses: &Uses) -> bool {
    uses.direct.is_called || (uses.any.is_called && !uses.any.is_computed)
}
