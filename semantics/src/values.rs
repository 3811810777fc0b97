//! The values of a behaviour's terms in each lane, as far as they have been computed.

use sassure_lang::ir::{LANES, Term};

pub struct Values {
    /// By term: where its first lane's value is, and how far apart the lanes' values are, which is 0 or 1.
    places: Vec<Option<(u32, u32)>>,
    numbers: Vec<u128>,
}

impl Values {
    pub fn new(terms: usize) -> Values {
        Values { places: vec![None; terms], numbers: Vec::with_capacity(32 * LANES) }
    }

    pub fn has(&self, term: Term) -> bool {
        self.places[term.index()].is_some()
    }

    /// Whether it was computed once for all lanes.
    pub fn is_shared(&self, term: Term) -> bool {
        matches!(self.places[term.index()], Some((_, 0)))
    }

    #[inline]
    pub fn get(&self, term: Term, lane: usize) -> u128 {
        self.of(term)(lane)
    }

    #[inline]
    pub fn of(&self, term: Term) -> impl Fn(usize) -> u128 {
        let (first, stride) = self.places[term.index()].expect("operands are computed first");
        let numbers = &self.numbers[first as usize..];
        move |lane| numbers[lane * stride as usize]
    }

    /// The lanes in which it is not zero.
    pub fn lanes(&self, term: Term) -> u32 {
        if self.is_shared(term) {
            return if self.get(term, 0) != 0 { u32::MAX } else { 0 };
        }
        crate::warp::mask_of(|lane| self.get(term, lane) != 0)
    }

    /// Takes one value for all lanes, or one for each.
    pub fn set(&mut self, term: Term, values: &[u128]) {
        self.places[term.index()] = Some((self.numbers.len() as u32, u32::from(values.len() > 1)));
        self.numbers.extend_from_slice(values);
    }
}
