//! Reads `lemmas.isa`, and finds the lemmas whose left sides a behaviour has.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use sassure_lang::ir::{Action, BinaryOp, Builder, FloatOp, Looseness, Node, Term, Terms};
use sassure_lang::{Instr, Isa, Request};

const SOURCES: [(&str, &str); 6] = [
    ("lemmas.isa", include_str!("lemmas.isa")),
    ("lemmas/approximate.isa", include_str!("approximate.isa")),
    ("lemmas/integer.isa", include_str!("integer.isa")),
    ("lemmas/single.isa", include_str!("single.isa")),
    ("lemmas/double.isa", include_str!("double.isa")),
    ("lemmas/directed.isa", include_str!("directed.isa")),
];

/// An operation of the source, and a sequence that may stand for it.
pub struct Lemma {
    /// Their variables are the operands.
    pub terms: Terms,
    operand_count: usize,
    /// Where the lemma holds.
    pub requirement: Term,
    pub operation: Term,
    pub sequence: Term,
    /// What a proof that uses it prints.
    pub assumption: String,
}

/// A lemma that applies to a term of a behaviour.
pub struct Instance {
    pub lemma: &'static Lemma,
    /// The behaviour's term for each of the lemma's parameters.
    pub arguments: Vec<Term>,
}

pub fn all() -> &'static [Lemma] {
    static LEMMAS: LazyLock<Vec<Lemma>> = LazyLock::new(|| {
        // The spec's own ISAs are left out, since only the files that they include are needed.
        let mut library = sassure_spec::library().to_vec();
        library.retain(|(path, _)| path.contains('/'));
        library.extend(SOURCES);
        let request = Request {
            library: &library,
            texts: vec![(
                "request".to_owned(),
                "language 1\nextend isa lemmas {}".to_owned(),
            )],
            ..Request::default()
        };
        let isas = sassure_lang::compile(&request).expect("the lemmas are well formed");
        let isa = &isas[0];
        isa.instrs
            .iter()
            .map(|instr| Lemma::new(isa, instr))
            .collect()
    });
    &LEMMAS
}

/// False if it is plain without reading the lemmas that none applies to this term of a behaviour.
pub fn may_apply(terms: &Terms, term: Term) -> bool {
    match terms.node(term) {
        Node::Binary(BinaryOp::Divide | BinaryOp::Remainder, ..)
        | Node::Float(FloatOp::Divide | FloatOp::SquareRoot, ..)
        | Node::Loose(Looseness::Approximate(_), _) => true,
        // A result may be flushed.
        Node::Select(_, _, unflushed) => may_apply(terms, unflushed),
        _ => false,
    }
}

/// The lemmas that apply to this term of a behaviour.
pub fn instances(terms: &Terms, term: Term) -> Vec<Instance> {
    let mut instances = Vec::new();
    for lemma in all() {
        let mut bound = FxHashMap::default();
        if !is_instance(&lemma.terms, lemma.operation, terms, term, &mut bound) {
            continue;
        }
        let mut arguments = vec![term; lemma.operand_count];
        for (&pattern, &argument) in &bound {
            if let Node::Var(number) = lemma.terms.node(pattern) {
                arguments[number] = argument;
            }
        }
        instances.push(Instance { lemma, arguments });
    }
    instances
}

impl Lemma {
    /// True if its operation is only promised to be near the truth.
    pub fn is_approximate(&self) -> bool {
        let is_estimate = |part| {
            matches!(
                self.terms.node(part),
                Node::Loose(Looseness::Approximate(_), _)
            )
        };
        self.terms
            .cone([self.operation])
            .into_iter()
            .any(is_estimate)
    }

    fn new(isa: &Isa, instr: &Instr) -> Lemma {
        let form = &isa.forms[instr.forms.start];
        let behaviour = &form.cases[0].behaviour;
        // A behaviour that is specialised has been through a builder too, so their shapes agree.
        let mut terms = Builder::default();
        let fields = form.fields.iter().enumerate();
        let operands: Vec<Term> = fields
            .map(|(number, field)| terms.add(Node::Var(number), field.width))
            .collect();
        let copies = terms.import(&behaviour.terms, &operands);
        let stores = behaviour
            .effects
            .iter()
            .filter_map(|effect| match effect.action {
                Action::Store { value, .. } => {
                    Some([effect.when, value].map(|term| copies[term.index()]))
                }
                _ => None,
            });
        let stores: Vec<[Term; 2]> = stores.collect();
        let [[requirement, operation], [_, sequence]] = stores[..] else {
            panic!("{} does not state one lemma", instr.name);
        };
        Lemma {
            terms: terms.finish(),
            operand_count: operands.len(),
            requirement,
            operation,
            sequence,
            assumption: format!("lemma {}: {}", instr.name, &isa[instr.doc]),
        }
    }
}

/// True if the term is the pattern with some terms for its variables. `bound` gets the term of each
/// part of the pattern.
fn is_instance(
    patterns: &Terms,
    pattern: Term,
    terms: &Terms,
    term: Term,
    bound: &mut FxHashMap<Term, Term>,
) -> bool {
    if let Some(&earlier) = bound.get(&pattern) {
        return earlier == term;
    }
    let wanted = patterns.node(pattern);
    let found = terms.node(term);
    let is_variable = matches!(wanted, Node::Var(_));
    if patterns.width(pattern) != terms.width(term)
        || (!is_variable && wanted.map(|_| term) != found.map(|_| term))
    {
        return false;
    }
    bound.insert(pattern, term);
    let mut operands = Vec::new();
    found.for_each_operand(|operand| operands.push(operand));
    let mut operands = operands.into_iter();
    let mut all_fit = true;
    wanted.for_each_operand(|part| {
        let operand = operands.next().expect("the two have one shape");
        all_fit = all_fit && is_instance(patterns, part, terms, operand, bound);
    });
    all_fit
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use sassure_checker::float_value;
    use sassure_lang::ir::{FloatFormat, mask};

    use super::*;
    use crate::terms::values::{draw, is_nan};

    /// The value of each of the lemma's terms, if each estimate is `error` units from the spec's.
    fn evaluate(lemma: &Lemma, operands: [u128; 2], error: i128) -> Vec<u128> {
        let terms = &lemma.terms;
        let mut values: Vec<u128> = Vec::new();
        for term in terms.iter() {
            values.push(match terms.node(term) {
                Node::Var(number) => operands[number] & mask(terms.width(term)),
                Node::Float(..) => float_value(terms, term, &values),
                Node::Loose(Looseness::Approximate(_), nominal) => {
                    values[nominal.index()].wrapping_add_signed(error) & mask(terms.width(term))
                }
                Node::Loose(_, nominal) => values[nominal.index()],
                _ => terms
                    .apply(term, |operand| values[operand.index()])
                    .unwrap(),
            });
        }
        values
    }

    /// Numbers of every size, and floats with every exponent.
    fn operand(rng: &mut Rng, width: u32) -> u128 {
        let edge = [
            0, 1, 2, 23, 24, 25, 0xfc, 0xfd, 0xfe, 0xff, 0x7fc, 0x7fd, 0x7fe, 0x7ff,
        ][rng.usize(..14)];
        let fraction_bits = if width == 64 { 52 } else { width * 23 / 32 };
        mask(width)
            & match rng.usize(..5) {
                0 => draw(rng, width, &[]),
                1 => rng.u128(..) & mask(rng.u32(1..=width)),
                2 => {
                    edge << fraction_bits
                        | draw(rng, fraction_bits, &[])
                        | rng.u128(..2) << (width - 1)
                }
                _ => rng.u128(..),
            }
    }

    #[test]
    fn each_sequence_gives_what_its_operation_does() {
        for lemma in all() {
            let terms = &lemma.terms;
            let width = terms.width(lemma.operation);
            let has = |is_it: fn(Node) -> bool| {
                terms
                    .cone([lemma.operation])
                    .into_iter()
                    .any(|part| is_it(terms.node(part)))
            };
            let is_float = has(|node| matches!(node, Node::Float(..)));
            let format = if width == 64 {
                FloatFormat::F64
            } else {
                FloatFormat::F32
            };
            let rng = &mut Rng::with_seed(7);
            let mut tested = 0;
            for _ in 0..20_000 {
                let operands = [(); 2].map(|()| operand(rng, width));
                let values = evaluate(lemma, operands, if is_float { 0 } else { rng.i128(-1..=1) });
                if values[lemma.requirement.index()] == 0 {
                    continue;
                }
                tested += 1;
                let [wanted, found] =
                    [lemma.operation, lemma.sequence].map(|term| values[term.index()]);
                let are_nans = is_float && is_nan(format, wanted) && is_nan(format, found);
                let allowed = if lemma.is_approximate() { 2 } else { 0 };
                let name = &lemma.assumption;
                assert!(
                    are_nans || wanted.abs_diff(found) <= allowed,
                    "{name}: {operands:x?} gave {found:x}, not {wanted:x}"
                );
            }
            assert!(tested > 4000, "{}", lemma.assumption);
        }
    }
}
