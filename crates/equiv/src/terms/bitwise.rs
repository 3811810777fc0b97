//! Gives a bitwise function of a few values one short form, from its truth table.
//!
//! The spec writes a lookup table as a sum of its rows, which hides that it is a mask or a choice.

use sassure_lang::ir::{BinaryOp, Node, Term, Terms, UnaryOp, mask};

use super::rewrite;
use super::world::World;

/// For each operand, the rows of a table in which it is set.
const COLUMNS: [u8; 3] = [0xaa, 0xcc, 0xf0];

/// A tree of `and`, `or`, `xor` and `not` over at most three other terms.
pub struct Function {
    pub operands: Vec<Term>,
    /// How many operations the tree has.
    pub size: usize,
    root: Term,
}

impl Function {
    /// `None` if the term is no such tree.
    pub fn of(terms: &Terms, root: Term) -> Option<Function> {
        let mut function = Function {
            operands: Vec::new(),
            size: 0,
            root,
        };
        let mut pending = vec![root];
        while let Some(term) = pending.pop() {
            let node = terms.node(term);
            if is_bitwise(node) {
                function.size += 1;
                node.for_each_operand(|operand| pending.push(operand));
            } else if !function.operands.contains(&term) {
                function.operands.push(term);
            }
            if function.operands.len() > COLUMNS.len() || function.size > 64 {
                return None;
            }
        }
        (function.size > 0).then_some(function)
    }

    /// The function of these values of the world, which stand for its operands.
    pub fn apply(&self, terms: &Terms, world: &mut World, values: &[Term]) -> Term {
        let width = terms.width(self.root);
        // A constant goes first, so that it becomes the mask of a choice.
        let mut leaves = values.to_vec();
        leaves.sort_by_key(|&leaf| (world.as_constant(leaf).is_none(), leaf));
        leaves.dedup();
        let column_of = |operand: Term| {
            let place = self.operands.iter().position(|&own| own == operand);
            let value = values[place.expect("the tree ends in its operands")];
            match world.as_constant(value) {
                Some(0) => 0,
                Some(bits) if bits == mask(width) => u8::MAX,
                _ => COLUMNS[leaves.iter().take_while(|&&leaf| leaf != value).count()],
            }
        };
        let table = table(terms, self.root, &column_of);
        build(world, table, &leaves, width)
    }
}

pub fn is_bitwise(node: Node) -> bool {
    matches!(
        node,
        Node::Unary(UnaryOp::Not, _)
            | Node::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, ..)
    )
}

fn table(terms: &Terms, term: Term, column_of: &impl Fn(Term) -> u8) -> u8 {
    let of = |operand| table(terms, operand, column_of);
    match terms.node(term) {
        Node::Unary(UnaryOp::Not, a) => !of(a),
        Node::Binary(BinaryOp::And, a, b) => of(a) & of(b),
        Node::Binary(BinaryOp::Or, a, b) => of(a) | of(b),
        Node::Binary(BinaryOp::Xor, a, b) => of(a) ^ of(b),
        _ => column_of(term),
    }
}

/// Splits off an operand that is joined to the rest by one operation, or else chooses by the first.
fn build(world: &mut World, table: u8, leaves: &[Term], width: u32) -> Term {
    if table == 0 || table == u8::MAX {
        return world.constant(if table == 0 { 0 } else { u128::MAX }, width);
    }
    let mut choice = None;
    for (nth, &leaf) in leaves.iter().enumerate() {
        let [if_clear, if_set] = cofactors(table, nth);
        let (op, is_inverted, rest) = match (if_clear, if_set) {
            _ if if_clear == if_set => continue,
            (0, rest) => (BinaryOp::And, false, rest),
            (rest, 0) => (BinaryOp::And, true, rest),
            (rest, u8::MAX) => (BinaryOp::Or, false, rest),
            (u8::MAX, rest) => (BinaryOp::Or, true, rest),
            _ if if_clear == !if_set => (BinaryOp::Xor, false, if_clear),
            _ => {
                choice.get_or_insert((leaf, if_clear, if_set));
                continue;
            }
        };
        let own = if is_inverted { not(world, leaf) } else { leaf };
        let rest = build(world, rest, leaves, width);
        return rewrite::binary(world, op, own, rest);
    }

    let (selector, if_clear, if_set) = choice.expect("a table that varies has an operand");
    let where_set = build(world, if_set, leaves, width);
    let where_set = rewrite::binary(world, BinaryOp::And, selector, where_set);
    let inverted = not(world, selector);
    let where_clear = build(world, if_clear, leaves, width);
    let where_clear = rewrite::binary(world, BinaryOp::And, inverted, where_clear);
    rewrite::binary(world, BinaryOp::Or, where_set, where_clear)
}

/// The table with its `nth` operand clear, and with it set.
fn cofactors(table: u8, nth: usize) -> [u8; 2] {
    let distance = 1 << nth;
    let clear = table & !COLUMNS[nth];
    let set = table & COLUMNS[nth];
    [clear | clear << distance, set | set >> distance]
}

fn not(world: &mut World, term: Term) -> Term {
    let width = world.width(term);
    rewrite::integer(world, Node::Unary(UnaryOp::Not, term), width)
}
