//! The leader's cut points by their values in a witness.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use sassure_lang::ir::mask;

use crate::execute::run::CutPoint;
use crate::oracle::Oracle;
use crate::terms::world::World;

/// Some bits of a cut point.
#[derive(Clone, Copy)]
pub struct Piece {
    /// The cut point's place among the leader's.
    pub position: usize,
    pub low_bit: u32,
}

/// The pieces of one width that a witness's run computes, in order.
pub struct Pieces(FxHashMap<u128, Vec<Piece>>);

#[derive(Default)]
pub struct Index(FxHashMap<(usize, u32), Rc<Pieces>>);

impl Index {
    /// One of the witnesses: if it can be, one that has been looked up before.
    pub fn choose(&self, witnesses: &[usize], width: u32) -> Option<usize> {
        let is_indexed = |witness: &&usize| self.0.contains_key(&(**witness, width));
        let indexed = witnesses.iter().find(is_indexed);
        indexed.or(witnesses.first()).copied()
    }

    pub fn pieces(
        &mut self,
        world: &World,
        oracle: &mut Oracle,
        cut_points: &[CutPoint],
        witness: usize,
        width: u32,
    ) -> Rc<Pieces> {
        let make = || {
            let witness = oracle.witness(witness);
            let mut by_value: FxHashMap<u128, Vec<Piece>> = FxHashMap::default();
            for (position, point) in cut_points.iter().enumerate() {
                let whole = world.width(point.term);
                let has_parts = width >= 8 && whole.is_multiple_of(width);
                if (whole != width && !has_parts) || !witness.is_on(world, &point.path) {
                    continue;
                }
                let value = witness.value(world, point.term);
                for low_bit in (0..whole).step_by(width as usize) {
                    let pieces = by_value.entry(value >> low_bit & mask(width)).or_default();
                    pieces.push(Piece { position, low_bit });
                }
            }
            Rc::new(Pieces(by_value))
        };
        self.0.entry((witness, width)).or_insert_with(make).clone()
    }
}

impl Pieces {
    pub fn with_value(&self, value: u128) -> &[Piece] {
        self.0.get(&value).map_or(&[], Vec::as_slice)
    }
}
