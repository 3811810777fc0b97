//! The circuit of each operation. What is not integer arithmetic is some function of its operands,
//! by Ackermann's reduction.

use std::time::Instant;

use batsat::Lit;
use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, FloatOp, Node, Term, Terms, UnaryOp};

use super::gates::Gates;
use crate::model::Model;

/// A larger circuit is left to z3.
const MAX_GATES: usize = 300_000;

/// A value's bits, the lowest first.
type Word = Vec<Lit>;

/// Values under which the one-bit `goal` is set, or `Some(None)` if there are none. `None` if that
/// is not known by the deadline, or if the goal has an operation with no circuit here.
pub fn satisfy(terms: &Terms, goal: Term, deadline: Instant) -> Option<Option<Model>> {
    let mut circuit = Circuit {
        terms,
        gates: Gates::new(),
        words: FxHashMap::default(),
        leaves: Vec::new(),
    };
    for term in terms.cone([goal]) {
        let word = circuit.word(term)?;
        circuit.words.insert(term, word);
        if circuit.gates.size() > MAX_GATES {
            return None;
        }
    }
    let Circuit {
        mut gates,
        words,
        leaves,
        ..
    } = circuit;
    gates.require(&words[&goal]);
    if !gates.solve(deadline)? {
        return Some(None);
    }
    let value = |leaf: Term| {
        let bits = words[&leaf].iter().rev();
        bits.fold(0, |high, &bit| high << 1 | u128::from(gates.value(bit)))
    };
    let values = leaves.into_iter().map(|leaf| (leaf, value(leaf)));
    Some(Some(Model(values.collect())))
}

struct Circuit<'t> {
    terms: &'t Terms,
    gates: Gates,
    words: FxHashMap<Term, Word>,
    /// The variables and the applications so far.
    leaves: Vec<Term>,
}

impl Circuit<'_> {
    fn word(&mut self, term: Term) -> Option<Word> {
        let width = self.terms.width(term) as usize;
        let of = |operand: Term| self.words[&operand].clone();
        Some(match self.terms.node(term) {
            Node::Const(value) => self.constant(value, width),
            Node::Slice(whole, low) => self.words[&whole][low as usize..][..width].to_vec(),
            Node::SignExtend(narrow) => {
                let mut word = of(narrow);
                word.resize(width, word[word.len() - 1]);
                word
            }
            Node::Select(test, a, b) => self.choice(of(test)[0], &of(a), &of(b)),
            Node::Unary(op, a) => self.unary(op, &of(a)),
            Node::Binary(BinaryOp::Multiply, a, b)
                if let Some(factor) = self.terms.as_constant(b) =>
            {
                self.multiple(&of(a), factor)
            }
            Node::Binary(op, a, b) => self.binary(op, &of(a), &of(b))?,
            Node::Float(op, ..) if op.is_comparison() => return None,
            Node::Var(_) | Node::Apply(..) | Node::Float(..) | Node::BlockProduct(..) => {
                self.leaf(term)
            }
            _ => return None,
        })
    }

    /// New bits, which equal those of each earlier application whose operands are equal.
    fn leaf(&mut self, term: Term) -> Word {
        let word: Word = (0..self.terms.width(term))
            .map(|_| self.gates.variable())
            .collect();
        let node = self.terms.node(term);
        let mut orders = vec![node.operands()];
        // Every NaN result is the same one, so the first two operands of these commute.
        if let Node::Float(FloatOp::Add | FloatOp::Multiply | FloatOp::MultiplyAdd, ..) = node {
            let mut swapped = node.operands();
            swapped.swap(0, 1);
            orders.push(swapped);
        }
        for other in self.leaves.clone() {
            let theirs = self.terms.node(other);
            let widths = |node: Node| node.operands().into_iter().map(|one| self.terms.width(one));
            let is_same_function = !matches!(node, Node::Var(_))
                && node.map(|_| term) == theirs.map(|_| term)
                && self.terms.width(other) == self.terms.width(term)
                && widths(node).eq(widths(theirs));
            if !is_same_function {
                continue;
            }
            for order in &orders {
                let mut are_equal = self.gates.truth;
                for (own, their) in order.iter().zip(theirs.operands()) {
                    let same = self.equal(&self.words[own].clone(), &self.words[&their].clone());
                    are_equal = self.gates.and(are_equal, same);
                }
                for (&own, &their) in word.iter().zip(&self.words[&other]) {
                    self.gates.require(&[!are_equal, !own, their]);
                    self.gates.require(&[!are_equal, own, !their]);
                }
            }
        }
        self.leaves.push(term);
        word
    }

    fn unary(&mut self, op: UnaryOp, a: &[Lit]) -> Word {
        let zero = self.constant(0, a.len());
        match op {
            UnaryOp::Not => inverted(a),
            UnaryOp::Negate => self.sum(&zero, &inverted(a), self.gates.truth),
            UnaryOp::Reverse => a.iter().rev().copied().collect(),
            UnaryOp::CountOnes => {
                let mut count = self.count_ones(a);
                count.resize(a.len(), zero[0]);
                count
            }
            UnaryOp::LeadingZeros => {
                let mut count = self.constant(a.len() as u128, a.len());
                for (place, &bit) in a.iter().enumerate() {
                    let above = self.constant((a.len() - 1 - place) as u128, a.len());
                    count = self.choice(bit, &above, &count);
                }
                count
            }
        }
    }

    fn binary(&mut self, op: BinaryOp, a: &[Lit], b: &[Lit]) -> Option<Word> {
        let truth = self.gates.truth;
        let mut bitwise = |gate: fn(&mut Gates, Lit, Lit) -> Lit| {
            let pairs = a.iter().zip(b);
            pairs.map(|(&a, &b)| gate(&mut self.gates, a, b)).collect()
        };
        Some(match op {
            BinaryOp::And => bitwise(Gates::and),
            BinaryOp::Or => bitwise(Gates::or),
            BinaryOp::Xor => bitwise(Gates::xor),
            BinaryOp::Add => self.sum(a, b, !truth),
            BinaryOp::Subtract => self.sum(a, &inverted(b), truth),
            BinaryOp::Multiply => self.product(a, b),
            BinaryOp::Divide | BinaryOp::Remainder => return None,
            BinaryOp::ShiftLeft => {
                let reversed: Word = a.iter().rev().copied().collect();
                let shifted = self.shifted_right(reversed, b, !truth);
                shifted.into_iter().rev().collect()
            }
            BinaryOp::ShiftRight => self.shifted_right(a.to_vec(), b, !truth),
            BinaryOp::ShiftRightSigned => self.shifted_right(a.to_vec(), b, a[a.len() - 1]),
            BinaryOp::Equal => vec![self.equal(a, b)],
            BinaryOp::Less => vec![self.less(a, b)],
            BinaryOp::LessSigned => {
                let [a, b] = [a, b].map(|word| {
                    let mut biased = word.to_vec();
                    biased[word.len() - 1] = !word[word.len() - 1];
                    biased
                });
                vec![self.less(&a, &b)]
            }
            BinaryOp::Concat => [b, a].concat(),
        })
    }

    fn constant(&self, value: u128, width: usize) -> Word {
        (0..width)
            .map(|place| self.gates.constant(value >> place & 1 != 0))
            .collect()
    }

    fn choice(&mut self, test: Lit, then: &[Lit], otherwise: &[Lit]) -> Word {
        let pairs = then.iter().zip(otherwise);
        pairs
            .map(|(&a, &b)| self.gates.choice(test, a, b))
            .collect()
    }

    fn sum(&mut self, a: &[Lit], b: &[Lit], mut carry: Lit) -> Word {
        let mut word = Word::new();
        for (&a, &b) in a.iter().zip(b) {
            let half = self.gates.xor(a, b);
            word.push(self.gates.xor(half, carry));
            carry = self.gates.majority([a, b, carry]);
        }
        word
    }

    fn product(&mut self, a: &[Lit], b: &[Lit]) -> Word {
        let falsehood = !self.gates.truth;
        let mut total = vec![falsehood; a.len()];
        for (place, &bit) in b.iter().enumerate().filter(|&(_, &bit)| bit != falsehood) {
            let row: Word = a[..a.len() - place]
                .iter()
                .map(|&own| self.gates.and(own, bit))
                .collect();
            let upper = self.sum(&total[place..], &row, falsehood);
            total[place..].copy_from_slice(&upper);
        }
        total
    }

    /// By Booth's method, in which a run of ones costs a difference and a sum however long it is.
    fn multiple(&mut self, a: &[Lit], mut factor: u128) -> Word {
        let mut total = self.constant(0, a.len());
        for place in 0..a.len() {
            let row = &a[..a.len() - place];
            if factor & 3 == 3 {
                let upper = self.sum(&total[place..], &inverted(row), self.gates.truth);
                total[place..].copy_from_slice(&upper);
                factor = factor.wrapping_add(1);
            } else if factor & 1 == 1 {
                let upper = self.sum(&total[place..], row, !self.gates.truth);
                total[place..].copy_from_slice(&upper);
            }
            factor >>= 1;
        }
        total
    }

    /// As wide as the count of its bits needs, or wider.
    fn count_ones(&mut self, bits: &[Lit]) -> Word {
        if bits.len() == 1 {
            return bits.to_vec();
        }
        let falsehood = !self.gates.truth;
        let (low, high) = bits.split_at(bits.len() / 2);
        let mut low = self.count_ones(low);
        let mut high = self.count_ones(high);
        let width = low.len().max(high.len()) + 1;
        low.resize(width, falsehood);
        high.resize(width, falsehood);
        self.sum(&low, &high, falsehood)
    }

    fn shifted_right(&mut self, mut word: Word, count: &[Lit], fill: Lit) -> Word {
        let mut is_too_far = !self.gates.truth;
        for (place, &bit) in count.iter().enumerate() {
            let distance = 1usize.unbounded_shl(place as u32);
            if distance == 0 || distance >= word.len() {
                is_too_far = self.gates.or(is_too_far, bit);
                continue;
            }
            let mut shifted = word[distance..].to_vec();
            shifted.resize(word.len(), fill);
            word = self.choice(bit, &shifted, &word);
        }
        self.choice(is_too_far, &vec![fill; word.len()], &word)
    }

    fn equal(&mut self, a: &[Lit], b: &[Lit]) -> Lit {
        let mut all = self.gates.truth;
        for (&a, &b) in a.iter().zip(b) {
            let differ = self.gates.xor(a, b);
            all = self.gates.and(all, !differ);
        }
        all
    }

    /// The borrow of `a - b`.
    fn less(&mut self, a: &[Lit], b: &[Lit]) -> Lit {
        let mut borrow = !self.gates.truth;
        for (&a, &b) in a.iter().zip(b) {
            borrow = self.gates.majority([!a, b, borrow]);
        }
        borrow
    }
}

fn inverted(word: &[Lit]) -> Word {
    word.iter().map(|&bit| !bit).collect()
}
