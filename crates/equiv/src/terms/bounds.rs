//! What a term's shape says of its value: which bits may be set, and how large it may be.

use sassure_lang::ir::{BinaryOp, Node, Term, Terms, UnaryOp, mask};

use super::newest::missing;

#[derive(Clone, Copy)]
pub struct Bound {
    /// The bits that may be set.
    pub ones: u128,
    pub greatest: u128,
}

/// The bound of each term, as far as terms have been asked about.
#[derive(Clone, Default)]
pub struct Bounds(Vec<Bound>);

impl Bounds {
    pub fn of(&mut self, terms: &Terms, term: Term) -> Bound {
        for next in missing(terms, self.0.len(), term) {
            let Bound { ones, greatest } = self.find(terms, next);
            let all = mask(terms.width(next));
            let greatest = greatest.min(ones & all);
            self.0.push(Bound {
                ones: ones & mask(u128::BITS - greatest.leading_zeros()),
                greatest,
            });
        }
        self.0[term.index()]
    }

    /// `None` if the term has not been asked about yet.
    pub fn known(&self, term: Term) -> Option<Bound> {
        self.0.get(term.index()).copied()
    }

    /// Either part may pass the term's width.
    fn find(&self, terms: &Terms, term: Term) -> Bound {
        let of = |operand: Term| self.0[operand.index()];
        let with_ones = |ones| Bound {
            ones,
            greatest: u128::MAX,
        };
        let at_most = |greatest| Bound {
            ones: u128::MAX,
            greatest,
        };
        match terms.node(term) {
            Node::Const(value) => with_ones(value),
            Node::Slice(whole, low) => Bound {
                ones: of(whole).ones >> low,
                greatest: of(whole).greatest >> low,
            },
            Node::SignExtend(narrow) if of(narrow).ones >> (terms.width(narrow) - 1) == 0 => {
                of(narrow)
            }
            Node::SignExtend(narrow) => with_ones(of(narrow).ones | !mask(terms.width(narrow))),
            Node::Select(_, a, b) => Bound {
                ones: of(a).ones | of(b).ones,
                greatest: of(a).greatest.max(of(b).greatest),
            },
            Node::Unary(UnaryOp::CountOnes | UnaryOp::LeadingZeros, a) => {
                at_most(terms.width(a).into())
            }
            Node::Binary(op, a, b) => {
                let left = of(a);
                let right = of(b);
                match op {
                    BinaryOp::Concat => Bound {
                        ones: left.ones << terms.width(b) | right.ones,
                        greatest: left.greatest << terms.width(b) | right.greatest,
                    },
                    BinaryOp::And => with_ones(left.ones & right.ones),
                    BinaryOp::Or | BinaryOp::Xor => with_ones(left.ones | right.ones),
                    BinaryOp::Add => Bound {
                        ones: !mask((left.ones | right.ones).trailing_zeros()),
                        greatest: left.greatest.saturating_add(right.greatest),
                    },
                    BinaryOp::Multiply => Bound {
                        ones: !mask(left.ones.trailing_zeros() + right.ones.trailing_zeros()),
                        greatest: left.greatest.saturating_mul(right.greatest),
                    },
                    BinaryOp::ShiftRight => at_most(left.greatest),
                    _ => with_ones(u128::MAX),
                }
            }
            _ => with_ones(u128::MAX),
        }
    }
}
