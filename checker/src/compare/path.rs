//! The conditions under which a thread gets somewhere.

use sassure_lang::ir::{BinaryOp, Node, Term, UnaryOp};

use super::world::World;

/// How far into `and` and `or` a condition is looked at.
const DEPTH: u32 = 4;

/// Terms, each with the value that it has here.
#[derive(Clone, Default, PartialEq)]
pub struct Path(Vec<(Term, bool)>);

impl Path {
    /// `None` if it plainly cannot hold.
    pub fn with(&self, world: &World, condition: Term, holds: bool) -> Option<Path> {
        let (atom, is_plain) = world.polarity(condition);
        match (self.decides(world, condition), world.node(atom), holds == is_plain) {
            (Some(value), ..) => (value == holds).then(|| self.clone()),
            (_, Node::Binary(BinaryOp::And, a, b), value @ true)
            | (_, Node::Binary(BinaryOp::Or, a, b), value @ false) => {
                self.with(world, a, value)?.with(world, b, value)
            }
            (.., value) => Some(Path([&self.0[..], &[(atom, value)]].concat())),
        }
    }

    pub fn decides(&self, world: &World, condition: Term) -> Option<bool> {
        self.value(world, condition, DEPTH)
    }

    fn value(&self, world: &World, condition: Term, depth: u32) -> Option<bool> {
        let listed = self.0.iter().find(|(atom, _)| *atom == condition).map(|(_, value)| *value);
        listed.or_else(|| match world.node(condition) {
            Node::Const(value) => Some(value != 0),
            Node::Unary(UnaryOp::Not, inner) => self.value(world, inner, depth).map(|value| !value),
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if depth > 0 => {
                let (values, decisive) =
                    ([a, b].map(|side| self.value(world, side, depth - 1)), op == BinaryOp::Or);
                if values.contains(&Some(decisive)) { Some(decisive) } else { values[0].and(values[1]) }
            }
            _ => None,
        })
    }

    /// The term without the choices that are decided here.
    pub fn simplify(&self, world: &mut World, mut term: Term) -> Term {
        while let Node::Select(test, a, b) = world.node(term)
            && let Some(holds) = self.decides(world, test)
        {
            term = if holds { a } else { b };
        }
        let decided = (world.width(term) == 1).then(|| self.decides(world, term)).flatten();
        decided.map_or(term, |value| world.boolean(value))
    }

    pub fn term(&self, world: &mut World) -> Term {
        let literals =
            Vec::from_iter(self.0.iter().map(|&(atom, value)| if value { atom } else { world.not(atom) }));
        world.all(literals)
    }

    /// Whether the thread is here too, given that it is on `known`.
    pub fn given(&self, world: &mut World, known: &Path) -> Term {
        let mut open = Vec::new();
        for &(atom, value) in &self.0 {
            match known.decides(world, atom) {
                Some(decided) if decided != value => return world.boolean(false),
                Some(_) => {}
                None => open.push((atom, value)),
            }
        }
        Path(open).term(world)
    }

    pub fn in_common(&self, other: &Path) -> usize {
        self.0.iter().filter(|literal| other.0.contains(literal)).count()
    }

    /// Whether no warp has lanes on both.
    pub fn parts_whole_warps_from(&self, world: &mut World, other: &Path) -> bool {
        self.0.iter().any(|&(atom, value)| other.0.contains(&(atom, !value)) && !world.varies(atom))
    }

    /// Of two that exclude each other: either, and then what tells that it is the first.
    pub fn join(&self, world: &mut World, other: &Path) -> (Path, Term) {
        let (common, own): (Vec<_>, _) = self.0.iter().partition(|literal| other.0.contains(literal));
        let others = other.0.iter().copied().filter(|literal| !common.contains(literal)).collect();
        let (first, second, mut common) = (Path(own).term(world), Path(others).term(world), Path(common));
        let either = world.or(first, second);
        if !is_tautology(world, either) {
            common.0.push((either, true));
        }
        (common, first)
    }
}

/// By a truth table, if it is a small formula.
fn is_tautology(world: &World, formula: Term) -> bool {
    const ROWS: [u64; 6] = [
        0xaaaa_aaaa_aaaa_aaaa,
        0xcccc_cccc_cccc_cccc,
        0xf0f0_f0f0_f0f0_f0f0,
        0xff00_ff00_ff00_ff00,
        0xffff_0000_ffff_0000,
        0xffff_ffff_0000_0000,
    ];
    fn table(world: &World, term: Term, atoms: &mut Vec<Term>, depth: u32) -> Option<u64> {
        let mut of = |operand| table(world, operand, atoms, depth - 1);
        Some(match world.node(term) {
            Node::Const(value) => u64::MAX * value as u64,
            Node::Unary(UnaryOp::Not, a) if depth > 0 => !of(a)?,
            Node::Binary(BinaryOp::And, a, b) if depth > 0 => of(a)? & of(b)?,
            Node::Binary(BinaryOp::Or, a, b) if depth > 0 => of(a)? | of(b)?,
            _ => {
                atoms.extend((!atoms.contains(&term)).then_some(term));
                *ROWS.get(atoms.iter().position(|&atom| atom == term)?)?
            }
        })
    }
    (1..=12).any(|depth| table(world, formula, &mut Vec::new(), depth) == Some(u64::MAX))
}
