//! Which of a warp's lanes run next. Lanes are kept as masks, one for each place where some stand.

use std::cmp::Reverse;

use crate::frame::lanes;
use crate::stack::Stacks;

#[derive(Clone, Default, PartialEq)]
pub struct Control {
    pub live: u32,
    pub at_barrier: u32,
    pub deferred: u32,
    /// Whether the last instruction did.
    pub has_given_way: bool,
    parked: u32,
    /// The live lanes that are not running, by instruction, highest first.
    places: Vec<Place>,
    waits: Vec<Wait>,
    pub stacks: Stacks,
}

#[derive(Clone, Copy, PartialEq)]
struct Place {
    pc: u32,
    lanes: u32,
}

#[derive(Clone, Copy, PartialEq)]
struct Wait {
    place: Place,
    awaited: u32,
    is_firm: bool,
}

/// The chosen lanes would be chosen again for as long as they stay together at or past `floor`, and before `ceiling`.
#[derive(Clone, Copy, PartialEq)]
pub struct Choice {
    pub pc: u32,
    pub running: u32,
    pub floor: u32,
    pub ceiling: u32,
}

impl Control {
    pub fn reset(&mut self, launched: u32) {
        (self.live, self.parked, self.at_barrier, self.deferred) = (launched, 0, 0, 0);
        self.has_given_way = false;
        self.places.clear();
        self.places.push(Place { pc: 0, lanes: launched });
        self.waits.clear();
        self.stacks.clear();
    }

    /// Puts down lanes that were running.
    #[inline]
    pub fn place(&mut self, lanes: u32, pc: u32) {
        let at = self.places.iter().rposition(|place| place.pc >= pc).map_or(0, |above| above + 1);
        match at.checked_sub(1) {
            Some(above) if self.places[above].pc == pc => self.places[above].lanes |= lanes,
            _ if at == self.places.len() => self.places.push(Place { pc, lanes }),
            _ => self.places.insert(at, Place { pc, lanes }),
        }
    }

    /// Has lanes that were placed at `pc` wait there.
    #[inline]
    pub fn park(&mut self, lanes: u32, pc: u32, awaited: u32, is_firm: bool) {
        self.parked |= lanes;
        match self
            .waits
            .iter_mut()
            .find(|wait| (wait.place.pc, wait.awaited, wait.is_firm) == (pc, awaited, is_firm))
        {
            Some(wait) => wait.place.lanes |= lanes,
            None => self.waits.push(Wait { place: Place { pc, lanes }, awaited, is_firm }),
        }
    }

    /// Takes up the lanes that run next.
    #[inline]
    pub fn choose(&mut self) -> Option<Choice> {
        let has_given_way = std::mem::take(&mut self.has_given_way);
        if self.parked != 0 {
            self.release(has_given_way);
        }
        let ready = self.ready();
        if ready & !self.deferred == 0 {
            self.deferred = 0;
        }
        let at = self.places.iter().rposition(|place| place.lanes & ready & !self.deferred != 0)?;
        let Place { pc, lanes } = self.places[at];
        let ceiling = at.checked_sub(1).map_or(u32::MAX, |above| self.places[above].pc);
        self.deferred &= !(lanes & ready);
        self.places[at].lanes &= !ready;
        if lanes & !ready == 0 {
            if at + 1 == self.places.len() { self.places.truncate(at) } else { _ = self.places.remove(at) }
        }
        let floor = self.places.get(at).map_or(0, |below| below.pc + 1);
        Some(Choice { pc, running: lanes & ready, floor, ceiling })
    }

    fn lanes_at(&self, pc: u32) -> u32 {
        self.places.iter().rfind(|place| place.pc == pc).map_or(0, |place| place.lanes)
    }

    fn release(&mut self, has_given_way: bool) {
        let have_met = |wait: &&Wait| wait.awaited & self.live & !self.lanes_at(wait.place.pc) == 0;
        let met =
            self.waits.iter().filter(have_met).fold(0, |met, wait| met | wait.awaited | wait.place.lanes);
        self.unpark(met);
        if self.ready() == 0 {
            self.release_innermost(true);
        }
        if has_given_way && self.ready() & !self.deferred == 0 {
            self.release_innermost(false);
        }
    }

    fn ready(&self) -> u32 {
        self.live & !(self.parked | self.at_barrier)
    }

    fn release_innermost(&mut self, frees_firm: bool) {
        let nesting = |wait: &&Wait| {
            let depth = lanes(wait.place.lanes).map(|lane| self.stacks.depth(lane)).max();
            (wait.is_firm, Reverse(depth), wait.awaited.count_ones(), wait.place.pc)
        };
        let innermost = self.waits.iter().filter(|wait| frees_firm || !wait.is_firm).min_by_key(nesting);
        self.unpark(innermost.map_or(0, |wait| self.lanes_at(wait.place.pc)));
    }

    fn unpark(&mut self, lanes: u32) {
        if self.parked & lanes != 0 {
            self.parked &= !lanes;
            self.waits.retain_mut(|wait| {
                wait.place.lanes &= !lanes;
                wait.place.lanes != 0
            });
        }
    }
}
