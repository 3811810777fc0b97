//! Turns the steps of an instruction into a segment's requests to memory.

use sassure_lang::ir::Space;

use super::joining::{Segment, Timed};
use super::rows::{ROW_BYTES, ROWS_PER_WORD, RowAddress};
use crate::frame::Location;
use crate::graph::{TRUE, Value, ZERO};
use crate::native::cells::Cells;
use crate::native::group::Transfer;
use crate::native::layout::{CELL, Cell, WORD, word_size};
use crate::native::request::{Indices, Request};
use crate::native::update::{self, MAX_CAPTURES};
use crate::ops::Kind;
use crate::program::{Access, Effect, Step};

/// How many values the search for a load behind an address looks at.
const MAX_VISITS: u32 = 32;

impl Segment<'_> {
    pub(super) fn execute_step(&mut self, step: &Step, pc: u32, cells: &mut Cells) -> Option<()> {
        let when = self.when(step, cells)?;
        let (transfer, access) = match &step.effect {
            Effect::Load(access) => (Transfer::Load, access),
            Effect::Store(access) => (Transfer::Store, access),
            Effect::FetchAdd { access, .. } => {
                let is_pair = access.bytes == 8 && access.space != Space::Local && self.is_whole();
                (access.bytes == 4 || is_pair).then_some((Transfer::FetchAdd, access))?
            }
            _ => return self.hand_over(when, pc),
        };
        if transfer == Transfer::Load
            && when == TRUE
            && let Some(address) = self.row_address(access, pc)
        {
            return self.load_from_rows(access, address, pc, cells);
        }
        let first = self.room(access.data.len(), cells);
        let mut request = self.request(transfer, access, when, pc, first)?;
        if self.is_whole() && transfer == Transfer::Load && access.space == Space::Global {
            request.indices = self.indices_of(request.base[0], cells);
        }
        self.requests.push((self.now(), request));
        self.take_outcome(step, when, first);
        Some(())
    }

    fn row_address(&mut self, access: &Access, pc: u32) -> Option<RowAddress> {
        let is_watched = self.program.routines[pc as usize].marks.is_watched;
        let is_plain = access.space == Space::Shared && access.offset.bytes == 0;
        if !self.reads_all_lanes || is_watched || !is_plain || access.bytes > 4 {
            return None;
        }
        let [low, high] = access.base.map(|slot| self.read(Location::Word(slot)));
        RowAddress::of(self.program, &self.graph, low, access.bytes).filter(|_| high == ZERO)
    }

    /// The loads of one instruction that follow each other share a request for their rows.
    fn load_from_rows(
        &mut self,
        access: &Access,
        address: RowAddress,
        pc: u32,
        cells: &mut Cells,
    ) -> Option<()> {
        let base = [address.starts, ZERO];
        let has_rows = self.requests.last().is_some_and(|(_, last)| {
            matches!(last.transfer, Transfer::Rows(_)) && last.pc == pc && last.base == base
        });
        if !has_rows {
            if !self.can_hand_over() {
                return None;
            }
            let first = self.room(ROW_BYTES as usize / 4, cells);
            let request = Request {
                base,
                offset: access.offset,
                bytes: ROW_BYTES,
                mask: TRUE,
                ..self.request(Transfer::Load, access, TRUE, pc, first)?
            };
            self.requests.push((self.now(), request));
        }
        let (_, request) = self.requests.last_mut()?;
        let count = (address.word + 1) * ROWS_PER_WORD;
        request.transfer = match request.transfer {
            Transfer::Rows(earlier) => Transfer::Rows(earlier.max(count)),
            _ => Transfer::Rows(count),
        };
        let rows = Value::Cell(request.cells + address.word as i32 * WORD);
        let picked = address.pick(&mut self.graph, rows, access.bytes);
        let outcome = self.graph.select(self.running, picked, ZERO);
        self.temporaries
            .insert(Location::Word(access.data[0]), outcome);
        Some(())
    }

    /// True if the segment has changed nothing so far, so that the interpreter could take over.
    fn can_hand_over(&self) -> bool {
        let only_loads = |(_, request): &Timed<Request>| request.transfer == Transfer::Load;
        self.length == 0 && self.requests.iter().all(only_loads)
    }

    /// Leaves the instruction to the interpreter if any lane comes to the current step.
    fn hand_over(&mut self, when: Value, pc: u32) -> Option<()> {
        if !self.can_hand_over() {
            return None;
        }
        let lanes = self.graph.binary(Kind::BitAnd, self.running, when);
        self.hand_overs.push((self.now(), (pc, lanes)));
        Some(())
    }

    pub(super) fn execute_update(
        &mut self,
        load: &Step,
        store: &Step,
        pc: u32,
        cells: &mut Cells,
    ) -> Option<()> {
        let accesses @ [access, _] = update::accesses(load, store)?;
        if self.length > 0 || self.reads_all_lanes {
            return None;
        }
        let when = self.when(load, cells)?;
        let first = self.room(access.data.len() + MAX_CAPTURES, cells);
        let mut request = self.request(Transfer::Update, access, when, pc, first)?;
        let (update, captures) = update::for_one_lane(accesses, store, first, |at| self.read(at));
        if captures.len() > MAX_CAPTURES {
            return None;
        }
        request.update = Some(update);
        for (location, value) in captures {
            request.data.push(match location {
                Location::Word(_) => value,
                Location::Bit(_) => self.graph.unary(Kind::Spread, value),
            });
        }
        self.requests.push((self.now(), request));
        self.take_outcome(load, when, first);
        // The writes to registers may use these results too.
        self.compute_all(&store.ops, cells)
    }

    /// Gives the place for some words that the code puts aside.
    fn room(&self, words: usize, cells: &mut Cells) -> Cell {
        cells.scratch(words * (word_size(self.vectors) / CELL) as usize)
    }

    /// Notes that the outcome of a step, which the lanes `when` perform, is in these cells.
    fn take_outcome(&mut self, step: &Step, when: Value, first: Cell) {
        let happens = if self.reads_all_lanes {
            self.graph.binary(Kind::BitAnd, self.running, when)
        } else {
            self.read(Location::Bit(step.when))
        };
        let cells = (first..).step_by(word_size(self.vectors) as usize);
        for (cell, &slot) in cells.zip(step.effect.outcome()) {
            let outcome = self.graph.select(happens, Value::Cell(cell), ZERO);
            self.temporaries.insert(Location::Word(slot), outcome);
        }
    }

    /// Describes an access whose words are put aside from `cells` on.
    fn request(
        &mut self,
        transfer: Transfer,
        access: &Access,
        when: Value,
        pc: u32,
        cells: Cell,
    ) -> Option<Request> {
        let Access {
            space,
            bytes,
            mut offset,
            ..
        } = *access;
        let conflicts = |(_, other): &Timed<Request>| {
            let only_load = transfer == Transfer::Load && other.transfer == Transfer::Load;
            !only_load && may_alias(space, other.space)
        };
        if !self.is_whole() && self.requests.iter().any(conflicts) {
            return None;
        }

        let mut base = access.base.map(|slot| self.read(Location::Word(slot)));
        if !offset.carries
            && let Some((Kind::Add, [inner, Value::Constant(more), _])) = self.graph.node(base[0])
        {
            base[0] = inner;
            offset.bytes = offset.bytes.wrapping_add_unsigned(more);
        }
        // In a short loop of its own, all four quarters of such an access can wait for the host's
        // memory at once.
        let mut visits_left = MAX_VISITS;
        if !self.is_whole() && self.load_behind(base[0], &mut visits_left).is_some() {
            return None;
        }

        let data = match transfer {
            Transfer::Load | Transfer::Update => Vec::new(),
            _ => access
                .data
                .iter()
                .map(|&slot| self.read(Location::Word(slot)))
                .collect(),
        };
        let mask = self.graph.binary(Kind::BitAnd, self.running, when);
        Some(Request {
            transfer,
            space,
            base,
            offset,
            bytes,
            mask,
            data,
            cells,
            pc,
            update: None,
            vectors: self.vectors,
            trail: None,
            indices: None,
        })
    }

    /// Has the load that an address depends on leave a trail, unless it does so for another.
    fn indices_of(&mut self, address: Value, cells: &mut Cells) -> Option<Indices> {
        let mut visits_left = MAX_VISITS;
        let index = self.load_behind(address, &mut visits_left)?;
        let (_, load) = &mut self.requests[index];
        let is_fit = load.transfer == Transfer::Load && matches!(load.bytes, 4 | 8);
        (is_fit && load.trail.is_none()).then(|| Indices {
            value: Value::Cell(load.cells),
            bytes: load.bytes,
            trail: *load.trail.insert(cells.lasting(1)),
        })
    }

    /// The index of a request to global memory, if the value is found to depend on its outcome.
    fn load_behind(&self, value: Value, visits_left: &mut u32) -> Option<usize> {
        *visits_left = visits_left.saturating_sub(1);
        if let Value::Cell(cell) = value {
            let mut requests = self.requests.iter();
            return requests.position(|(_, it)| it.cells == cell && it.space == Space::Global);
        }
        let (_, operands) = self.graph.node(value).filter(|_| *visits_left > 0)?;
        operands
            .into_iter()
            .find_map(|operand| self.load_behind(operand, visits_left))
    }
}

/// True if one lane's access to the first space may meet another lane's to the second. Local memory
/// is a lane's own, but a generic address may be anywhere.
fn may_alias(a: Space, b: Space) -> bool {
    a == Space::Generic || b == Space::Generic || (a == b && a != Space::Local)
}
