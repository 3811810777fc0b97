//! An ISA's forms. Most commands use few, so a built-in ISA unpacks each when it is first used.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

use crate::cases::Cases;
use crate::form::{Form, Pattern};
use crate::ids::FormId;

/// It dereferences to a vector, which unpacks them all. Indexing an [`Isa`](crate::Isa) by a
/// [`FormId`] unpacks only that one.
#[derive(Clone, Debug, Default)]
pub struct Forms {
    packed: Vec<PackedForm>,
    /// Once it is there, it stands for the packed ones.
    all: OnceLock<Vec<Form>>,
}

/// One form, as a build has embedded it.
#[derive(Clone, Debug)]
pub struct PackedForm {
    summary: FormSummary,
    /// The form without its cases, as `postcard` writes it.
    bytes: &'static [u8],
    cases: &'static [u8],
    unpacked: OnceLock<Box<Form>>,
}

/// What it takes to find a form by its bits or its text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FormSummary {
    /// All its fixed bits, and all its ignored ones.
    pub fixed: Pattern,
    pub ignored: Pattern,
    pub has_target: bool,
    pub has_hidden_source: bool,
    /// The mnemonic of each spelling up to its first dot, in upper case.
    pub stems: Vec<SmolStr>,
}

impl FormSummary {
    pub fn of(form: &Form) -> FormSummary {
        let stems = form.spellings.iter().map(|spelling| {
            let stem = spelling.mnemonic.split('.').next().unwrap_or_default();
            stem.to_ascii_uppercase().into()
        });
        FormSummary {
            fixed: Pattern::union(&form.fixed),
            ignored: Pattern::union(&form.ignored),
            has_target: form.target_field().is_some(),
            has_hidden_source: form.hidden_source().is_some(),
            stems: stems.collect(),
        }
    }
}

impl PackedForm {
    pub fn new(summary: FormSummary, bytes: &'static [u8], cases: &'static [u8]) -> PackedForm {
        PackedForm {
            summary,
            bytes,
            cases,
            unpacked: OnceLock::new(),
        }
    }

    fn unpack(&self) -> Form {
        let form = postcard::from_bytes(self.bytes);
        Form {
            cases: Cases::from_packed(self.cases),
            ..form.expect("the build wrote this with the same types")
        }
    }
}

impl Forms {
    pub fn from_packed(packed: Vec<PackedForm>) -> Forms {
        Forms {
            packed,
            all: OnceLock::new(),
        }
    }

    /// Asking unpacks nothing.
    pub fn len(&self) -> usize {
        self.all.get().map_or(self.packed.len(), Vec::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Asking unpacks nothing.
    pub fn summary(&self, id: FormId) -> Cow<'_, FormSummary> {
        match self.all.get() {
            Some(all) => Cow::Owned(FormSummary::of(&all[id.0])),
            None => Cow::Borrowed(&self.packed[id.0].summary),
        }
    }

    #[inline]
    pub(crate) fn one(&self, id: FormId) -> &Form {
        if let Some(all) = self.all.get() {
            return &all[id.0];
        }
        let packed = &self.packed[id.0];
        packed.unpacked.get_or_init(|| Box::new(packed.unpack()))
    }
}

impl Deref for Forms {
    type Target = Vec<Form>;

    fn deref(&self) -> &Vec<Form> {
        self.all
            .get_or_init(|| self.packed.iter().map(PackedForm::unpack).collect())
    }
}

impl DerefMut for Forms {
    fn deref_mut(&mut self) -> &mut Vec<Form> {
        let _unpacked: &Vec<Form> = self;
        self.all.get_mut().expect("they have just been unpacked")
    }
}

impl<'a> IntoIterator for &'a Forms {
    type Item = &'a Form;
    type IntoIter = std::slice::Iter<'a, Form>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a mut Forms {
    type Item = &'a mut Form;
    type IntoIter = std::slice::IterMut<'a, Form>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl PartialEq for Forms {
    fn eq(&self, other: &Forms) -> bool {
        **self == **other
    }
}

impl Serialize for Forms {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Vec::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Forms {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Forms, D::Error> {
        Ok(Forms {
            packed: Vec::new(),
            all: Vec::deserialize(deserializer)?.into(),
        })
    }
}
