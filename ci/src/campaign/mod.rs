//! What a fault-injection campaign stores and reports.

mod interval;
pub mod journal;
mod plot;
mod summary;

pub use interval::Confidence;
use sassure_program::Decoded;
use sassure_semantics::{Global, Launch};
use sassure_sim::inject::{Fault, Place, Verdict};
use serde::{Deserialize, Serialize};
pub use summary::{Row, Summary, Table, Tally};

/// How a campaign's `suite` starts.
pub const COMMAND: &str = "inject";

/// One fault, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub outcome: Outcome,
    /// The kind of the error that stopped the kernel, or `tolerated`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(flatten)]
    pub strike: Strike,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Masked,
    Sdc,
    Detected,
    Hang,
    Undecided,
}

/// A fault as people read it. With no register and no address, it is in the instruction's word.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Strike {
    pub offset: u64,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub register: Option<String>,
    /// In shared memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block: Option<[u32; 3]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<[u32; 3]>,
    /// How many warp instructions the block had run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<u64>,
    /// Masks in hex.
    pub cleared: String,
    pub flipped: String,
}

impl Trial {
    const TOLERATED: &str = "tolerated";

    pub fn new(strike: Strike, verdict: Verdict) -> Trial {
        let (outcome, cause) = match verdict {
            Verdict::Masked => (Outcome::Masked, None),
            Verdict::Tolerated => (Outcome::Masked, Some(Self::TOLERATED)),
            Verdict::Corrupted => (Outcome::Sdc, None),
            Verdict::Detected(kind) => (Outcome::Detected, Some(kind)),
            Verdict::Hung(kind) => (Outcome::Hang, Some(kind)),
            Verdict::Undecided => (Outcome::Undecided, None),
        };
        Trial { outcome, cause: cause.map(str::to_owned), strike }
    }
}

impl Outcome {
    pub const ALL: [Outcome; 5] = [Self::Masked, Self::Sdc, Self::Detected, Self::Hang, Self::Undecided];

    pub fn name(self) -> &'static str {
        ["masked", "sdc", "detected", "hang", "undecided"][self as usize]
    }
}

impl Strike {
    pub fn new(code: &Decoded, launch: &Launch, fault: &Fault) -> Strike {
        let (register, address) = match fault.place {
            Place::Register(_, file, number) => (Some(code.codec.isa()[file].register_name(number)), None),
            Place::Shared(_, address) => (None, Some(address)),
            Place::Word => (None, None),
        };
        Strike {
            offset: code.entries[fault.instruction].offset,
            text: code.text(fault.instruction),
            register,
            address,
            block: fault.victim().map(|victim| launch.block_index(victim.moment.block)),
            thread: fault.victim().map(|victim| launch.thread_index(victim.warp, victim.lane)),
            step: fault.victim().map(|victim| victim.moment.clock),
            cleared: format!("{:#x}", fault.change.cleared),
            flipped: format!("{:#x}", fault.change.flipped),
        }
    }
}

/// Tells a launch from one with other code or data, wherever their files are.
pub fn digest(code: &Decoded, launch: &Launch, global: &Global) -> String {
    let mut hasher = blake3::Hasher::new();
    let mut add = |number: u64, bytes: &[u8]| {
        hasher.update(&number.to_le_bytes()).update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
    };
    add(launch.max_steps, code.codec.isa().name.as_bytes());
    add(launch.local_bytes.into(), &launch.shared);
    launch.grid.iter().chain(&launch.block).for_each(|&size| add(size.into(), &[]));
    launch.constants.iter().for_each(|(&bank, bytes)| add(bank.into(), bytes));
    global.buffers().iter().for_each(|buffer| add(buffer.address, &buffer.bytes()));
    code.entries.iter().enumerate().for_each(|(index, entry)| add(entry.offset, code.text(index).as_bytes()));
    hasher.finalize().to_hex()[..16].to_owned()
}
