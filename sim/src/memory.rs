//! A warp's loads and stores, checked for alignment and bounds.

use sassure_lang::ir::{LANES, Space};
use sassure_semantics::{Buffer, FaultKind, Global, Launch};

use crate::frame::{Frame, lanes};
use crate::ops::Access;

/// What a block's warps share.
pub struct Memory<'a> {
    launch: &'a Launch,
    global: &'a Global,
    initial_shared: Vec<u32>,
    shared: Vec<u32>,
    /// By bank.
    constants: Vec<(usize, Vec<u32>)>,
}

type Faulted = (FaultKind, usize);

fn to_words(bytes: &[u8]) -> Vec<u32> {
    let mut words = vec![0; bytes.len().div_ceil(4)];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    words.into_iter().map(u32::from_le).collect()
}

impl<'a> Memory<'a> {
    pub fn new(launch: &'a Launch, global: &'a Global) -> Self {
        let banks = launch.constants.keys().last().map_or(0, |last| last + 1);
        let bank = |number| {
            launch.constants.get(&number).map_or((0, Vec::new()), |bytes| (bytes.len(), to_words(bytes)))
        };
        let (initial_shared, constants) = (to_words(&launch.shared), (0..banks).map(bank).collect());
        Memory { launch, global, initial_shared, shared: Vec::new(), constants }
    }

    pub fn start_block(&mut self) {
        self.shared.clone_from(&self.initial_shared);
    }

    /// `local` holds the warp's local memory, with the lanes' words interleaved.
    #[inline]
    pub fn load(&self, access: &Access, mask: u32, frame: &mut Frame, local: &[u32]) -> Result<(), Faulted> {
        match access.space {
            Space::Global | Space::Generic => {
                let locate = locate_global(self.global, access);
                load(access, mask, frame, locate, |buffer: &Buffer, word, _| buffer.read(4 * word, 4) as u32)
            }
            Space::Shared => {
                load(access, mask, frame, within(self.launch.shared.len(), access), |(), word, _| {
                    self.shared[word]
                })
            }
            Space::Local => {
                let locate = within(self.launch.local_bytes as usize, access);
                load(access, mask, frame, locate, |(), word, lane| local[word * LANES + lane])
            }
            Space::Constant => {
                let locate = |address: u64| {
                    let (size, words) = self.constants.get((address >> 32) as usize)?;
                    Some((words, within(*size, access)(address & 0xffff_ffff)?.1))
                };
                load(access, mask, frame, locate, |words: &Vec<u32>, word, _| words[word])
            }
        }
    }

    #[inline]
    pub fn store(
        &mut self,
        access: &Access,
        mask: u32,
        frame: &Frame,
        local: &mut [u32],
    ) -> Result<(), Faulted> {
        match access.space {
            Space::Global | Space::Generic => {
                store(access, mask, frame, locate_global(self.global, access), |buffer, word, _, patch| {
                    buffer.write(4 * word, 4, patch.on(buffer.read(4 * word, 4) as u32).into());
                })
            }
            Space::Shared => {
                store(access, mask, frame, within(self.launch.shared.len(), access), |(), word, _, patch| {
                    self.shared[word] = patch.on(self.shared[word]);
                })
            }
            Space::Local => store(
                access,
                mask,
                frame,
                within(self.launch.local_bytes as usize, access),
                |(), word, lane, patch| {
                    local[word * LANES + lane] = patch.on(local[word * LANES + lane]);
                },
            ),
            Space::Constant => unreachable!("the language refuses a store to constant memory"),
        }
    }
}

/// New bits for part of a word.
#[derive(Clone, Copy)]
struct Patch {
    kept: u32,
    bits: u32,
}

impl Patch {
    fn on(self, old: u32) -> u32 {
        old & self.kept | self.bits
    }
}

fn within(size: usize, access: &Access) -> impl Fn(u64) -> Option<((), usize)> + use<> {
    let starts = (size as u64 + 1).saturating_sub(access.bytes.into());
    move |address| (address < starts).then_some(((), address as usize))
}

/// Neighbouring lanes nearly always use one buffer, so the last is tried first.
fn locate_global<'g>(
    global: &'g Global,
    access: &Access,
) -> impl FnMut(u64) -> Option<(&'g Buffer, usize)> + use<'g> {
    let (bytes, mut last) = (u64::from(access.bytes), None::<&Buffer>);
    move |address| match last {
        Some(buffer) if address.wrapping_sub(buffer.address) <= buffer.size - bytes => {
            Some((buffer, (address - buffer.address) as usize))
        }
        _ => global.find(address, bytes).inspect(|(buffer, _)| last = Some(buffer)),
    }
}

#[inline(always)]
fn checked<Home>(
    access: &Access,
    frame: &Frame,
    lane: usize,
    locate: &mut impl FnMut(u64) -> Option<(Home, usize)>,
) -> Result<(Home, usize), Faulted> {
    let Access { space, bytes, address: [low, high], .. } = *access;
    let address = u64::from(frame.word(high).0[lane]) << 32 | u64::from(frame.word(low).0[lane]);
    if address as u32 & (bytes - 1) != 0 {
        return Err((FaultKind::Misaligned { space, address, bytes }, lane));
    }
    locate(address).ok_or((FaultKind::OutOfBounds { space, address, bytes }, lane))
}

#[inline(always)]
fn load<Home: Copy>(
    access: &Access,
    mask: u32,
    frame: &mut Frame,
    mut locate: impl FnMut(u64) -> Option<(Home, usize)>,
    read: impl Fn(Home, usize, usize) -> u32,
) -> Result<(), Faulted> {
    let wanted = !u32::MAX.unbounded_shl(8 * access.bytes);
    for lane in lanes(mask) {
        let (home, offset) = checked(access, frame, lane, &mut locate)?;
        for (index, &limb) in access.data.iter().enumerate() {
            frame.words[limb as usize].0[lane] =
                read(home, offset / 4 + index, lane) >> (offset % 4 * 8) & wanted;
        }
    }
    Ok(())
}

#[inline(always)]
fn store<Home: Copy>(
    access: &Access,
    mask: u32,
    frame: &Frame,
    mut locate: impl FnMut(u64) -> Option<(Home, usize)>,
    mut write: impl FnMut(Home, usize, usize, Patch),
) -> Result<(), Faulted> {
    let changed = !u32::MAX.unbounded_shl(8 * access.bytes);
    for lane in lanes(mask) {
        let (home, offset) = checked(access, frame, lane, &mut locate)?;
        let shift = offset % 4 * 8;
        for (index, &limb) in access.data.iter().enumerate() {
            let patch = Patch { kept: !(changed << shift), bits: frame.word(limb).0[lane] << shift };
            write(home, offset / 4 + index, lane, patch);
        }
    }
    Ok(())
}
