//! The records of a `.nv.info` section. The attributes have the names that `cuobjdump -elf` gives them.

use super::elf::damaged;

pub const PARAM_CBANK: u8 = 0x0a;
pub const FRAME_SIZE: u8 = 0x11;
pub const MIN_STACK_SIZE: u8 = 0x12;
pub const KPARAM_INFO: u8 = 0x17;
pub const CBANK_PARAM_SIZE: u8 = 0x19;
pub const MAXREG_COUNT: u8 = 0x1b;
pub const EXIT_INSTR_OFFSETS: u8 = 0x1c;
pub const COOP_GROUP_INSTR_OFFSETS: u8 = 0x28;
pub const REGCOUNT: u8 = 0x2f;
pub const INDIRECT_BRANCH_TARGETS: u8 = 0x34;
pub const CUDA_API_VERSION: u8 = 0x37;
pub const RESERVED_SMEM_USED: u8 = 0x41;
pub const NUM_BARRIERS: u8 = 0x4c;
pub const ANNOTATIONS: u8 = 0x55;

/// Before Blackwell, the count of barriers is in the flags of the code's section, from this bit.
pub const BARRIERS_IN_FLAGS: u32 = 20;

const WITH_BYTE: u8 = 2;
const WITH_NUMBER: u8 = 3;
const WITH_PAYLOAD: u8 = 4;

pub struct Record {
    head: [u8; 4],
    pub payload: Vec<u8>,
}

impl Record {
    pub fn new(attribute: u8) -> Record {
        Record { head: [WITH_PAYLOAD, attribute, 0, 0], payload: Vec::new() }
    }

    pub fn of_words(attribute: u8, words: impl IntoIterator<Item = u32>) -> Record {
        let mut record = Record::new(attribute);
        record.set_words(words);
        record
    }

    pub fn of_number(attribute: u8, number: u16) -> Record {
        let [low, high] = number.to_le_bytes();
        Record { head: [WITH_NUMBER, attribute, low, high], payload: Vec::new() }
    }

    pub fn of_byte(attribute: u8, byte: u8) -> Record {
        Record { head: [WITH_BYTE, attribute, byte, 0], payload: Vec::new() }
    }

    pub fn byte(&self) -> u8 {
        self.head[2]
    }

    pub fn attribute(&self) -> u8 {
        self.head[1]
    }

    pub fn words(&self) -> Vec<u32> {
        self.payload.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }

    pub fn set_words(&mut self, words: impl IntoIterator<Item = u32>) {
        self.payload = words.into_iter().flat_map(u32::to_le_bytes).collect();
    }

    /// For each indirect branch: its offset, its flags and its targets.
    pub fn indirect_branches(&self) -> Result<Vec<(u32, u32, Vec<u32>)>, String> {
        let (words, mut branches) = (self.words(), Vec::new());
        let mut rest = &words[..];
        while let [branch, flags, count, after @ ..] = rest {
            let targets;
            (targets, rest) = after.split_at_checked(*count as usize).ok_or_else(cut_short)?;
            branches.push((*branch, *flags, targets.to_vec()));
        }
        Ok(branches)
    }

    /// If it is a list whose entries each start with an instruction's offset, the words in an entry.
    pub fn words_per_instruction(&self) -> Option<usize> {
        match self.attribute() {
            // S2RCTAID, LD_CACHEMOD, ATOM_SYS, COOP_GROUP, ATOMF16_EMUL, INT_WARP_WIDE, SYSCALL, SW_WAR_MEMBAR_SYS
            0x1d | 0x25 | 0x27 | COOP_GROUP_INSTR_OFFSETS | 0x2d | 0x31 | 0x46 | 0x47 => Some(1),
            // ATOM16_EMUL_INSTR_REG_MAP, UNUSED_LOAD_BYTE_OFFSET
            0x2e | 0x44 => Some(2),
            // MBARRIER_INSTR_OFFSETS
            0x39 => Some(4),
            _ => None,
        }
    }
}

pub fn read(mut info: &[u8]) -> Result<Vec<Record>, String> {
    let mut records = Vec::new();
    while let Some((&head @ [format, _, low, high], rest)) = info.split_first_chunk() {
        let length = if format == WITH_PAYLOAD { u16::from_le_bytes([low, high]).into() } else { 0 };
        let (payload, rest) = rest.split_at_checked(length).ok_or_else(cut_short)?;
        records.push(Record { head, payload: payload.to_vec() });
        info = rest;
    }
    Ok(records)
}

/// A list that has become empty is left out.
pub fn write(records: &[Record]) -> Result<Vec<u8>, String> {
    let mut info = Vec::new();
    for Record { head: [format, attribute, low, high], payload } in records {
        let too_long = |_| format!("attribute {attribute:#x} of .nv.info would be over 64 KiB");
        let value = if *format == WITH_PAYLOAD {
            u16::try_from(payload.len()).map_err(too_long)?.to_le_bytes()
        } else {
            [*low, *high]
        };
        if *format != WITH_PAYLOAD || !payload.is_empty() || value == [*low, *high] {
            info.extend([*format, *attribute].iter().chain(&value).chain(payload));
        }
    }
    Ok(info)
}

pub fn cut_short() -> String {
    damaged("a record of .nv.info is cut short")
}
