//! Arbitrary terms of any width, to test each consumer of the IR on more than the built-in ISAs use.

use std::sync::Arc;

use arbitrary::{Result, Unstructured};
use sassure_codec::Codec;
use sassure_lang::ir::{Action, Behaviour, BinaryOp, Builder, Effect, MAX_WIDTH, Node, Term, UnaryOp};
use sassure_lang::{FileId, FormId};

use crate::case::Case;

/// An ISA whose first instruction computes such a term, and a program of that. The term is built with no folding,
/// so this also holds the specialiser's folding to plain evaluation.
pub fn as_program(source: &mut Unstructured) -> Result<(Codec, Case)> {
    let (mut isa, mut builder) = (crate::primitives().isa().clone(), Builder::verbatim());
    let (narrow, wide, bit) = (FileId(0), FileId(1), FileId(3));
    let (guard, numbers) = (builder.boolean(true), [0, 1, 2].map(|number| builder.constant(number, 3)));
    let mut read =
        |file: FileId, number: usize| builder.add(Node::Register(file, numbers[number]), isa[file].width);
    let (a, w, v, p) = (read(narrow, 0), read(wide, 0), read(wide, 1), read(bit, 0));
    let (leaves, width) = ([a, w, p, builder.concat(w, v)], source.int_in_range(1..=MAX_WIDTH)?);
    let result = arithmetic(source, &mut builder, &leaves, width, 4)?;
    let result = builder.resize(result, MAX_WIDTH);
    let write = |half: usize| {
        let value = builder.slice(result, 64 * half as u32, 64);
        Effect { when: guard, action: Action::Write { file: wide, number: numbers[half + 1], value } }
    };
    let effects = [0, 1].map(write).into();
    let behaviour = Behaviour { terms: builder.finish(), guard, effects, atomic: false, names: Vec::new() };
    isa.forms[0].cases = vec![sassure_lang::Case { pins: Vec::new(), behaviour }].into();
    let (mut case, codec) = (Case::with_state(&isa, source)?, Codec::new(Arc::new(isa)));
    case.program.push(codec.example(FormId(0)));
    Ok((codec, case))
}

/// A term of integer arithmetic over the leaves.
pub fn arithmetic(
    source: &mut Unstructured,
    terms: &mut Builder,
    leaves: &[Term],
    width: u32,
    depth: u32,
) -> Result<Term> {
    if depth == 0 {
        if source.ratio(1, 4)? {
            return Ok(terms.constant(number(source)?, width));
        }
        let leaf = *source.choose(leaves)?;
        return Ok(terms.resize(leaf, width));
    }
    let other = if source.arbitrary()? {
        source.int_in_range(1..=MAX_WIDTH)?
    } else {
        *source.choose(&[1, 3, 16, 32, 33, 64])?
    };
    let (kind, op, unary) =
        (source.int_in_range(0..=8)?, *source.choose(&BinaryOp::ALL)?, *source.choose(&UnaryOp::ALL)?);
    let seam = source.int_in_range(0..=other.max(width) - 1)?;
    let mut operand = |terms: &mut Builder, width: u32| {
        let depth = depth - source.int_in_range(1..=depth.min(2))?;
        arithmetic(source, terms, leaves, width, depth)
    };
    Ok(match (kind, op) {
        (0, _) => {
            let a = operand(terms, width)?;
            terms.unary(unary, a)
        }
        (1, _) => {
            let (test, a, b) = (operand(terms, 1)?, operand(terms, width)?, operand(terms, width)?);
            terms.select(test, a, b)
        }
        (2 | 3, _) => {
            let a = operand(terms, other)?;
            if other > width {
                terms.slice(a, seam.min(other - width), width)
            } else {
                terms.resize_signed(a, width)
            }
        }
        (_, BinaryOp::Concat) if (1..width).contains(&seam) => {
            let (high, low) = (operand(terms, width - seam)?, operand(terms, seam)?);
            terms.concat(high, low)
        }
        (_, BinaryOp::Equal | BinaryOp::Less | BinaryOp::LessSigned | BinaryOp::Concat) => {
            let (a, b) = (operand(terms, other.min(64))?, operand(terms, other.min(64))?);
            let test = terms.binary(op, a, b);
            terms.resize(test, width)
        }
        _ => {
            let count_width = if kind < 7 { 7 } else { other };
            let (a, b) =
                (operand(terms, width)?, operand(terms, if op.is_shift() { count_width } else { width })?);
            terms.binary(op, a, b)
        }
    })
}

/// A number that is often small, or next to a power of two.
pub fn number(source: &mut Unstructured) -> Result<u128> {
    let near = source.int_in_range(-2..=2i128)? as u128;
    Ok(match source.int_in_range(0..=3)? {
        0 => near,
        1 => source.int_in_range(0..=130)?,
        2 => near.wrapping_add(1 << source.int_in_range(0..=127)?),
        _ => source.arbitrary()?,
    })
}
