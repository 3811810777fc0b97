//! The claim that both programs have stored the same in a space.
//!
//! Mostly their logs have the same stores, in orders that come to the same. Failing that, each piece
//! that either stores is compared, and last the claim is left to the solver.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use sassure_lang::ir::{Space, Term};

use super::builder::Claims;
use super::claim::Subject;
use crate::execute::memory::{Change, Entry, Moment, Piece, Store, location_bits};
use crate::terms::path::Path;
use crate::terms::rewrite;

/// With more stores than this, pieces are not compared one by one.
const MAX_PIECES: usize = 400;

/// The changes to one space that each program has made by some moment.
type Logs<'a> = [Vec<&'a Entry>; 2];

impl<'a> Claims<'a> {
    /// Claims that on the path the space holds the same at the two moments, and that the second
    /// program has stored only where the first has. `place` is `None` for the results at the end.
    pub fn same_memory(
        &mut self,
        space: Space,
        moments: [&Moment; 2],
        path: &Path,
        place: Option<&str>,
    ) {
        let runs = self.runs;
        let logs: Logs = [0, 1].map(|side| {
            let changes = runs[side].memory.changes(self.world, moments[side], space);
            changes.into_iter().map(|(_, entry)| entry).collect()
        });
        let all_stores = logs.iter().flat_map(|log| stores(log));
        let pieces: BTreeSet<Piece> = all_stores.map(|(_, store)| store.piece).collect();
        if pieces.is_empty() || (self.oracle.is_active() && self.have_the_same_stores(&logs, path))
        {
            return;
        }
        let mut culprits = Vec::new();
        if self.oracle.is_active() && pieces.len() <= MAX_PIECES {
            let Some(piece) = self.differing_piece(space, moments, &logs, path) else {
                return;
            };
            culprits = self.stores_to(&logs, piece);
        }

        let words = pieces.iter().map(|piece| piece.word(self.world));
        let words: BTreeSet<Term> = words.collect();
        let Some(word) = self.probe(words.into_iter().collect()) else {
            return;
        };
        let zeros = self.world.constant(0, 2);
        let location = self.world.concat(word, zeros);
        let location = rewrite::slice(self.world, location, 0, location_bits(space));
        let piece = Piece { location, bytes: 4 };
        let when = path.term(self.world);
        let values = [0, 1].map(|side| {
            runs[side]
                .memory
                .read(self.world, moments[side], space, piece)
        });
        let subject = match place {
            Some(place) => {
                Subject::Interim(format!("they agree on {} memory at {place}", space.name()))
            }
            None => Subject::Memory(space, word),
        };
        self.agree_about(subject, when, values, culprits.clone());

        // Storing the value that is already there could undo another thread's store.
        if space != Space::Local {
            let [allowed, written] = [0, 1].map(|side| {
                runs[side]
                    .memory
                    .written(self.world, moments[side], space, piece)
            });
            let either = self.world.or(allowed, written);
            let [first, second] = self.settings;
            let claim = format!("{} stores only where {} does", second.name, first.name);
            self.agree_about(Subject::Interim(claim), when, [allowed, either], culprits);
        }
    }

    /// True if it is proved that each of the follower's changes is one of the leader's, that all of
    /// those are made, and that any two which may meet are in the same order.
    fn have_the_same_stores(&mut self, logs: &Logs, path: &Path) -> bool {
        let on_path = |claims: &mut Self, log: &[&'_ Entry]| -> Vec<(Path, Change)> {
            let mut changes = Vec::new();
            for entry in log {
                let both = path.and(claims.world, &entry.path);
                let both = both.filter(|both| claims.oracle.is_possible(claims.world, both));
                changes.extend(both.map(|both| (both, entry.change)));
            }
            changes
        };
        let leaders = on_path(self, &logs[self.leader]);
        let own = on_path(self, &logs[1 - self.leader]);

        let mut partners: Vec<usize> = Vec::new();
        let mut copies: Vec<Vec<&Path>> = vec![Vec::new(); leaders.len()];
        for (path, change) in &own {
            let partner = (0..leaders.len()).find(|&number| {
                let (their_path, theirs) = &leaders[number];
                self.is_same_place(*change, *theirs)
                    && copies[number]
                        .iter()
                        .all(|copy| self.are_exclusive(copy, path))
                    && self.oracle.is_within(self.world, path, their_path)
                    && self.is_same_value(path, *change, *theirs)
            });
            let Some(partner) = partner else {
                return false;
            };
            partners.push(partner);
            copies[partner].push(path);
        }

        let mut checked = FxHashSet::default();
        for ((path, _), copies) in leaders.iter().zip(&copies) {
            let made: Vec<Term> = copies
                .iter()
                .map(|copy| copy.given(self.world, path))
                .collect();
            let is_made = self.world.any(made);
            if checked.insert((path, is_made))
                && self
                    .oracle
                    .narrowed(self.world, path, is_made, false)
                    .is_some()
            {
                return false;
            }
        }

        for (later, (later_path, later_change)) in own.iter().enumerate() {
            for (earlier, (earlier_path, earlier_change)) in own[..later].iter().enumerate() {
                if partners[earlier] > partners[later]
                    && !self.commute(*earlier_change, *later_change)
                    && !self.are_exclusive(earlier_path, later_path)
                {
                    return false;
                }
            }
        }
        true
    }

    fn is_same_place(&mut self, a: Change, b: Change) -> bool {
        match (a, b) {
            (Change::Store(a), Change::Store(b)) => {
                a.piece.bytes == b.piece.bytes
                    && (a.piece.location == b.piece.location
                        || self.world.distance(a.piece.location, b.piece.location) == Some(0))
            }
            _ => a == b,
        }
    }

    fn is_same_value(&mut self, path: &Path, a: Change, b: Change) -> bool {
        match (a, b) {
            (Change::Store(a), Change::Store(b)) => {
                self.oracle.proves_equal(self.world, path, a.value, b.value)
            }
            _ => true,
        }
    }

    fn commute(&mut self, a: Change, b: Change) -> bool {
        matches!((a, b), (Change::Store(a), Change::Store(b)) if a.piece.is_apart_from(self.world, b.piece))
    }

    fn are_exclusive(&mut self, a: &Path, b: &Path) -> bool {
        let both = a.and(self.world, b);
        both.is_none_or(|both| !self.oracle.is_possible(self.world, &both))
    }

    /// The first piece that either stores, and on which they are not proved to agree.
    fn differing_piece(
        &mut self,
        space: Space,
        moments: [&Moment; 2],
        logs: &Logs,
        path: &Path,
    ) -> Option<Piece> {
        let runs = self.runs;
        let mut seen = FxHashSet::default();
        for (side, log) in logs.iter().enumerate() {
            for (store_path, Store { piece, .. }) in stores(log) {
                let Some(both) = path.and(self.world, store_path) else {
                    continue;
                };
                let there = moments.map(|moment| Moment {
                    path: both.clone(),
                    entries: moment.entries,
                });
                if side == 1 && space != Space::Local {
                    let [allowed, written] = [0, 1].map(|side| {
                        runs[side]
                            .memory
                            .written(self.world, &there[side], space, piece)
                    });
                    let either = self.world.or(allowed, written);
                    if !self.oracle.proves_equal(self.world, &both, allowed, either) {
                        return Some(piece);
                    }
                }
                if !seen.insert((both.clone(), piece.location, piece.bytes)) {
                    continue;
                }
                let [left, right] = [0, 1].map(|side| {
                    runs[side]
                        .memory
                        .read(self.world, &there[side], space, piece)
                });
                let open = self.open_bits.of(self.world, left);
                let fixed = self.world.not(open);
                let [left, right] = [left, right].map(|value| self.world.and(value, fixed));
                if !self.oracle.proves_equal(self.world, &both, left, right) {
                    return Some(piece);
                }
            }
        }
        None
    }

    /// Each program's last store that reaches the piece, or else its last of all.
    fn stores_to(&mut self, logs: &Logs, piece: Piece) -> Vec<String> {
        let mut places = Vec::new();
        for (log, setting) in logs.iter().zip(self.settings) {
            let all: Vec<Store> = stores(log).map(|(_, store)| store).collect();
            let reaches_it = |store: &&Store| {
                let distance = self.world.distance(store.piece.location, piece.location);
                distance.is_some() && !store.piece.is_apart_from(self.world, piece)
            };
            let last = all.iter().rfind(reaches_it).or(all.last());
            places.extend(last.map(|store| setting.place(store.index)));
        }
        places
    }
}

fn stores<'e>(log: &[&'e Entry]) -> impl Iterator<Item = (&'e Path, Store)> {
    log.iter().filter_map(|entry| match entry.change {
        Change::Store(store) => Some((&entry.path, store)),
        Change::Havoc(_) => None,
    })
}
