//! Loads and stores, and which memory they reach. A generic address is split into cases, one for
//! each window that it may lie in.

use sassure_lang::ir::{Action, BinaryOp, Effect, Looseness, Node, Order, Space, Term};
use sassure_lang::{Direction, FieldKind};
use sassure_program::BANK_BYTES;

use super::access::Access;
use super::event::{Kind, Request};
use super::memory::{Moment, Piece, Store, location_bits};
use super::run::Descriptor;
use super::step::Step;
use crate::reason::Obstacle;
use crate::setup::program::Register;
use crate::terms::path::Path;
use crate::terms::rewrite;
use crate::terms::world::{Unknown, World};

const GLOBAL_POINTERS: &str = "generic pointers that come from outside point to global memory";
const NO_CONSTANT_POINTERS: &str = "no generic pointer points to constant memory";
const DEFINED_ADDRESSES: &str =
    "each matrix in memory has the alignment and stride that PTX demands";

/// Where an access goes on one path.
struct Target {
    path: Path,
    space: Space,
    address: Term,
}

impl Step<'_, '_> {
    pub fn load(&mut self, path: &Path, space: Space, address: Term, bytes: u32) -> Term {
        let mut value = None;
        for target in self.targets(path, space, address) {
            let access = self.announce(&target, bytes, None);
            // Nothing stores there, so it holds what it held at the start.
            let is_as_it_was =
                access.is_unchanging && self.executor.other_setting().flow.loads_unchanging;
            let world = &mut *self.executor.world;
            let memory = &self.executor.run.memory;
            let moment = Moment {
                path: access.path,
                entries: if is_as_it_was { 0 } else { memory.log_length() },
            };
            let loaded = memory.load(world, &moment, target.space, access.location, bytes);
            let is_here = target.path.given(world, &self.path);
            value = Some(value.map_or(loaded, |other| world.select(is_here, loaded, other)));
        }
        value.unwrap_or_else(|| self.executor.world.constant(0, 8 * bytes))
    }

    pub fn store(&mut self, path: &Path, space: Space, address: Term, value: Term) {
        let bytes = self.executor.world.width(value) / 8;
        for target in self.targets(path, space, address) {
            let Access { location, .. } = self.announce(&target, bytes, Some(value));
            let executor = &mut *self.executor;
            let index = self.state.index;
            if target.space == Space::Constant {
                executor.obstacle(&target.path, index, Obstacle::StoreToConstant);
            } else {
                let piece = Piece { location, bytes };
                let store = Store {
                    index,
                    piece,
                    value,
                };
                let memory = &mut executor.run.memory;
                memory.store(executor.world, &target.path, target.space, store);
            }
        }
    }

    /// Where the address is in the model of memory. Only addresses in bounds are modelled, so the
    /// upper bits of one in a small space are left out.
    pub fn location(&mut self, space: Space, address: Term) -> Term {
        let setting = self.executor.setting;
        let shift = match space {
            Space::Shared => setting.shared_shift,
            Space::Local => setting.local_shift,
            _ => 0,
        };
        let world = &mut *self.executor.world;
        let narrow = world.resize(address, location_bits(space));
        let narrow = world.canonical(narrow);
        minus(world, narrow, shift)
    }

    /// The low `bits` of a compiled copy's address count the bytes that it leaves unread. A count
    /// that the compiler knew is added to an aligned address, so that is required of the rest.
    pub fn unread_bytes(&mut self, address: Term, bits: Term) -> Option<Term> {
        let is_copy =
            |effect: &Effect| matches!(effect.action, Action::Order(Order::Asynchronous, _));
        if !self.executor.other_setting().is_source || !self.behaviour.effects.iter().any(is_copy) {
            return None;
        }
        let bits = self.behaviour.terms.as_constant(bits)?;
        let address = self.value(address);
        let executor = &mut *self.executor;
        let count = executor.world.constant_part(address) & bits;
        if count == 0 {
            return None;
        }
        let low_bits = executor.world.binary_constant(BinaryOp::And, address, bits);
        let is_it = executor.world.equals(low_bits, count);
        let here = self.path.term(executor.world);
        let holds = executor.world.implies(here, is_it);
        executor.require(holds, "a partial copy starts at an aligned address");
        let width = executor.world.width(address);
        Some(executor.world.constant(count, width))
    }

    /// Records the uniform registers that an access names, and of which its behaviour makes
    /// nothing.
    pub fn note_descriptors(&mut self) {
        let code = self.executor.setting.program.code;
        let Ok(instruction) = &code.entries[self.state.index].instruction else {
            return;
        };
        let form = code.codec.form(instruction);
        for operand in &form.registers {
            let first = instruction.fields[operand.field];
            if operand.direction == Direction::In
                && let FieldKind::Register(file) = form.fields[operand.field].kind
                && self.is_descriptor((file, first))
            {
                let count = form.terms.evaluate_with(&instruction.fields)[operand.count.index()];
                let registers = (first..first + count as u64).map(|number| (file, number));
                self.note_descriptor(registers);
            }
        }
    }

    fn is_descriptor(&self, (file, first): Register) -> bool {
        let terms = &self.behaviour.terms;
        let reads_it = |term| match terms.node(term) {
            Node::Register(read, number) => {
                read == file && terms.as_constant(number) == Some(first.into())
            }
            _ => false,
        };
        let file = &self.executor.setting.isa()[file];
        file.is_uniform()
            && !file.holds_predicates()
            && file.wired_value(first).is_none()
            && !terms.iter().any(reads_it)
    }

    fn note_descriptor(&mut self, registers: impl Iterator<Item = Register>) {
        let mut words: Vec<Term> = registers.map(|register| self.read(register)).collect();
        let world = &mut *self.executor.world;
        for word in &mut words {
            *word = self.path.simplify(world, *word);
        }
        let words = words.into_iter();
        if let Some(value) = words.reduce(|low, high| world.concat(high, low)) {
            self.executor.run.descriptors.push(Descriptor {
                index: self.state.index,
                when: self.path.term(world),
                value,
            });
        }
    }

    /// Records an access that is about to be made, with the event or the exchange that it is.
    fn announce(&mut self, target: &Target, bytes: u32, stored: Option<Term>) -> Access {
        let Target { space, address, .. } = *target;
        let path = &target.path;
        let mut location = self.location(space, address);
        match self.executor.matcher() {
            Some(mut matcher) => {
                location = matcher.address(path, space, location);
                if bytes < 4 && stored.is_none() && matcher.leader_loads_words_in(space) {
                    location = matcher.within_word(path, location);
                }
            }
            None => self.executor.note(path, location),
        }
        let world = &mut *self.executor.world;
        // Shared memory is bounded as the other program has it, and local memory as this one has.
        let is_narrow = world.greatest(address) >> location_bits(space) == 0;
        let address = match space {
            Space::Local if self.executor.setting.local_shift != 0 => address,
            Space::Shared if self.executor.setting.shared_shift != 0 => world.resize(location, 64),
            _ if is_narrow => world.resize(location, 64),
            _ => address,
        };
        let is_store = stored.is_some();
        let access = Access {
            index: self.state.index,
            path: path.clone(),
            when: path.term(world),
            space,
            address,
            location,
            bytes,
            is_store,
            is_unchanging: space == Space::Global && self.behaviour.loads_unchanging(),
            follows_a_change: self.executor.run.memory.has_changed(space),
            strand: self.state.strand.clone(),
        };
        // An atomic is an event as a whole.
        let coherence = self.behaviour.coherence();
        let coherence = coherence.filter(|_| !self.behaviour.atomic);
        if let Some(reach) = coherence
            && space == Space::Global
        {
            let operands = [address].into_iter().chain(stored).collect();
            let request = Request::new(Kind::Coherent { bytes, is_store }, operands);
            self.event(&target.path, request.reaching(reach));
        }

        let executor = &mut *self.executor;
        executor.exchange(&mut self.state, &access, coherence.is_some());
        executor.run.accesses.push(access.clone());
        access
    }

    /// An instruction of the source may leave its address undefined, if its operands break a rule.
    /// That is like a fault: the first program is taken not to do it, and the second proved not to.
    fn defined_address(&mut self, path: &Path, address: Term) -> Term {
        let executor = &mut *self.executor;
        let world = &mut *executor.world;
        if executor.setting.is_source
            && self
                .behaviour
                .looseness()
                .any(|kind| kind == Looseness::Unspecified)
            && let Node::Select(is_defined, defined, stray) = world.node(address)
            && let Node::Binary(BinaryOp::Xor, _, departure) = world.node(stray)
            && let Some(Unknown::Noise { .. }) = world.unknown_of(departure)
        {
            let here = path.term(world);
            let fact = world.implies(here, is_defined);
            executor.assume_of_first(DEFINED_ADDRESSES);
            executor.require(fact, DEFINED_ADDRESSES);
            executor
                .oracle
                .learn_zeros(executor.world, path, is_defined);
            return defined;
        }
        address
    }

    fn targets(&mut self, path: &Path, space: Space, address: Term) -> Vec<Target> {
        let address = self.defined_address(path, address);
        let mut path = path.clone();
        if space != Space::Generic {
            return vec![Target {
                path,
                space,
                address,
            }];
        }

        let setting = self.executor.setting;
        let mut targets = Vec::new();
        for &(space, base) in setting.program.windows() {
            let world = &mut *self.executor.world;
            let offset = minus(world, address, base);
            let is_inside =
                world.binary_constant(BinaryOp::Less, offset, Space::WINDOW_BYTES.into());
            // A constant's generic address is a stale copy for a store, and is never assumed.
            let may_be_inside = if setting.has_open_windows {
                space != Space::Constant
            } else {
                is_made_from(world, address, base)
            };
            if !may_be_inside {
                self.assume_outside(&path, is_inside);
                continue;
            }

            let inner_address = address_in_window(world, space, offset);
            if let Some(path) = path.with(world, is_inside, true) {
                targets.push(Target {
                    path,
                    space,
                    address: inner_address,
                });
            }
            match path.with(world, is_inside, false) {
                Some(outside) => path = outside,
                None => return targets,
            }
        }
        targets.push(Target {
            path,
            space: Space::Global,
            address,
        });
        targets
    }

    fn assume_outside(&mut self, path: &Path, is_inside: Term) {
        let executor = &mut *self.executor;
        let here = path.term(executor.world);
        let is_outside = executor.world.not(is_inside);
        let fact = executor.world.implies(here, is_outside);
        executor.run.facts.push(fact);
        if executor.side == 0 {
            executor.oracle.assume(executor.world, fact);
        }
        // The second program is proved to reach only the global memory that the first does.
        executor.assume_of_first(if executor.setting.has_open_windows {
            NO_CONSTANT_POINTERS
        } else {
            GLOBAL_POINTERS
        });
    }
}

/// Subtracts by adding, which is the form that the analyses of addresses know.
fn minus(world: &mut World, term: Term, constant: u64) -> Term {
    rewrite::plus(world, term, u128::from(constant).wrapping_neg())
}

/// The address in the space for an offset into its window.
fn address_in_window(world: &mut World, space: Space, offset: Term) -> Term {
    if space != Space::Constant {
        let within = world.slice(offset, 0, Space::WINDOW_BYTES.ilog2());
        return world.resize(within, 64);
    }
    let bank = world.slice(offset, BANK_BYTES.ilog2(), 8);
    let within = world.slice(offset, 0, BANK_BYTES.ilog2());
    let bank = world.resize(bank, 32);
    let within = world.resize(within, 32);
    world.concat(bank, within)
}

/// True if a constant near the window's base, or near one of its halves, goes into the address.
fn is_made_from(world: &World, address: Term, base: u64) -> bool {
    let base = u128::from(base);
    let low_half = base & 0xffff_ffff;
    let high_half = base >> 32;
    let is_near = |value: u128, start: u128| {
        start != 0 && value.wrapping_sub(start) < u128::from(Space::WINDOW_BYTES) / 2
    };
    // A loop's variable is made of what it was on entry, too.
    let mut roots = vec![address];
    let cone = loop {
        let cone = world.cone(roots.iter().copied());
        let origins = cone.iter().filter_map(|part| world.origins.get(part));
        let new: Vec<Term> = origins
            .filter(|one| !roots.contains(one))
            .copied()
            .collect();
        if new.is_empty() {
            break cone;
        }
        roots.extend(new);
    };
    let mut constants = cone.iter().filter_map(|&term| world.as_constant(term));
    constants.any(|value| {
        is_near(value, base) || is_near(value, low_half) || (high_half != 0 && value == high_half)
    })
}
