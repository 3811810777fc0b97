//! What names stand for, in one module or block.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::constant::Address;
use super::registers::Declared;

#[derive(Clone)]
pub enum Meaning {
    Register(Declared),
    /// Its address and its size.
    Variable(Address, u64),
    /// An index among [`super::unit::Unit::shared`].
    Shared(usize),
    /// An index among the file's functions.
    Function(usize),
    /// An index among the function's labels.
    Label(usize),
    /// An offset in the table of targets.
    BranchTargets(u64),
    /// The sizes of the results and of the parameters, if a prototype gives them.
    Callees(Option<Rc<[Vec<u64>; 2]>>),
    /// Why the name cannot be used.
    Unusable(&'static str),
}

#[derive(Default)]
pub struct Scope<'t> {
    names: FxHashMap<&'t str, Meaning>,
    /// By stem, the first of a range of registers and their count.
    ranges: FxHashMap<&'t str, (Declared, u64)>,
}

impl<'t> Scope<'t> {
    pub fn declare(&mut self, name: &'t str, meaning: Meaning) -> Result<(), String> {
        self.names.insert(name, meaning).map_or(Ok(()), |_| Err(format!("`{name}` is declared twice")))
    }

    pub fn declare_range(&mut self, stem: &'t str, first: Declared, count: u64) -> Result<(), String> {
        self.ranges
            .insert(stem, (first, count))
            .map_or(Ok(()), |_| Err(format!("`{stem}` is declared twice")))
    }

    pub fn find(&self, name: &str) -> Option<Meaning> {
        const MOST_DIGITS: usize = 20;
        let digits = name.bytes().rev().take(MOST_DIGITS).take_while(u8::is_ascii_digit).count();
        let in_range = |digits: usize| {
            let (stem, index) = name.split_at(name.len() - digits);
            let &(first, count) = self.ranges.get(stem)?;
            let index = index.parse().ok().filter(|&index| index < count)?;
            Some(Meaning::Register(Declared { index, ..first }))
        };
        self.names.get(name).cloned().or_else(|| (1..=digits).rev().find_map(in_range))
    }
}
