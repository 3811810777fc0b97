//! Queries in SMT-LIB. Whatever is not integer arithmetic is left uninterpreted, which can only make
//! more things satisfiable.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use sassure_lang::ir::smt::{arithmetic, float, name, sizes};
use sassure_lang::ir::{FloatFormat, FloatOp, Node, Term, Terms};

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
                let fact = defines(&leaf, op, format, operands.map(name), &name(rounding));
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

/// Says that `bits` are the result. They, `operands` and `rounding` name bit vectors.
fn defines(bits: &str, op: FloatOp, format: FloatFormat, operands: [String; 3], rounding: &str) -> String {
    let result = float(op, format, operands, rounding);
    let Some(format) = op.result_format(format) else { return format!("(= {bits} {result})") };
    let nan = format!("(_ bv{} {})", format.canonical_nan(), format.width());
    format!(
        "(let ((r {result})) (ite (fp.isNaN r) (= {bits} {nan}) (= ((_ to_fp {}) {bits}) r)))",
        sizes(format)
    )
}
