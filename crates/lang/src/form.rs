//! A form of an instruction: its bits, fields, rules, syntax and behaviour.

use serde::{Deserialize, Serialize};

use crate::cases::{Case, Cases};
use crate::ids::{EnumId, FileId, InstrId, Prose};
use crate::ir::{Behaviour, FloatFormat, Term, Terms, mask};

/// One shape of an instruction: one opcode and one list of operands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Form {
    /// The instruction's name, and after each `/` a choice that led here.
    pub name: String,
    pub instr: InstrId,
    pub docs: Vec<Prose>,
    /// The bits that it takes in memory, or 0 if the ISA has no encoding.
    pub length: u32,
    /// The bits that identify the form. These and `ignored` are kept as declared, so that `check`
    /// can tell if two overlap.
    pub fixed: Vec<Pattern>,
    /// Bits that mean nothing, with the values that plain text gives them.
    pub ignored: Vec<Pattern>,
    pub fields: Vec<Field>,
    /// Terms over the fields, for the rules, spellings and register counts.
    pub terms: Terms,
    /// A word that breaks one of these is not this form.
    pub constraints: Vec<Rule>,
    /// A word that breaks one of these decodes, but must not be assembled or run.
    pub legality: Vec<Rule>,
    pub registers: Vec<RegisterUse>,
    pub quirks: Vec<Quirk>,
    /// Aliases first, and the plain spelling last. The first that applies is printed.
    pub spellings: Vec<Spelling>,
    /// Empty if the spec does not say what the form does.
    pub cases: Cases,
}

impl Form {
    /// How far the next instruction is: bytes, or one index where there is no encoding.
    pub fn stride(&self) -> u64 {
        u64::from(self.length / 8).max(1)
    }

    /// The offset from which a relative field counts, in an instruction at `offset`.
    pub fn origin(&self, field: &Field, offset: u64) -> u64 {
        offset + field.base.map_or(self.stride(), u64::from)
    }

    /// The behaviour of the case that these values of the fields select.
    pub fn behaviour(&self, fields: &[u64]) -> Option<&Behaviour> {
        let holds = |&(field, value): &(usize, u64)| fields[field] == value;
        let case = self.cases.iter().find(|case| case.pins.iter().all(holds))?;
        Some(&case.behaviour)
    }

    /// The field with this name, in any letter case.
    pub fn field_named(&self, name: &str) -> Option<usize> {
        self.fields
            .iter()
            .position(|field| field.name.eq_ignore_ascii_case(name))
    }

    /// The field of a register that is read, and that the text has no place for.
    pub fn hidden_source(&self) -> Option<usize> {
        self.registers
            .iter()
            .filter(|used| used.direction != Direction::Out)
            .map(|used| used.field)
            .find(|&field| self.fields[field].role == Role::Hidden)
    }

    /// The field that holds a branch's target, if there is one.
    pub fn target_field(&self) -> Option<usize> {
        self.fields
            .iter()
            .position(|field| matches!(field.kind, FieldKind::Relative | FieldKind::Absolute))
    }
}

/// A condition on the fields of a form.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rule {
    pub holds: Term,
    pub message: String,
    /// The field to blame, if there is just one.
    pub field: Option<usize>,
}

/// Something that an implementation of the ISA does otherwise than the behaviour says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quirk {
    pub message: String,
    /// True if it takes unusual values to show.
    pub is_rare: bool,
    /// The text of an instruction that makes it harmless by coming next.
    pub unless_followed_by: Option<String>,
    /// These are apart from the form's terms, so that a quirk changes no digest.
    pub(crate) terms: Terms,
    pub(crate) when: Term,
}

impl Quirk {
    /// True if an instruction with these values of the fields has the quirk.
    pub fn applies(&self, fields: &[u64]) -> bool {
        self.terms.evaluate_with(fields)[self.when.index()] != 0
    }
}

/// A value that varies among the instructions of a form.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub doc: Prose,
    pub kind: FieldKind,
    /// The bits in the value. The word holds all but the lowest `shift` of them.
    pub width: u32,
    /// Where the value lies in the word, lowest bits first.
    pub pieces: Vec<Piece>,
    pub shift: u32,
    /// A relative field counts from this many bytes past the start of its instruction, or with
    /// none from the next instruction.
    pub base: Option<u8>,
    pub default: u64,
    /// For a control field, the safe value to take when a line has no control at all.
    pub assumed: Option<u64>,
    pub role: Role,
}

impl Field {
    /// How many of the value's low bits the word decides, with the `shift` zeros at the bottom.
    pub fn stored_width(&self) -> u32 {
        self.shift + self.pieces.iter().map(|piece| piece.width).sum::<u32>()
    }

    /// The bits of the word that hold the field.
    pub fn mask(&self) -> u128 {
        self.pieces.iter().fold(0, |all, piece| all | piece.mask())
    }
}

/// What the bits of a field mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FieldKind {
    Flag,
    Enum(EnumId),
    Register(FileId),
    Unsigned,
    Signed,
    /// A signed distance from [`Form::origin`], shown as the offset that it reaches.
    Relative,
    Float(FloatFormat),
    /// An offset from the start of the code.
    Absolute,
}

/// How a field appears in a listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    /// The text always tells its value.
    Shown,
    /// Declared as one that the text may leave out.
    Hidden,
    /// Scheduling control.
    Control,
}

/// A run of bits in a word that holds part of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Piece {
    pub low: u32,
    pub width: u32,
    pub inverted: bool,
}

impl Piece {
    pub fn mask(self) -> u128 {
        mask(self.width) << self.low
    }
}

/// Whether an operand is read, written or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    In,
    Out,
    InOut,
}

/// A register operand: `count` registers from the one in `field`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegisterUse {
    pub field: usize,
    pub direction: Direction,
    pub count: Term,
}

/// One way to write a form: its plain mnemonic, or an alias.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spelling {
    pub mnemonic: String,
    pub doc: Prose,
    /// The condition on the fields under which this spelling applies.
    pub when: Term,
    /// The whole text, from the guard on.
    pub syntax: Vec<Syntax>,
    /// The fields that `when` fixes and their values, for a text that leaves them out.
    pub pins: Vec<(usize, u64)>,
    /// What an alias claims to do.
    pub cases: Vec<Case>,
}

/// A part of an instruction's text. Fields go by their indices in the form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Syntax {
    Literal(String),
    Field(usize, Radix),
    /// A number that follows from the fields, in decimal.
    Derived(Term),
    /// Shown when the one-bit field is set.
    Flag(usize, Vec<Syntax>),
    /// Left out when all these fields have their defaults.
    Optional(Vec<usize>, Vec<Syntax>),
    If(Term, Vec<Syntax>, Vec<Syntax>),
    /// An operand or modifier, with its name and prose.
    Part(String, Prose, Vec<Syntax>),
}

impl Syntax {
    /// Calls `visit` on each field that some reading of `syntax` shows.
    pub fn visit_fields(syntax: &[Syntax], visit: &mut impl FnMut(usize)) {
        for part in syntax {
            match part {
                Syntax::Literal(_) | Syntax::Derived(_) => {}
                Syntax::Field(field, _) | Syntax::Flag(field, _) => visit(*field),
                Syntax::Optional(_, inner) | Syntax::Part(_, _, inner) => {
                    Self::visit_fields(inner, visit)
                }
                Syntax::If(_, then, otherwise) => {
                    Self::visit_fields(then, visit);
                    Self::visit_fields(otherwise, visit);
                }
            }
        }
    }
}

/// How an integer field is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Radix {
    Hex,
    Decimal,
    /// Hex with no sign, even for a signed field.
    Unsigned,
}

/// Some bits of a word, and their values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pattern {
    pub mask: u128,
    pub value: u128,
}

impl Pattern {
    #[inline]
    pub fn matches(self, word: u128) -> bool {
        word & self.mask == self.value
    }

    /// The pattern with the bits of all of these.
    pub fn union(patterns: &[Pattern]) -> Pattern {
        let mut union = Pattern::default();
        for pattern in patterns {
            union.mask |= pattern.mask;
            union.value |= pattern.value;
        }
        union
    }
}
