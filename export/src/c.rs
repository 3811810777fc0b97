//! Terms as C expressions. A value lies in the least of `uint32_t`, `uint64_t` and `uint128` that holds it, with zeros above.

use std::collections::BTreeMap;

use sassure_lang::ir::{BinaryOp, FloatFormat, FloatOp, Integer, Node, Rounding, Term, Terms, UnaryOp, mask};

/// The functions that expressions have called, so that only those are defined.
pub struct Helpers {
    prefix: String,
    definitions: BTreeMap<String, String>,
    is_wide: bool,
}

/// The bits of the type that holds a value.
pub fn container(width: u32) -> u32 {
    width.next_power_of_two().max(32)
}

impl Helpers {
    /// `prefix` starts each of their names.
    pub fn new(prefix: &str) -> Helpers {
        Helpers { prefix: prefix.to_owned(), definitions: BTreeMap::new(), is_wide: false }
    }

    pub fn definitions(&self) -> String {
        let wide = format!(
            "__extension__ typedef unsigned __int128 {0}uint128;\n__extension__ typedef __int128 {0}int128;\n",
            self.prefix
        );
        String::from_iter(
            self.is_wide.then_some(&wide).into_iter().chain(self.definitions.values()).map(String::as_str),
        )
    }

    pub fn kind(&mut self, width: u32) -> String {
        self.integer(width, "uint")
    }

    fn integer(&mut self, width: u32, stem: &str) -> String {
        self.is_wide |= width > 64;
        if width > 64 { format!("{}{stem}128", self.prefix) } else { format!("{stem}{}_t", container(width)) }
    }

    /// Defines a function if it is new, and gives a call of it.
    pub fn call(
        &mut self,
        result: &str,
        name: &str,
        parameters: &str,
        body: &str,
        arguments: &[&str],
    ) -> String {
        let name = format!("{}{name}", self.prefix);
        self.definitions
            .entry(name.clone())
            .or_insert_with(|| format!("static inline {result} {name}({parameters}) {{ {body} }}\n"));
        format!("{name}({})", Vec::from_iter(arguments.iter().map(|argument| bare(argument))).join(", "))
    }

    pub fn constant(&mut self, value: u128, width: u32) -> String {
        let digits = if value < 4096 { value.to_string() } else { format!("{value:#x}") };
        match container(width) {
            32 => format!("{digits}u"),
            64 => format!("UINT64_C({digits})"),
            _ => format!(
                "(({})UINT64_C({:#x}) << 64 | UINT64_C({:#x}))",
                self.kind(width),
                value >> 64,
                value as u64
            ),
        }
    }

    pub fn converted(&mut self, value: &str, from: u32, to: u32) -> String {
        if container(from) == container(to) {
            value.to_owned()
        } else {
            format!("({}){value}", self.kind(to))
        }
    }

    /// With the bits above `width` cleared.
    pub fn masked(&mut self, value: String, width: u32) -> String {
        if width == container(width) {
            value
        } else {
            format!("({value} & {})", self.constant(mask(width), width))
        }
    }

    fn signed(&mut self, value: &str, width: u32) -> String {
        let (signed, spare) = (self.integer(width, "int"), container(width) - width);
        if spare == 0 {
            format!("({signed}){value}")
        } else {
            format!("(({signed})({value} << {spare}) >> {spare})")
        }
    }

    /// The term from its operands' expressions, or what C lacks for it. Leaves are the caller's.
    pub fn expression(
        &mut self,
        terms: &Terms,
        term: Term,
        operand: impl Fn(Term) -> String,
    ) -> Result<String, String> {
        let width = terms.width(term);
        Ok(match terms.node(term) {
            Node::Const(value) => self.constant(value, width),
            Node::Unary(op, a) => self.unary(op, &operand(a), width),
            Node::Binary(op, a, b) => self.binary(terms, op, [a, b], [a, b].map(operand)),
            Node::Slice(a, low) => {
                let shifted = if low == 0 { operand(a) } else { format!("({} >> {low})", operand(a)) };
                let cut = self.converted(&shifted, terms.width(a), width);
                if low + width == terms.width(a) { cut } else { self.masked(cut, width) }
            }
            Node::SignExtend(a) => {
                let extended = format!("({}){}", self.kind(width), self.signed(&operand(a), terms.width(a)));
                self.masked(extended, width)
            }
            Node::Select(test, a, b) => format!("({} ? {} : {})", operand(test), operand(a), operand(b)),
            Node::Loose(_, canonical) => operand(canonical),
            Node::Float(op, format, operands, rounding) => {
                let rounding = terms
                    .as_constant(rounding)
                    .map(Rounding::from_bits)
                    .ok_or("a rounding that is chosen as it runs")?;
                self.float(
                    op,
                    format,
                    &Vec::from_iter(operands[..op.arity()].iter().map(|&term| operand(term))),
                    rounding,
                )?
            }
            other => return Err(format!("{other:?}")),
        })
    }

    fn unary(&mut self, op: UnaryOp, a: &str, width: u32) -> String {
        let (name, step) = match op {
            UnaryOp::Not if width == 1 => return format!("({a} ^ 1u)"),
            UnaryOp::Not => return self.masked(format!("(~{a})"), width),
            UnaryOp::Negate => return self.masked(format!("(0u - {a})"), width),
            UnaryOp::CountOnes => ("count_ones", "r + (a >> i & 1u)"),
            UnaryOp::LeadingZeros => ("leading_zeros", "a >> i & 1u ? 0u : r + 1u"),
            UnaryOp::Reverse => ("reverse", "r << 1 | (a >> i & 1u)"),
        };
        let kind = self.kind(width);
        let body = format!("{kind} r = 0; for (int i = 0; i < {width}; i++) r = {step}; return r;");
        self.call(&kind, &format!("{name}{width}"), &format!("{kind} a"), &body, &[a])
    }

    fn binary(
        &mut self,
        terms: &Terms,
        op: BinaryOp,
        [first, second]: [Term; 2],
        [a, b]: [String; 2],
    ) -> String {
        use BinaryOp::*;
        let (width, other) = (terms.width(first), terms.width(second));
        let kind = self.kind(width);
        let infix = |sign: &str| format!("({a} {sign} {b})");
        // A function, since compilers warn of a comparison that a type or a constant decides.
        let (name, body) = match op {
            Add => return self.masked(infix("+"), width),
            Subtract => return self.masked(infix("-"), width),
            Multiply => return self.masked(infix("*"), width),
            And => return infix("&"),
            Or => return infix("|"),
            Xor => return infix("^"),
            Equal => return format!("(uint32_t){}", infix("==")),
            Less => {
                return self.call(
                    "uint32_t",
                    &format!("less{}", container(width)),
                    &format!("{kind} a, {kind} b"),
                    "return a < b;",
                    &[&a, &b],
                );
            }
            LessSigned => {
                let body = format!("return {} < {};", self.signed("a", width), self.signed("b", width));
                return self.call(
                    "uint32_t",
                    &format!("less_signed{width}"),
                    &format!("{kind} a, {kind} b"),
                    &body,
                    &[&a, &b],
                );
            }
            Concat if terms.as_constant(first) == Some(0) => return self.converted(&b, other, width + other),
            Concat if terms.as_constant(second) == Some(0) => {
                return format!("({} << {other})", self.converted(&a, width, width + other));
            }
            Concat => return format!("({} << {other} | {b})", self.converted(&a, width, width + other)),
            Divide => ("divide", format!("b ? a / b : {}", self.constant(mask(width), width))),
            Remainder => ("remainder", "b ? a % b : a".to_owned()),
            ShiftLeft | ShiftRight | ShiftRightSigned => {
                if let Some(count) = terms.as_constant(second).filter(|&count| count < width.into()) {
                    return self.shifted(op, &a, &count.to_string(), width);
                }
                let beyond = if op == ShiftRightSigned {
                    self.shifted(op, "a", &(width - 1).to_string(), width)
                } else {
                    "0u".to_owned()
                };
                let name = if op == ShiftLeft {
                    "shift_left"
                } else if op == ShiftRight {
                    "shift_right"
                } else {
                    "shift_signed"
                };
                (name, format!("b < {width}u ? {} : {beyond}", self.shifted(op, "a", "b", width)))
            }
        };
        let parameters = format!("{kind} a, {} b", self.kind(other));
        self.call(
            &kind,
            &format!("{name}{width}_{}", container(other)),
            &parameters,
            &format!("return {body};"),
            &[&a, &b],
        )
    }

    fn shifted(&mut self, op: BinaryOp, a: &str, count: &str, width: u32) -> String {
        let shifted = match op {
            BinaryOp::ShiftRight => return format!("({a} >> {count})"),
            BinaryOp::ShiftLeft => format!("({a} << {count})"),
            _ => format!("({})({} >> {count})", self.kind(width), self.signed(a, width)),
        };
        self.masked(shifted, width)
    }

    fn float(
        &mut self,
        op: FloatOp,
        format: FloatFormat,
        operands: &[String],
        rounding: Rounding,
    ) -> Result<String, String> {
        let (kind, suffix) = float_kind(format)?;
        let whole = |value: &str| {
            format!("{}{suffix}({value})", ["rint", "floor", "ceil", "trunc"][rounding as usize])
        };
        let mut number = |nth: usize| self.cast(format, false, &operands[nth]);
        let result = match op {
            FloatOp::Less => return Ok(format!("(uint32_t)({} < {})", number(0)?, number(1)?)),
            FloatOp::Equal => return Ok(format!("(uint32_t)({} == {})", number(0)?, number(1)?)),
            FloatOp::ToInteger(integer) => {
                return number(0).map(|value| self.clamped(kind, &whole(&value), integer));
            }
            FloatOp::Round => whole(&number(0)?),
            FloatOp::ConvertTo(FloatFormat::F64) => format!("(double){}", number(0)?),
            _ if rounding != Rounding::Nearest => {
                return Err(format!("rounding {}", rounding.name().replace('_', " ")));
            }
            FloatOp::Add => format!("{} + {}", number(0)?, number(1)?),
            FloatOp::Multiply => format!("{} * {}", number(0)?, number(1)?),
            FloatOp::Divide => format!("{} / {}", number(0)?, number(1)?),
            FloatOp::MultiplyAdd => format!("fma{suffix}({}, {}, {})", number(0)?, number(1)?, number(2)?),
            FloatOp::SquareRoot => format!("sqrt{suffix}({})", number(0)?),
            FloatOp::ConvertTo(target) => format!("({}){}", float_kind(target)?.0, number(0)?),
            FloatOp::FromInteger(Integer { bits, is_signed: true }) => {
                format!("({kind}){}", self.signed(&operands[0], bits.into()))
            }
            FloatOp::FromInteger(_) => format!("({kind}){}", operands[0]),
        };
        self.cast(op.result_format(format).unwrap_or(format), true, &result)
    }

    /// Between a float and its bits. Every NaN gets the spec's.
    fn cast(&mut self, format: FloatFormat, is_to_bits: bool, value: &str) -> Result<String, String> {
        let (float, bits) = (float_kind(format)?.0, self.kind(format.width()));
        let both = format!("union {{ {float} number; {bits} bits; }} both;");
        Ok(if is_to_bits {
            let body = format!(
                "{both} both.number = a; return a != a ? {} : both.bits;",
                self.constant(format.canonical_nan().into(), format.width())
            );
            self.call(&bits, &format!("bits{}", format.width()), &format!("{float} a"), &body, &[value])
        } else {
            self.call(
                float,
                format.name(),
                &format!("{bits} a"),
                &format!("{both} both.bits = a; return both.number;"),
                &[value],
            )
        })
    }

    fn clamped(&mut self, float: &str, whole: &str, Integer { bits, is_signed }: Integer) -> String {
        let (width, magnitude) = (u32::from(bits), u32::from(bits) - u32::from(is_signed));
        let (kind, most) = (self.kind(width), self.constant(mask(magnitude), width));
        let (floor, least) = if is_signed {
            (format!("-0x1p{magnitude}"), self.constant(1 << magnitude, width))
        } else {
            ("0".to_owned(), "0u".to_owned())
        };
        let inside = if is_signed {
            format!("({kind})({})a", self.integer(width, "int"))
        } else {
            format!("({kind})a")
        };
        let body = format!(
            "return a != a ? 0u : a <= {floor} ? {least} : a >= 0x1p{magnitude} ? {most} : {};",
            self.masked(inside, width)
        );
        self.call(
            &kind,
            &format!("{float}_to_{}{width}", if is_signed { 's' } else { 'u' }),
            &format!("{float} a"),
            &body,
            &[whole],
        )
    }
}

/// The type, and what ends the names of its functions.
fn float_kind(format: FloatFormat) -> Result<(&'static str, &'static str), String> {
    match format {
        FloatFormat::F32 => Ok(("float", "f")),
        FloatFormat::F64 => Ok(("double", "")),
        _ => Err(format!("{} arithmetic", format.name())),
    }
}

/// Without brackets that enclose it all.
pub fn bare(expression: &str) -> &str {
    let Some(inner) = expression.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) else {
        return expression;
    };
    let depth = |depth: usize, c: char| {
        if c == ')' { depth.checked_sub(1) } else { Some(depth + usize::from(c == '(')) }
    };
    if inner.chars().try_fold(0, depth).is_some() { inner } else { expression }
}
