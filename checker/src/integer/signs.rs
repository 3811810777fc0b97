//! Signed products, once for each sign of each input. With its sign known, an extension is linear.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, Builder, Node, Term, Terms};

use crate::solver::Solver;
use crate::verdict::{Proof, Unproved};

const MOST_SIGNS: usize = 4;

/// Proves that `bad` is never set, or leaves it undecided.
pub fn rule_out_by_signs(solver: &mut Solver, terms: &Terms, bad: Term) -> Proof {
    let cone = terms.cone([bad]);
    let signs = BTreeSet::from_iter(cone.iter().filter_map(|&term| sign_bit(terms, term)));
    if !(1..=MOST_SIGNS).contains(&signs.len()) {
        return Err(Unproved::Undecided("it has no signs to split on, or too many".to_owned()));
    }
    for case in 0..1u32 << signs.len() {
        let (mut fixed, mut moved, mut variables) = (Builder::default(), FxHashMap::default(), 0..);
        for &term in &cone {
            let (node, width) = (terms.node(term), terms.width(term));
            let copy = if let Node::Var(_) = node {
                let (mut pieces, mut next) = (Vec::new(), 0);
                let bits = signs.iter().enumerate().filter(|(_, (of, _))| *of == term);
                for (nth, bit) in bits.map(|(nth, &(_, bit))| (Some(nth), bit)).chain([(None, width)]) {
                    if let Some(number) = variables.next().filter(|_| bit > next) {
                        pieces.push(fixed.add(Node::Var(number), bit - next));
                    }
                    pieces.extend(nth.map(|nth| fixed.boolean(case >> nth & 1 != 0)));
                    next = bit + 1;
                }
                pieces.into_iter().reduce(|low, high| fixed.concat(high, low)).expect("a term has bits")
            } else {
                fixed.add(node.map(|operand| moved[&operand]), width)
            };
            moved.insert(term, copy);
        }
        super::rule_out(solver, &fixed, moved[&bad], &mut |_, _| {
            Err(Unproved::Undecided("a case has a model".to_owned()))
        })?;
    }
    Ok(())
}

/// The variable and the bit of it that the term extends.
fn sign_bit(terms: &Terms, term: Term) -> Option<(Term, u32)> {
    let Node::SignExtend(inner) = terms.node(term) else { return None };
    let (mut whole, mut bit) = (inner, terms.width(inner) - 1);
    loop {
        (whole, bit) = match terms.node(whole) {
            Node::Var(_) => return Some((whole, bit)),
            Node::Slice(of, low) => (of, bit + low),
            Node::Binary(BinaryOp::Concat, _, low) if bit < terms.width(low) => (low, bit),
            Node::Binary(BinaryOp::Concat, high, low) => (high, bit - terms.width(low)),
            _ => return None,
        };
    }
}
