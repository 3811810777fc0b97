//! Terms as SMT-LIB text. Whatever is not integer arithmetic is left uninterpreted, which can only make
//! more things satisfiable.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, FloatFormat, FloatOp, Node, Term, Terms, UnaryOp};

pub struct Query {
    pub declarations: Vec<String>,
    pub assertion: String,
    /// The terms that are not arithmetic. Each has a constant named by [`leaf_name`].
    pub leaves: Vec<Term>,
}

pub const BITS: &str = "QF_BV";

impl Query {
    pub fn logic(&self) -> &'static str {
        if self.assertion.contains("fp.") { "QF_BVFP" } else { BITS }
    }
}

pub fn leaf_name(terms: &Terms, term: Term) -> String {
    format!("x{}_{}", term.index(), terms.width(term))
}

/// What float arithmetic is taken to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Floats {
    /// Each application gives anything.
    Free,
    /// Some function of its operands. Proofs use this.
    Uninterpreted,
    Exact,
}

/// Asks for values under which the one-bit `goal` is set.
pub fn query(terms: &Terms, goal: Term, floats: Floats) -> Query {
    let (mut declarations, mut assertion, mut leaves) = (Vec::new(), "(assert ".to_owned(), Vec::new());
    // Stating congruence pair by pair keeps the query in QF_BV, which z3 decides far faster than QF_UFBV.
    let (cone, mut applications, mut facts) = (terms.cone([goal]), FxHashMap::default(), String::new());
    for &term in &cone {
        let value = arithmetic(terms, term).unwrap_or_else(|| {
            let leaf = leaf_name(terms, term);
            declarations.push(format!("(declare-const {leaf} {})", sort(terms, term)));
            if let (Node::Float(op, format, operands, rounding), Floats::Exact) = (terms.node(term), floats) {
                let fact = crate::floats::defines(&leaf, op, format, operands.map(name), &name(rounding));
                let _ = write!(facts, " {fact}");
            } else if let Some((function, operands)) = function(terms, term, floats) {
                let earlier: &mut Vec<(String, Vec<Term>)> = applications.entry(function).or_default();
                let are_apart = |(&a, &b): (&Term, &Term)| {
                    a != b && terms.as_constant(a).and(terms.as_constant(b)).is_some()
                };
                for (other, others) in
                    earlier.iter().filter(|(_, others)| !operands.iter().zip(others).any(are_apart))
                {
                    let pairs =
                        operands.iter().zip(others).map(|(&a, &b)| format!(" (= {} {})", name(a), name(b)));
                    let _ = write!(facts, " (=> (and{}) (= {leaf} {other}))", pairs.collect::<String>());
                }
                earlier.push((leaf.clone(), operands));
            }
            leaves.push(term);
            leaf
        });
        let _ = writeln!(assertion, "(let (({} {value}))", name(term));
    }
    let _ = write!(assertion, "(and (= {} #b1){facts}){})", name(goal), ")".repeat(cone.len()));
    Query { declarations, assertion, leaves }
}

fn name(term: Term) -> String {
    format!("t{}", term.index())
}

fn sort(terms: &Terms, term: Term) -> String {
    format!("(_ BitVec {})", terms.width(term))
}

/// A leaf that is equal wherever its operands are.
fn function(terms: &Terms, term: Term, floats: Floats) -> Option<(String, Vec<Term>)> {
    match terms.node(term) {
        Node::Register(file, number) => Some((format!("register{}", file.0), vec![number])),
        Node::Float(op, format, operands, rounding) if floats == Floats::Uninterpreted => {
            let name = format!("{op:?} {}", format.name());
            Some((name, operands[..op.arity()].iter().copied().chain([rounding]).collect()))
        }
        _ => None,
    }
}

fn arithmetic(terms: &Terms, term: Term) -> Option<String> {
    let width = terms.width(term);
    let bit = |index: u32, of: Term| format!("((_ extract {index} {index}) {})", name(of));
    Some(match terms.node(term) {
        Node::Const(value) => format!("(_ bv{value} {width})"),
        Node::Unary(UnaryOp::Not, a) => format!("(bvnot {})", name(a)),
        // z3 rewrites `bvneg` to a product, and then cannot see that it is `~a + 1`.
        Node::Unary(UnaryOp::Negate, a) => format!("(bvadd (bvnot {}) (_ bv1 {width}))", name(a)),
        Node::Unary(UnaryOp::CountOnes, a) => (0..width).fold(format!("(_ bv0 {width})"), |sum, index| {
            format!("(bvadd {sum} ((_ zero_extend {}) {}))", width - 1, bit(index, a))
        }),
        Node::Unary(UnaryOp::LeadingZeros, a) => {
            (0..width).fold(format!("(_ bv{width} {width})"), |lower, index| {
                format!("(ite (= {} #b1) (_ bv{} {width}) {lower})", bit(index, a), width - 1 - index)
            })
        }
        Node::Unary(UnaryOp::Reverse, a) => {
            (1..width).fold(bit(0, a), |upper, index| format!("(concat {upper} {})", bit(index, a)))
        }
        Node::Binary(op, a, b) => binary(terms, op, a, b),
        Node::Slice(a, low) => format!("((_ extract {} {low}) {})", low + width - 1, name(a)),
        Node::SignExtend(a) => format!("((_ sign_extend {}) {})", width - terms.width(a), name(a)),
        Node::Select(test, a, b) => format!("(ite (= {} #b1) {} {})", name(test), name(a), name(b)),
        Node::Float(op, format, [a, b, _], _) if op.is_comparison() => comparison(op, format, a, b),
        _ => return None,
    })
}

/// Floats that are not NaNs are ordered as their magnitudes, negated under a sign.
fn comparison(op: FloatOp, format: FloatFormat, a: Term, b: Term) -> String {
    let width = format.width();
    let magnitude = |x: Term| format!("(bvand {} (_ bv{} {width}))", name(x), format.canonical_nan());
    let is_number = |x: Term| format!("(bvule {} (_ bv{} {width}))", magnitude(x), format.infinity());
    let rank = |x: Term| format!("(ite (= {0} {1}) {0} (bvneg {0}))", magnitude(x), name(x));
    let test = if op == FloatOp::Less { "bvslt" } else { "=" };
    format!("(ite (and {} {} ({test} {} {})) #b1 #b0)", is_number(a), is_number(b), rank(a), rank(b))
}

fn binary(terms: &Terms, op: BinaryOp, a: Term, b: Term) -> String {
    let function = match op {
        BinaryOp::Add => "bvadd",
        BinaryOp::Subtract => "bvsub",
        BinaryOp::Multiply => "bvmul",
        BinaryOp::Divide => "bvudiv",
        BinaryOp::Remainder => "bvurem",
        BinaryOp::And => "bvand",
        BinaryOp::Or => "bvor",
        BinaryOp::Xor => "bvxor",
        BinaryOp::ShiftLeft => "bvshl",
        BinaryOp::ShiftRight => "bvlshr",
        BinaryOp::ShiftRightSigned => "bvashr",
        BinaryOp::Equal => "=",
        BinaryOp::Less => "bvult",
        BinaryOp::LessSigned => "bvslt",
        BinaryOp::Concat => "concat",
    };
    let (x, y, width, count_width) = (name(a), name(b), terms.width(a), terms.width(b));
    match op {
        BinaryOp::Equal | BinaryOp::Less | BinaryOp::LessSigned => {
            format!("(ite ({function} {x} {y}) #b1 #b0)")
        }
        _ if op.is_shift() && count_width < width => {
            format!("({function} {x} ((_ zero_extend {}) {y}))", width - count_width)
        }
        _ if op.is_shift() && count_width > width => {
            let extend = if op == BinaryOp::ShiftRightSigned { "sign_extend" } else { "zero_extend" };
            format!(
                "((_ extract {} 0) ({function} ((_ {extend} {}) {x}) {y}))",
                width - 1,
                count_width - width
            )
        }
        _ => format!("({function} {x} {y})"),
    }
}
