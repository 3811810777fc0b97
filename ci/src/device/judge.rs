//! What is asked of a device, and whether its answer is right.

use sassure_codec::{Codec, normalise};
use sassure_lang::ir::{FloatFormat, LANES, mask};
use sassure_lang::{Isa, Role};
use sassure_semantics::Doubt;
use sassure_semantics::step::{Snapshot, Stepped};
use serde_json::{Value, json};

use super::process::quoted;
use crate::vectors::{self, Kind, Vector, extend, state};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Assemble,
    Disassemble,
    Execute,
}

#[derive(Debug, PartialEq)]
pub enum Judgement {
    Right,
    /// The device says that it does not have this instruction.
    Unsupported(String),
    Wrong(Flaw, String),
}

/// Shrinking keeps to one of these, so that it does not wander from one bug to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    Result,
    Refusal,
    Garbage,
    Crash,
    Hang,
}

impl Operation {
    pub const ALL: [Operation; 3] = [Self::Assemble, Self::Disassemble, Self::Execute];

    pub fn name(self) -> &'static str {
        ["assemble", "disassemble", "execute"][self as usize]
    }

    pub fn kind(self) -> Kind {
        if self == Operation::Execute { Kind::Execution } else { Kind::Encoding }
    }

    /// It never holds the answer.
    pub fn request(self, codec: &Codec, vector: &Vector) -> Value {
        let (mut request, mut notations) = (json!({ "op": self.name() }), vector.notations(codec));
        let withheld: &[&str] = match self {
            Operation::Assemble => &["word", "control", "bytes", "listing"],
            Operation::Disassemble => &["text", "listing"],
            Operation::Execute => &["listing"],
        };
        notations
            .as_object_mut()
            .into_iter()
            .for_each(|keys| keys.retain(|key, _| !withheld.contains(&&**key)));
        extend(&mut request, notations);
        if self == Operation::Execute {
            request["state"] = state::before(codec.isa(), &vector.state);
        }
        request
    }

    pub fn judge(self, codec: &Codec, vector: &Vector, answer: &Value) -> Judgement {
        let said = |key: &str| match &answer[key] {
            Value::Null | Value::Bool(false) => None,
            Value::String(text) => Some(quoted(text)),
            other => Some(quoted(&other.to_string())),
        };
        if let Some(why) = said("unsupported") {
            return Judgement::Unsupported(why);
        }
        if let Some(error) = said("error") {
            return Judgement::Wrong(Flaw::Refusal, format!("it refuses: {error}"));
        }
        let difference = match self {
            Operation::Assemble => word_difference(codec, vector, answer),
            Operation::Disassemble => text_difference(codec, vector, answer),
            Operation::Execute => execution_difference(codec, vector, answer),
        };
        match difference {
            Ok(None) => Judgement::Right,
            Ok(Some(difference)) => Judgement::Wrong(Flaw::Result, difference),
            Err(error) => {
                Judgement::Wrong(Flaw::Garbage, format!("its answer cannot be read: {}", quoted(&error)))
            }
        }
    }
}

/// Any word that prints as the text is right, whatever its scheduling, which `.reuse` is part of, and the bits that no text shows.
fn word_difference(codec: &Codec, vector: &Vector, answer: &Value) -> Result<Option<String>, String> {
    let word = state::read_hex(&answer["word"]).ok_or("`word` is not a string of 0x and hex digits")?;
    let (offset, length) = (vectors::offset(codec), codec.form(&vector.instruction).length);
    let (ours, text) = (codec.encode(&vector.instruction), codec.text(&vector.instruction, offset));
    let differing = (word ^ ours) & (vector.bits_in_text(codec) | !mask(length) & word);
    let scheduling =
        codec.form(&vector.instruction).fields.iter().filter(|field| field.role == Role::Control);
    let kept = scheduling.fold(!mask(length), |bits, field| bits | field.mask());
    let read = codec.decode(word & !kept | ours & kept).filter(|_| word <= mask(length));
    let read = read.map(|instruction| codec.text(&instruction, offset));
    if read.as_deref().map(normalise) == Some(normalise(&text)) {
        return Ok(None);
    }
    let (digits, read) =
        (length as usize / 4 + 2, read.unwrap_or("no instruction that the spec knows".to_owned()));
    let ours = ours & mask(length);
    Ok(Some(format!(
        "expected  {ours:#0digits$x}\nfound     {word:#0digits$x}, which is {read}\ndiffering {differing:#0digits$x}"
    )))
}

fn text_difference(codec: &Codec, vector: &Vector, answer: &Value) -> Result<Option<String>, String> {
    let found = answer["text"].as_str().ok_or("`text` is not a string")?;
    let expected = codec.text(&vector.instruction, vectors::offset(codec));
    let is_same = normalise(found.trim_end().trim_end_matches(';')) == normalise(&expected);
    Ok((!is_same).then(|| format!("expected  {expected}\nfound     {}", quoted(found))))
}

fn execution_difference(codec: &Codec, vector: &Vector, answer: &Value) -> Result<Option<String>, String> {
    let (found, next) = (state::read(codec.isa(), answer)?, state::read_next(&answer["next"])?);
    let expected = vector.run(codec)?;
    let strayed = (0..LANES).find(|&lane| next[lane] != expected.next[lane]).map(|lane| {
        let [wanted, got] = [expected.next[lane], next[lane]].map(state::next_name);
        format!("in lane {lane}, `next` should be {wanted} and is {got}")
    });
    Ok(state_difference(codec.isa(), &vector.state, &expected, &found).or(strayed))
}

/// What either side leaves out is as it was before.
pub fn state_difference(
    isa: &Isa,
    before: &Snapshot,
    expected: &Stepped,
    found: &Snapshot,
) -> Option<String> {
    for register @ &(file, number) in expected.after.registers.keys().chain(found.registers.keys()) {
        let old = before
            .registers
            .get(register)
            .copied()
            .unwrap_or([isa[file].wired_value(number).unwrap_or(0); LANES]);
        let [wanted, got] =
            [&expected.after, found].map(|state| state.registers.get(register).unwrap_or(&old));
        let doubts = expected.register_doubts.get(register).copied().unwrap_or_default();
        if let Some(lane) =
            (0..LANES).find(|&lane| !is_allowed(wanted[lane], got[lane], doubts[lane], isa[file].width))
        {
            let within = doubts[lane].ulps.map_or(String::new(), |ulps| format!(" within {ulps} ulp"));
            let (name, wanted, got) = (isa[file].register_name(number), wanted[lane], got[lane]);
            return Some(format!("in lane {lane}, {name} should be {wanted:#x}{within} and is {got:#x}"));
        }
    }
    expected.after.memory.keys().chain(found.memory.keys()).find_map(|cell| {
        let byte =
            |state: &Snapshot| state.memory.get(cell).or(before.memory.get(cell)).copied().unwrap_or(0);
        let (wanted, got, doubt) =
            (byte(&expected.after), byte(found), expected.memory_doubts.get(cell).unwrap_or(&0));
        let owner = cell.lane.map_or(String::new(), |lane| format!(" of lane {lane}"));
        let place = format!("{} memory{owner} at {:#x}", cell.space.name(), cell.address);
        ((wanted ^ got) & !doubt != 0).then(|| format!("{place} should be {wanted:#04x} and is {got:#04x}"))
    })
}

fn is_allowed(wanted: u64, got: u64, doubt: Doubt, width: u32) -> bool {
    let format = [FloatFormat::F16, FloatFormat::F32, FloatFormat::F64]
        .into_iter()
        .find(|format| format.width() == width);
    let Some((ulps, format)) = doubt.ulps.zip(format) else {
        return u128::from(wanted ^ got) & !doubt.bits == 0;
    };
    let magnitude = |bits: u64| bits & !format.sign_bit();
    let rank = |bits: u64| i128::from(magnitude(bits)) * if bits & format.sign_bit() == 0 { 1 } else { -1 };
    match [wanted, got].map(|bits| magnitude(bits) > format.infinity()) {
        [false, false] => rank(wanted).abs_diff(rank(got)) <= ulps.into(),
        [is_nan, other] => is_nan == other,
    }
}
