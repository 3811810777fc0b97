//! Test vectors: instructions with their words, and instructions with a state to run them on.

mod branches;
pub mod draw;
mod spellings;
pub mod state;

use std::ops::AddAssign;

use sassure_codec::{CodeWriter, Codec, Instruction};
use sassure_lang::ir::mask;
use sassure_lang::{FormId, Pattern, Role};
use sassure_semantics::step::{Snapshot, Stepped, step};
use serde_json::{Value, json};

use crate::generate::{self, Purpose};
use crate::values::{Values, seed_for};

/// Of vectors, and of the protocol that sends them to devices.
pub const VERSION: u32 = 1;
pub const DEFAULT_COUNT: u32 = 8;
const TRIES_PER_VECTOR: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Encoding,
    Execution,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    pub instruction: Instruction,
    /// Empty in an encoding vector.
    pub state: Snapshot,
}

/// How many vectors of a form to make.
#[derive(Clone, Copy)]
pub enum Quota {
    /// One for each branch of its behaviour, or each alias and modifier of its text, and this many at least.
    AtLeast(usize),
    /// Those that take new branches come first.
    AtMost(usize),
}

/// What became of the branches of some behaviours.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Branches {
    pub taken: usize,
    /// z3 says that no legal instruction takes them, in a lone warp that does not fault.
    pub impossible: usize,
    pub open: usize,
}

impl AddAssign for Branches {
    fn add_assign(&mut self, other: Branches) {
        self.taken += other.taken;
        self.impossible += other.impossible;
        self.open += other.open;
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["encoding", "execution"][self as usize]
    }

    pub fn applies_to(self, codec: &Codec, form: FormId) -> bool {
        if self == Kind::Encoding { codec.isa().is_encoded() } else { !codec.isa()[form].cases.is_empty() }
    }
}

/// They depend on the seed and the form alone. A form may give fewer than its quota, as one that always traps does.
pub fn of_form(codec: &Codec, form: FormId, kind: Kind, seed: u64, quota: Quota) -> (Vec<Vector>, Branches) {
    let (Quota::AtLeast(count) | Quota::AtMost(count)) = quota;
    let values = &mut Values::new(seed_for(seed, &format!("{}/{}", codec.isa()[form].name, kind.name())));
    let most = if let Quota::AtMost(most) = quota { most } else { usize::MAX };
    let (mut vectors, branches) = match kind {
        Kind::Encoding => (spellings::cover(codec, form, values, most), Branches::default()),
        Kind::Execution => branches::cover(codec, form, values, most),
    };
    let drawn = (0..(count + 4) * TRIES_PER_VECTOR).filter_map(|_| random(codec, form, kind, values));
    let lacking = count.saturating_sub(vectors.len());
    vectors.extend(drawn.take(lacking));
    (vectors, branches)
}

pub fn random(codec: &Codec, form: FormId, kind: Kind, values: &mut Values) -> Option<Vector> {
    let purpose = if kind == Kind::Encoding { Purpose::Encoding } else { Purpose::Execution };
    let instruction = generate::seeded(codec, form, purpose, &mut values.random)?;
    match kind {
        Kind::Encoding => Some(Vector { instruction, state: Snapshot::default() }),
        Kind::Execution => draw::with_state(codec, instruction, values),
    }
}

/// Where every vector's instruction lies: at the start of the code.
pub fn offset(codec: &Codec) -> u64 {
    codec.instruction_offset(0)
}

impl Vector {
    /// What the reference evaluator makes of it. The error is why it does not end.
    pub fn run(&self, codec: &Codec) -> Result<Stepped, String> {
        step(
            codec.isa(),
            codec.behaviour(&self.instruction)?,
            &self.instruction.fields,
            offset(codec),
            &self.state,
        )
    }

    /// The instruction in each of its notations.
    pub fn notations(&self, codec: &Codec) -> Value {
        let (instruction, offset) = (&self.instruction, offset(codec));
        let mut json =
            json!({ "isa": codec.isa().name, "offset": offset, "text": codec.text(instruction, offset) });
        let mut writer = CodeWriter::new(codec);
        if let Some(slot) =
            codec.isa().is_encoded().then(|| writer.push(codec.encode(instruction)).ok()).flatten()
        {
            json["word"] = json!(slot.hex());
            if codec.isa().bundle.is_some() {
                json["control"] = json!(format!("{:#x}", slot.word >> slot.length));
            }
            json["bytes"] = json!(writer.finish().ok().map(hex::encode));
            json["listing"] = json!(codec.line(instruction, offset));
        }
        json
    }

    /// One line of `vectors`.
    pub fn to_json(&self, codec: &Codec, kind: Kind, number: usize) -> Value {
        let (isa, form) = (codec.isa(), codec.form(&self.instruction));
        let id = format!("{}/{}/{}/{number}", isa.name, form.name, kind.name());
        let mut json = json!({ "version": VERSION, "id": id, "kind": kind.name(), "form": form.name });
        extend(&mut json, self.notations(codec));
        match kind {
            Kind::Encoding => {
                json["mask"] = json!(format!(
                    "{:#0digits$x}",
                    self.bits_in_text(codec),
                    digits = form.length as usize / 4 + 2
                ))
            }
            Kind::Execution => {
                json["state"] = state::before(isa, &self.state);
                extend(
                    &mut json,
                    state::expectation(isa, &self.run(codec).expect("only vectors that end are kept")),
                );
            }
        }
        json
    }

    /// The bits of the word that its plain text decides.
    pub fn bits_in_text(&self, codec: &Codec) -> u128 {
        let (form, text) = (codec.form(&self.instruction), codec.text(&self.instruction, offset(codec)));
        let read = codec.parse(&text, offset(codec), &|_| None).map(|parsed| parsed.instruction);
        let Some(read) = read.ok().filter(|read| read.form == self.instruction.form) else { return 0 };
        let word = codec.encode(&self.instruction);
        // A hidden field may show in this text all the same, as a stride does beside any register but `RZ`.
        let shows = |bits: u128| {
            let changes = std::iter::successors(Some(bits), |&change| {
                Some((change - 1) & bits).filter(|&less| less != 0)
            });
            let mut others = changes.filter_map(|change| codec.decode(word ^ change));
            (1..=4).contains(&bits.count_ones())
                && others.all(|other| codec.text(&other, offset(codec)) != text)
        };
        let is_told = |index: usize| {
            let field = &form.fields[index];
            read.fields[index] == self.instruction.fields[index]
                && (field.role == Role::Shown || field.role == Role::Hidden && shows(field.mask()))
        };
        let untold =
            (0..form.fields.len()).filter(|&index| !is_told(index)).map(|index| form.fields[index].mask());
        mask(form.length) & !untold.fold(Pattern::union(&form.ignored).mask, |all, bits| all | bits)
    }
}

/// Adds one object's keys to another.
pub fn extend(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}
