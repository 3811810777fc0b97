//! Drops the carry bits that a specialised behaviour computes and never uses.

use sassure_lang::ir::{Behaviour, BinaryOp, Builder, Node, Term, UnaryOp};

/// How often each term is an operand, or is needed by the guard or an effect.
pub fn uses(behaviour: &Behaviour) -> Vec<usize> {
    let mut uses = vec![0; behaviour.terms.len()];
    let mut count = |term: Term| uses[term.index()] += 1;
    count(behaviour.guard);
    behaviour.effects.iter().for_each(|effect| effect.for_each_term(&mut count));
    for term in behaviour.terms.iter() {
        match behaviour.terms.node(term) {
            Node::Float(op, _, operands, rounding) => {
                operands[..op.arity()].iter().copied().chain([rounding]).for_each(&mut count)
            }
            node => node.for_each_operand(&mut count),
        }
    }
    uses
}

/// The same behaviour, with `(zext(a, 33) + zext(b, 33))[0..32]` as `a + b` where nothing reads the carry.
pub fn tidy(behaviour: &Behaviour) -> Behaviour {
    let (source, uses) = (&behaviour.terms, uses(behaviour));
    let mut widths: Vec<u32> = source.iter().map(|term| source.width(term)).collect();
    let is_ring = |term: Term| {
        use {BinaryOp::*, UnaryOp::Negate};
        matches!(source.node(term), Node::Binary(Add | Subtract | Multiply, ..) | Node::Unary(Negate, _))
    };
    for term in source.iter().rev() {
        let is_narrowed = widths[term.index()] < source.width(term);
        // Cutting a whole word further would hide it, where the spec shifts it.
        let cuts_spare_bits =
            matches!(source.node(term), Node::Slice(wide, 0) if !source.width(wide).is_multiple_of(16));
        if is_narrowed || cuts_spare_bits {
            source.node(term).for_each_operand(|operand| {
                if uses[operand.index()] == 1 && is_ring(operand) {
                    widths[operand.index()] = widths[term.index()];
                }
            });
        }
    }
    let (mut terms, mut moved) = (Builder::default(), Vec::<Term>::new());
    for term in source.iter() {
        let (width, mut node) =
            (widths[term.index()], source.node(term).map(|operand| moved[operand.index()]));
        if width < source.width(term) {
            node = node.map(|operand| terms.resize(operand, width));
        }
        moved.push(terms.add(node, width));
    }
    Behaviour {
        terms: terms.finish(),
        guard: moved[behaviour.guard.index()],
        effects: behaviour.effects.iter().map(|effect| effect.map(|term| moved[term.index()])).collect(),
        atomic: behaviour.atomic,
        names: behaviour.names.iter().map(|(term, name)| (moved[term.index()], name.clone())).collect(),
    }
    .pruned()
}
