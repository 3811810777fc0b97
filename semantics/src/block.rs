//! All that a warp can reach besides itself, and its loads and stores there, a byte at a time.

use std::collections::BTreeMap;

use sassure_lang::Isa;
use sassure_lang::ir::{Looseness, Space};
use sassure_runtime::{FaultKind, Global, Host, Launch, Remote};

use crate::warp::Thread;

pub struct Block<'a> {
    pub isa: &'a Isa,
    pub launch: &'a Launch,
    pub global: &'a Global,
    pub host: &'a Host,
    /// The block's index in the grid.
    pub index: [u32; 3],
    /// Its place in its cluster.
    pub rank: u32,
    pub own: Memories,
    /// By rank, what the cluster's other live blocks have lent to it.
    pub others: Vec<Option<Memories>>,
    /// What it has printed so far.
    pub output: Vec<u8>,
    pub departure: Option<Departure<'a>>,
}

/// What a machine gives where the spec does not know, from the kind of result, the spec's value and
/// its width.
pub type Departure<'a> = &'a dyn Fn(Looseness, u128, u32) -> u128;

/// The memories of a block that its whole cluster can reach.
#[derive(Default)]
pub struct Memories {
    pub shared: Vec<u8>,
    /// The bytes of the tensor space that have been stored.
    pub tensor: BTreeMap<u64, u8>,
}

/// Some bytes of one space, which is never generic.
#[derive(Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub address: u64,
    pub bytes: u32,
}

impl Access {
    pub fn misaligned(self) -> FaultKind {
        let Access {
            space,
            address,
            bytes,
        } = self;
        FaultKind::Misaligned {
            space,
            address,
            bytes,
        }
    }

    fn out_of_bounds(self) -> FaultKind {
        let Access {
            space,
            address,
            bytes,
        } = self;
        FaultKind::OutOfBounds {
            space,
            address,
            bytes,
        }
    }

    /// The address of each byte. The access must be known to be in bounds.
    pub fn addresses(self) -> impl Iterator<Item = u64> {
        (0..u64::from(self.bytes)).map(move |index| self.address + index)
    }
}

impl<'a> Block<'a> {
    /// The first block of a launch, before it has run.
    pub fn first(isa: &'a Isa, launch: &'a Launch, global: &'a Global, host: &'a Host) -> Self {
        Block {
            isa,
            launch,
            global,
            host,
            index: [0; 3],
            rank: 0,
            own: Memories {
                shared: launch.shared.clone(),
                tensor: BTreeMap::new(),
            },
            others: Vec::new(),
            output: Vec::new(),
            departure: None,
        }
    }

    /// Describes an access, with a generic address resolved to its space.
    pub fn resolve(&self, space: Space, address: u64, bytes: u32) -> Access {
        let (space, address) = self.launch.resolve_for(self.rank, space, address);
        Access {
            space,
            address,
            bytes,
        }
    }

    pub fn load(&self, thread: &Thread, access: Access) -> Result<u128, FaultKind> {
        self.check(access)?;
        let mut bytes = [0; 16];
        for (byte, address) in bytes.iter_mut().zip(access.addresses()) {
            *byte = match access.space {
                Space::Global | Space::Generic => {
                    let (buffer, offset) = self.global.find(address, 1).expect("it was checked");
                    buffer.read(offset, 1) as u8
                }
                Space::Shared => {
                    let (memories, offset) = self.holder(address);
                    memories.shared[offset as usize]
                }
                Space::Tensor => {
                    let (memories, offset) = self.holder(address);
                    memories.tensor.get(&offset).copied().unwrap_or(0)
                }
                Space::Local => thread.local.get(&address).copied().unwrap_or(0),
                Space::Constant => self.bank_at(address)[address as u32 as usize],
            };
        }
        Ok(u128::from_le_bytes(bytes))
    }

    pub fn store(
        &mut self,
        thread: &mut Thread,
        access: Access,
        value: u128,
    ) -> Result<(), FaultKind> {
        self.check(access)?;
        for (address, byte) in access.addresses().zip(value.to_le_bytes()) {
            match access.space {
                Space::Global | Space::Generic => {
                    let (buffer, offset) = self.global.find(address, 1).expect("it was checked");
                    buffer.write(offset, 1, byte.into());
                }
                Space::Shared => {
                    let (memories, offset) = self.holder_mut(address);
                    memories.shared[offset as usize] = byte;
                }
                Space::Tensor => {
                    let (memories, offset) = self.holder_mut(address);
                    memories.tensor.insert(offset, byte);
                }
                Space::Local => {
                    thread.local.insert(address, byte);
                }
                Space::Constant => return Err(access.out_of_bounds()),
            }
        }
        Ok(())
    }

    fn check(&self, access: Access) -> Result<(), FaultKind> {
        let Access {
            space,
            address,
            bytes,
        } = access;
        if !address.is_multiple_of(bytes.into()) {
            return Err(access.misaligned());
        }
        let fits =
            |offset: u64, size: usize| u128::from(offset) + u128::from(bytes) <= size as u128;
        let fits_in_block = |offset: u64| match space {
            Space::Shared => fits(offset, self.own.shared.len()),
            _ => fits(offset, Space::TENSOR_BYTES as usize),
        };
        if matches!(space, Space::Shared | Space::Tensor)
            && self.launch.cluster_blocks() > 1
            && let Some(Remote { rank, offset }) = Remote::at(address)
        {
            return match self.others.get(rank) {
                Some(Some(_)) if fits_in_block(offset) => Ok(()),
                _ => Err(FaultKind::OutOfCluster {
                    space,
                    rank,
                    offset,
                    bytes,
                }),
            };
        }
        let is_inside = match space {
            Space::Global | Space::Generic => self.global.find(address, bytes.into()).is_some(),
            Space::Shared | Space::Tensor => fits_in_block(address),
            Space::Local => fits(address, self.launch.local_bytes as usize),
            Space::Constant => fits(address & 0xffff_ffff, self.bank_at(address).len()),
        };
        if !is_inside {
            return Err(access.out_of_bounds());
        }
        let unknown = &self.launch.unknown_constants;
        let is_unknown = |byte: u64| unknown.iter().any(|range| range.contains(&byte));
        if space == Space::Constant && access.addresses().any(is_unknown) {
            return Err(FaultKind::UnknownConstant { address });
        }
        Ok(())
    }

    /// The memories of the block that a checked address names, and the offset in them.
    fn holder(&self, address: u64) -> (&Memories, u64) {
        match Remote::at(address) {
            Some(at) => (
                self.others[at.rank].as_ref().expect("it was checked"),
                at.offset,
            ),
            None => (&self.own, address),
        }
    }

    fn holder_mut(&mut self, address: u64) -> (&mut Memories, u64) {
        match Remote::at(address) {
            Some(at) => (
                self.others[at.rank].as_mut().expect("it was checked"),
                at.offset,
            ),
            None => (&mut self.own, address),
        }
    }

    /// The constant bank that the high word of an address names. One that is missing is empty.
    fn bank_at(&self, address: u64) -> &[u8] {
        let bank = self.launch.constants.get(&((address >> 32) as u32));
        bank.map_or(&[], Vec::as_slice)
    }
}
