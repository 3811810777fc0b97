//! What comes of a fault.

use std::ops::Range;

use sassure_lang::ir::{mask, sign_extend};
use sassure_semantics::{FaultKind, Launch, Stop};

use super::image::Cell;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Masked,
    /// The output differs, but by no more than the tolerance.
    Tolerated,
    Corrupted,
    /// With the kind of the fault that stopped the kernel.
    Detected(&'static str),
    Hung(&'static str),
    /// It led to a word or a behaviour that the spec does not know.
    Undecided,
}

#[derive(Clone, Debug, Default)]
pub struct Criteria {
    /// The addresses that are output. With none, all of global memory is, but for the heap.
    pub outputs: Vec<Range<u64>>,
    pub element: Element,
    pub tolerance: Option<Tolerance>,
}

/// An element is near enough if it is within either.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Element {
    #[default]
    F32,
    F64,
    U8,
    U16,
    U32,
    I8,
    I16,
    I32,
}

impl Element {
    pub const ALL: [Element; 8] =
        [Self::F32, Self::F64, Self::U8, Self::U16, Self::U32, Self::I8, Self::I16, Self::I32];

    pub fn name(self) -> &'static str {
        ["f32", "f64", "u8", "u16", "u32", "i8", "i16", "i32"][self as usize]
    }

    pub fn bytes(self) -> u32 {
        [4, 8, 1, 2, 4, 1, 2, 4][self as usize]
    }

    fn value(self, bits: u64) -> f64 {
        match self {
            Element::F32 => f32::from_bits(bits as u32).into(),
            Element::F64 => f64::from_bits(bits),
            Element::U8 | Element::U16 | Element::U32 => bits as f64,
            Element::I8 | Element::I16 | Element::I32 => sign_extend(bits.into(), 8 * self.bytes()) as f64,
        }
    }
}

/// An element of the output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Difference {
    pub address: u64,
    pub expected: u64,
    pub found: u64,
    pub is_tolerated: bool,
}

impl Criteria {
    pub(super) fn elements(
        &self,
        launch: &Launch,
        cells: impl Iterator<Item = Cell>,
    ) -> impl Iterator<Item = Difference> {
        let (bytes, heap) = (self.element.bytes(), &launch.heap);
        let is_output = move |address: u64| match &self.outputs[..] {
            [] => !heap.contains(&address),
            outputs => outputs.iter().any(|output| output.contains(&address)),
        };
        cells.flat_map(move |cell| {
            (0..16).step_by(bytes as usize).filter_map(move |at: u64| {
                let [expected, found] =
                    [cell.expected, cell.found].map(|all| (all >> (8 * at) & mask(8 * bytes)) as u64);
                let address = cell.address + at;
                let differs =
                    |byte: u64| ((expected ^ found) >> (8 * byte)) as u8 != 0 && is_output(address + byte);
                (0..bytes.into()).any(differs).then(|| {
                    let [wanted, got] = [expected, found].map(|bits| self.element.value(bits));
                    let is_tolerated = self.tolerance.is_some_and(|tolerance| tolerance.allows(wanted, got));
                    Difference { address, expected, found, is_tolerated }
                })
            })
        })
    }
}

impl Tolerance {
    fn allows(self, wanted: f64, got: f64) -> bool {
        let is_near = (wanted - got).abs() <= self.absolute.max(self.relative * wanted.abs());
        wanted.is_nan() && got.is_nan() || wanted.is_finite() && got.is_finite() && is_near
    }
}

pub(super) fn verdict(
    stop: Option<&Stop>,
    is_output_right: bool,
    differences: impl Iterator<Item = Difference>,
) -> Verdict {
    match stop {
        Some(Stop::Unsupported(_)) => Verdict::Undecided,
        Some(Stop::Fault(fault)) => match fault.kind {
            FaultKind::StepLimit | FaultKind::Deadlock => Verdict::Hung(fault.kind.name()),
            _ => Verdict::Detected(fault.kind.name()),
        },
        None if !is_output_right => Verdict::Corrupted,
        None => {
            let mut verdict = Verdict::Masked;
            for difference in differences {
                if !difference.is_tolerated {
                    return Verdict::Corrupted;
                }
                verdict = Verdict::Tolerated;
            }
            verdict
        }
    }
}
