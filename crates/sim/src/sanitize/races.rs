//! Checks accesses against shadow memory by happens-before, in the manner of FastTrack.
//!
//! A cell's list of readers has a bound. Past it a race may be missed, but none is made up.

use sassure_lang::ir::Reach;

use super::clock::GROUP;
use super::events::{Entry, Event, EventId, Events, Way, class};
use super::shadow::{Cell, Page, Shadow, Shortcut, Since, Store};
use super::sync::WarpOrder;

/// A list has room for all the warps of a block if they read shared memory.
const MAX_SHARED_READERS: u8 = 32;
const MAX_OTHERS: u8 = 2;
/// Lanes whose addresses are more bytes apart than this are taken to be scattered.
const MAX_NEAR: u64 = 1 << 16;
const SHORTCUTS: usize = 8;

/// The accesses of one step, which are all one event.
pub struct Visit<'a> {
    pub order: &'a WarpOrder,
    pub event: Event,
    pub is_shared: bool,
    /// True if it may be a volatile load, though it does not say so.
    pub is_poll: bool,
    /// True if it may store again what another thread stored at the same instruction.
    pub may_repeat: bool,
    /// Says whether another group is in the same cluster.
    pub is_in_cluster: &'a dyn Fn(u32) -> bool,
    /// Says whether a lane is storing what its address already holds.
    pub changes_nothing: &'a dyn Fn(usize) -> bool,
    pub met: &'a mut Vec<Meeting>,
}

/// The accesses of neighbouring lanes to consecutive addresses, within one page. Unless it is
/// stated otherwise, a touch is of one lane.
#[derive(Clone, Copy)]
pub struct Touch {
    pub address: u64,
    /// The size of one lane's access.
    pub bytes: u32,
    /// How many lanes it has.
    pub count: u32,
    /// The first one's place in the frame.
    pub index: usize,
    /// The thread that makes it, which in a repeat is another.
    pub lane: usize,
    /// True if other lanes store the same to the same place.
    pub is_duplicated: bool,
}

impl Touch {
    /// The address after its last byte.
    #[inline(always)]
    pub fn end(&self) -> u64 {
        self.address + u64::from(self.bytes * self.count)
    }

    /// The part that one of its lanes makes.
    #[inline(always)]
    fn nth(&self, nth: usize) -> Touch {
        Touch {
            address: self.address + nth as u64 * u64::from(self.bytes),
            count: 1,
            index: self.index + nth,
            lane: self.lane + nth,
            ..*self
        }
    }

    #[inline(always)]
    fn sole_lane(&self) -> Option<usize> {
        (!self.is_duplicated).then_some(self.lane)
    }
}

/// An earlier access that a new one must act on.
#[derive(Clone, Copy)]
pub struct Meeting {
    pub what: What,
    pub touch: Touch,
    pub earlier: Event,
    /// It is not known for all.
    pub earlier_lane: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum What {
    Race,
    MissingProxyFence,
    /// A load has tested a barrier in memory.
    Test,
    /// A poll has read another warp's store.
    Flag,
}

/// The last answers, which hold for most of a step's lanes.
struct Memo {
    good_store: EventId,
    good_list: EventId,
    old_list: Option<EventId>,
    /// The list that takes its place.
    new_list: EventId,
    /// The new event alone.
    stored: EventId,
    /// The last list that the new event was put in front of, and the result.
    added: Option<(EventId, EventId)>,
    /// By the low bits of the list that each is for.
    shortcuts: [Shortcut; SHORTCUTS],
}

impl Memo {
    #[inline(always)]
    fn shortcut_for(&mut self, cell: Cell) -> &mut Shortcut {
        &mut self.shortcuts[cell.since().events as usize % SHORTCUTS]
    }
}

impl Visit<'_> {
    /// The touches are all of one size, and each may be of several lanes.
    #[inline(never)]
    pub fn check(&mut self, shadow: &mut Shadow, touches: &[Touch]) {
        let Shadow { events, pages, .. } = shadow;
        let is_store = self.event.class == class::WRITE;
        let mut memo = Memo {
            good_store: 0,
            good_list: 0,
            old_list: None,
            new_list: 0,
            added: None,
            shortcuts: [Shortcut::NONE; SHORTCUTS],
            stored: if is_store {
                events.add(self.event, 0)
            } else {
                0
            },
        };
        if let [first, second, ..] = touches
            && first.address.abs_diff(second.address) > MAX_NEAR
        {
            pages.prefetch(events, touches.iter().map(|touch| touch.address));
        }
        let mut rest = touches;
        while let Some(&Touch { address, bytes, .. }) = rest.first() {
            let page = pages.page(address, bytes);
            let spread = page.spread(bytes);
            while let [touch, later @ ..] = rest
                && Page::is_same(touch.address, address)
            {
                rest = later;
                match page.cells(touch.address, bytes * touch.count) {
                    [only] => *only = self.next(*only, touch, 0, events, &mut memo),
                    cells => self.check_run(cells, spread, touch, events, &mut memo),
                }
            }
        }
    }

    /// Each lane has two to the power of `spread` of the cells.
    #[inline(never)]
    fn check_run(
        &mut self,
        cells: &mut [Cell],
        spread: u32,
        touch: &Touch,
        events: &mut Events,
        memo: &mut Memo,
    ) {
        let first = cells[0];
        cells[0] = self.next(first, touch, 0, events, memo);
        // The cells mostly have one history.
        let shortcut = *memo.shortcut_for(first);
        if !touch.is_duplicated && shortcut.is_for_all(&cells[1..]) {
            return shortcut.apply_after_first(cells, touch.lane, spread);
        }
        for (place, cell) in cells.iter_mut().enumerate().skip(1) {
            *cell = self.next(*cell, touch, place >> spread, events, memo);
        }
    }

    /// What becomes of a cell that one of a touch's lanes uses.
    #[inline(always)]
    fn next(
        &mut self,
        cell: Cell,
        touch: &Touch,
        nth: usize,
        events: &mut Events,
        memo: &mut Memo,
    ) -> Cell {
        let shortcut = memo.shortcut_for(cell);
        if !shortcut.is_for(cell) {
            let store = cell.store().event;
            let is_as_good = shortcut.is_for_list_of(cell)
                && (store == 0 || self.is_settled(&events.get(store).event));
            if !is_as_good {
                return self.visit_and_learn(cell, touch.nth(nth), events, memo);
            }
            shortcut.retarget(cell);
        }
        shortcut.apply(cell, touch.sole_lane().map(|first| first + nth))
    }

    #[inline(never)]
    fn visit_and_learn(
        &mut self,
        cell: Cell,
        touch: Touch,
        events: &mut Events,
        memo: &mut Memo,
    ) -> Cell {
        let visited = self.visit(cell, touch, events, memo);
        *memo.shortcut_for(cell) = self.shortcut(cell, events, memo);
        visited
    }

    /// For a cell that has just been visited.
    #[inline(always)]
    fn shortcut(&self, cell: Cell, events: &Events, memo: &Memo) -> Shortcut {
        let store = cell.store().event;
        let list = cell.since().events;
        let is_list_good = list == memo.good_list || list == 0;
        if self.is_poll || store != memo.good_store && store != 0 || !is_list_good {
            Shortcut::NONE
        } else if memo.stored != 0 {
            Shortcut::to_store(cell, memo.stored)
        } else if events.get(memo.new_list).event.issuer != self.event.issuer {
            Shortcut::to_keep(cell)
        } else if self.order.depends_on_lane(&events.get(list).event) {
            Shortcut::NONE
        } else {
            Shortcut::to_list(cell, memo.new_list)
        }
    }

    #[inline(always)]
    fn visit(&mut self, cell: Cell, touch: Touch, events: &mut Events, memo: &mut Memo) -> Cell {
        let store = cell.store();
        let since = cell.since();
        let mut is_repetition = false;
        if store.event != memo.good_store && store.event != 0 {
            let earlier = &events.get(store.event).event;
            if self.is_settled(earlier) {
                memo.good_store = store.event;
            } else {
                is_repetition = self.check_store(earlier, store, touch);
            }
        }
        if since.events != memo.good_list && !is_repetition && self.check_list(events, since, touch)
        {
            memo.good_list = since.events;
        }
        if memo.stored != 0 {
            return Cell::of_store(Store {
                event: memo.stored,
                lane: (!touch.is_duplicated && !is_repetition).then_some(touch.lane),
            });
        }
        if self.is_poll {
            return cell;
        }
        if memo.old_list != Some(since.events) {
            memo.old_list = Some(since.events);
            memo.new_list = self.extended(since.events, events, memo);
        }
        let lanes = self.lanes_after(
            events.get(memo.new_list),
            events.get(since.events),
            since,
            touch.lane,
        );
        cell.with(Since {
            events: memo.new_list,
            lanes,
        })
    }

    /// True if an earlier store needs no look at the lane.
    #[inline(always)]
    fn is_settled(&self, store: &Event) -> bool {
        self.order.knows(store)
            && !self.order.depends_on_lane(store)
            && !self.lacks_proxy_fence(store)
    }

    /// Returns true if the new access only stores the same again, as compilers have warps do.
    fn check_store(&mut self, earlier: &Event, store: Store, touch: Touch) -> bool {
        let lane = store.lane.unwrap_or(touch.lane);
        let what = if self.is_before(earlier, lane, touch.lane) {
            if !self.lacks_proxy_fence(earlier) {
                return false;
            }
            What::MissingProxyFence
        } else if self.is_poll && earlier.way == Way::Direct {
            What::Flag
        } else if self.may_repeat
            && self.event.class == class::WRITE
            && self.event.way == Way::Direct
            && earlier.pc == self.event.pc
            && (self.changes_nothing)(touch.index)
        {
            return true;
        } else {
            What::Race
        };
        self.meet(what, touch, earlier, store.lane);
        false
    }

    /// Returns true if the answer holds for any lane, and is that there is nothing to do.
    #[inline]
    fn check_list(&mut self, events: &Events, since: Since, touch: Touch) -> bool {
        let mut entry = events.get(since.events);
        let is_load = self.event.class & class::WRITES == 0;
        if entry.classes & class::BARRIER != 0 && self.event.class != class::WRITE {
            if is_load && self.event.class & class::BARRIER == 0 {
                self.meet(What::Test, touch, &entry.event, None);
            }
            return false;
        }
        let rivals = self.rivals();
        let mut is_good = true;
        let mut lanes = Some(since.lanes);
        while entry.classes & rivals != 0 {
            let earlier = &entry.event;
            if earlier.class & rivals != 0 && !self.are_compatible(earlier) {
                is_good &= !self.order.depends_on_lane(earlier);
                // Only the first event's lanes are known.
                let candidates = lanes.unwrap_or([touch.lane; 2]);
                let is_rival = |&lane: &usize| !self.is_before(earlier, lane, touch.lane);
                if let Some(lane) = candidates.into_iter().find(is_rival) {
                    let lane = lanes.map(|_| lane);
                    let what = if self.is_poll { What::Flag } else { What::Race };
                    self.meet(what, touch, earlier, lane);
                    is_good = false;
                }
            }
            lanes = None;
            entry = events.get(entry.earlier);
        }
        is_good
    }

    /// The classes that the new access may race with.
    #[inline(always)]
    fn rivals(&self) -> u8 {
        let own = self.event.class;
        if own == class::WRITE {
            return u8::MAX;
        }
        let strong = match own & class::NARROW {
            0 => class::NARROW,
            _ => class::STRONG_READ | class::STRONG_WRITE,
        };
        if own & class::BARRIER != 0 {
            0
        } else if own & class::STRONG_WRITE != 0 {
            strong | class::READ
        } else if own & class::STRONG_READ != 0 {
            strong
        } else {
            class::STRONG_WRITE
        }
    }

    /// Two accesses need no order if neither writes, or if each is strong for the other's thread.
    fn are_compatible(&self, earlier: &Event) -> bool {
        let both = earlier.class | self.event.class;
        if both & class::WRITES == 0 {
            return true;
        }
        let group = earlier.issuer / GROUP;
        let needed = if group == self.order.group() {
            Reach::Block
        } else if (self.is_in_cluster)(group) {
            Reach::Cluster
        } else {
            Reach::Device
        };
        earlier.reach >= needed && self.event.reach >= needed
    }

    /// Only an ordinary load can be served by a cache, so only that needs an acquire.
    fn is_before(&self, earlier: &Event, earlier_lane: usize, lane: usize) -> bool {
        if !self.order.knows(earlier) {
            return self.event.class != class::READ && self.order.has_seen(earlier);
        }
        !self.order.depends_on_lane(earlier) || self.order.lane_knows(lane, earlier, earlier_lane)
    }

    #[inline(always)]
    fn lacks_proxy_fence(&self, store: &Event) -> bool {
        self.event.way == Way::Proxy
            && self.is_shared
            && self.event.class & (class::WRITES | class::BARRIER) == 0
            && store.way == Way::Direct
            && store.agent / GROUP == self.order.group()
            && store.epoch > self.order.clock.fenced[(store.agent % GROUP) as usize]
    }

    /// The list with the new event, and without those in front that it stands for.
    #[inline]
    fn extended(&self, list: EventId, events: &mut Events, memo: &mut Memo) -> EventId {
        let new = &self.event;
        let mut rest = list;
        while rest != 0 {
            let Entry { event, earlier, .. } = events.get(rest);
            let is_read_of_update = event.class & !class::STRONG_READ
                == new.class & !class::STRONG_WRITE
                && new.class & class::STRONG_WRITE != 0;
            let is_alike = event.class == new.class || is_read_of_update;
            if !is_alike || !(event.agent == new.agent || self.order.knows(event)) {
                break;
            }
            rest = *earlier;
        }
        let room = match self.is_shared && new.class == class::READ {
            true => MAX_SHARED_READERS,
            false => MAX_OTHERS,
        };
        let entry = events.get(rest);
        if entry.length >= room && new.class & !entry.classes == 0 {
            return list;
        }
        let added = match memo.added {
            Some((known, added)) if known == rest => added,
            _ => events.add(*new, rest),
        };
        memo.added = Some((rest, added));
        added
    }

    /// The lanes of a list's first event. One that the new lane does not know stays among them.
    #[inline(always)]
    fn lanes_after(&self, new: &Entry, old: &Entry, since: Since, lane: usize) -> [usize; 2] {
        if new.event.issuer != self.event.issuer {
            return since.lanes;
        }
        if old.event.class != self.event.class || !self.order.depends_on_lane(&old.event) {
            return [lane; 2];
        }
        let is_unknown = |&other: &usize| !self.order.lane_knows(lane, &old.event, other);
        [
            lane,
            since.lanes.into_iter().find(is_unknown).unwrap_or(lane),
        ]
    }

    #[cold]
    fn meet(&mut self, what: What, touch: Touch, earlier: &Event, earlier_lane: Option<usize>) {
        self.met.push(Meeting {
            what,
            touch,
            earlier: *earlier,
            earlier_lane,
        });
    }
}
