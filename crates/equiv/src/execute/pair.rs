//! Records events. The leader numbers them, and the follower pairs its own with those.

use sassure_lang::ir::Space;

use super::access::Access;
use super::event::{Event, Kind, Request};
use super::executor::{Executor, Role};
use super::run::Pair;
use super::state::State;
use super::traffic::{self, Pairing};
use crate::oracle::Oracle;
use crate::setup::mode::Mode;
use crate::terms::path::Path;
use crate::terms::world::{Epoch, World};

impl Executor<'_> {
    /// Records a request that the state's instruction makes on `path`.
    pub fn event(&mut self, state: &mut State, path: &Path, mut request: Request) {
        for operand in &mut request.operands {
            *operand = self.share(path, *operand);
        }
        let event = self.describe(state, path, request);
        let kind = event.request.kind.clone();
        let numbered = match self.role {
            Role::Leader => self.lead(event),
            Role::Follower(_) => self.follow(event),
            Role::Probe => {
                self.shares_memory |= !kind.spaces().is_empty();
                return;
            }
        };
        for (number, path) in numbered {
            self.pass(state, &path, &kind, number);
        }
    }

    pub fn describe(&self, state: &State, path: &Path, request: Request) -> Event {
        let text = self.setting.program.code.text(state.index);
        let mnemonic = text.split(' ').find(|word| !word.starts_with('@'));
        Event {
            index: state.index,
            node: state.node,
            moment: self.run.memory.now(path),
            accesses: self.run.accesses.len(),
            request,
            mnemonic: mnemonic.unwrap_or_default().to_owned(),
            is_apart: state.strand.is_apart(),
        }
    }

    /// What the leader's event of this number leaves behind on `path`.
    pub fn pass(&mut self, state: &mut State, path: &Path, kind: &Kind, number: usize) {
        for space in kind.spaces() {
            self.run.memory.havoc(path, space, Epoch(number));
            let settles = matches!(kind, Kind::Barrier { .. } | Kind::Exchange(_));
            if settles && let Some(space) = traffic::index_of(space) {
                self.traffic[space].settle(path);
            }
        }
        if matches!(kind, Kind::Barrier { .. } | Kind::Enter(_)) {
            let when = path.given(self.world, &state.path);
            let before = state.tally(self.world);
            let own = self.world.constant(number as u128, 32);
            state.tally = Some(self.world.select(when, own, before));
        }
    }

    /// Records that the follower's event is the leader's of this number, on all of its path.
    pub fn pair_with(&mut self, event: Event, leaders: usize) {
        let path = event.moment.path.clone();
        self.run.events.push(event);
        self.add_pair(Some(leaders), path, true);
    }

    /// Records the exchange that an access is, if the plan pairs it. The state's instruction is
    /// about to make the access.
    pub fn exchange(&mut self, state: &mut State, access: &Access, is_coherent: bool) {
        let Some(space) = traffic::index_of(access.space) else {
            return;
        };
        let mode = self.setting.mode;
        let path = &access.path;
        let earlier = &self.run.accesses;
        // The least pairing under which this access is an exchange, if the run needs it to be one.
        let needed = if is_coherent && access.space == Space::Shared {
            // Machine code has no mark for these, so every access of the space has to keep its
            // place.
            Some(Pairing::Everything)
        } else if mode != Mode::Validation
            && self.traffic[space].may_involve_others(self.world, mode, earlier, path, access)
        {
            Some(Pairing::Possible)
        } else {
            None
        };
        if let Some(needed) = needed {
            self.run.pairings[space] = self.run.pairings[space].max(needed);
            if self.plan.pairs_exchanges && self.guesses.pairings[space] < needed {
                self.guesses.pairings[space] = needed;
                self.guesses.start_again();
            }
        }

        if self.guesses.pairings[space] >= needed.unwrap_or(Pairing::Everything) {
            self.event(
                state,
                path,
                Request::new(Kind::Exchange(access.space), Vec::new()),
            );
        }
        self.traffic[space].add_access(self.run.accesses.len());
    }

    fn lead(&mut self, event: Event) -> Vec<(usize, Path)> {
        let kind = &event.request.kind;
        let is_extra = self.guesses.extra_events.contains(&event.node)
            || (*kind == Kind::GiveWay && !self.other_setting().flow.gives_way);
        if self.side == 1 && kind.is_restriction() && is_extra {
            return Vec::new();
        }
        let numbered = (self.run.events.len(), event.moment.path.clone());
        self.run.events.push(event);
        vec![numbered]
    }

    /// The second program may have restrictions that the first lacks, and they pair with nothing.
    fn follow(&mut self, event: Event) -> Vec<(usize, Path)> {
        let Role::Follower(guide) = &self.role else {
            return Vec::new();
        };
        let leader = guide.leader;
        let is_first = self.side == 0;
        let fits = |theirs: &Event| {
            if is_first {
                theirs.stands_for(&event)
            } else {
                event.stands_for(theirs)
            }
        };
        let kind = &event.request.kind;
        let guesses = &mut *self.guesses;
        let accesses = &self.run.accesses;
        let is_extra = |world: &mut World, oracle: &mut Oracle, theirs: &Event, on: &Path| {
            if !is_first || !theirs.request.kind.is_restriction() {
                return false;
            }
            // Many points of machine code could order its lanes. The stores tell which one does.
            let mut stored = |accesses| stored_bytes(world, oracle, on, accesses);
            let is_early = *kind == Kind::WarpOrder
                && stored(&leader.accesses[..theirs.accesses]) < stored(accesses);
            let is_extra = is_early || !fits(theirs);
            if is_extra {
                guesses.extra_events.insert(theirs.node);
                guesses.start_again();
            }
            is_extra
        };
        let upcoming = guide.upcoming(self.world, self.oracle, &event.moment.path, kind, is_extra);

        let mut pairs: Vec<(Option<usize>, Path, bool)> = Vec::new();
        for (number, path) in upcoming.events {
            pairs.push((Some(number), path, fits(&leader.events[number])));
        }
        pairs.extend(upcoming.rest.map(|path| (None, path, false)));
        if !is_first && kind.is_restriction() {
            pairs.retain(|&(_, _, fits)| fits);
        }

        self.run.events.push(event);
        let mut numbered = Vec::new();
        for (leaders, path, fits) in pairs {
            numbered.extend(
                leaders
                    .filter(|_| fits)
                    .map(|number| (number, path.clone())),
            );
            self.add_pair(leaders, path, fits);
        }
        numbered
    }

    /// Pairs the run's last event.
    fn add_pair(&mut self, leaders: Option<usize>, path: Path, fits: bool) {
        if let Role::Follower(guide) = &mut self.role
            && let Some(number) = leaders.filter(|_| fits)
        {
            guide.take(self.world, self.oracle, number, &path);
        }
        self.run.pairs.push(Pair {
            own: self.run.events.len() - 1,
            leaders,
            path,
            fits,
        });
    }
}

/// How much these accesses store where other threads can see it, in some run on the path.
fn stored_bytes(world: &mut World, oracle: &mut Oracle, path: &Path, accesses: &[Access]) -> u32 {
    let Some(&witness) = oracle.witnesses_on(world, path).first() else {
        return 0;
    };
    let witness = oracle.witness(witness);
    let is_seen = |access: &&Access| access.is_store && access.space != Space::Local;
    let stores = accesses.iter().filter(is_seen);
    let made = stores.filter(|store| witness.is_on(world, &store.path));
    made.map(|store| store.bytes).sum()
}
