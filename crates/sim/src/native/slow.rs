//! The slow path, which generated code calls when a group's accesses miss its cache.
//!
//! It fills the cache with the region that the first lane is in. If the others are not all there
//! too, it makes the accesses one by one, with every check.

use sassure_lang::ir::{LANES, Space};
use sassure_runtime::FaultKind;

use super::compiled::Native;
use super::group::{Group, Member, Transfer};
use super::layout::{CELL, Cache, Eight, word_size};
use crate::frame::Frame;
use crate::inspector::{Inspection, Inspector};
use crate::lanes::{Lanes, lanes, lowest_lane};
use crate::memory::{Memory, Region};
use crate::program::Offset;
use crate::vectors::Vectors;

/// A cache reaches no further than this on either side of an address, so that its offsets can be
/// taken as signed.
const MAX_REACH: u64 = 1 << 30;

/// What the slow path needs of the call that is under way.
pub struct Environment<'a, 'm> {
    pub native: &'a Native,
    pub memory: &'a mut Memory<'m>,
    pub inspector: Inspector<'a>,
    pub frame: *const Frame,
    /// The context. It is a raw pointer, since generated code uses it as well.
    pub cells: *mut [Eight],
    /// The size of a warp's local memory. The header says where that of the running one is.
    pub local_bytes: usize,
    /// The first fault in the order of the instructions, which is not the order of the quarters.
    pub fault: &'a mut Option<Box<Failure>>,
}

pub struct Failure {
    /// The position of the access among those of its segment.
    order: usize,
    pub pc: u32,
    pub lane: usize,
    pub kind: FaultKind,
}

/// The lanes that take part in an access, counted from the first that the code is working on.
struct Participants {
    first_lane: usize,
    mask: u32,
    bases: [Lanes; 2],
}

impl Participants {
    fn base(&self, own: usize) -> [u32; 2] {
        [self.bases[0].0[own], self.bases[1].0[own]]
    }
}

/// Deals with the group that has this index, for the lanes from `first_lane` on.
///
/// Returns true if the code is to try again with the new cache. Code for quarters never is.
#[expect(unsafe_code, reason = "it shares memory with generated code")]
pub extern "sysv64" fn access(environment: &mut Environment, group: u32, first_lane: u32) -> bool {
    // SAFETY: generated code calls this, and leaves the context alone until it returns.
    let cells = unsafe { &mut *environment.cells };
    let native = environment.native;
    let group = &native.groups[group as usize];
    let header = native.header(cells);
    let local = std::ptr::with_exposed_provenance_mut(header.local);
    // SAFETY: the same holds for the warp's local memory, and all warps have as much of it.
    let local = unsafe { std::slice::from_raw_parts_mut(local, environment.local_bytes) };
    let mut participants = Participants {
        first_lane: first_lane as usize,
        mask: header.mask,
        bases: header.base,
    };
    if let Some(high) = group.constant_high {
        participants.bases[1] = Lanes::splat(high);
    }

    if let Some((space, cache)) = cache(group, &participants, environment.memory) {
        let place = match group.local_cache {
            Some(place) if space == Space::Local => place,
            _ => group.cache,
        };
        bytemuck::cast_slice_mut(native.cells(cells, place, Cache::CELLS))[0] = cache;
        let hits = |own| is_hit(&cache, participants.base(own), group.bytes);
        if group.vectors == Vectors::Avx512 && lanes(participants.mask).all(hits) {
            return true;
        }
    }
    if !matches!(group.transfer, Transfer::Update | Transfer::Rows(_)) {
        one_by_one(environment, group, &participants, cells, local);
        native.header(cells).has_failed = environment.fault.is_some().into();
    }
    false
}

/// Shows the sanitizer the access that these lanes are about to make. Returns true if they may.
#[expect(unsafe_code, reason = "it shares memory with generated code")]
pub extern "sysv64" fn inspect(environment: &mut Environment, pc: u32, mask: u32) -> bool {
    // SAFETY: generated code calls this, and leaves the frame alone until it returns.
    let frame = unsafe { &*environment.frame };
    (environment.inspector)(Inspection {
        pc,
        mask,
        frame,
        memory: environment.memory,
    })
}

/// The same test as generated code makes.
fn is_hit(cache: &Cache, [low, high]: [u32; 2], bytes: u32) -> bool {
    let offset = low.wrapping_sub(cache.low.0[0]);
    high == cache.high.0[0] && offset <= cache.limit.0[0] && offset & (bytes - 1) == 0
}

fn one_by_one(
    environment: &mut Environment,
    group: &Group,
    participants: &Participants,
    cells: &mut [Eight],
    local: &mut [u8],
) {
    let memory = &mut *environment.memory;
    let size = word_size(group.vectors) as usize;
    let count = group.words_per_member() * size / CELL as usize;
    for member in &group.members {
        let room = environment.native.cells(cells, member.cells, count);
        let room: &mut [u32] = bytemuck::cast_slice_mut(room);
        let offset = Offset {
            bytes: group.offset.bytes + member.distance,
            ..group.offset
        };
        for own in lanes(participants.mask) {
            let lane = participants.first_lane + own;
            let address = offset.after(participants.base(own));
            let access = memory.resolve(group.space, address, group.bytes, lane);
            let words = room.chunks(size / 4);
            let data = words.rfold(0, |value, word| value << 32 | u128::from(word[own]));
            let outcome = match group.transfer {
                Transfer::Load => memory.read(access, local),
                Transfer::Store => memory.write(access, data, None, local).map(|_| 0),
                Transfer::FetchAdd => memory.fetch_add(access, data, local),
                Transfer::Update | Transfer::Rows(_) => unreachable!("it is for the interpreter"),
            };
            match outcome {
                Ok(value) => {
                    for (index, word) in room.chunks_mut(size / 4).enumerate() {
                        word[own] = (value >> (32 * index)) as u32;
                    }
                }
                Err(kind) => note_fault(environment.fault, member, lane, kind),
            }
        }
    }
}

/// Keeps a fault if it comes before the one that is known.
fn note_fault(known: &mut Option<Box<Failure>>, member: &Member, lane: usize, kind: FaultKind) {
    let Member { order, pc, .. } = *member;
    if known
        .as_ref()
        .is_none_or(|first| (order, lane) < (first.order, first.lane))
    {
        *known = Some(Box::new(Failure {
            order,
            pc,
            lane,
            kind,
        }));
    }
}

/// Makes the cache for the bases round the first lane's, and gives it with their space.
fn cache(
    group: &Group,
    participants: &Participants,
    memory: &mut Memory,
) -> Option<(Space, Cache)> {
    let base @ [low, high] = participants.base(lowest_lane(participants.mask));
    let address = group.offset.after(base);
    let access = memory.resolve(group.space, address, group.bytes, 0);
    let distances = group.members.iter().map(|member| member.distance as u64);
    let farthest = distances.max()?;
    let is_local = access.space == Space::Local;
    let knows_layout = group.space == Space::Local || group.local_cache.is_some();
    let is_read_only = access.space == Space::Constant && group.transfer != Transfer::Load;
    if is_local && !knows_layout || is_read_only {
        return None;
    }
    if is_local {
        // Its region is the part that counts as used, and that is to hold all the lanes.
        for own in lanes(participants.mask) {
            let first = group.offset.after(participants.base(own));
            for address in [first, first.wrapping_add(farthest)] {
                memory.region(memory.resolve(group.space, address, group.bytes, 0));
            }
        }
    }
    let Region {
        addresses,
        host,
        is_contended,
    } = memory.region(access)?;

    // All of these count bytes from the start of the region.
    let inside = access.address - addresses.start;
    let size = addresses.end - addresses.start;
    let mut limit = size.checked_sub(farthest + u64::from(group.bytes))?;
    limit = limit.min(inside + MAX_REACH - 32);
    let mut skipped = inside.saturating_sub(MAX_REACH) & !15;

    // Generated code looks at the two words of a base apart, so neither a base nor an address may
    // carry from one into the other.
    if group.offset.carries {
        let alignment = group.bytes.max(4);
        let before_borrow = inside.saturating_sub(low.into());
        skipped = skipped.max(before_borrow.next_multiple_of(alignment.into()));
        let before_carry = u64::from(u32::MAX - low) + inside;
        limit = limit.min(before_carry);
    } else {
        let first = address - inside;
        let last = first + size - 1;
        if first >> 32 != last >> 32 {
            return None;
        }
    }

    let limit = limit.checked_sub(skipped)?;

    // The slack of local memory lies after all of it, and not after the part that has been used.
    let end = if is_local {
        u64::from(memory.launch.local_bytes) - addresses.start
    } else {
        size
    };
    let scale = if is_local { LANES as u64 } else { 1 };
    let slack = match (group.vectors, group.transfer) {
        (Vectors::Avx512, _) | (_, Transfer::Load) => 0,
        _ => (end.next_multiple_of(16) - skipped) * scale,
    };
    let in_each_lane = |word: u32| Eight([word; 8]);
    let cache = Cache {
        low: in_each_lane(low.wrapping_sub(inside as u32).wrapping_add(skipped as u32)),
        high: in_each_lane(high),
        limit: in_each_lane(u32::try_from(limit).ok()? & !(group.bytes - 1)),
        slack: in_each_lane(u32::try_from(slack).ok()?),
        host: host + (skipped * scale) as usize,
        is_contended: is_contended.into(),
        gathers: 0,
        padding: 0,
    };
    Some((access.space, cache))
}
