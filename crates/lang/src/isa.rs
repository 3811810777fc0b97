//! An elaborated instruction set: plain data, with every name resolved and every width checked.

use std::collections::BTreeMap;
use std::ops::{Index, Range};

use serde::{Deserialize, Serialize};

use crate::diagnostic::Place;
use crate::form::{Field, Form, Pattern};
use crate::forms::Forms;
use crate::ids::{EnumId, FileId, FormId, InstrId, Prose};
use crate::ir::{Behaviour, Term, Terms, mask};
use crate::launch::{LaunchConvention, Limits};
use crate::packed::Packed;
use crate::registers::RegisterFile;
use crate::timing::Timing;

/// An instruction set. Index it with a [`FormId`], a [`Prose`] or the like.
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
    pub forms: Forms,
    pub theorems: Packed<Theorem>,
    pub launch: Option<LaunchConvention>,
    /// Functions that the driver supplies, by the names that code calls them by.
    pub externs: BTreeMap<String, Behaviour>,
    /// Texts that harnesses need, such as the `nop` and `exit` instructions.
    pub roles: BTreeMap<String, String>,
    pub timing: Timing,
    /// The text of each [`Prose`].
    pub prose: Packed<String>,
}

impl Isa {
    /// False for a virtual ISA such as PTX, which has text but no bits.
    pub fn is_encoded(&self) -> bool {
        !self.lengths.is_empty()
    }

    /// True if this is its name or a sibling's, perhaps with a variant's letter, as in `sm_90a`.
    pub fn answers_to(&self, name: &str) -> bool {
        self.names().any(|own| is_name_for(name, own))
    }

    /// Its own name, and those in `role siblings`: ISAs that are read as this one.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let siblings = self.roles.get("siblings").map_or("", String::as_str);
        std::iter::once(self.name.as_str()).chain(siblings.split_whitespace())
    }

    /// What a launch may ask of `target`, which is this ISA's name or a sibling's.
    pub fn limits(&self, target: &str) -> Limits {
        let Some(launch) = &self.launch else {
            return Limits::default();
        };
        let sibling = launch
            .sibling_limits
            .iter()
            .find(|(name, _)| is_name_for(target, name));
        sibling.map_or(launch.limits, |(_, limits)| *limits)
    }

    /// The file and the number of the register with this name, in any letter case.
    pub fn register_named(&self, name: &str) -> Option<(FileId, u64)> {
        let digits = name.trim_start_matches(|c: char| !c.is_ascii_digit());
        let written: u64 = digits.parse().unwrap_or(0);
        for (index, file) in self.files.iter().enumerate() {
            if let Some((_, number)) = file.names().find(|(own, _)| own.eq_ignore_ascii_case(name))
            {
                return Some((FileId(index), number));
            }
            // As in an operand, a wired register that comes last has no numbered name.
            let top = mask(file.number_width) as u64;
            let last = top - u64::from(file.wired_value(top).is_some());
            let (plain, number) = match &file.prefix {
                Some(prefix) => (format!("{prefix}{written}"), written),
                None => (file.name.clone(), 0),
            };
            if number <= last && plain.eq_ignore_ascii_case(name) {
                return Some((FileId(index), number));
            }
        }
        None
    }

    pub fn form_ids(&self) -> impl Iterator<Item = FormId> + use<> {
        (0..self.forms.len()).map(FormId)
    }

    /// The bits in a form's word, with its share of a bundle's control word, which lies above.
    #[inline]
    pub fn word_width(&self, form: &Form) -> u32 {
        form.length + self.bundle.map_or(0, |bundle| bundle.control_bits)
    }
}

macro_rules! index_by {
    ($id:ident, $table:ident, $item:ty) => {
        impl Index<$id> for Isa {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$table[id.0]
            }
        }
    };
}

index_by!(FileId, files, RegisterFile);
index_by!(EnumId, enums, Enum);
index_by!(InstrId, instrs, Instr);
index_by!(Prose, prose, String);

impl Index<FormId> for Isa {
    type Output = Form;

    #[inline]
    fn index(&self, id: FormId) -> &Form {
        self.forms.one(id)
    }
}

/// True if `name` is `own`, in any letter case, or a variant of it.
pub fn is_name_for(name: &str, own: &str) -> bool {
    let plain = name
        .strip_suffix(['a', 'f'])
        .filter(|plain| plain.ends_with(|c: char| c.is_ascii_digit()));
    own.eq_ignore_ascii_case(name) || plain.is_some_and(|plain| own.eq_ignore_ascii_case(plain))
}

/// A length of instruction word, and the bits that mark such a word.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Length {
    pub bits: u32,
    pub when: Pattern,
    /// True if such a word must start at a multiple of its size.
    pub is_aligned: bool,
}

/// Code comes as one control word and then `slots` instructions, each with `control_bits` of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    pub slots: u32,
    pub control_bits: u32,
}

/// The named values of a field, such as the rounding modes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enum {
    pub name: String,
    pub doc: Prose,
    pub width: u32,
    pub variants: Vec<Variant>,
}

impl Enum {
    #[inline]
    pub fn variant(&self, value: u64) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.value == value)
    }
}

/// One value of an [`Enum`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub name: String,
    pub doc: Prose,
    pub value: u64,
    pub spelling: String,
}

/// An `instr` item, which has a form for each combination of its choices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instr {
    pub name: String,
    pub doc: Prose,
    pub place: Place,
    /// Where its forms lie in [`Isa::forms`].
    pub forms: Range<usize>,
    /// The text of its `does` blocks, and of the functions that they call.
    pub source: Vec<Prose>,
}

/// A claim that some code ends in a state that `ensures` holds of.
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
    /// The lines of its code, each with labels, an instruction or both.
    pub code: Vec<Place>,
    pub source: Prose,
    /// True if it stands in a file of the request, and not in the library.
    pub requested: bool,
}
