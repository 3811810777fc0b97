//! Which bits of a result the spec does not vouch for, because an approximate or unspecified value reached them.

use sassure_lang::ir::{Behaviour, BinaryOp, LANES, Looseness, Node, Term, mask};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Doubt {
    pub bits: u128,
    /// If the value is a float that is within this many units in the last place.
    pub ulps: Option<u32>,
}

/// By term and lane. `values` are those of all the terms.
pub fn of_terms(behaviour: &Behaviour, values: &[[u128; LANES]], active: u32) -> Vec<[Doubt; LANES]> {
    let terms = &behaviour.terms;
    let mut doubts = vec![[Doubt::default(); LANES]; terms.len()];
    if active == 0 || behaviour.looseness().next().is_none() {
        return doubts;
    }
    for term in terms.iter() {
        let all = mask(terms.width(term));
        let only = |bits: u128| Doubt { bits: bits & all, ulps: None };
        doubts[term.index()] = std::array::from_fn(|lane| {
            let (doubt, value) = (|of: Term| doubts[of.index()][lane], |of: Term| values[of.index()][lane]);
            match terms.node(term) {
                Node::Loose(Looseness::Approximate(ulps), of) if doubt(of).bits == 0 => {
                    Doubt { bits: all, ulps }
                }
                Node::Loose(looseness, of) if !looseness.is_doubt() => doubt(of),
                Node::Loose(..) => only(all),
                Node::Select(test, a, b) if doubt(test).bits == 0 => {
                    doubt(if value(test) != 0 { a } else { b })
                }
                Node::Gather(of, from) if doubt(from).bits == 0 => {
                    doubts[of.index()][value(from) as usize % LANES]
                }
                Node::Ballot(of) if doubts[of.index()].iter().any(|other| other.bits != 0) => only(all),
                Node::Slice(of, low) => only(doubt(of).bits >> low),
                Node::Binary(BinaryOp::Concat, high, low) => {
                    only(doubt(high).bits << terms.width(low) | doubt(low).bits)
                }
                Node::Binary(BinaryOp::And, a, b) => {
                    let [(x, p), (y, q)] = [a, b].map(|of| (doubt(of).bits, value(of)));
                    only(x & (y | q) | y & p)
                }
                Node::Binary(BinaryOp::Or | BinaryOp::Xor, a, b) => only(doubt(a).bits | doubt(b).bits),
                node => {
                    let mut is_reached = false;
                    node.for_each_operand(|operand| is_reached |= doubt(operand).bits != 0);
                    only(if is_reached { all } else { 0 })
                }
            }
        });
    }
    doubts
}
