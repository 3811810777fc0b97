//! Register files, and the registers in them that are wired to a value.

use serde::{Deserialize, Serialize};

use crate::ids::Prose;

/// Numbered registers of one width, or a lone `state`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegisterFile {
    pub name: String,
    pub doc: Prose,
    /// What comes before a register's number in text. A lone `state` has none.
    pub prefix: Option<String>,
    /// The bits in a register's number.
    pub number_width: u32,
    /// The bits in a register.
    pub width: u32,
    /// True if the lanes of a warp share each register.
    pub per_warp: bool,
    /// True if lanes that have gone different ways each keep their own value, although to one
    /// instruction the file is `per_warp`.
    pub per_group: bool,
    pub wired: Option<Wired>,
    /// Names that are read beside the numbered ones. A register prints as its first.
    pub aliases: Vec<RegisterAlias>,
}

/// Another name for a register, such as `sp`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegisterAlias {
    pub name: String,
    pub number: u64,
}

/// A register that always reads as `value`, and discards writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wired {
    pub name: String,
    pub number: u64,
    pub value: u64,
}

impl RegisterFile {
    /// True if every lane sees the same value, wherever in the code it is.
    pub fn is_uniform(&self) -> bool {
        self.per_warp && !self.per_group
    }

    /// True if it holds conditions and flags, and not data.
    pub fn holds_predicates(&self) -> bool {
        self.width < 8
    }

    /// What this register always reads as, if it is wired.
    pub fn wired_value(&self, number: u64) -> Option<u64> {
        self.wired
            .as_ref()
            .filter(|wired| wired.number == number)
            .map(|wired| wired.value)
    }

    /// Each name that is not the prefix and a number, with its register. The wired one's is first.
    pub fn names(&self) -> impl Iterator<Item = (&str, u64)> {
        let wired = self.wired.iter().map(|wired| (&*wired.name, wired.number));
        wired.chain(
            self.aliases
                .iter()
                .map(|alias| (&*alias.name, alias.number)),
        )
    }

    /// The name that a register prints as, unless that is the prefix and its number.
    pub fn own_name(&self, number: u64) -> Option<&str> {
        let (name, _) = self.names().find(|&(_, named)| named == number)?;
        Some(name)
    }

    /// What a register prints as.
    pub fn register_name(&self, number: u64) -> String {
        match (self.own_name(number), &self.prefix) {
            (Some(name), _) => name.to_owned(),
            (None, Some(prefix)) => format!("{prefix}{number}"),
            (None, None) => self.name.clone(),
        }
    }
}
