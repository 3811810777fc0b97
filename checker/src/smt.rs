//! Queries in SMT-LIB, in the quantifier-free theory of bit vectors.
//!
//! Whatever is not integer arithmetic is left uninterpreted, which can only make more things
//! satisfiable. Uninterpreted functions are removed by Ackermann's reduction: each application gets
//! a constant, and congruence is stated pair by pair. z3 decides that far faster than `QF_UFBV`.

use rustc_hash::FxHashMap;
use sassure_lang::FileId;
use sassure_lang::ir::smt::{arithmetic, block_product, float, name, operand_name, sizes};
use sassure_lang::ir::{FloatFormat, FloatOp, Node, Summation, Term, Terms};

pub(crate) const BIT_VECTORS: &str = "QF_BV";
pub(crate) const LINEAR_INTEGERS: &str = "QF_LIA";
const BIT_VECTORS_AND_FLOATS: &str = "QF_BVFP";

/// One question for a solver.
pub(crate) struct Script {
    pub logic: &'static str,
    pub declarations: Vec<String>,
    pub assertion: String,
}

pub(crate) struct Query {
    pub script: Script,
    /// The terms that are not arithmetic. Each has a constant named by [`leaf_name`].
    pub leaves: Vec<Term>,
}

/// What float arithmetic is taken to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Floats {
    /// Each application gives anything.
    Free,
    /// Some function of its operands. Proofs use this.
    Uninterpreted,
    /// As z3's theory of floats has it, which is slow.
    Exact,
}

/// Asks for values under which the one-bit `goal` is set.
pub(crate) fn query(terms: &Terms, goal: Term, floats: Floats) -> Query {
    let cone = terms.cone([goal]);
    let mut leaves = Leaves::default();
    let mut assertion = "(assert ".to_owned();
    for &term in &cone {
        let value = arithmetic(terms, term).unwrap_or_else(|| leaves.add(terms, term, floats));
        assertion += &format!("(let (({} {value}))\n", name(term));
    }
    assertion += &format!("(and (= {} #b1){})", name(goal), leaves.facts);
    assertion += &")".repeat(cone.len() + 1);

    let logic = if assertion.contains("fp.") {
        BIT_VECTORS_AND_FLOATS
    } else {
        BIT_VECTORS
    };
    Query {
        script: Script {
            logic,
            declarations: leaves.declarations,
            assertion,
        },
        leaves: leaves.terms,
    }
}

pub(crate) fn leaf_name(terms: &Terms, term: Term) -> String {
    format!("x{}_{}", term.index(), terms.width(term))
}

/// The constants of a query, and what is known of them.
#[derive(Default)]
struct Leaves {
    terms: Vec<Term>,
    declarations: Vec<String>,
    /// Formulas, each after a space.
    facts: String,
    applications: FxHashMap<Function, Vec<Application>>,
}

/// Something whose results are equal wherever its operands are.
#[derive(PartialEq, Eq, Hash)]
enum Function {
    RegisterFile(FileId),
    Numbered(usize),
    Float(FloatOp, FloatFormat),
    /// With the width of half a factor.
    BlockProduct(Summation, u32),
}

struct Application {
    constant: String,
    operands: Vec<Term>,
}

impl Leaves {
    /// Declares a constant for the term, and gives its name.
    fn add(&mut self, terms: &Terms, term: Term, floats: Floats) -> String {
        let constant = leaf_name(terms, term);
        let width = terms.width(term);
        self.terms.push(term);
        self.declarations
            .push(format!("(declare-const {constant} (_ BitVec {width}))"));

        match (terms.node(term), floats) {
            (Node::Register(file, number), _) => {
                self.apply(terms, Function::RegisterFile(file), &constant, vec![number]);
            }
            (Node::Apply(number, argument), _) => {
                self.apply(terms, Function::Numbered(number), &constant, vec![argument]);
            }
            (Node::Float(op, format, operands, rounding), Floats::Uninterpreted) => {
                let operands = [&operands[..op.arity()], &[rounding]].concat();
                self.apply(terms, Function::Float(op, format), &constant, operands);
            }
            (Node::Float(op, format, operands, rounding), Floats::Exact) => {
                let fact = defines(&constant, op, format, operands.map(name), &name(rounding));
                self.facts += &format!(" {fact}");
            }
            (Node::BlockProduct(how, operands), Floats::Uninterpreted) => {
                let function = Function::BlockProduct(how, terms.width(operands.a[0]));
                self.apply(terms, function, &constant, operands.into_array().to_vec());
            }
            (Node::BlockProduct(how, operands), Floats::Exact) => {
                let mut bindings = String::new();
                for (index, operand) in operands.into_array().into_iter().enumerate() {
                    bindings += &format!("({} {})", operand_name(index), name(operand));
                }
                let value = block_product(how, operands.map(|operand| terms.width(operand)));
                self.facts += &format!(" (= {constant} (let ({bindings}) {value}))");
            }
            _ => {}
        }
        constant
    }

    /// States congruence between this application and each earlier one of the same function.
    fn apply(&mut self, terms: &Terms, function: Function, constant: &str, operands: Vec<Term>) {
        let is_constant = |term| terms.as_constant(term).is_some();
        // Every NaN result is the same one, so the first two operands of these commute.
        let mut orders = vec![operands.clone()];
        if let Function::Float(FloatOp::Add | FloatOp::Multiply | FloatOp::MultiplyAdd, _) =
            function
        {
            let mut swapped = operands.clone();
            swapped.swap(0, 1);
            orders.push(swapped);
        }
        let earlier = self.applications.entry(function).or_default();
        for other in earlier.iter() {
            for order in &orders {
                let pairs = || order.iter().zip(&other.operands);
                let are_apart = pairs().any(|(&a, &b)| a != b && is_constant(a) && is_constant(b));
                if are_apart {
                    continue;
                }
                let equalities: String = pairs()
                    .map(|(&a, &b)| format!(" (= {} {})", name(a), name(b)))
                    .collect();
                self.facts += &format!(" (=> (and{equalities}) (= {constant} {}))", other.constant);
            }
        }
        earlier.push(Application {
            constant: constant.to_owned(),
            operands,
        });
    }
}

/// Says that `bits` are the result. They, `operands` and `rounding` name bit vectors.
fn defines(
    bits: &str,
    op: FloatOp,
    format: FloatFormat,
    operands: [String; 3],
    rounding: &str,
) -> String {
    let result = float(op, format, operands, rounding);
    let Some(format) = op.result_format(format) else {
        return format!("(= {bits} {result})");
    };
    let nan = format!("(_ bv{} {})", format.canonical_nan(), format.width());
    format!(
        "(let ((r {result})) (ite (fp.isNaN r) (= {bits} {nan}) (= ((_ to_fp {}) {bits}) r)))",
        sizes(format)
    )
}
