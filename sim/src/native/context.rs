//! The memory that generated code works in, one for each host thread, and the call into that code.
//!
//! Scratch cells lie below the header, and constants and caches above it.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use sassure_semantics::FaultKind;

use super::Native;
use super::slow::{self, Environment};
use crate::memory::Memory;
use crate::schedule::Choice;
use crate::warp::Warp;

/// One vector: a word for each lane of a quarter.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Eight(pub [u32; 8]);

/// The offset of a vector from the header.
pub type Cell = i32;

pub const CELL: i32 = size_of::<Eight>() as i32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// What the running lanes may still execute before the step limit. At `turn_mark` or less their turn is over.
    pub budget: u64,
    pub turn_mark: u64,
    pub local: usize,
    pub environment: usize,
    pub running: u32,
    pub floor: u32,
    pub ceiling: u32,
    pub has_diverged: u32,
    /// The processor's control word for each rounding.
    pub roundings: [u32; 4],
    /// The lanes that take a branch which others do not, and where it goes.
    pub taken: u32,
    pub target: u32,
    pub has_failed: u32,
    /// For the slow path: the quarter's lanes that take part, and their bases' low and high words.
    pub mask: u32,
    padding: [u32; 4],
    pub base: [Eight; 2],
    pub saved: [Eight; 16],
    /// For each mask of eight lanes, all ones in those lanes.
    pub spread: [Eight; 256],
}

/// The offset of a field of the header.
macro_rules! field {
    ($name:ident) => {
        std::mem::offset_of!($crate::native::context::Header, $name) as i32
    };
}
pub(super) use field;

/// Why generated code leaves. It gives this above an instruction's index.
#[derive(Clone, Copy)]
pub enum Reason {
    Before,
    JumpedBack,
    Split,
    Fault,
}

pub enum Left {
    /// The running lanes stand at this instruction.
    Before(u32),
    /// The same, just after a jump back, where the scheduler may have other plans.
    JumpedBack(u32),
    /// Only the `taken` lanes took the branch `at`.
    Split {
        at: u32,
        taken: u32,
        target: u32,
    },
    Fault {
        at: u32,
        kind: FaultKind,
        lane: usize,
    },
}

/// Gives out cells while code is generated.
pub struct Cells {
    lasting: Vec<Eight>,
    constants: FxHashMap<[u32; 8], Cell>,
    /// Those that the current segment has, and the most that any has had.
    scratch: i32,
    most_scratch: i32,
}

impl Cells {
    pub fn new() -> Cells {
        let mut header = Header::zeroed();
        header.roundings = [0x1f80, 0x3f80, 0x5f80, 0x7f80];
        header.spread = std::array::from_fn(|mask| {
            Eight(std::array::from_fn(|lane| (mask as u32 >> lane & 1).wrapping_neg()))
        });
        let lasting = bytemuck::cast_slice(std::slice::from_ref(&header)).to_vec();
        Cells { lasting, constants: FxHashMap::default(), scratch: 0, most_scratch: 0 }
    }

    /// The first of some cells that start as zeros.
    pub fn lasting(&mut self, count: usize) -> Cell {
        let first = self.lasting.len();
        self.lasting.resize(first + count, Eight::zeroed());
        first as i32 * CELL
    }

    /// Gives a lasting cell its first words.
    pub fn set(&mut self, cell: Cell, words: [u32; 2]) {
        self.lasting[(cell / CELL) as usize].0[..2].copy_from_slice(&words);
    }

    pub fn vector(&mut self, words: [u32; 8]) -> Cell {
        *self.constants.entry(words).or_insert_with(|| {
            self.lasting.push(Eight(words));
            (self.lasting.len() as i32 - 1) * CELL
        })
    }

    pub fn constant(&mut self, word: u32) -> Cell {
        self.vector([word; 8])
    }

    /// The first of some cells that last until the next segment starts.
    pub fn scratch(&mut self, count: usize) -> Cell {
        self.scratch += count as i32;
        self.most_scratch = self.most_scratch.max(self.scratch);
        -self.scratch * CELL
    }

    pub fn start_segment(&mut self) {
        self.scratch = 0;
    }

    pub fn finish(self) -> (Vec<Eight>, usize) {
        let header = self.most_scratch as usize;
        ([vec![Eight::zeroed(); header], self.lasting].concat(), header)
    }
}

pub struct Context<'a> {
    native: &'a Native,
    code: &'a [u8],
    cells: Vec<Eight>,
}

/// The header among a context's cells.
#[inline]
pub fn header<'c>(cells: &'c mut [Eight], native: &Native) -> &'c mut Header {
    &mut bytemuck::cast_slice_mut(&mut cells[native.cells.1..][..size_of::<Header>() / CELL as usize])[0]
}

type Enter =
    unsafe extern "sysv64" fn(header: *mut Eight, words: *mut u8, bits: *mut u32, start: *const u8) -> u64;

impl<'a> Context<'a> {
    pub fn new(native: &'a Native) -> Self {
        Context { native, code: &native.code, cells: native.cells.0.clone() }
    }

    #[inline]
    pub fn starts_at(&self, pc: u32) -> bool {
        self.native.entries[pc as usize] != 0
    }

    /// Runs the chosen lanes from an instruction at which generated code starts. The warp and the memory must be
    /// those of the program that was compiled, and the memory the same in every call.
    #[inline]
    #[allow(unsafe_code)]
    pub fn run(
        &mut self,
        warp: &mut Warp,
        memory: &mut Memory,
        choice: Choice,
        turn_ends: u64,
        max_steps: u64,
    ) -> Left {
        let native = self.native;
        let given = header(&mut self.cells, native);
        (given.budget, given.turn_mark) = (max_steps - warp.steps, max_steps.saturating_sub(turn_ends));
        (given.running, given.floor, given.ceiling) = (choice.running, choice.floor, choice.ceiling);
        (given.has_diverged, given.has_failed) = (warp.has_diverged.into(), 0);
        let (cells, local) = (&raw mut *self.cells, &raw mut *warp.local);
        let mut environment = Environment { native, memory, cells, local, fault: None };
        let start = self.code.as_ptr().wrapping_add(native.entries[choice.pc as usize] as usize);
        // SAFETY: this is a call into generated code, which starts with a function of this type. It uses only the
        // frame's slots that the program has, its own cells, and addresses that it has checked against the regions
        // which the slow path gave it. Those stay in place for as long as the memory does.
        let outcome = unsafe {
            let given = cells.cast::<Eight>().add(native.cells.1);
            (*given.cast::<Header>()).local = local.expose_provenance();
            (*given.cast::<Header>()).environment = (&raw mut environment).expose_provenance();
            let enter = std::mem::transmute::<*const u8, Enter>(self.code.as_ptr());
            enter(given, warp.frame.words.as_mut_ptr().cast(), warp.frame.bits.as_mut_ptr(), start)
        };
        let (fault, left) = (environment.fault, header(&mut self.cells, native));
        (warp.steps, warp.has_diverged) = (max_steps - left.budget, left.has_diverged != 0);
        let at = outcome as u32;
        match [Reason::Before, Reason::JumpedBack, Reason::Split, Reason::Fault][(outcome >> 32) as usize] {
            Reason::Before => Left::Before(at),
            Reason::JumpedBack => Left::JumpedBack(at),
            Reason::Split => Left::Split { at, taken: left.taken, target: left.target },
            Reason::Fault => {
                let slow::Failure { pc, lane, kind, .. } = *fault.expect("the slow path noted it");
                Left::Fault { at: pc, kind, lane }
            }
        }
    }
}
