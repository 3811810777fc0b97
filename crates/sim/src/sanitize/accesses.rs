//! Checks one step's accesses for races, and passes on the order that they make.

use sassure_lang::ir::{LANES, Reach, Space};
use sassure_runtime::Remote;

use super::events::{Event, Way, class};
use super::findings;
use super::idioms::Idiom;
use super::instruction::Instruction;
use super::races::{Meeting, Touch, Visit, What};
use super::sanitizer::Sanitizer;
use crate::frame::Frame;
use crate::lanes::{Lanes, lanes, mask_where};
use crate::memory::Memory;
use crate::program::{Access, Effect, Routine};

/// The lanes of a step that reach one space.
#[derive(Clone, Copy)]
pub(super) struct Batch<'b, 'm> {
    pub space: Space,
    pub effect: &'b Effect,
    pub access: &'b Access,
    /// True if each lane has a pass of its own.
    pub is_in_pass: bool,
    pub frame: &'b Frame,
    pub memory: &'b Memory<'m>,
}

impl Batch<'_, '_> {
    fn value(&self, index: usize) -> u128 {
        self.frame.join(&self.access.data, index) & u128::MAX >> (128 - 8 * self.access.bytes)
    }

    fn changes_nothing(&self, index: usize) -> bool {
        let access = self.access;
        let address = address_at(access, self.frame, index);
        let resolved = self
            .memory
            .resolve(access.space, address, access.bytes, index);
        self.memory.read(resolved, &[]) == Ok(self.value(index))
    }
}

#[inline(always)]
fn address_at(access: &Access, frame: &Frame, index: usize) -> u64 {
    access
        .offset
        .after(access.base.map(|slot| frame.word(slot).0[index]))
}

impl Instruction<'_> {
    #[inline]
    pub(super) fn access(
        &mut self,
        routine: &Routine,
        effect: &Effect,
        access: &Access,
        mask: u32,
        frame: &Frame,
        memory: &Memory,
    ) {
        let spaces: &[Space] = match access.space {
            Space::Constant | Space::Tensor => return,
            Space::Generic => &[Space::Global, Space::Shared, Space::Local],
            _ => &[access.space],
        };
        self.summary.uses_memory = true;
        let mut touches = std::mem::take(&mut self.sanitizer.touches);
        for &space in spaces {
            let batch = Batch {
                space,
                effect,
                access,
                is_in_pass: routine.is_atomic,
                frame,
                memory,
            };
            if self.access_in_runs(batch, mask, &mut touches) {
                continue;
            }
            let leaders = self.leaders(batch, mask);
            self.locate(batch, leaders, &mut touches);
            if leaders != mask && self.reads_unwritten(&touches) {
                self.locate(batch, mask, &mut touches);
            }
            if touches.is_empty() {
                continue;
            }
            if space == Space::Shared && self.sanitizer.survey.bounds.are_known(self.pc) {
                self.check_variables(&touches);
            }
            self.follow_contents(batch, &touches);
            if space != Space::Local {
                let event = self.event(batch);
                let are_ascending = || touches.is_sorted_by(|a, b| a.address < b.address);
                if event.class == class::WRITE && !are_ascending() {
                    self.merge_stores(batch, event, &mut touches);
                }
                self.check_order(batch, event, &mut touches);
            }
        }
        self.sanitizer.touches = touches;
    }

    /// Leaves out of machine code's ordinary load from shared memory each lane that reads what the
    /// one before it does.
    #[inline]
    fn leaders(&mut self, batch: Batch, mask: u32) -> u32 {
        let may_follow = batch.access.space == Space::Shared
            && self.sanitizer.is_machine_code
            && self.event(batch).class == class::READ;
        if !may_follow {
            return mask;
        }
        let [low, high] = batch.access.base.map(|slot| &batch.frame.word(slot).0);
        let mut changes = Lanes::splat(1);
        for lane in 1..LANES {
            changes.0[lane] = low[lane] ^ low[lane - 1] | high[lane] ^ high[lane - 1];
        }
        mask & (mask_where(|lane| changes.0[lane] != 0) | !(mask << 1))
    }

    /// The touches are of shared memory.
    #[inline]
    fn reads_unwritten(&self, touches: &[Touch]) -> bool {
        let written = &self.sanitizer.clusters[self.seat.cluster].written;
        let misses = |touch: &Touch| written.missing(touch.address, touch.bytes) != 0;
        touches.iter().any(misses)
    }

    /// Leaves out the accesses that are about to fault for their alignment or their size.
    #[inline]
    fn locate(&self, batch: Batch, mask: u32, touches: &mut Vec<Touch>) {
        let Batch {
            access,
            frame,
            memory,
            ..
        } = batch;
        let launch = memory.launch;
        let size = match batch.space {
            Space::Shared => launch.shared.len() as u64,
            Space::Local => launch.local_bytes.into(),
            _ => u64::MAX,
        };
        let needs_resolving = access.space == Space::Generic
            || access.space == Space::Shared && launch.cluster.is_some();
        let stride = if batch.space == Space::Shared {
            self.sanitizer.stride
        } else {
            0
        };
        let [low, high] = access.base.map(|slot| frame.word(slot));
        touches.clear();
        let touch = |address: u64, index: usize| Touch {
            address,
            bytes: access.bytes,
            count: 1,
            index,
            lane: self.lane_at(index),
            is_duplicated: false,
        };
        let is_valid = |address: u64| address < size && address as u32 & (access.bytes - 1) == 0;
        // The commonest case needs no branch for each lane.
        if mask == u32::MAX && !needs_resolving {
            let addresses: [u64; LANES] =
                std::array::from_fn(|index| access.offset.after([low.0[index], high.0[index]]));
            if addresses
                .iter()
                .fold(true, |all, &address| all & is_valid(address))
            {
                touches.extend((0..LANES).map(|index| touch(addresses[index], index)));
                return;
            }
        }
        for index in lanes(mask) {
            let mut address = access.offset.after([low.0[index], high.0[index]]);
            let mut rank = self.seat.rank;
            if needs_resolving {
                let resolved = memory.resolve(access.space, address, access.bytes, index);
                if resolved.space != batch.space {
                    continue;
                }
                address = resolved.address;
                if let Some(remote) = Remote::at(address).filter(|_| stride != 0) {
                    address = remote.offset;
                    rank = remote.rank;
                }
                if rank >= launch.cluster_blocks() as usize {
                    continue;
                }
            }
            if is_valid(address) {
                touches.push(touch(rank as u64 * stride + address, index));
            }
        }
    }

    #[inline]
    pub(super) fn check_order(&mut self, batch: Batch, event: Event, touches: &mut Vec<Touch>) {
        let is_shared = batch.space == Space::Shared;
        if event.class == class::READ && self.sanitizer.is_machine_code {
            touches.dedup_by_key(|touch| (touch.address, touch.count));
        }
        let idiom = self.idiom();
        let is_poll = self.is_poll(batch, event);
        let Sanitizer {
            clusters,
            global,
            met,
            ..
        } = &mut *self.sanitizer;
        let cluster = &mut clusters[self.seat.cluster];
        let blocks = &cluster.blocks;
        let watched = if is_shared {
            &mut cluster.shared
        } else {
            global
        };
        let mut visit = Visit {
            order: &blocks[self.seat.rank].warps[self.warp].order,
            event,
            is_shared,
            is_poll,
            may_repeat: is_shared || idiom == Idiom::SetsConstant,
            is_in_cluster: &|group| blocks.iter().any(|block| block.group == group),
            changes_nothing: &|index| batch.changes_nothing(index),
            met,
        };
        visit.check(&mut watched.shadow, touches);
        if !met.is_empty() {
            self.act_on_meetings(batch.space, event);
        }
        if event.class & class::BARRIER != 0 {
            if event.class & class::WRITES != 0 {
                self.count_at(touches[0].address);
            }
        } else if event.reach != Reach::Nowhere || is_poll {
            self.use_flags(batch, touches);
        }
    }

    #[inline]
    pub(super) fn is_poll(&self, batch: Batch, event: Event) -> bool {
        self.idiom() == Idiom::Poll
            && (batch.space == Space::Shared || event.reach == Reach::Nowhere)
    }

    #[inline(always)]
    pub(super) fn event(&mut self, batch: Batch) -> Event {
        let marks = self.routine.marks;
        let is_guess = self.idiom() == Idiom::Guess;
        let is_strong = marks.is_update || batch.is_in_pass || is_guess;
        let mut reach = marks.reach.unwrap_or(if is_strong {
            Reach::System
        } else {
            Reach::Nowhere
        });
        // Shared memory has no cache, so machine code names no scope there, and does not say what is
        // volatile. PTX is held to the same, since `volatile` mostly stands where a barrier should.
        if batch.space == Space::Shared && marks.is_volatile && !is_guess {
            reach = Reach::Nowhere;
        } else if batch.space == Space::Shared
            && reach != Reach::Nowhere
            && self.sanitizer.is_machine_code
        {
            reach = Reach::System;
        }
        let is_load = matches!(batch.effect, Effect::Load(_));
        let mut class = match reach {
            Reach::Nowhere if is_load => class::READ,
            Reach::Nowhere => class::WRITE,
            _ if is_load => class::STRONG_READ,
            _ => class::STRONG_WRITE,
        };
        if self.is_counting {
            class |= class::BARRIER;
        } else if matches!(reach, Reach::Block | Reach::Cluster) {
            class |= class::NARROW;
        }
        let pc = self.pc;
        let is_in_repeat = self.owner.is_some();
        let background = self
            .background
            .filter(|background| is_in_repeat || !background.is_in_repeats);
        let order = self.order();
        Event {
            issuer: order.agent,
            agent: background.map_or(order.agent, |background| background.agent),
            epoch: background.map_or(order.epoch(), |background| background.epoch),
            pc,
            class,
            reach,
            way: background.map_or(Way::Direct, |background| background.way),
        }
    }

    /// Keeps one of the lanes that store to each address. They race unless they store the same.
    fn merge_stores(&mut self, batch: Batch, event: Event, touches: &mut Vec<Touch>) {
        touches.sort_unstable_by_key(|touch| (touch.address, touch.index));
        touches.dedup_by(|later, first| {
            if later.address != first.address {
                return false;
            }
            first.is_duplicated = later.lane != first.lane;
            if first.is_duplicated && batch.value(later.index) != batch.value(first.index) {
                self.sanitizer.met.push(Meeting {
                    what: What::Race,
                    touch: *later,
                    earlier: event,
                    earlier_lane: Some(first.lane),
                });
            }
            true
        });
    }

    /// A strong store passes on what its warp has released, and a strong load learns that.
    fn use_flags(&mut self, batch: Batch, touches: &[Touch]) {
        let is_shared = batch.space == Space::Shared;
        let loads = !matches!(batch.effect, Effect::Store(_));
        let stores = !matches!(batch.effect, Effect::Load(_));
        let Sanitizer {
            clusters,
            global,
            is_machine_code,
            ..
        } = &mut *self.sanitizer;
        let cluster = &mut clusters[self.seat.cluster];
        let block = &mut cluster.blocks[self.seat.rank];
        let order = &mut block.warps[self.warp].order;
        if is_shared && *is_machine_code {
            order.clock.join(&block.through_atomics);
            if stores {
                block.through_atomics.join(&order.clock);
                self.has_published = true;
            }
        }
        let flags = if is_shared {
            &mut cluster.shared.flags
        } else {
            &mut global.flags
        };
        if flags.is_empty() && !order.has_released() {
            return;
        }
        for alike in touches.chunk_by(|a, b| a.address == b.address) {
            let address = alike[0].address;
            if loads && let Some(flag) = flags.get(&address) {
                order.observe(
                    flag,
                    alike.iter().fold(0, |mask, touch| mask | 1 << touch.lane),
                );
            }
            if stores && order.has_released() {
                order.release_to(flags.entry(address).or_default());
            }
        }
    }

    fn check_variables(&mut self, touches: &[Touch]) {
        let Sanitizer { survey, launch, .. } = &*self.sanitizer;
        let stray = touches.iter().find_map(|touch| {
            let address = self.shown_address(Space::Shared, touch.address);
            let variable = survey
                .bounds
                .overrun(&launch.shared_variables, self.pc, address)?;
            Some((touch.lane, findings::describe_overrun(variable, address)))
        });
        if let Some((lane, message)) = stray {
            let site = self.site(lane, self.pc);
            self.sanitizer
                .findings
                .add("out_of_bounds", site, None, || message);
        }
    }

    /// The address as its block knows it.
    pub(super) fn shown_address(&self, space: Space, address: u64) -> u64 {
        match space {
            Space::Shared => address % self.sanitizer.stride,
            _ => address,
        }
    }
}
