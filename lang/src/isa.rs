//! An elaborated instruction set: plain data, with every name resolved and every width checked.

use std::collections::BTreeMap;
use std::ops::{Index, Range};

use serde::{Deserialize, Serialize};

use crate::ir::{Behaviour, FloatFormat, Space, Term, Terms, mask};
use crate::{Case, Cases, Place};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Isa {
    pub name: String,
    pub parent: Option<String>,
    pub doc: Prose,
    /// Empty if the ISA has no encoding. The first whose bits match gives a word's length.
    pub lengths: Vec<Length>,
    pub bundle: Option<Bundle>,
    pub files: Vec<RegisterFile>,
    pub enums: Vec<Enum>,
    pub instrs: Vec<Instr>,
    pub forms: Vec<Form>,
    pub theorems: Vec<Theorem>,
    pub launch: Option<LaunchConvention>,
    /// Functions that the driver supplies, by the names that code calls them by.
    pub externs: BTreeMap<String, Behaviour>,
    /// Texts that harnesses need, such as the `nop` and `exit` instructions.
    pub roles: BTreeMap<String, String>,
    pub timing: crate::timing::Timing,
    pub prose: Vec<String>,
}

impl Isa {
    pub fn is_encoded(&self) -> bool {
        !self.lengths.is_empty()
    }

    /// Whether this is its name or a sibling's, with or without a letter for a variant, as in `sm_90a`.
    pub fn answers_to(&self, name: &str) -> bool {
        self.names().any(|own| is_name_for(name, own))
    }

    /// Its own name, and those in `role siblings`: ISAs that are read as this one.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.name)
            .chain(self.roles.get("siblings").into_iter().flat_map(|names| names.split_whitespace()))
    }

    /// In any letter case.
    pub fn register_named(&self, name: &str) -> Option<(FileId, u64)> {
        let digits = name.trim_start_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
        self.files.iter().enumerate().find_map(|(index, file)| {
            let mut numbers = [digits].into_iter().chain(file.wired.as_ref().map(|wired| wired.number));
            let is_it = |&number: &u64| {
                u128::from(number) <= crate::ir::mask(file.number_width)
                    && file.register_name(number).eq_ignore_ascii_case(name)
            };
            Some((FileId(index), numbers.find(is_it)?))
        })
    }

    pub fn form_ids(&self) -> impl Iterator<Item = FormId> + use<> {
        (0..self.forms.len()).map(FormId)
    }

    /// The bits of a form's word together with its share of a bundle's control word, which lies above.
    pub fn word_width(&self, form: &Form) -> u32 {
        form.length + self.bundle.map_or(0, |bundle| bundle.control_bits)
    }
}

/// Whether `name` is `own`, in any letter case, or a variant of it.
pub fn is_name_for(name: &str, own: &str) -> bool {
    let plain = name.strip_suffix(['a', 'f']).filter(|plain| plain.ends_with(|c: char| c.is_ascii_digit()));
    own.eq_ignore_ascii_case(name) || plain.is_some_and(|plain| own.eq_ignore_ascii_case(plain))
}

macro_rules! index_type {
    ($(#[$doc:meta])* $id:ident, $table:ident, $item:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $id(pub usize);

        impl Index<$id> for Isa {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$table[id.0]
            }
        }
    };
}

index_type!(FileId, files, RegisterFile);
index_type!(EnumId, enums, Enum);
index_type!(InstrId, instrs, Instr);
index_type!(FormId, forms, Form);
index_type!(
    /// A doc comment, or a quotation of the spec. The default is the empty one.
    Prose, prose, String
);

/// Some bits of a word, and their values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pattern {
    pub mask: u128,
    pub value: u128,
}

impl Pattern {
    pub fn matches(self, word: u128) -> bool {
        word & self.mask == self.value
    }

    pub fn union(patterns: &[Pattern]) -> Pattern {
        let join = |a: Pattern, b: &Pattern| Pattern { mask: a.mask | b.mask, value: a.value | b.value };
        patterns.iter().fold(Pattern::default(), join)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Length {
    pub bits: u32,
    pub when: Pattern,
    /// Whether such a word must start at a multiple of its size.
    pub is_aligned: bool,
}

/// Code comes as one control word and then `slots` instructions, each with `control_bits` of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    pub slots: u32,
    pub control_bits: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegisterFile {
    pub name: String,
    pub doc: Prose,
    /// What comes before a register's number in text. A lone `state` has none.
    pub prefix: Option<String>,
    pub number_width: u32,
    pub width: u32,
    pub per_warp: bool,
    pub wired: Option<Wired>,
}

/// A register that always reads as `value`, and discards writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wired {
    pub name: String,
    pub number: u64,
    pub value: u64,
}

impl RegisterFile {
    /// Whether it holds conditions and flags, and not data.
    pub fn holds_predicates(&self) -> bool {
        self.width < 8
    }

    pub fn wired_value(&self, number: u64) -> Option<u64> {
        self.wired.as_ref().filter(|wired| wired.number == number).map(|wired| wired.value)
    }

    pub fn register_name(&self, number: u64) -> String {
        match (&self.wired, &self.prefix) {
            (Some(wired), _) if wired.number == number => wired.name.clone(),
            (_, Some(prefix)) => format!("{prefix}{number}"),
            (_, None) => self.name.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enum {
    pub name: String,
    pub doc: Prose,
    pub width: u32,
    pub variants: Vec<Variant>,
}

impl Enum {
    pub fn variant(&self, value: u64) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.value == value)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub name: String,
    pub doc: Prose,
    pub value: u64,
    pub spelling: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instr {
    pub name: String,
    pub doc: Prose,
    pub place: Place,
    pub forms: Range<usize>,
    /// The text of its `does` blocks, and of the functions that they call.
    pub source: Vec<Prose>,
}

/// One shape of an instruction: one opcode and one list of operands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Form {
    /// The instruction's name, and after each `/` a choice that led here.
    pub name: String,
    pub instr: InstrId,
    pub docs: Vec<Prose>,
    /// Bits in memory; 0 if the ISA has no encoding.
    pub length: u32,
    /// These and `ignored` are kept as declared, so that `check` can tell if two overlap.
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

    pub fn behaviour(&self, fields: &[u64]) -> Option<&Behaviour> {
        let case =
            self.cases.iter().find(|case| case.pins.iter().all(|&(field, value)| fields[field] == value));
        case.map(|case| &case.behaviour)
    }

    pub fn field_named(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name.eq_ignore_ascii_case(name))
    }

    /// The field that holds a branch's target, if there is one.
    pub fn target_field(&self) -> Option<usize> {
        self.fields.iter().position(|field| matches!(field.kind, FieldKind::Relative | FieldKind::Absolute))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rule {
    pub holds: Term,
    pub message: String,
    /// The field to blame, if there is just one.
    pub field: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub doc: Prose,
    pub kind: FieldKind,
    /// Of the value, which `pieces` hold without its lowest `shift` bits.
    pub width: u32,
    /// Lowest bits of the value first.
    pub pieces: Vec<Piece>,
    pub shift: u32,
    pub default: u64,
    /// For a control field, the safe value to take when a line has no control at all.
    pub assumed: Option<u64>,
    pub role: Role,
}

impl Field {
    pub fn mask(&self) -> u128 {
        self.pieces.iter().fold(0, |all, piece| all | piece.mask())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FieldKind {
    Flag,
    Enum(EnumId),
    Register(FileId),
    Unsigned,
    Signed,
    /// A signed distance from the next instruction, shown as the offset that it reaches.
    Relative,
    Float(FloatFormat),
    /// An offset from the start of the code.
    Absolute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    /// The text always tells its value.
    Shown,
    /// Declared as one that the text may leave out.
    Hidden,
    /// Scheduling control.
    Control,
}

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spelling {
    pub mnemonic: String,
    pub doc: Prose,
    pub when: Term,
    /// The whole text, from the guard on.
    pub syntax: Vec<Syntax>,
    /// Fields that `when` fixes, for a text that leaves them out.
    pub pins: Vec<(usize, u64)>,
    /// What an alias claims to do.
    pub cases: Vec<Case>,
}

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
                Syntax::Optional(_, inner) | Syntax::Part(_, _, inner) => Self::visit_fields(inner, visit),
                Syntax::If(_, then, otherwise) => {
                    Self::visit_fields(then, visit);
                    Self::visit_fields(otherwise, visit);
                }
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Radix {
    Hex,
    Decimal,
    /// Hex with no sign, even for a signed field.
    Unsigned,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Theorem {
    pub name: String,
    pub doc: Prose,
    pub place: Place,
    /// The variables of `terms`: register numbers and immediates.
    pub parameters: Vec<Field>,
    pub terms: Terms,
    pub requires: Term,
    pub ensures: Term,
    /// One instruction each.
    pub code: Vec<Place>,
    pub source: Prose,
    /// Whether it stands in a file of the request, and not in the library.
    pub requested: bool,
}

/// How a kernel finds its parameters and dimensions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchConvention {
    /// Constant bank 0 or shared memory, and the first parameter's offset there.
    pub parameters: (Space, u64),
    /// Terms over the launch's dimensions, for `constants`.
    pub terms: Terms,
    /// What the driver writes into constant bank 0, by offset.
    pub constants: Vec<(u64, Term)>,
    /// Where the other spaces lie among generic addresses.
    pub windows: Vec<(Space, u64)>,
    /// What each thread does before its first instruction.
    pub start: Option<Behaviour>,
}
