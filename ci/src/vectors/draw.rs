//! A random state for an instruction, in which it does not fault.

use std::collections::BTreeSet;

use sassure_codec::{Codec, Instruction};
use sassure_lang::FileId;
use sassure_lang::ir::{Action, Behaviour, LANES, Node, mask};
use sassure_semantics::step::Snapshot;

use super::{Vector, offset};
use crate::generate::registers_read;
use crate::values::Values;

pub fn with_state(codec: &Codec, instruction: Instruction, values: &mut Values) -> Option<Vector> {
    let (isa, special) = (codec.isa(), codec.specialise(&instruction, Some(offset(codec))).ok()?);
    if special.terms.as_constant(special.guard) == Some(0) && values.random.u8(..4) != 0 {
        return None;
    }
    let (mut vector, mut lanes) = (Vector { instruction, state: Snapshot::default() }, [0; LANES]);
    // Results start as something too, so that a write which should not happen shows.
    for (file, number) in registers_read(&special).chain(registers_written(&special)).collect::<BTreeSet<_>>()
    {
        lanes = values.lanes(&lanes, isa[file].width);
        vector
            .state
            .registers
            .insert((file, number), if isa[file].per_warp { [lanes[0]; LANES] } else { lanes });
    }
    for effect in &special.effects {
        if let Action::Pop { kind } = effect.action {
            vector.state.stack.insert(0, (kind, values.random.u64(..64) * 32));
        }
    }
    // Small multiples of 16 in the even registers, and zeros in the odd ones, make good addresses.
    for register @ (file, number) in address_registers(&special).filter(|&(file, _)| isa[file].width > 1) {
        let (first, stride) = (
            values.random.u64(..16) * 16,
            if isa[file].per_warp { 0 } else { values.pick(&[16, 16, 32, 0]) },
        );
        let address = |lane| {
            if number % 2 == 0 { (first + lane as u64 * stride) & mask(isa[file].width) as u64 } else { 0 }
        };
        vector.state.registers.insert(register, std::array::from_fn(address));
    }
    let touched = vector.run(codec).ok()?.touched;
    if touched.is_empty() {
        return Some(vector);
    }
    let bytes = values.bytes(touched.len());
    vector.state.memory = touched.into_iter().zip(bytes).collect();
    vector.run(codec).is_ok().then_some(vector)
}

fn registers_written(special: &Behaviour) -> impl Iterator<Item = (FileId, u64)> {
    special.effects.iter().filter_map(|effect| match effect.action {
        Action::Write { file, number, .. } => Some((file, special.terms.as_constant(number)? as u64)),
        _ => None,
    })
}

fn address_registers(special: &Behaviour) -> impl Iterator<Item = (FileId, u64)> {
    let addresses = special.effects.iter().filter_map(|effect| match effect.action {
        Action::Load { address, .. } | Action::Store { address, .. } => Some(address),
        _ => None,
    });
    special.terms.cone(addresses).into_iter().filter_map(|term| match special.terms.node(term) {
        Node::Register(file, number) => Some((file, special.terms.as_constant(number)? as u64)),
        _ => None,
    })
}
