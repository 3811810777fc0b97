//! What generated code calls when a group's accesses are not all in the region that it knows.
//! They are made one by one, and the region that they were in is remembered.

use bytemuck::{Pod, Zeroable};
use sassure_lang::ir::{LANES, Space};
use sassure_semantics::FaultKind;

use super::Native;
use super::context::{CELL, Cell, Eight, header};
use super::plan::Group;
use super::segment::Transfer;
use crate::frame::lanes;
use crate::memory::{Memory, Region};
use crate::ops::Offset;

/// Bases with this high word, and a low word from `low` to `low + limit`, keep all of a group in one region.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Cache {
    pub low: Eight,
    pub high: Eight,
    pub limit: Eight,
    /// From `host`, where anything may be written.
    pub slack: Eight,
    /// Where the base `low` leads, or zero if no region is known.
    pub host: usize,
    padding: [usize; 3],
}

/// The offset of a field of a cache.
macro_rules! cached {
    ($name:ident) => {
        std::mem::offset_of!($crate::native::slow::Cache, $name) as i32
    };
}
pub(super) use cached;

pub struct Environment<'a, 'm> {
    pub native: &'a Native,
    pub memory: &'a mut Memory<'m>,
    /// Generated code uses these two as well.
    pub cells: *mut [Eight],
    pub local: *mut [u8],
    /// The first in the order of the instructions, which is not the order of the quarters.
    pub fault: Option<Box<Failure>>,
}

pub struct Failure {
    order: usize,
    pub pc: u32,
    pub lane: usize,
    pub kind: FaultKind,
}

#[allow(unsafe_code)]
pub extern "sysv64" fn access(environment: &mut Environment, group: u32, first_lane: u32) {
    // SAFETY: generated code calls this, and leaves the context and the warp's local memory alone until it returns.
    let (cells, local) = unsafe { (&mut *environment.cells, &mut *environment.local) };
    let Environment { native, memory, fault, .. } = environment;
    let (group, given) = (&native.groups[group as usize], header(cells, native));
    let (mask, bases) = (given.mask, given.base);
    let base_in = |lane: usize| bases.map(|words| words.0[lane]);
    let index = |cell: Cell| native.cells.1.wrapping_add_signed((cell / CELL) as isize);
    for member in &group.members {
        let words = &mut cells[index(member.cells)..][..group.bytes.div_ceil(4) as usize];
        let offset = Offset { bytes: group.offset.bytes + member.distance, ..group.offset };
        for own in lanes(mask) {
            let lane = first_lane as usize + own;
            let touch = memory.touch(group.space, offset.after(base_in(own)), group.bytes, lane);
            let data = words.iter().rev().fold(0, |value, word| value << 32 | u128::from(word.0[own]));
            let outcome = match group.transfer {
                Transfer::Load => memory.read(touch, local),
                Transfer::Store => memory.write(touch, data, None, local).map(|_| 0),
                Transfer::FetchAdd => memory.fetch_add(touch, data, local),
            };
            match outcome {
                Ok(value) => words
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, word)| word.0[own] = (value >> (32 * at)) as u32),
                Err(kind)
                    if fault
                        .as_ref()
                        .is_none_or(|first| (member.order, lane) < (first.order, first.lane)) =>
                {
                    *fault = Some(Box::new(Failure { order: member.order, pc: member.pc, lane, kind }));
                }
                Err(_) => {}
            }
        }
    }
    if fault.is_some() {
        header(cells, native).has_failed = 1;
    } else if let Some(cache) = cache(group, base_in(mask.trailing_zeros() as usize), memory) {
        let room = &mut cells[index(group.cache)..][..size_of::<Cache>() / CELL as usize];
        bytemuck::cast_slice_mut(room)[0] = cache;
    }
}

/// For the bases round one that did not fault.
fn cache(group: &Group, base @ [low, high]: [u32; 2], memory: &mut Memory) -> Option<Cache> {
    let address = group.offset.after(base);
    let touch = memory.touch(group.space, address, group.bytes, 0);
    let is_local = touch.space == Space::Local;
    // Only code for the local space knows its layout.
    let Region { addresses, host } =
        memory.region(touch).filter(|_| is_local == (group.space == Space::Local))?;
    let (inside, size) = (touch.address - addresses.start, addresses.end - addresses.start);
    let span = group.members.iter().map(|member| member.distance as u64).max()? + u64::from(group.bytes);
    let (mut skipped, mut limit) = (0, size.checked_sub(span)?);
    // Generated code looks at the two words of a base apart, so neither a base nor an address may carry between them.
    if group.offset.carries {
        skipped = inside.saturating_sub(low.into()).next_multiple_of(group.bytes.max(4).into());
        limit = limit.min(u64::from(u32::MAX - low) + inside).checked_sub(skipped)?;
    } else if (address - inside) >> 32 != (address - inside + size - 1) >> 32 {
        return None;
    }
    let (scale, end) = if is_local {
        (LANES as u64, u64::from(memory.launch.local_bytes) - addresses.start)
    } else {
        (1, size)
    };
    let every = |word: u32| Eight([word; 8]);
    Some(Cache {
        low: every(low.wrapping_sub(inside as u32).wrapping_add(skipped as u32)),
        high: every(high),
        limit: every(u32::try_from(limit).ok()? & !(group.bytes - 1)),
        slack: every(u32::try_from((end.next_multiple_of(16) - skipped) * scale).ok()?),
        host: host + (skipped * scale) as usize,
        padding: [0; 3],
    })
}
