//! Path conditions: the conjunction of literals under which a thread gets somewhere.
//!
//! Everything here looks only at the shape of terms. "Plainly" means that no solver is needed.

use sassure_lang::ir::{BinaryOp, Node, Term, UnaryOp};

use super::world::World;

/// How far into `and` and `or` a condition is looked at.
const MAX_DEPTH: u32 = 4;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Path(Vec<Literal>);

/// A term of one bit, and the value that it has on the path.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Literal {
    pub atom: Term,
    pub value: bool,
}

/// Two paths as one.
pub struct Join {
    pub either: Path,
    /// On that path, true if the thread came by the first.
    pub is_first: Term,
}

impl Path {
    /// The path on which the condition also has this value, or `None` if it plainly cannot.
    pub fn with(&self, world: &World, condition: Term, holds: bool) -> Option<Path> {
        if let Some(known) = self.decides(world, condition) {
            return (known == holds).then(|| self.clone());
        }
        let (atom, value) = match world.negated(condition) {
            Some(inner) => (inner, !holds),
            None => (condition, holds),
        };
        match (world.node(atom), value) {
            (Node::Binary(BinaryOp::And, a, b), true)
            | (Node::Binary(BinaryOp::Or, a, b), false) => {
                self.with(world, a, value)?.with(world, b, value)
            }
            _ => Some(Path([&self.0[..], &[Literal { atom, value }]].concat())),
        }
    }

    /// The path on which a thread is on both, or `None` if it plainly cannot be.
    pub fn and(&self, world: &World, other: &Path) -> Option<Path> {
        let mut both = self.clone();
        for &literal in &other.0 {
            match both.decides(world, literal.atom) {
                Some(decided) if decided != literal.value => return None,
                Some(_) => {}
                None => both.0.push(literal),
            }
        }
        Some(both)
    }

    pub fn has_literals_of(&self, other: &Path) -> bool {
        other.0.iter().all(|literal| self.0.contains(literal))
    }

    pub fn literals(&self) -> &[Literal] {
        &self.0
    }

    /// The value that the condition plainly has here.
    pub fn decides(&self, world: &World, condition: Term) -> Option<bool> {
        self.value(world, condition, MAX_DEPTH)
    }

    /// True if the condition plainly holds here. It may be a long conjunction.
    pub fn implies(&self, world: &World, condition: Term) -> bool {
        let mut wanted = vec![condition];
        while let Some(part) = wanted.pop() {
            match (self.decides(world, part), world.node(part)) {
                (Some(true), _) => {}
                (None, Node::Binary(BinaryOp::And, a, b)) => wanted.extend([a, b]),
                _ => return false,
            }
        }
        true
    }

    /// True if a thread that is here is plainly on the other path too.
    pub fn is_within(&self, world: &World, other: &Path) -> bool {
        let holds = |literal: &Literal| self.decides(world, literal.atom) == Some(literal.value);
        other.0.iter().all(holds)
    }

    /// True if the mask plainly has every lane that is on this path.
    pub fn is_covered_by(&self, world: &World, mask: Term) -> bool {
        let covers = |part| self.is_covered_by(world, part);
        match world.node(mask) {
            Node::Const(bits) => bits == u32::MAX.into(),
            Node::Ballot(test) => self.implies(world, test),
            Node::SignExtend(test) => world.width(test) == 1 && self.implies(world, test),
            Node::Unary(UnaryOp::Not, inner) if let Node::Ballot(test) = world.node(inner) => {
                self.decides(world, test) == Some(false)
            }
            Node::Binary(BinaryOp::And, a, b) => covers(a) && covers(b),
            Node::Select(test, a, b) => match self.decides(world, test) {
                Some(true) => covers(a),
                Some(false) => covers(b),
                None => covers(b) && covers(a),
            },
            _ => false,
        }
    }

    /// The term without the choices that are decided here.
    pub fn simplify(&self, world: &mut World, mut term: Term) -> Term {
        while let Node::Select(test, a, b) = world.node(term)
            && let Some(holds) = self.decides(world, test)
        {
            term = if holds { a } else { b };
        }
        if world.width(term) == 1
            && let Some(value) = self.decides(world, term)
        {
            return world.boolean(value);
        }
        term
    }

    /// The condition that the thread is here.
    pub fn term(&self, world: &mut World) -> Term {
        // In one order, so that two programs that test the same in another have one term.
        let mut sorted = self.0.clone();
        sorted.sort_by_key(|literal| literal.atom);
        let literals: Vec<Term> = sorted.iter().map(|literal| literal.term(world)).collect();
        world.all(literals)
    }

    /// The condition that the thread is here too, given that it is on `known`.
    pub fn given(&self, world: &mut World, known: &Path) -> Term {
        let mut open = Vec::new();
        for &literal in &self.0 {
            match known.decides(world, literal.atom) {
                Some(decided) if decided != literal.value => return world.boolean(false),
                Some(_) => {}
                None => open.push(literal),
            }
        }
        Path(open).term(world)
    }

    /// How many literals the two share.
    pub fn in_common(&self, other: &Path) -> usize {
        let is_shared = |literal: &&Literal| other.0.contains(literal);
        self.0.iter().filter(is_shared).count()
    }

    /// A condition that holds here and not on the other, and on which a warp's lanes agree.
    pub fn uniform_test(&self, world: &mut World, other: &Path) -> Option<Term> {
        for &literal in &self.0 {
            let opposite = Literal {
                value: !literal.value,
                ..literal
            };
            if other.0.contains(&opposite) && !world.varies(literal.atom) {
                return Some(literal.term(world));
            }
        }
        None
    }

    /// Joins two paths that exclude each other.
    pub fn join(&self, world: &mut World, other: &Path) -> Join {
        let (mut common, own): (Vec<Literal>, _) =
            self.0.iter().partition(|literal| other.0.contains(literal));
        let mut theirs = other.0.clone();
        theirs.retain(|literal| !common.contains(literal));

        let is_first = Path(own).term(world);
        let is_second = Path(theirs).term(world);
        let is_either = world.or(is_first, is_second);
        if !is_tautology(world, is_either) {
            common.push(Literal {
                atom: is_either,
                value: true,
            });
        }
        Join {
            either: Path(common),
            is_first,
        }
    }

    fn value(&self, world: &World, condition: Term, depth: u32) -> Option<bool> {
        if let Some(literal) = self.0.iter().find(|literal| literal.atom == condition) {
            return Some(literal.value);
        }
        match world.node(condition) {
            Node::Const(value) => Some(value != 0),
            Node::Unary(UnaryOp::Not, inner) => Some(!self.value(world, inner, depth)?),
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if depth > 0 => {
                let left = self.value(world, a, depth - 1);
                let right = self.value(world, b, depth - 1);
                let decisive = Some(op == BinaryOp::Or);
                if left == decisive || right == decisive {
                    decisive
                } else {
                    left.and(right)
                }
            }
            _ => None,
        }
    }
}

impl Literal {
    pub fn term(self, world: &mut World) -> Term {
        if self.value {
            self.atom
        } else {
            world.not(self.atom)
        }
    }
}

/// True if a truth table shows that the formula always holds. It is cut into atoms at each depth in
/// turn.
fn is_tautology(world: &World, formula: Term) -> bool {
    (1..=12).any(|depth| truth_table(world, formula, &mut Vec::new(), depth) == Some(u64::MAX))
}

/// One bit for each row, or `None` if the term has more than six atoms.
fn truth_table(world: &World, term: Term, atoms: &mut Vec<Term>, depth: u32) -> Option<u64> {
    const COLUMNS: [u64; 6] = [
        0xaaaa_aaaa_aaaa_aaaa,
        0xcccc_cccc_cccc_cccc,
        0xf0f0_f0f0_f0f0_f0f0,
        0xff00_ff00_ff00_ff00,
        0xffff_0000_ffff_0000,
        0xffff_ffff_0000_0000,
    ];
    let mut table_of = |operand| truth_table(world, operand, atoms, depth - 1);
    Some(match world.node(term) {
        Node::Const(value) => u64::MAX * value as u64,
        Node::Unary(UnaryOp::Not, a) if depth > 0 => !table_of(a)?,
        Node::Binary(BinaryOp::And, a, b) if depth > 0 => table_of(a)? & table_of(b)?,
        Node::Binary(BinaryOp::Or, a, b) if depth > 0 => table_of(a)? | table_of(b)?,
        _ => {
            if !atoms.contains(&term) {
                atoms.push(term);
            }
            *COLUMNS.get(atoms.iter().position(|&atom| atom == term)?)?
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terms::world::Unknown;

    #[test]
    fn the_two_sides_of_a_branch_join_into_the_path_before_it() {
        let world = &mut World::new();
        let outer = world.per_lane(Unknown::Parameter(0), 1);
        let inner = world.per_lane(Unknown::Parameter(4), 1);
        let before = Path::default().with(world, outer, true).unwrap();
        let taken = before.with(world, inner, true).unwrap();
        let passed = before.with(world, inner, false).unwrap();
        assert!(taken.with(world, inner, false).is_none());

        let join = taken.join(world, &passed);
        assert!(join.either == before);
        assert_eq!(join.is_first, inner);
    }

    #[test]
    fn a_ballot_covers_only_the_lanes_that_voted_for_it() {
        let world = &mut World::new();
        let test = world.per_lane(Unknown::Parameter(0), 1);
        let mask = world.ballot(test);
        let taken = Path::default().with(world, test, true).unwrap();
        assert!(taken.is_covered_by(world, mask));
        assert!(!Path::default().is_covered_by(world, mask));
    }
}
