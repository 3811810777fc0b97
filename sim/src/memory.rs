//! What a block's warps can reach, with every access checked for alignment and bounds.

use std::cell::Cell;
use std::ops::Range;

use sassure_lang::ir::{LANES, Space};
use sassure_semantics::{Buffer, FaultKind, Global, Launch};

/// Local memory is laid out word by word, with the lanes side by side.
pub const LOCAL_ROW: usize = 4 * LANES;

pub struct Memory<'a> {
    pub launch: &'a Launch,
    global: &'a Global,
    /// Neighbouring accesses nearly always use one buffer, so the last is tried first.
    last: Cell<Option<&'a Buffer>>,
    /// This and each bank have a buffer's slack at their ends.
    shared: Vec<u8>,
    banks: Vec<Vec<u8>>,
    /// The local addresses that any thread has used so far. Only these need clearing for a new block.
    pub used_local: Range<u64>,
}

/// One thread's access to one space.
#[derive(Clone, Copy)]
pub struct Touch {
    pub space: Space,
    pub address: u64,
    pub bytes: u32,
    pub lane: usize,
}

/// Addresses that lie side by side on the host.
pub struct Region {
    pub addresses: Range<u64>,
    pub host: usize,
}

enum Place<'a> {
    Global(&'a Buffer, usize),
    Shared(usize),
    Local(usize),
    Constant(usize, usize),
}

fn padded(bytes: &[u8]) -> Vec<u8> {
    [bytes, &[0; Buffer::SLACK]].concat()
}

/// Where these local addresses lie in a warp's local memory.
pub fn local_rows(addresses: &Range<u64>) -> Range<usize> {
    addresses.start as usize / 4 * LOCAL_ROW..addresses.end.div_ceil(4) as usize * LOCAL_ROW
}

impl<'a> Memory<'a> {
    pub fn new(launch: &'a Launch, global: &'a Global) -> Self {
        let count = launch.constants.keys().last().map_or(0, |last| last + 1);
        let banks =
            (0..count).map(|bank| padded(launch.constants.get(&bank).map_or(&[], |bytes| bytes))).collect();
        Memory {
            launch,
            global,
            last: Cell::new(None),
            shared: padded(&launch.shared),
            banks,
            used_local: 0..0,
        }
    }

    pub fn start_block(&mut self) {
        self.shared[..self.launch.shared.len()].copy_from_slice(&self.launch.shared);
    }

    pub fn shared(&mut self) -> &mut [u8] {
        &mut self.shared[..self.launch.shared.len()]
    }

    /// A warp's local memory, with rows to spare for generated code.
    pub fn new_local(&self) -> Vec<u8> {
        vec![0; (self.launch.local_bytes as usize / 4 + 8) * LOCAL_ROW]
    }

    pub fn clear_local(&self, local: &mut [u8]) {
        local[local_rows(&self.used_local)].fill(0);
    }

    #[inline]
    pub fn touch(&self, space: Space, address: u64, bytes: u32, lane: usize) -> Touch {
        let (space, address) = self.launch.resolve(space, address);
        Touch { space, address, bytes, lane }
    }

    #[inline]
    fn place(&self, Touch { space, address, bytes, lane }: Touch) -> Result<Place<'a>, FaultKind> {
        if address as u32 & (bytes - 1) != 0 {
            return Err(FaultKind::Misaligned { space, address, bytes });
        }
        let within = |offset: u64, size: usize| {
            (offset < (size as u64 + 1).saturating_sub(bytes.into())).then_some(offset as usize)
        };
        let place = match space {
            Space::Global | Space::Generic => {
                let again = |buffer: &'a Buffer| {
                    Some((buffer, within(address.wrapping_sub(buffer.address), buffer.size as usize)?))
                };
                let found =
                    self.last.get().and_then(again).or_else(|| self.global.find(address, bytes.into()));
                self.last.set(found.map(|(buffer, _)| buffer));
                found.map(|(buffer, offset)| Place::Global(buffer, offset))
            }
            Space::Shared => within(address, self.launch.shared.len()).map(Place::Shared),
            Space::Local => within(address, self.launch.local_bytes as usize)
                .map(|offset| Place::Local(offset / 4 * LOCAL_ROW + 4 * lane + offset % 4)),
            Space::Constant => {
                let bank = (address >> 32) as usize;
                let size = self.banks.get(bank).map_or(0, |bank| bank.len() - Buffer::SLACK);
                within(address & 0xffff_ffff, size).map(|offset| Place::Constant(bank, offset))
            }
        };
        place.ok_or(FaultKind::OutOfBounds { space, address, bytes })
    }

    #[inline]
    pub fn read(&self, touch: Touch, local: &[u8]) -> Result<u128, FaultKind> {
        let sixteen = |bytes: &[u8]| u128::from_le_bytes(*bytes.first_chunk().expect("there is slack"));
        let value = match self.place(touch)? {
            Place::Global(buffer, offset) => return Ok(buffer.read(offset, touch.bytes)),
            Place::Shared(offset) => sixteen(&self.shared[offset..]),
            Place::Constant(bank, offset) => sixteen(&self.banks[bank][offset..]),
            Place::Local(offset) => (0..touch.bytes.div_ceil(4) as usize).fold(0, |value, word| {
                value | u128::from(sixteen(&local[offset + word * LOCAL_ROW..]) as u32) << (32 * word)
            }),
        };
        Ok(value & u128::MAX >> (128 - 8 * touch.bytes))
    }

    /// With `expected`, it writes nothing and gives false if another host thread has changed what is there.
    #[inline]
    pub fn write(
        &mut self,
        touch: Touch,
        value: u128,
        expected: Option<u128>,
        local: &mut [u8],
    ) -> Result<bool, FaultKind> {
        let value = value & u128::MAX >> (128 - 8 * touch.bytes);
        let bytes = &value.to_le_bytes()[..touch.bytes as usize];
        match self.place(touch)? {
            Place::Global(buffer, offset) => {
                return Ok(buffer.write_if(offset, touch.bytes, value, |old| {
                    expected.is_none_or(|expected| old == expected)
                }));
            }
            Place::Shared(offset) => self.shared[offset..][..bytes.len()].copy_from_slice(bytes),
            Place::Local(offset) => {
                self.use_local(touch);
                for (word, part) in bytes.chunks(4).enumerate() {
                    local[offset + word * LOCAL_ROW..][..part.len()].copy_from_slice(part);
                }
            }
            Place::Constant(..) => {
                return Err(FaultKind::OutOfBounds {
                    space: touch.space,
                    address: touch.address,
                    bytes: touch.bytes,
                });
            }
        }
        Ok(true)
    }

    /// Gives what was there.
    pub fn fetch_add(&mut self, touch: Touch, addend: u128, local: &mut [u8]) -> Result<u128, FaultKind> {
        loop {
            let old = self.read(touch, local)?;
            if self.write(touch, old.wrapping_add(addend), Some(old), local)? {
                return Ok(old);
            }
        }
    }

    fn use_local(&mut self, Touch { address, .. }: Touch) {
        let start = address & !63;
        self.count_as_used(start..(start + 64).min(self.launch.local_bytes.into()));
    }

    pub fn count_as_used(&mut self, local: Range<u64>) {
        let used = &self.used_local;
        if used.is_empty() {
            self.used_local = local;
        } else if !local.is_empty() {
            self.used_local = used.start.min(local.start)..used.end.max(local.end);
        }
    }

    /// What lies round an access, in its own space, if it does not fault. Slack follows the region, but
    /// for local memory, which is given as if a warp's were at host address 1.
    pub fn region(&mut self, touch: Touch) -> Option<Region> {
        let host = |bytes: &mut Vec<u8>| bytes.as_mut_ptr().expose_provenance();
        let (start, size, host) = match self.place(touch).ok()? {
            Place::Global(buffer, offset) => {
                // Generated code tests alignment from the region's start.
                let skipped =
                    Some(buffer.address.wrapping_neg() % 16).filter(|&skipped| skipped <= offset as u64)?;
                (buffer.address + skipped, buffer.size - skipped, buffer.host_address() + skipped as usize)
            }
            Place::Shared(_) => (0, self.launch.shared.len() as u64, host(&mut self.shared)),
            Place::Constant(bank, _) => (
                (bank as u64) << 32,
                (self.banks[bank].len() - Buffer::SLACK) as u64,
                host(&mut self.banks[bank]),
            ),
            Place::Local(_) => {
                self.use_local(touch);
                let Range { start, end } = self.used_local;
                (start, end - start, 1 + start as usize * LANES)
            }
        };
        Some(Region { addresses: start..start + size, host })
    }
}
