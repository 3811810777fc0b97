//! Recognises loads in which the lanes share out *rows*: 16 bytes at an address that another lane
//! gives. A load of a matrix has that shape. Each row is then checked and loaded only once.

use sassure_lang::ir::{Input, LANES};

use crate::graph::{Graph, Value};
use crate::interpret::portable;
use crate::ops::Kind;
use crate::program::Program;

pub const ROW_BYTES: u32 = 16;
/// This many rows fill a word of all lanes.
pub const ROWS_PER_WORD: u32 = 8;
/// A function of the lane's number that is deeper than this is not looked at.
const MAX_DEPTH: u32 = 6;

/// An address of the form `gather(starts, row) + offset`.
pub struct RowAddress {
    pub starts: Value,
    row: Value,
    offset: Value,
    /// Every lane's row is in this word of the rows.
    pub word: u32,
    /// True if each lane wants its own part of that word.
    is_in_place: bool,
}

impl RowAddress {
    /// The row and the offset must depend only on the lane's number, and keep an access of `bytes`
    /// aligned and within the row.
    pub fn of(program: &Program, graph: &Graph, address: Value, bytes: u32) -> Option<RowAddress> {
        let (Kind::Add, [gathered, offset, _]) = graph.node(address)? else {
            return None;
        };
        let (Kind::Gather, [starts, row, _]) = graph.node(gathered)? else {
            return None;
        };
        let &(_, slot) = program.inputs.iter().find(|(it, _)| *it == Input::Lane)?;
        let in_lane = |value, lane| evaluate(graph, value, (Value::Word(slot), lane), MAX_DEPTH);
        let word = in_lane(row, 0)? / ROWS_PER_WORD;
        let mut is_in_place = true;
        for lane in 0..LANES as u32 {
            let own_row = in_lane(row, lane).filter(|&row| row < LANES as u32)?;
            let own_offset = in_lane(offset, lane).filter(|&offset| offset < ROW_BYTES)?;
            if own_row / ROWS_PER_WORD != word || own_offset % bytes != 0 {
                return None;
            }
            is_in_place &= own_row % ROWS_PER_WORD * ROW_BYTES + own_offset == 4 * lane;
        }
        Some(RowAddress {
            starts,
            row,
            offset,
            word,
            is_in_place,
        })
    }

    /// Gives each lane's `bytes`, of which there are at most four, from the word with its row.
    pub fn pick(&self, graph: &mut Graph, rows: Value, bytes: u32) -> Value {
        let mut picked = rows;
        if !self.is_in_place {
            let first = graph.with(Kind::ShiftLeft, self.row, 2);
            let within = graph.with(Kind::ShiftRight, self.offset, 2);
            let place = graph.binary(Kind::Or, first, within);
            let place = graph.with(Kind::And, place, LANES as u32 - 1);
            picked = graph.binary(Kind::Gather, rows, place);
        }
        if bytes < 4 {
            let byte = graph.with(Kind::And, self.offset, 3);
            let bit = graph.with(Kind::ShiftLeft, byte, 3);
            picked = graph.binary(Kind::ShiftRight, picked, bit);
            picked = graph.with(Kind::And, picked, (1 << (8 * bytes)) - 1);
        }
        picked
    }
}

/// What a word is, if it depends only on the one that is `known`.
fn evaluate(graph: &Graph, word: Value, known: (Value, u32), depth: u32) -> Option<u32> {
    match word {
        Value::Constant(constant) => Some(constant),
        _ if word == known.0 => Some(known.1),
        _ => {
            let (kind, [a, b, _]) = graph.node(word)?;
            let depth = depth.checked_sub(1)?;
            let a = evaluate(graph, a, known, depth)?;
            let b = evaluate(graph, b, known, depth)?;
            portable::on_integers(kind, a, b)
        }
    }
}
