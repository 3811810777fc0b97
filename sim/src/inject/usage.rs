//! What the run with no fault reads and writes between checkpoints, and so what matters at each.

use sassure_lang::ir::Space;

use super::machine::Stepped;
use crate::frame::{Frame, Slot};
use crate::grid::Grid;
use crate::interpret::{Touched, Use};
use crate::ops::{Kind, Program, Role};

/// The slots that hold registers, and whether each is a bit.
pub fn register_slots(program: &Program) -> Vec<(bool, Slot)> {
    let of = |is_bit: bool, roles: &[Role]| {
        let registers = (0..).zip(roles).filter(|(_, role)| matches!(role, Role::Register { .. }));
        Vec::from_iter(registers.map(|(slot, _)| (is_bit, slot)))
    };
    [of(false, &program.word_roles), of(true, &program.bit_roles)].concat()
}

/// A block's state as masks: the lanes of each warp's [`register_slots`], and then the bytes of shared memory.
pub type Masks = Vec<u32>;

/// What one instruction does with registers, by their indices among the slots.
struct Footprint {
    /// With whether it may be in lanes that are not running.
    reads: Vec<(usize, bool)>,
    /// In all its active lanes.
    writes: Vec<usize>,
}

pub struct Usage {
    footprints: Vec<Footprint>,
    slots: usize,
    /// Where shared memory starts among the masks.
    shared: usize,
    /// Since the last checkpoint: what was read before it was written, and what was written.
    read_first: Masks,
    written: Masks,
    earlier: Vec<[Masks; 2]>,
    /// By buffer and cell of global memory, how many checkpoints came before its last use.
    pub last_uses: Vec<Vec<u16>>,
}

impl Usage {
    pub fn new(grid: &Grid) -> Usage {
        let (program, slots) = (&grid.program, register_slots(&grid.program));
        let footprints = program.routines.iter().map(|routine| {
            let crosses_lanes = routine.ops().any(|op| matches!(op.kind, Kind::Gather | Kind::Broadcast));
            let mut reads = Vec::new();
            routine.for_each_source(|is_bit, slot| {
                let role = if is_bit { &program.bit_roles } else { &program.word_roles }[slot as usize];
                let index = slots.binary_search(&(is_bit, slot));
                reads.extend(index.map(|index| (index, crosses_lanes || role.is_uniform())));
            });
            reads.sort_unstable();
            reads.dedup();
            let certain = routine.finish.iter().filter(|op| op.kind.is_write() && op.from[0] == Frame::TRUE);
            let writes = certain.filter_map(|op| slots.binary_search(&(op.kind.gives_bit(), op.into)).ok());
            Footprint { reads, writes: writes.collect() }
        });
        let shared = grid.launch.warps_per_block() * slots.len();
        let none = vec![0; shared + grid.launch.shared.len().div_ceil(32)];
        Usage {
            footprints: footprints.collect(),
            slots: slots.len(),
            shared,
            read_first: none.clone(),
            written: none,
            earlier: Vec::new(),
            last_uses: grid.global.buffers().iter().map(|buffer| vec![0; buffer.cell_count()]).collect(),
        }
    }

    /// Nothing of one block's state reaches the next.
    pub fn start_block(&mut self) {
        self.written.fill(u32::MAX);
    }

    pub fn note_registers(&mut self, stepped: &Stepped) {
        let (Footprint { reads, writes }, first) = (&self.footprints[stepped.pc], stepped.warp * self.slots);
        for &(index, is_anywhere) in reads {
            let lanes = if is_anywhere { u32::MAX } else { stepped.running };
            self.read_first[first + index] |= lanes & !self.written[first + index];
        }
        writes.iter().for_each(|index| self.written[first + index] |= stepped.active);
    }

    pub fn note_access(&mut self, grid: &Grid, Touched { touch, usage, .. }: Touched) {
        match touch.space {
            Space::Shared => {
                let index = self.shared + touch.address as usize / 32;
                let bytes = ((1 << touch.bytes) - 1) << (touch.address % 32);
                match usage {
                    Use::Write => self.written[index] |= bytes,
                    _ => self.read_first[index] |= bytes & !self.written[index],
                }
            }
            Space::Global => {
                let buffers = grid.global.buffers();
                let buffer = buffers.partition_point(|buffer| buffer.address <= touch.address) - 1;
                let cell = (touch.address / 16 - buffers[buffer].address / 16) as usize;
                self.last_uses[buffer][cell] = self.earlier.len() as u16;
            }
            _ => {}
        }
    }

    pub fn pass_checkpoint(&mut self) {
        let taken = [&mut self.read_first, &mut self.written]
            .map(|masks| std::mem::replace(masks, vec![0; masks.len()]));
        self.earlier.push(taken);
    }

    /// For each checkpoint, what the run will read before it writes it.
    pub fn take_liveness(&mut self) -> Vec<Masks> {
        self.pass_checkpoint();
        let mut live = vec![0; self.written.len()];
        let backwards = self.earlier.drain(1..).rev().map(|[read_first, written]| {
            for ((live, read_first), written) in live.iter_mut().zip(read_first).zip(written) {
                *live = read_first | *live & !written;
            }
            live.clone()
        });
        Vec::from_iter(backwards).into_iter().rev().collect()
    }
}
