//! Chooses which of a warp's lanes run next: the lowest program counter goes first.
//!
//! Lanes are kept as masks, one for each instruction at which some stand. A lane that parks waits
//! for a *meeting* with the lanes of a mask. `docs/execution.md` has the rules.

use std::cmp::Reverse;

use sassure_runtime::Launch;

use crate::frame::Slot;
use crate::lanes::{Lanes, has_lane, is_subset, lanes, lowest_lane};
use crate::stack::Stacks;

/// Where a warp's lanes stand, and what they wait for.
#[derive(Clone, Default, PartialEq)]
pub struct Control {
    pub live: u32,
    pub at_barrier: u32,
    /// The lanes that have had their turn, and run again once no other can.
    pub deferred: u32,
    /// True if the last instruction asked that other lanes run, even parked ones.
    pub has_given_way: bool,
    /// True if an instruction has asked that this turn end at the next jump back.
    pub is_polling: bool,
    /// How often the warp has arrived at its cluster's barrier, and how often it has waited there.
    pub cluster_arrivals: u64,
    pub cluster_waits: u64,
    parked: u32,
    /// The live lanes that are not running, with the highest program counter first.
    places: Vec<Place>,
    waits: Vec<Wait>,
    /// The latest departures, oldest first.
    departures: Vec<Departure>,
    pub stacks: Stacks,
}

/// The lanes that run next. They would be chosen again for as long as they stay together, at or
/// past `floor` and before `ceiling`.
#[derive(Clone, Copy, PartialEq)]
pub struct Choice {
    pub pc: u32,
    pub running: u32,
    pub floor: u32,
    pub ceiling: u32,
}

impl Choice {
    /// For lanes that have no others to make way for.
    #[inline(always)]
    pub fn of_all(running: u32, pc: u32) -> Choice {
        Choice {
            pc,
            running,
            floor: 0,
            ceiling: u32::MAX,
        }
    }
}

/// How long a warp may run. Each field is a value of the warp's count of steps.
#[derive(Clone, Copy)]
pub struct StepBudget {
    /// The count when the turn began.
    pub began: u64,
    /// From this count on, a jump back ends the turn.
    pub turn_ends: u64,
    /// At this count the warp pauses, or faults if that is the launch's own limit.
    pub limit: u64,
}

impl StepBudget {
    /// For a warp that has run `steps` instructions, and is to pause after `steps_left` more.
    #[inline(always)]
    pub fn new(launch: &Launch, began: u64, steps: u64, steps_left: u64) -> StepBudget {
        StepBudget {
            began,
            turn_ends: began.saturating_add(launch.turn),
            limit: steps.saturating_add(steps_left).min(launch.max_steps),
        }
    }
}

/// What a parked lane waits for.
#[derive(Clone, Copy, PartialEq)]
pub struct Meeting {
    pub awaited: u32,
    /// The word that the mask was read from.
    pub source: Slot,
    /// True if the lane never goes on without the others.
    pub is_firm: bool,
}

/// Lanes left a meeting while others of it had saved its mask for a call, and so could not be told.
#[derive(Clone, Copy, PartialEq)]
pub struct Departure {
    pub register: Slot,
    /// The meeting's mask before they left.
    pub from: u32,
    pub leavers: u32,
}

impl Departure {
    /// True if a lane of that meeting could hold this mask, having been told of some leavers.
    fn covers(&self, register: Slot, mask: u32) -> bool {
        self.register == register
            && is_subset(mask, self.from)
            && is_subset(self.from & !mask, self.leavers)
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Place {
    pc: u32,
    lanes: u32,
}

/// Lanes that are parked at one instruction, for one meeting.
#[derive(Clone, Copy, PartialEq)]
struct Wait {
    pc: u32,
    lanes: u32,
    meeting: Meeting,
}

/// When parked lanes must go on without their partners, the wait with the least rank goes first.
/// The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// False if every partner that is missing is known to have left.
    lacks_partners: bool,
    stack_depth: Reverse<Option<usize>>,
    awaited_count: u32,
    pc: u32,
    awaited: u32,
    leavers: u32,
}

impl Control {
    #[inline]
    pub fn reset(&mut self, launched: u32) {
        self.live = launched;
        self.parked = 0;
        self.at_barrier = 0;
        self.deferred = 0;
        self.has_given_way = false;
        self.is_polling = false;
        self.cluster_arrivals = 0;
        self.cluster_waits = 0;
        self.places.clear();
        self.places.push(Place {
            pc: 0,
            lanes: launched,
        });
        self.waits.clear();
        self.departures.clear();
        self.stacks.clear();
    }

    /// Takes up the lanes that run next, if any can. They have no place until they are put down.
    #[inline]
    pub fn choose(&mut self) -> Option<Choice> {
        let has_given_way = std::mem::take(&mut self.has_given_way);
        if self.parked != 0 {
            self.release(has_given_way);
        }
        let ready = self.ready();
        if is_subset(ready, self.deferred) {
            self.deferred = 0;
        }
        let eligible = ready & !self.deferred;
        let at = self
            .places
            .iter()
            .rposition(|place| place.lanes & eligible != 0)?;
        let Place { pc, lanes } = self.places[at];
        let running = lanes & ready;
        let ceiling = at
            .checked_sub(1)
            .map_or(u32::MAX, |above| self.places[above].pc);

        self.deferred &= !running;
        if running != lanes {
            self.places[at].lanes &= !running;
        } else if at + 1 == self.places.len() {
            self.places.pop();
        } else {
            self.places.remove(at);
        }
        let floor = self.places.get(at).map_or(0, |below| below.pc + 1);
        Some(Choice {
            pc,
            running,
            floor,
            ceiling,
        })
    }

    /// What [`Control::choose`] would give, if all the live lanes are ready at one instruction.
    #[inline(always)]
    pub fn common_choice(&self) -> Option<Choice> {
        let [Place { pc, lanes }] = self.places[..] else {
            return None;
        };
        let are_all_ready =
            lanes == self.live && self.parked | self.at_barrier | self.deferred == 0;
        are_all_ready.then(|| Choice::of_all(lanes, pc))
    }

    /// Starts a turn with the lanes of [`Control::common_choice`].
    #[inline(always)]
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(dead_code, reason = "only compiled code asks")
    )]
    pub fn take_all(&mut self) {
        self.has_given_way = false;
        self.is_polling = false;
        self.places.clear();
    }

    /// Puts down lanes that were running.
    #[inline]
    pub fn place(&mut self, lanes: u32, pc: u32) {
        let above = self.places.iter().rposition(|place| place.pc >= pc);
        if let Some(above) = above
            && self.places[above].pc == pc
        {
            self.places[above].lanes |= lanes;
            return;
        }
        let at = above.map_or(0, |above| above + 1);
        if at == self.places.len() {
            self.places.push(Place { pc, lanes });
        } else {
            self.places.insert(at, Place { pc, lanes });
        }
    }

    /// Makes lanes that were placed at `pc` wait there.
    #[inline]
    pub fn park(&mut self, lanes: u32, pc: u32, meeting: Meeting) {
        self.parked |= lanes;
        match self
            .waits
            .iter_mut()
            .find(|wait| wait.pc == pc && wait.meeting == meeting)
        {
            Some(wait) => wait.lanes |= lanes,
            None => self.waits.push(Wait { pc, lanes, meeting }),
        }
    }

    /// Makes the lanes that wait on this register read their masks from it again.
    pub fn refresh(&mut self, register: Slot, masks: &Lanes) {
        for wait in &mut self.waits {
            if wait.meeting.source == register {
                wait.meeting.awaited = masks.0[lowest_lane(wait.lanes)];
            }
        }
    }

    /// True if some lanes wait on a mask that they read from this register.
    pub fn is_awaited(&self, register: Slot) -> bool {
        self.waits
            .iter()
            .any(|wait| wait.meeting.source == register)
    }

    /// Adds a departure to what is known of its meeting.
    pub fn note(&mut self, departure: Departure) {
        let is_same_meeting = |known: &&mut Departure| {
            known.covers(departure.register, departure.from)
                && known.leavers & departure.leavers == 0
        };
        if let Some(known) = self.departures.iter_mut().rfind(is_same_meeting) {
            known.leavers |= departure.leavers;
            return;
        }
        if self.departures.len() == Launch::MAX_DEPARTURES {
            self.departures.remove(0);
        }
        self.departures.push(departure);
    }

    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(dead_code, reason = "only compiled code asks")
    )]
    pub fn has_parked_lanes(&self) -> bool {
        self.parked != 0
    }

    /// The instruction at which a lane stands, if it is live and not running.
    pub fn place_of(&self, lane: usize) -> Option<u32> {
        let place = self
            .places
            .iter()
            .find(|place| has_lane(place.lanes, lane))?;
        Some(place.pc)
    }

    fn ready(&self) -> u32 {
        self.live & !(self.parked | self.at_barrier)
    }

    fn lanes_at(&self, pc: u32) -> u32 {
        let place = self.places.iter().rfind(|place| place.pc == pc);
        place.map_or(0, |place| place.lanes)
    }

    /// Releases the lanes whose meetings are complete, and others if the warp cannot go on without.
    fn release(&mut self, has_given_way: bool) {
        let mut met = 0;
        for wait in &self.waits {
            let lanes = self.have_met(wait);
            if lanes != 0 {
                met |= lanes | wait.meeting.awaited;
            }
        }
        self.unpark(met);
        if self.ready() == 0 {
            self.release_innermost();
        }
        if has_given_way && is_subset(self.ready(), self.deferred) {
            self.release_innermost();
        }
    }

    /// Those of a wait's lanes that need wait no longer.
    #[inline]
    fn have_met(&self, wait: &Wait) -> u32 {
        let needed = wait.meeting.awaited & self.live;
        let are_here = is_subset(needed, self.lanes_at(wait.pc));
        let is_complete = if wait.meeting.is_firm {
            let is_same =
                |other: &Wait| other.meeting.is_firm && other.meeting.awaited & self.live == needed;
            are_here || is_subset(needed, self.waiting(is_same))
        } else {
            // A lane that waits here for fewer lanes is in a deeper call, and has yet to come back.
            let awaits_all = |other: &Wait| is_subset(needed, other.meeting.awaited);
            are_here
                && (is_subset(needed, wait.lanes) || is_subset(needed, self.waiting(awaits_all)))
        };
        let members = if is_complete { needed } else { 0 };
        // A lane that is not in its own mask only needs the others to be here.
        let onlookers = if are_here { !needed } else { 0 };
        wait.lanes & (members | onlookers)
    }

    /// The lanes of the waits that pass a test.
    fn waiting(&self, is_wanted: impl Fn(&Wait) -> bool) -> u32 {
        let wanted = self.waits.iter().filter(|wait| is_wanted(wait));
        wanted.fold(0, |all, wait| all | wait.lanes)
    }

    /// The lanes that wait at `pc`, not firmly, on a mask that passes a test.
    fn parked_at(&self, pc: u32, holds: impl Fn(u32) -> bool) -> u32 {
        self.waiting(|wait| !wait.meeting.is_firm && wait.pc == pc && holds(wait.meeting.awaited))
    }

    /// Lets one meeting go on without the lanes that it lacks.
    fn release_innermost(&mut self) {
        let candidates = self.waits.iter().filter(|wait| !wait.meeting.is_firm);
        let Some(Rank {
            pc,
            awaited,
            leavers,
            ..
        }) = candidates.map(|wait| self.rank(wait)).min()
        else {
            return;
        };
        let alike = self.parked_at(pc, |mask| is_subset(mask ^ awaited, leavers));
        let partners = self.parked_at(pc, |_| true) & awaited & !leavers;
        self.unpark(alike | partners);
    }

    fn rank(&self, wait: &Wait) -> Rank {
        let Meeting {
            awaited, source, ..
        } = wait.meeting;
        let departure = self
            .departures
            .iter()
            .rfind(|known| known.covers(source, awaited));
        let leavers = departure.map_or(0, |known| known.leavers);
        let needed = awaited & !leavers & self.live;
        let present = self.parked_at(wait.pc, |mask| is_subset(needed, mask));
        let depths = lanes(wait.lanes).map(|lane| self.stacks.depth(lane));
        Rank {
            lacks_partners: !is_subset(needed, present),
            stack_depth: Reverse(depths.max()),
            awaited_count: awaited.count_ones(),
            pc: wait.pc,
            awaited,
            leavers,
        }
    }

    fn unpark(&mut self, released: u32) {
        if self.parked & released == 0 {
            return;
        }
        self.parked &= !released;
        if !self.departures.is_empty() {
            self.forget_departures(released);
        }
        self.waits.retain_mut(|wait| {
            wait.lanes &= !released;
            wait.lanes != 0
        });
    }

    /// A meeting that ends without some of its lanes has no more use for the note of their leaving.
    #[cold]
    fn forget_departures(&mut self, released: u32) {
        for wait in &self.waits {
            let Meeting {
                awaited, source, ..
            } = wait.meeting;
            if wait.lanes & released != 0 && !is_subset(awaited & self.live, released) {
                self.departures
                    .retain(|known| !known.covers(source, awaited));
            }
        }
    }
}
