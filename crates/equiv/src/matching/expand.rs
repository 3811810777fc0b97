//! Writes an operation of the source as a lemma's sequence, with the leader's own estimates in it.
//!
//! Each side of a choice is worked out on its own path, as the leader's branches were, so that its
//! steps can be matched one by one.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, FloatFormat, Looseness, Node, Term};

use super::lemmas::Lemma;
use super::matcher::Matcher;
use crate::oracle::is_product;
use crate::terms::path::Path;
use crate::terms::rewrite;

/// The last proof of a sequence sees all its branches at once.
const PATIENCE: u32 = 4;

/// What has come of a lemma.
pub struct Expanded {
    pub value: Term,
    /// True if the leader has that value.
    pub is_matched: bool,
}

impl Matcher<'_> {
    /// The lemma's sequence where its requirement holds, and elsewhere its operation. `None` if the
    /// leader lacks its estimates.
    pub fn expand(&mut self, path: &Path, lemma: &Lemma, arguments: &[Term]) -> Option<Expanded> {
        // A long sequence tests its floats in many ways, none of which depends on how they came about.
        if format_of(lemma).is_some() && !lemma.is_approximate() {
            for &argument in arguments {
                if self.is_settled(argument) && self.world.node(argument).is_float_arithmetic() {
                    self.world.sealed.insert(argument);
                }
            }
        }
        let mut expansion = Expansion {
            matcher: self,
            lemma,
            arguments,
            values: vec![FxHashMap::default()],
            has_estimate: false,
        };
        let holds = expansion.value(path, lemma.requirement)?;
        let applies = path.with(expansion.matcher.world, holds, true)?;
        let sequence = expansion.scoped(&applies, lemma.sequence)?;
        if !expansion.has_estimate {
            return None;
        }

        self.oracle.patience *= PATIENCE;
        let found = match format_of(lemma) {
            Some(format) => self
                .first_equal(&applies, format, sequence)
                .or_else(|| self.last_twin(&applies, format, sequence)),
            None => self.equal(&applies, sequence),
        };
        self.oracle.patience /= PATIENCE;
        if let Some(result) = found.filter(|_| format_of(lemma).is_some()) {
            self.oracle.seal(self.world, result);
        }
        let mut value = found.unwrap_or(sequence);
        if !self.world.is_constant(holds, true) {
            let copies = self.world.import(&lemma.terms, arguments);
            value = self
                .world
                .select(holds, value, copies[lemma.operation.index()]);
        }
        Some(Expanded {
            value,
            is_matched: found.is_some(),
        })
    }
}

struct Expansion<'a, 'm> {
    matcher: &'a mut Matcher<'m>,
    lemma: &'a Lemma,
    arguments: &'a [Term],
    /// The world's term for each of the lemma's, for each choice that it is inside.
    values: Vec<FxHashMap<Term, Term>>,
    has_estimate: bool,
}

impl Expansion<'_, '_> {
    /// A value that holds only on this path.
    fn scoped(&mut self, path: &Path, term: Term) -> Option<Term> {
        self.values.push(FxHashMap::default());
        let value = self.value(path, term);
        self.values.pop();
        value
    }

    fn value(&mut self, path: &Path, term: Term) -> Option<Term> {
        if let Some(known) = self.known(term) {
            return Some(known);
        }
        let terms = &self.lemma.terms;
        let width = terms.width(term);
        let value = match terms.node(term) {
            Node::Var(number) => self.arguments[number],
            Node::Select(test, a, b) => self.choice(path, test, [a, b])?,
            Node::Loose(kind @ (Looseness::Approximate(_) | Looseness::Unspecified), inner) => {
                let nominal = self.value(path, inner)?;
                let estimate = self.matcher.inexact(path, kind, nominal);
                self.has_estimate |= estimate.is_some();
                // The compiler works out the estimate of a constant itself.
                let is_constant = self.matcher.world.as_constant(nominal).is_some();
                estimate.or(is_constant.then_some(nominal))?
            }
            node => {
                let node = self.with_operands(path, node)?;
                let value = rewrite::any(self.matcher.world, node, width);
                match node {
                    Node::Float(op, format, ..) if let Some(result) = op.result_format(format) => {
                        self.matcher
                            .result_twin(path, result, value)
                            .unwrap_or(value)
                    }
                    Node::Float(op, ..) if !op.is_comparison() => self.matcher.find(path, value),
                    Node::Binary(BinaryOp::Subtract, _, product)
                        if is_product(self.matcher.world, product) =>
                    {
                        self.matched(path, value, true)
                    }
                    _ => value,
                }
            }
        };
        self.values.last_mut()?.insert(term, value);
        Some(value)
    }

    /// The node with the world's terms for its operands. Those of a float operation or a product
    /// are matched.
    fn with_operands(&mut self, path: &Path, node: Node) -> Option<Node> {
        let has_factors = matches!(node, Node::Binary(BinaryOp::Multiply, ..));
        let is_matched = has_factors || node.is_float_arithmetic();
        // One operand may come to be in the leader's words while another is worked out.
        let mut operands = Vec::new();
        node.for_each_operand(|operand| operands.push(operand));
        for &operand in &operands {
            self.value(path, operand)?;
        }
        for &operand in operands.iter().filter(|_| is_matched) {
            let value = self.value(path, operand)?;
            let found = self.matched(path, value, has_factors);
            self.values.last_mut()?.insert(operand, found);
        }
        Some(node.map(|operand| self.known(operand).expect("it has been worked out")))
    }

    fn known(&self, term: Term) -> Option<Term> {
        let mut innermost_first = self.values.iter().rev();
        innermost_first.find_map(|scope| scope.get(&term).copied())
    }

    /// A wide factor is taken in the leader's words, as the leader's product is made of those.
    fn matched(&mut self, path: &Path, value: Term, is_factor: bool) -> Term {
        if is_factor && self.matcher.world.width(value).is_multiple_of(64) {
            let chosen = self.matcher.make_choices(path, value);
            return self.matcher.in_words(path, chosen).unwrap_or(chosen);
        }
        self.matcher.find(path, value)
    }

    fn choice(&mut self, path: &Path, test: Term, arms: [Term; 2]) -> Option<Term> {
        let test = self.value(path, test)?;
        let is_branch = arms.iter().any(|&arm| self.has_new_floats(arm));
        let mut values = Vec::new();
        for (arm, holds) in arms.into_iter().zip([true, false]) {
            if !is_branch {
                values.push(self.value(path, arm)?);
            } else if let Some(side) = path.with(self.matcher.world, test, holds)
                && self.matcher.oracle.is_possible(self.matcher.world, &side)
            {
                values.push(self.scoped(&side, arm)?);
            }
        }
        let (&first, &last) = (values.first()?, values.last()?);
        let width = self.matcher.world.width(first);
        let node = Node::Select(test, first, last);
        Some(rewrite::integer(self.matcher.world, node, width))
    }

    /// True if the term needs float operations that have not been worked out yet.
    fn has_new_floats(&self, term: Term) -> bool {
        let terms = &self.lemma.terms;
        let is_new = |part: &Term| self.values.iter().all(|scope| !scope.contains_key(part));
        let parts = terms.cone([term]).into_iter();
        parts
            .filter(is_new)
            .any(|part| terms.node(part).is_float_arithmetic())
    }
}

/// The format of the lemma's result, if that is a float.
fn format_of(lemma: &Lemma) -> Option<FloatFormat> {
    let terms = &lemma.terms;
    let mut parts = terms.cone([lemma.operation]).into_iter().rev();
    parts.find_map(|part| match terms.node(part) {
        Node::Float(op, format, ..) => op.result_format(format),
        _ => None,
    })
}
