//! Arbitrary terms of any width, to test each consumer of the IR on more than the built-in ISAs use.

use arbitrary::{Result, Unstructured};
use sassure_lang::ir::{BinaryOp, Builder, MAX_WIDTH, Term, UnaryOp};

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
