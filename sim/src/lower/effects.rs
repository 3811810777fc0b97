//! Effects to steps.

use sassure_lang::ir::{self, Action, Behaviour, BinaryOp, Node, Space, Term};

use super::Lowering;
use super::graph::{TRUE, Value, ZERO};
use super::limbs::{self, Wide, words};
use crate::ops::{Access, Effect, Key, Limbs, Offset, Target};

impl Lowering<'_> {
    /// Lowers the effects before `end` that are not yet lowered.
    pub(super) fn lower_effects(&mut self, behaviour: &Behaviour, end: usize) {
        for effect in behaviour.effects.iter().take(end).skip(self.outcomes.len()) {
            if let Some(limbs) = self.constant_load(behaviour, effect) {
                self.outcomes.push(limbs);
                continue;
            }
            let lowered = self.lower_action(behaviour, &effect.action);
            self.outcomes.push(words(lowered.as_ref().map_or(&[], Effect::outcome)));
            if let Some(lowered) = lowered {
                self.step(self.values[effect.when.index()][0], lowered);
            }
        }
    }

    /// Lowers an atomic behaviour's accesses as one step, if all that they do is add to memory.
    pub(super) fn lower_fetch_add(&mut self, behaviour: &Behaviour) -> bool {
        let Some((load, space, address, addend)) = self.fetch_add(behaviour) else { return false };
        let is_loaded = |term: &Term| behaviour.terms.node(*term) == Node::Outcome(load);
        for term in behaviour.terms.cone([address, addend]) {
            self.lower(behaviour, term);
        }
        self.lower_effects(behaviour, load);
        let (width, data) = (behaviour.terms.width(addend), self.limb_slots(behaviour, addend));
        let (access, into) =
            (self.access(behaviour, space, address, width / 8, data), self.slots.temporaries(width));
        self.outcomes.push(words(&into));
        self.outcomes.resize(behaviour.effects.len(), Wide::new());
        self.step(TRUE, Effect::FetchAdd { access, into });
        behaviour.terms.iter().filter(is_loaded).for_each(|term| self.lower(behaviour, term));
        true
    }

    /// The index of the load, its space and address, and what is added.
    fn fetch_add(&self, behaviour: &Behaviour) -> Option<(usize, Space, Term, Term)> {
        let terms = &behaviour.terms;
        let is_passive =
            |effect: &ir::Effect| matches!(effect.action, Action::Write { .. } | Action::Inferred(_));
        let mut acting = behaviour.effects.iter().enumerate().filter(|(_, effect)| !is_passive(effect));
        let (index, load) = acting.find(|(_, effect)| self.constant_load(behaviour, effect).is_none())?;
        let (_, store) = acting.next().filter(|_| acting.next().is_none())?;
        let (Action::Load { space, address, bytes }, Action::Store { space: to, address: at, value }) =
            (load.action.clone(), store.action.clone())
        else {
            return None;
        };
        let Node::Binary(BinaryOp::Add, a, b) = terms.node(value) else { return None };
        let is_loaded = |term: Term| terms.node(term) == Node::Outcome(index);
        let addend = if is_loaded(a) { b } else { Some(a).filter(|_| is_loaded(b))? };
        let is_plain = (space, address, 8 * bytes) == (to, at, terms.width(value))
            && [load.when, store.when].iter().all(|&when| terms.as_constant(when) == Some(1))
            && !terms.cone([addend]).into_iter().any(is_loaded);
        is_plain.then_some((index, space, address, addend))
    }

    /// The value of a load that is the same in every run of this launch.
    fn constant_load(&self, behaviour: &Behaviour, effect: &ir::Effect) -> Option<Wide> {
        let terms = &behaviour.terms;
        let Action::Load { space: Space::Constant, address, bytes } = effect.action else { return None };
        let address = terms.as_constant(address).filter(|address| address.is_multiple_of(bytes.into()))?;
        let bank = self.launch.constants.get(&((address >> 32) as u32))?;
        let data = bank.get(address as u32 as usize..)?.get(..bytes as usize)?;
        // A gather could see that a lane which is not running loaded nothing.
        let gathers = terms.iter().any(|term| matches!(terms.node(term), Node::Gather(..)));
        let value = data.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte));
        (terms.as_constant(effect.when) == Some(1) && !gathers).then(|| limbs::constant(value, 8 * bytes))
    }

    fn lower_action(&mut self, behaviour: &Behaviour, action: &Action) -> Option<Effect> {
        Some(match *action {
            Action::Load { space, address, bytes } => {
                let into = self.slots.temporaries(8 * bytes);
                Effect::Load(self.access(behaviour, space, address, bytes, into))
            }
            Action::Store { space, address, value } => {
                let data = self.limb_slots(behaviour, value);
                Effect::Store(self.access(behaviour, space, address, behaviour.terms.width(value) / 8, data))
            }
            Action::Jump(target) => {
                let index =
                    behaviour.terms.as_constant(target).and_then(|offset| self.code.index_of(offset as u64));
                Effect::Jump(index.map_or_else(|| Target::Computed(self.key(&[target])), Target::Known))
            }
            Action::Park { lanes, is_firm } => Effect::Park { awaited: self.key(&[lanes]), is_firm },
            Action::Barrier { number, threads, vote, waits } => Effect::Barrier {
                key: self.key(&[number, threads]),
                vote: self.slot(self.values[vote.index()][0]),
                waits,
            },
            Action::Push { kind, value } => Effect::Push { kind, entry: self.key(&[value]) },
            Action::Pop { kind } => Effect::Pop { kind, into: self.slots.temporaries(64) },
            Action::Service(service, ref arguments) => {
                let arguments =
                    arguments.iter().map(|&argument| self.limb_slots(behaviour, argument)).collect();
                Effect::Service { service, arguments, into: self.slots.temporaries(64) }
            }
            Action::Yield { gives_way } => Effect::Yield { gives_way },
            Action::Exit => Effect::Exit,
            Action::Trap => Effect::Trap,
            Action::Unknown(_) | Action::Unmatched(_) => Effect::Unsupported(action.gap()?),
            Action::Write { .. } | Action::Inferred(_) => return None,
        })
    }

    /// Of terms that have 64 bits or fewer together.
    fn key(&mut self, terms: &[Term]) -> Key {
        let limbs: Vec<Value> = terms.iter().flat_map(|term| self.values[term.index()].clone()).collect();
        let words = [0, 1].map(|at| self.slot(limbs.get(at).copied().unwrap_or(ZERO)));
        let roles = &self.slots.layout().word_roles;
        Key { words, is_uniform: words.iter().all(|&slot| roles[slot as usize].is_uniform()) }
    }

    fn access(
        &mut self,
        behaviour: &Behaviour,
        space: Space,
        address: Term,
        bytes: u32,
        data: Limbs,
    ) -> Access {
        let terms = &behaviour.terms;
        let split = |sum: Term| match terms.node(sum) {
            Node::Binary(BinaryOp::Add, base, offset) => Some((
                base,
                i32::try_from(ir::sign_extend(terms.as_constant(offset)?, terms.width(sum))).ok()?,
            )),
            _ => None,
        };
        let whole = &self.values[address.index()];
        let (base, offset) = match (split(address), terms.node(address)) {
            (Some((base, bytes)), _) => {
                let base = &self.values[base.index()];
                ([base[0], base[1]], Offset { bytes, carries: true })
            }
            (_, Node::Binary(BinaryOp::Concat, _, low)) if terms.width(low) == 32 => {
                let (base, bytes) = split(low).unwrap_or((low, 0));
                ([self.values[base.index()][0], whole[1]], Offset { bytes, carries: false })
            }
            _ => ([whole[0], whole[1]], Offset { bytes: 0, carries: true }),
        };
        Access { space, base: base.map(|limb| self.slot(limb)), offset, bytes, data }
    }
}
