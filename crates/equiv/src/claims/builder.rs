//! Collects the claims about two runs that the oracle does not prove at once.
//!
//! "At every address" needs no quantifier: a probe is an unknown choice among the addresses that
//! either run uses, and the claim is made of the probe.

use std::collections::BTreeSet;

use sassure_lang::ir::Term;

use super::claim::{Claim, Subject};
use crate::execute::executor::Plan;
use crate::execute::run::Run;
use crate::oracle::Oracle;
use crate::setup::setting::Setting;
use crate::terms::open::OpenBits;
use crate::terms::path::Path;
use crate::terms::world::{Unknown, World};

pub struct Claims<'a> {
    pub world: &'a mut World,
    pub oracle: &'a mut Oracle,
    pub settings: &'a [Setting<'a>; 2],
    /// The side that ran first.
    pub leader: usize,
    pub runs: &'a [Run; 2],
    pub claims: Vec<Claim>,
    pub probes: Vec<Term>,
    /// What the user has given.
    pub given: Term,
    /// True if that holds, and both runs are followed to their ends.
    pub is_followed: Term,
    pub assumptions: BTreeSet<String>,
    pub open_bits: OpenBits,
}

impl<'a> Claims<'a> {
    pub fn new(
        world: &'a mut World,
        oracle: &'a mut Oracle,
        plan: Plan<'a>,
        runs: &'a [Run; 2],
        given: Term,
    ) -> Self {
        let mut stops = Vec::new();
        let mut assumptions = BTreeSet::new();
        for run in runs {
            stops.extend(run.obstacles.iter().map(|&(when, _)| when));
            stops.extend(run.past_bound.iter().map(|&(when, _)| when));
            assumptions.extend(run.assumptions.iter().cloned());
        }
        let stops = world.any(stops);
        let goes_on = world.not(stops);
        Claims {
            is_followed: world.and(given, goes_on),
            world,
            oracle,
            settings: plan.settings,
            leader: plan.leader,
            runs,
            claims: Vec::new(),
            probes: Vec::new(),
            given,
            assumptions,
            open_bits: OpenBits::default(),
        }
    }

    pub fn assume(&mut self, assumption: impl Into<String>) {
        self.assumptions.insert(assumption.into());
    }

    pub fn whole_path(&mut self) -> Path {
        self.settings[0].whole_path(self.world)
    }

    /// Claims that the first program's value and the second's are equal, in the runs that are
    /// followed and in which `when` holds.
    pub fn agree(&mut self, subject: Subject, when: Term, values: [Term; 2]) {
        self.agree_about(subject, when, values, Vec::new());
    }

    /// The same, with the instructions that a failure is laid to.
    pub fn agree_about(
        &mut self,
        subject: Subject,
        when: Term,
        [left, right]: [Term; 2],
        places: Vec<String>,
    ) {
        let open = match subject {
            Subject::Memory(..) | Subject::Interim(_) => self.open_bits.of(self.world, left),
            _ => {
                let width = self.world.width(left);
                self.world.constant(0, width)
            }
        };
        // The oracle has had its turn at a claim whose culprits are known.
        if places.is_empty() && self.is_proved(when, [left, right]) {
            return;
        }
        self.claims.push(Claim {
            subject,
            places,
            when: self.world.and(when, self.is_followed),
            left,
            right,
            open,
        });
    }

    /// Claims that the values are equal in every run that is followed.
    pub fn always_agree(&mut self, subject: Subject, values: [Term; 2]) {
        let always = self.world.boolean(true);
        self.agree(subject, always, values);
    }

    /// Claims that `when` implies `holds`, whether or not the runs are followed.
    pub fn hold(&mut self, subject: Subject, when: Term, holds: Term) {
        let always = self.world.boolean(true);
        if subject != Subject::Bound && self.is_proved(always, [holds, always]) {
            return;
        }
        self.claims.push(Claim {
            subject,
            places: Vec::new(),
            when,
            left: holds,
            right: self.world.boolean(true),
            open: self.world.boolean(false),
        });
    }

    /// Claims what is already known not to be provable.
    pub fn fail(&mut self, claim: String) {
        let never = self.world.boolean(false);
        self.hold(Subject::Unpaired(claim), self.given, never);
    }

    /// Any one of the terms, by a tree of selects on the bits of a new unknown.
    pub fn probe(&mut self, mut terms: Vec<Term>) -> Option<Term> {
        let choice = self.world.per_warp(Unknown::Probe(self.probes.len()), 32);
        for bit in 0..terms.len().next_power_of_two().ilog2() {
            let is_odd = self.world.slice(choice, bit, 1);
            let choose = |pair: &[Term]| self.world.select(is_odd, pair[pair.len() - 1], pair[0]);
            terms = terms.chunks(2).map(choose).collect();
        }
        let probe = terms.pop()?;
        self.probes.push(probe);
        Some(probe)
    }

    /// True if the oracle proves that the values are equal where `when` holds.
    pub fn is_proved(&mut self, when: Term, [left, right]: [Term; 2]) -> bool {
        if !self.oracle.is_active() {
            return false;
        }
        let whole = self.whole_path();
        let Some(path) = whole.with(self.world, when, true) else {
            return true;
        };
        if self.world.width(left) > 1 {
            return self.oracle.proves_equal(self.world, &path, left, right);
        }
        let differ = self.world.differ(left, right);
        self.oracle
            .narrowed(self.world, &path, differ, true)
            .is_none()
    }
}
