//! Evaluates a form's terms as straight code on 64-bit numbers.
//!
//! It gives what [`Terms::evaluate_with`] does, but the constants are in place from the start and
//! the widths are worked out once.

use sassure_lang::ir::{BinaryOp, Node, Term, Terms, UnaryOp, mask};

pub struct Evaluator {
    /// The value of each constant, and zero for the other terms.
    constants: Vec<u128>,
    /// The indices of each variable's term and of its field.
    variables: Vec<[u32; 2]>,
    steps: Vec<Step>,
}

struct Step {
    kind: Kind,
    term: Term,
    operands: [u32; 3],
    /// A constant that the kind needs.
    number: u64,
}

#[derive(Clone, Copy)]
enum Kind {
    And,
    Or,
    Equal,
    Less,
    /// The number has the bits to invert.
    Not,
    /// The number is the result's mask, and the second operand is its lowest bit.
    Slice,
    /// The number is the width of the low part.
    Concat,
    Select,
    /// The terms compute it themselves.
    Other,
}

impl Evaluator {
    /// It computes the `wanted` terms, which are in order and include their operands.
    pub fn new(terms: &Terms, wanted: impl IntoIterator<Item = Term>) -> Evaluator {
        let mut evaluator = Evaluator {
            constants: vec![0; terms.len()],
            variables: Vec::new(),
            steps: Vec::new(),
        };
        for term in wanted {
            match terms.node(term) {
                Node::Const(value) => evaluator.constants[term.index()] = value,
                Node::Var(field) => evaluator
                    .variables
                    .push([term.index() as u32, field as u32]),
                _ => evaluator.steps.push(Step::new(terms, term)),
            }
        }
        evaluator
    }

    /// Makes `values` the value of each wanted term, and zero for the others. The terms must be
    /// those that it was made from.
    #[inline]
    pub fn evaluate(&self, terms: &Terms, fields: &[u64], values: &mut Vec<u128>) {
        values.clone_from(&self.constants);
        let values = &mut values[..];
        for &[term, field] in &self.variables {
            values[term as usize] = fields[field as usize].into();
        }
        for step in &self.steps {
            let operand = |place: usize| values[step.operands[place] as usize] as u64;
            let value = match step.kind {
                Kind::And => operand(0) & operand(1),
                Kind::Or => operand(0) | operand(1),
                Kind::Equal => (operand(0) == operand(1)).into(),
                Kind::Less => (operand(0) < operand(1)).into(),
                Kind::Not => operand(0) ^ step.number,
                Kind::Slice => operand(0) >> step.operands[1] & step.number,
                Kind::Concat => operand(0) << step.number | operand(1),
                Kind::Select => operand(if operand(0) != 0 { 1 } else { 2 }),
                Kind::Other => {
                    let value = terms.apply(step.term, |operand| values[operand.index()]);
                    values[step.term.index()] = value.expect("a form's terms are arithmetic");
                    continue;
                }
            };
            values[step.term.index()] = value.into();
        }
    }
}

impl Step {
    fn new(terms: &Terms, term: Term) -> Step {
        let node = terms.node(term);
        let mut operands = [0; 3];
        let mut places = operands.iter_mut();
        let mut widest = terms.width(term);
        node.for_each_operand(|operand| {
            widest = widest.max(terms.width(operand));
            if let Some(place) = places.next() {
                *place = operand.index() as u32;
            }
        });
        let own_bits = mask(terms.width(term)) as u64;
        let (kind, number) = match node {
            _ if widest > u64::BITS => (Kind::Other, 0),
            Node::Binary(BinaryOp::And, ..) => (Kind::And, 0),
            Node::Binary(BinaryOp::Or, ..) => (Kind::Or, 0),
            Node::Binary(BinaryOp::Equal, ..) => (Kind::Equal, 0),
            Node::Binary(BinaryOp::Less, ..) => (Kind::Less, 0),
            Node::Binary(BinaryOp::Concat, _, low) => (Kind::Concat, terms.width(low).into()),
            Node::Unary(UnaryOp::Not, _) => (Kind::Not, own_bits),
            Node::Slice(_, low) => {
                operands[1] = low;
                (Kind::Slice, own_bits)
            }
            Node::Select(..) => (Kind::Select, 0),
            _ => (Kind::Other, 0),
        };
        Step {
            kind,
            term,
            operands,
            number,
        }
    }
}
