//! Literals and constant expressions, which may count from an address.

use super::registers::Register;
use super::syntax::{Expr, Space};

#[derive(Clone, Copy)]
pub enum Value {
    Signed(i64),
    Unsigned(u64),
    /// The bits of a `0f` literal, which takes no part in arithmetic.
    Single(u32),
    Double(f64),
    Address(Address),
}

#[derive(Clone, Copy)]
pub struct Address {
    pub base: Base,
    pub offset: u64,
    /// That of the variable, if this is a variable's address.
    pub space: Option<Space>,
    /// What makes it a generic address, when added.
    pub window: u64,
    /// The size of the variable's elements.
    pub stride: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Base {
    Zero,
    /// The running function's frame.
    Frame,
    /// The shared memory that a launch adds, whose place is known last.
    DynamicShared,
    Register(Register),
}

impl Address {
    pub fn new(base: Base, offset: u64) -> Address {
        Address { base, offset, space: None, window: 0, stride: 1 }
    }

    pub fn plus(self, bytes: u64) -> Address {
        Address { offset: self.offset.wrapping_add(bytes), ..self }
    }

    pub fn generic(self) -> Address {
        Address { window: 0, ..self.plus(self.window) }
    }
}

impl Value {
    /// The bits of an integer, or of an address that is already known.
    pub fn bits(self) -> Result<u64, String> {
        match self {
            Value::Signed(number) => Ok(number as u64),
            Value::Unsigned(number) | Value::Address(Address { base: Base::Zero, offset: number, .. }) => {
                Ok(number)
            }
            Value::Address(_) => Err("this address is not a constant".to_owned()),
            Value::Single(_) | Value::Double(_) => Err("expected an integer, found a float".to_owned()),
        }
    }
}

pub type Names<'a, 't> = &'a mut dyn FnMut(&'t str) -> Result<Value, String>;

pub fn evaluate<'t>(expr: &Expr<'t>, names: Names<'_, 't>) -> Result<Value, String> {
    match expr {
        Expr::Number(text) => literal(text),
        Expr::Name("WARP_SZ") => Ok(Value::Signed(sassure_lang::ir::LANES as i64)),
        Expr::Name(name) => names(name),
        Expr::Round(inner) if inner.len() == 1 => evaluate(&inner[0], names),
        Expr::Prefixed(prefixes, inner) => prefixes.iter().try_rfold(evaluate(inner, names)?, unary),
        Expr::Chain(first, rest) => chain(first, rest, names),
        Expr::Indexed(name, index) => match (names(name)?, evaluate(index, names)?.bits()?) {
            (Value::Address(array @ Address { space: Some(_), .. }), index) => {
                Ok(Value::Address(array.plus(index.wrapping_mul(array.stride))))
            }
            _ => Err(format!("`{name}` is not an array")),
        },
        Expr::Applied("generic", inner) => match evaluate(inner, names)? {
            Value::Address(address) => Ok(Value::Address(address.generic())),
            _ => Err("`generic` takes a variable".to_owned()),
        },
        Expr::Applied(mask, inner) => {
            let (mask, whole) = (literal(mask)?.bits()?, evaluate(inner, names)?.bits()?);
            Ok(Value::Unsigned((whole & mask).unbounded_shr(mask.trailing_zeros())))
        }
        Expr::Round(_) | Expr::Square(_) | Expr::Curly(_) => {
            Err("expected one value, found a list".to_owned())
        }
    }
}

/// A count or a size, in which no name can stand.
pub fn count(expr: &Expr) -> Result<u64, String> {
    evaluate(expr, &mut |name| Err(format!("`{name}` is not a number")))?.bits()
}

fn literal(text: &str) -> Result<Value, String> {
    let bad = || format!("`{text}` is not a number of up to 64 bits");
    let (prefix, digits) = text.split_at_checked(2).unwrap_or((text, ""));
    let (digits, radix) = match (prefix, digits.len()) {
        ("0f" | "0F", 8) => return u32::from_str_radix(digits, 16).map(Value::Single).map_err(|_| bad()),
        ("0d" | "0D", 16) => {
            return u64::from_str_radix(digits, 16)
                .map(|bits| Value::Double(f64::from_bits(bits)))
                .map_err(|_| bad());
        }
        ("0x" | "0X", _) => (digits, 16),
        ("0b" | "0B", _) => (digits, 2),
        _ if text.contains(['.', 'e', 'E']) => return text.parse().map(Value::Double).map_err(|_| bad()),
        _ => (text, if text.starts_with('0') { 8 } else { 10 }),
    };
    let number = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).map_err(|_| bad())?;
    Ok(i64::try_from(number)
        .ok()
        .filter(|_| !text.ends_with('U'))
        .map_or(Value::Unsigned(number), Value::Signed))
}

fn unary(value: Value, operator: &&str) -> Result<Value, String> {
    Ok(match (*operator, value) {
        ("+", _) => value,
        ("-", Value::Double(number)) => Value::Double(-number),
        ("-", Value::Single(bits)) => Value::Single(bits ^ 1 << 31),
        ("-", Value::Signed(number)) => Value::Signed(number.wrapping_neg()),
        ("-", _) => Value::Unsigned(value.bits()?.wrapping_neg()),
        ("!", _) => Value::Signed((value.bits()? == 0).into()),
        ("~", _) => Value::Unsigned(!value.bits()?),
        ("(.s64)", _) => Value::Signed(value.bits()? as i64),
        _ => Value::Unsigned(value.bits()?),
    })
}

/// Operators bind as in C.
fn chain<'t>(first: &Expr<'t>, rest: &[(&str, Expr<'t>)], names: Names<'_, 't>) -> Result<Value, String> {
    const LOOSEST_FIRST: [&str; 11] =
        ["? :", "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"];
    let rank =
        |operator: &str| LOOSEST_FIRST.iter().position(|level| level.split(' ').any(|own| own == operator));
    let (mut pending, mut last): (Vec<(Value, &str)>, _) = (Vec::new(), evaluate(first, names)?);
    for (next, term) in rest.iter().map(|(operator, term)| (*operator, Some(term))).chain([(":", None)]) {
        let binds_first = |(_, earlier): &mut (Value, &str)| rank(earlier) >= rank(next).max(Some(1));
        while let Some((left, operator)) = pending.pop_if(binds_first) {
            last = binary(left, operator, last)?;
        }
        if let Some(term) = term {
            pending.push((last, next));
            last = evaluate(term, names)?;
        }
    }
    // Only choices are left.
    pending.rchunks(2).try_fold(last, |otherwise, choice| match *choice {
        [(condition, "?"), (then, ":")] => Ok(if condition.bits()? != 0 { then } else { otherwise }),
        _ => Err("expected `condition ? this : that`".to_owned()),
    })
}

fn binary(left: Value, operator: &str, right: Value) -> Result<Value, String> {
    let (a, b) = match (left, operator, right) {
        (Value::Double(a), _, Value::Double(b)) => return float_binary(a, operator, b),
        (Value::Address(address), "+", offset) | (offset, "+", Value::Address(address)) => {
            return Ok(Value::Address(address.plus(offset.bits()?)));
        }
        (Value::Address(address), "-", offset) => {
            return Ok(Value::Address(address.plus(offset.bits()?.wrapping_neg())));
        }
        _ => (left.bits()?, right.bits()?),
    };
    let is_signed = matches!(
        (left, operator, right),
        (Value::Signed(_), "<<" | ">>", _) | (Value::Signed(_), _, Value::Signed(_))
    );
    let order = if is_signed { (a as i64).cmp(&(b as i64)) } else { a.cmp(&b) };
    let count = b.min(64) as u32;
    let bits = match operator {
        "/" | "%" if b == 0 => return Err("this divides by zero".to_owned()),
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" if is_signed => (a as i64).wrapping_div(b as i64) as u64,
        "/" => a / b,
        "%" => return Ok(Value::Signed((a % b) as i64)),
        "<<" => a.unbounded_shl(count),
        ">>" if is_signed => (a as i64).unbounded_shr(count) as u64,
        ">>" => a.unbounded_shr(count),
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "&&" => return Ok(Value::Signed((a != 0 && b != 0).into())),
        "||" => return Ok(Value::Signed((a != 0 || b != 0).into())),
        _ => return compared(operator, Some(order)),
    };
    Ok(if is_signed { Value::Signed(bits as i64) } else { Value::Unsigned(bits) })
}

fn float_binary(a: f64, operator: &str, b: f64) -> Result<Value, String> {
    Ok(Value::Double(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        _ => return compared(operator, a.partial_cmp(&b)),
    }))
}

fn compared(operator: &str, order: Option<std::cmp::Ordering>) -> Result<Value, String> {
    let holds = match operator {
        "<" => order.is_some_and(|order| order.is_lt()),
        "<=" => order.is_some_and(|order| order.is_le()),
        ">" => order.is_some_and(|order| order.is_gt()),
        ">=" => order.is_some_and(|order| order.is_ge()),
        "==" => order.is_some_and(|order| order.is_eq()),
        "!=" => order.is_none_or(|order| order.is_ne()),
        _ => return Err(format!("`{operator}` takes integers")),
    };
    Ok(Value::Signed(holds.into()))
}
