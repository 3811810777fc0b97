//! The memory that a block's warps can reach. Every access is checked for alignment and bounds.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicU32;

use sassure_lang::ir::{LANES, Space};
use sassure_runtime::{Buffer, FaultKind, Global, Launch, Remote};

/// The bytes in one row of local memory. A row holds one word of each lane, side by side.
pub const LOCAL_ROW: usize = 4 * LANES;
/// Generated code may touch this many rows past the end of local memory.
const SPARE_LOCAL_ROWS: usize = 8;
/// Local memory counts as used in aligned pieces of this many bytes.
const LOCAL_PIECE: u64 = 64;

pub struct Memory<'a> {
    pub launch: &'a Launch,
    pub global: &'a Global,
    /// True if no other host thread runs blocks of the launch.
    pub is_alone: bool,
    /// Neighbouring accesses nearly always use one buffer, so the last one is tried first.
    last_buffer: Cell<Option<&'a Buffer>>,
    /// Shared memory, followed by a buffer's slack.
    shared: Vec<u8>,
    /// The tensor space, followed by slack. It is empty, and reads as zero, until the block stores
    /// there.
    pub tensor: Vec<u8>,
    /// The block's place in its cluster.
    pub rank: u32,
    /// By rank, what the cluster's other live blocks have lent for one round.
    others: Vec<Lent>,
    /// The constant banks, each followed by a buffer's slack.
    banks: Vec<Vec<u8>>,
    /// The local addresses that any thread has used. Only these need clearing for a new block.
    pub used_local: Range<u64>,
}

/// Another block's memories. Shared memory has at least its slack, unless the block has ended.
#[derive(Clone, Default)]
struct Lent {
    shared: Vec<u8>,
    tensor: Vec<u8>,
}

/// One lane's access. The space is never generic.
#[derive(Clone, Copy)]
pub struct LaneAccess {
    pub space: Space,
    pub address: u64,
    pub bytes: u32,
    pub lane: usize,
}

impl LaneAccess {
    fn out_of_bounds(self) -> FaultKind {
        let LaneAccess {
            space,
            address,
            bytes,
            ..
        } = self;
        FaultKind::OutOfBounds {
            space,
            address,
            bytes,
        }
    }

    /// Keeps as many of a value's bytes as the access moves.
    #[inline]
    pub fn truncate(self, value: u128) -> u128 {
        value & u128::MAX >> (128 - 8 * self.bytes)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum AccessKind {
    Read,
    Write,
    Atomic,
}

/// An access that has been made, as the profile sees it.
#[derive(Clone, Copy)]
pub struct AccessRecord {
    pub access: LaneAccess,
    pub kind: AccessKind,
    /// The index of the step of its routine that made it.
    pub step: usize,
    /// True if a repeat made it. The step is then one of the repeat's body.
    pub is_repeated: bool,
}

/// Addresses that lie side by side on the host.
pub struct Region {
    pub addresses: Range<u64>,
    /// The host's address for the first of them.
    pub host: usize,
    /// True if another thread or process of the host may use them meanwhile.
    pub is_contended: bool,
}

/// Where the first byte of an access is kept.
enum Place<'a> {
    Global(&'a Buffer, usize),
    Shared(usize),
    Tensor(usize),
    RemoteShared(Remote),
    RemoteTensor(Remote),
    Local(usize),
    Constant { bank: usize, offset: usize },
}

impl<'a> Memory<'a> {
    pub fn new(launch: &'a Launch, global: &'a Global, rank: u32) -> Self {
        let bank_count = launch.constants.keys().last().map_or(0, |last| last + 1);
        let bank = |number| with_slack(launch.constants.get(&number).map_or(&[], Vec::as_slice));
        Memory {
            launch,
            global,
            is_alone: false,
            last_buffer: Cell::new(None),
            shared: with_slack(&launch.shared),
            tensor: Vec::new(),
            rank,
            others: Vec::new(),
            banks: (0..bank_count).map(bank).collect(),
            used_local: 0..0,
        }
    }

    pub fn start_block(&mut self) {
        let launch = self.launch;
        if !launch.shared.is_empty() {
            self.shared_mut().copy_from_slice(&launch.shared);
        }
        self.tensor.clear();
    }

    pub fn shared(&self) -> &[u8] {
        &self.shared[..self.launch.shared.len()]
    }

    pub fn shared_mut(&mut self) -> &mut [u8] {
        &mut self.shared[..self.launch.shared.len()]
    }

    /// Borrows another block's memories, or with a second call gives them back. Their bytes stay
    /// where they are, so that generated code can keep their address.
    pub fn swap_with(&mut self, other: &mut Memory) {
        self.others
            .resize(self.launch.cluster_blocks() as usize, Lent::default());
        let lent = &mut self.others[other.rank as usize];
        std::mem::swap(&mut lent.shared, &mut other.shared);
        std::mem::swap(&mut lent.tensor, &mut other.tensor);
    }

    /// Makes one warp's local memory.
    pub fn new_local(&self) -> Vec<u8> {
        let rows = self.launch.local_bytes as usize / 4 + SPARE_LOCAL_ROWS;
        vec![0; rows * LOCAL_ROW]
    }

    #[inline]
    pub fn clear_local(&self, local: &mut [u8]) {
        // Filling nothing, at an address that is not mapped, takes some processors very long.
        if !self.used_local.is_empty() {
            local[local_rows(&self.used_local)].fill(0);
        }
    }

    /// Describes an access, with a generic address resolved to its space.
    #[inline]
    pub fn resolve(&self, space: Space, address: u64, bytes: u32, lane: usize) -> LaneAccess {
        let (space, address) = self.launch.resolve_for(self.rank, space, address);
        LaneAccess {
            space,
            address,
            bytes,
            lane,
        }
    }

    #[inline]
    pub fn read(&self, access: LaneAccess, local: &[u8]) -> Result<u128, FaultKind> {
        let value = match self.place(access)? {
            Place::Global(buffer, offset) => return Ok(buffer.read(offset, access.bytes)),
            Place::Shared(offset) => first_sixteen(&self.shared[offset..]),
            Place::Tensor(offset) => read_tensor(&self.tensor, offset),
            Place::RemoteShared(at) => {
                first_sixteen(&self.others[at.rank].shared[at.offset as usize..])
            }
            Place::RemoteTensor(at) => {
                read_tensor(&self.others[at.rank].tensor, at.offset as usize)
            }
            Place::Constant { bank, offset } => first_sixteen(&self.banks[bank][offset..]),
            Place::Local(offset) => {
                let mut value = 0;
                for row in 0..access.bytes.div_ceil(4) as usize {
                    let word = first_sixteen(&local[offset + row * LOCAL_ROW..]) as u32;
                    value |= u128::from(word) << (32 * row);
                }
                value
            }
        };
        Ok(access.truncate(value))
    }

    /// Shared memory and its slack.
    #[inline]
    pub fn shared_words(&mut self) -> &mut [[u8; 4]] {
        self.shared.as_chunks_mut().0
    }

    /// The words and the addresses of the buffer that has an address, if nobody else uses it now
    /// and it starts at a multiple of 16.
    #[inline]
    #[expect(unsafe_code, reason = "it sees a buffer's cells as words")]
    pub fn own_words(&self, address: u64) -> Option<(&'a [AtomicU32], Range<u64>)> {
        let Place::Global(buffer, _) = self.global_place(address, 1)? else {
            return None;
        };
        if !self.is_alone || buffer.is_in_file() || !buffer.address.is_multiple_of(16) {
            return None;
        }
        let start = std::ptr::with_exposed_provenance(buffer.host_address());
        let count = (buffer.size as usize + Buffer::SLACK) / 4;
        // SAFETY: the buffer's atomic cells hold that many bytes from the start of a cell. No other
        // thread uses them, so accesses of different sizes do not race.
        let words = unsafe { std::slice::from_raw_parts(start, count) };
        Some((words, buffer.address..buffer.address + buffer.size))
    }

    /// Stores a value, and returns true.
    ///
    /// With `expected` it is a compare-and-swap: if another host thread has put anything else
    /// there, it stores nothing and returns false.
    #[inline]
    pub fn write(
        &mut self,
        access: LaneAccess,
        value: u128,
        expected: Option<u128>,
        local: &mut [u8],
    ) -> Result<bool, FaultKind> {
        let value = access.truncate(value);
        let bytes = &value.to_le_bytes()[..access.bytes as usize];
        match self.place(access)? {
            Place::Global(buffer, offset) => {
                let is_expected = |old| expected.is_none_or(|expected| old == expected);
                return Ok(buffer.write_if(offset, access.bytes, value, is_expected));
            }
            Place::Shared(offset) => self.shared[offset..][..bytes.len()].copy_from_slice(bytes),
            Place::Tensor(offset) => write_tensor(&mut self.tensor, offset, bytes),
            Place::RemoteTensor(at) => {
                write_tensor(&mut self.others[at.rank].tensor, at.offset as usize, bytes)
            }
            Place::RemoteShared(at) => {
                let shared = &mut self.others[at.rank].shared;
                shared[at.offset as usize..][..bytes.len()].copy_from_slice(bytes);
            }
            Place::Local(offset) => {
                self.use_local(access.address);
                for (row, word) in bytes.chunks(4).enumerate() {
                    local[offset + row * LOCAL_ROW..][..word.len()].copy_from_slice(word);
                }
            }
            Place::Constant { .. } => return Err(access.out_of_bounds()),
        }
        Ok(true)
    }

    /// Adds to memory atomically, and gives what was there.
    pub fn fetch_add(
        &mut self,
        access: LaneAccess,
        addend: u128,
        local: &mut [u8],
    ) -> Result<u128, FaultKind> {
        loop {
            let old = self.read(access, local)?;
            if self.write(access, old.wrapping_add(addend), Some(old), local)? {
                return Ok(old);
            }
        }
    }

    /// True if an access to global memory is to a buffer that another process may write.
    pub fn is_hosts_too(&self, access: LaneAccess) -> bool {
        let found = self.global.find(access.address, access.bytes.into());
        found.is_some_and(|(buffer, _)| buffer.is_in_file())
    }

    /// Widens [`Memory::used_local`] to hold these addresses.
    pub fn count_as_used(&mut self, local: Range<u64>) {
        let used = &self.used_local;
        if used.is_empty() {
            self.used_local = local;
        } else if !local.is_empty() {
            self.used_local = used.start.min(local.start)..used.end.max(local.end);
        }
    }

    /// The region round an access that does not fault, for generated code to use unchecked.
    ///
    /// A region starts at a multiple of 16, since generated code tests alignment from there. Slack
    /// follows it, except in local memory, which is given as if a warp's were at host address 1.
    pub fn region(&mut self, access: LaneAccess) -> Option<Region> {
        match self.place(access).ok()? {
            Place::Global(buffer, offset) => {
                let skipped = buffer.address.wrapping_neg() % 16;
                (skipped <= offset as u64).then(|| Region {
                    addresses: buffer.address + skipped..buffer.address + buffer.size,
                    host: buffer.host_address() + skipped as usize,
                    is_contended: !self.is_alone || buffer.is_in_file(),
                })
            }
            Place::Shared(_) => Some(Region {
                addresses: 0..self.launch.shared.len() as u64,
                host: self.shared.as_mut_ptr().expose_provenance(),
                is_contended: false,
            }),
            // It moves when it is first stored to.
            Place::Tensor(_) => None,
            // Its block may end at any time.
            Place::RemoteShared(_) | Place::RemoteTensor(_) => None,
            Place::Constant { bank, .. } => {
                let bank_start = (bank as u64) << 32;
                let bank_end = bank_start + self.bank_size(bank) as u64;
                let known = known_constants(self.launch, access.address);
                let start = known.start.max(bank_start).next_multiple_of(16);
                let bank_host = self.banks[bank].as_mut_ptr().expose_provenance();
                (start <= access.address).then(|| Region {
                    addresses: start..known.end.min(bank_end),
                    host: bank_host + (start - bank_start) as usize,
                    is_contended: false,
                })
            }
            Place::Local(_) => {
                self.use_local(access.address);
                Some(Region {
                    addresses: self.used_local.clone(),
                    host: 1 + self.used_local.start as usize * LANES,
                    is_contended: false,
                })
            }
        }
    }

    #[inline]
    fn place(&self, access: LaneAccess) -> Result<Place<'a>, FaultKind> {
        let LaneAccess {
            space,
            address,
            bytes,
            lane,
        } = access;
        if address as u32 & (bytes - 1) != 0 {
            return Err(FaultKind::Misaligned {
                space,
                address,
                bytes,
            });
        }
        let place = match space {
            Space::Global | Space::Generic => self.global_place(address, bytes),
            Space::Shared => within(address, bytes, self.launch.shared.len()).map(Place::Shared),
            Space::Tensor => {
                within(address, bytes, Space::TENSOR_BYTES as usize).map(Place::Tensor)
            }
            Space::Local => within(address, bytes, self.launch.local_bytes as usize)
                .map(|offset| Place::Local(offset / 4 * LOCAL_ROW + 4 * lane + offset % 4)),
            Space::Constant => {
                let bank = (address >> 32) as usize;
                let offset = within(address & 0xffff_ffff, bytes, self.bank_size(bank));
                if offset.is_some() && !are_constants_known(self.launch, address, bytes) {
                    return Err(FaultKind::UnknownConstant { address });
                }
                offset.map(|offset| Place::Constant { bank, offset })
            }
        };
        match place {
            Some(place) => Ok(place),
            None => self.remote_place(access),
        }
    }

    /// The place of an access that lies in none of the block's own memories.
    #[cold]
    fn remote_place(&self, access: LaneAccess) -> Result<Place<'a>, FaultKind> {
        let at = Remote::at(access.address).filter(|_| self.launch.cluster_blocks() > 1);
        let (at, place, size) = match (access.space, at) {
            (Space::Shared, Some(at)) => (at, Place::RemoteShared(at), self.launch.shared.len()),
            (Space::Tensor, Some(at)) => {
                (at, Place::RemoteTensor(at), Space::TENSOR_BYTES as usize)
            }
            _ => return Err(access.out_of_bounds()),
        };
        let lent = self.others.get(at.rank);
        let is_live = lent.is_some_and(|lent| !lent.shared.is_empty());
        if is_live && within(at.offset, access.bytes, size).is_some() {
            return Ok(place);
        }
        Err(FaultKind::OutOfCluster {
            space: access.space,
            rank: at.rank,
            offset: at.offset,
            bytes: access.bytes,
        })
    }

    #[inline]
    fn global_place(&self, address: u64, bytes: u32) -> Option<Place<'a>> {
        if let Some(buffer) = self.last_buffer.get()
            && let Some(offset) = within(
                address.wrapping_sub(buffer.address),
                bytes,
                buffer.size as usize,
            )
        {
            return Some(Place::Global(buffer, offset));
        }
        let (buffer, offset) = self.global.find(address, bytes.into())?;
        self.last_buffer.set(Some(buffer));
        Some(Place::Global(buffer, offset))
    }

    #[inline]
    fn bank_size(&self, bank: usize) -> usize {
        self.banks
            .get(bank)
            .map_or(0, |bytes| bytes.len() - Buffer::SLACK)
    }

    fn use_local(&mut self, address: u64) {
        let start = address / LOCAL_PIECE * LOCAL_PIECE;
        let end = (start + LOCAL_PIECE).min(self.launch.local_bytes.into());
        self.count_as_used(start..end);
    }
}

/// True if none of these bytes of constant memory is one that the spec has no value for.
pub fn are_constants_known(launch: &Launch, address: u64, bytes: u32) -> bool {
    known_constants(launch, address).end >= address + u64::from(bytes)
}

/// The known stretch of constant memory round an address. If the byte there is unknown, the stretch
/// ends at or before it.
fn known_constants(launch: &Launch, address: u64) -> Range<u64> {
    let unknown = &launch.unknown_constants;
    let next = unknown.partition_point(|range| range.end <= address);
    let start = unknown[..next].last().map_or(0, |range| range.end);
    let end = unknown.get(next).map_or(u64::MAX, |range| range.start);
    start..end
}

/// The bytes of a warp's local memory that hold these addresses, for all its lanes.
pub fn local_rows(addresses: &Range<u64>) -> Range<usize> {
    let first = addresses.start as usize / 4;
    let end = addresses.end.div_ceil(4) as usize;
    first * LOCAL_ROW..end * LOCAL_ROW
}

/// Gives the offset if that many bytes from it fit in `size`.
#[inline(always)]
fn within(offset: u64, bytes: u32, size: usize) -> Option<usize> {
    let end_of_offsets = (size as u64 + 1).saturating_sub(bytes.into());
    (offset < end_of_offsets).then_some(offset as usize)
}

#[inline(always)]
fn first_sixteen(bytes: &[u8]) -> u128 {
    u128::from_le_bytes(*bytes.first_chunk().expect("slack follows every space"))
}

#[inline(always)]
fn read_tensor(tensor: &[u8], offset: usize) -> u128 {
    if tensor.is_empty() {
        return 0;
    }
    first_sixteen(&tensor[offset..])
}

#[inline(always)]
fn write_tensor(tensor: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    tensor.resize(Space::TENSOR_BYTES as usize + Buffer::SLACK, 0);
    tensor[offset..][..bytes.len()].copy_from_slice(bytes);
}

fn with_slack(bytes: &[u8]) -> Vec<u8> {
    [bytes, &[0; Buffer::SLACK]].concat()
}
