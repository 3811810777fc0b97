//! One term as text, in the notation of the spec's own language.

use sassure_lang::Isa;
use sassure_lang::ir::{
    Action, Behaviour, BinaryOp, FloatOp, Input, Looseness, Node, Rounding, Space, Term, UnaryOp, sign_extend,
};

use crate::bits::{number, range};

pub struct Printer<'a> {
    pub isa: &'a Isa,
    pub behaviour: &'a Behaviour,
    /// For the terms that have a line of their own.
    pub names: Vec<Option<String>>,
}

/// How an expression holds together. Mixed operators get brackets, but for products in a sum.
#[derive(Clone, Copy, PartialEq)]
enum Binding {
    Atom,
    Infix(&'static str),
    Loose,
}

impl Printer<'_> {
    /// The term by its name, if it has one.
    pub fn mention(&self, term: Term) -> String {
        self.written(term).0
    }

    /// What the term is made of.
    pub fn define(&self, term: Term) -> String {
        self.expand(term).0
    }

    /// For a place where the width matters, and which a number alone would not give.
    pub fn sized(&self, term: Term) -> String {
        let terms = &self.behaviour.terms;
        match terms.as_constant(term) {
            Some(value) if terms.width(term) > 1 => format!("zext({}, {})", number(value), terms.width(term)),
            _ => self.mention(term),
        }
    }

    fn written(&self, term: Term) -> (String, Binding) {
        self.names[term.index()].clone().map_or_else(|| self.expand(term), |name| (name, Binding::Atom))
    }

    fn tight(&self, term: Term) -> String {
        self.operand(term, &[])
    }

    fn operand(&self, term: Term, bare: &[&str]) -> String {
        match self.written(term) {
            (text, Binding::Atom) => text,
            (text, Binding::Infix(op)) if bare.contains(&op) => text,
            (text, _) => format!("({text})"),
        }
    }

    fn call(&self, function: &str, arguments: impl IntoIterator<Item = String>) -> (String, Binding) {
        (format!("{function}({})", arguments.into_iter().collect::<Vec<_>>().join(", ")), Binding::Atom)
    }

    fn expand(&self, term: Term) -> (String, Binding) {
        let (terms, width) = (&self.behaviour.terms, self.behaviour.terms.width(term));
        let atom = |text: String| (text, Binding::Atom);
        match terms.node(term) {
            Node::Const(value) if width == 1 => atom((value == 1).to_string()),
            Node::Const(value) => atom(number(value)),
            Node::Unary(UnaryOp::Not, a) => match terms.node(a) {
                Node::Binary(op @ (BinaryOp::Equal | BinaryOp::Less | BinaryOp::LessSigned), x, y)
                    if self.names[a.index()].is_none() =>
                {
                    self.infix(if op == BinaryOp::Equal { "!=" } else { ">=" }, op, x, y)
                }
                _ => atom(format!("{}{}", if width == 1 { '!' } else { '~' }, self.tight(a))),
            },
            Node::Unary(UnaryOp::Negate, a) => atom(format!("-{}", self.tight(a))),
            Node::Unary(UnaryOp::CountOnes, a) => self.call("count_ones", [self.mention(a)]),
            Node::Unary(UnaryOp::LeadingZeros, a) => self.call("leading_zeros", [self.mention(a)]),
            Node::Unary(UnaryOp::Reverse, a) => self.call("reverse_bits", [self.mention(a)]),
            Node::Binary(BinaryOp::Concat, high, low) => self.concat(high, low, width),
            Node::Binary(op, a, b) => self.infix(symbol(op, width), op, a, b),
            Node::Slice(a, low) => {
                let whole = self.tight(a);
                let whole = if whole.starts_with(['~', '-']) { format!("({whole})") } else { whole };
                atom(format!("{whole}[{}]", range(low, width)))
            }
            Node::SignExtend(a) => self.call("sext", [self.mention(a), width.to_string()]),
            Node::Select(test, a, b) => {
                let [test, a, b] = [test, a, b].map(|part| self.mention(part));
                (format!("if {test} {{ {a} }} else {{ {b} }}"), Binding::Loose)
            }
            Node::Float(op, format, operands, rounding) => {
                let mut arguments = vec![format.name().to_owned()];
                if let FloatOp::ConvertTo(target) = op {
                    arguments.push(target.name().to_owned());
                }
                let is_integer = matches!(op, FloatOp::FromInteger(_));
                let show =
                    |&operand: &Term| if is_integer { self.sized(operand) } else { self.mention(operand) };
                arguments.extend(operands[..op.arity()].iter().map(show));
                match op {
                    FloatOp::ToInteger(to) => {
                        arguments.extend([to.bits.to_string(), to.is_signed.to_string()])
                    }
                    FloatOp::FromInteger(from) => arguments.push(from.is_signed.to_string()),
                    _ => {}
                }
                let rounding = terms.as_constant(rounding).map_or_else(
                    || self.mention(rounding),
                    |bits| Rounding::from_bits(bits).name().to_owned(),
                );
                arguments.extend((!op.is_comparison()).then_some(rounding));
                self.call(op.name(), arguments)
            }
            Node::Register(file, number) => {
                atom(self.isa[file].register_name(terms.as_constant(number).unwrap_or(0) as u64))
            }
            Node::Input(input) => atom(input_name(input)),
            Node::Gather(value, lane) => self.call("gather", [self.sized(value), self.mention(lane)]),
            Node::Ballot(test) => self.call("ballot", [self.mention(test)]),
            Node::Outcome(effect) => atom(self.outcome(&self.behaviour.effects[effect].action)),
            Node::Loose(Looseness::Unspecified, a) => self.call("unspecified", [self.sized(a)]),
            Node::Loose(Looseness::Fusable, a) => self.call("fusable", [self.sized(a)]),
            Node::Loose(Looseness::AnyNan(format), a) => {
                self.call("any_nan", [format.name().to_owned(), self.sized(a)])
            }
            Node::Loose(Looseness::Approximate(None), a) => self.call("approximate", [self.sized(a)]),
            Node::Loose(Looseness::Approximate(Some(ulps)), a) => {
                self.call("within_ulps", [ulps.to_string(), self.sized(a)])
            }
            node @ (Node::Var(_) | Node::Final(..)) => unreachable!("{node:?} in a specialised behaviour"),
        }
    }

    fn infix(&self, symbol: &'static str, op: BinaryOp, a: Term, b: Term) -> (String, Binding) {
        const TESTS: [&str; 4] = ["==", "!=", "<", ">="];
        let (left, right): (Vec<&str>, &[&str]) = match symbol {
            "+" | "-" => (vec!["+", "-", "*"], &["*"]),
            "&&" | "||" => ([&TESTS[..], &[symbol]].concat(), &TESTS),
            "*" | "&" | "|" | "^" => (vec![symbol], &[]),
            "++" => (vec![symbol], &["++"]),
            _ => (Vec::new(), &[]),
        };
        let terms = &self.behaviour.terms;
        let signed = |term: Term| match terms
            .as_constant(term)
            .map(|value| sign_extend(value, terms.width(term)))
        {
            Some(value) => format!("{}{}", if value < 0 { "-" } else { "" }, number(value.unsigned_abs())),
            None => format!("signed({})", self.mention(term)),
        };
        let (a, b) = match op {
            BinaryOp::ShiftRightSigned => (format!("signed({})", self.sized(a)), self.tight(b)),
            _ if (op.is_shift() || op == BinaryOp::Concat) && terms.as_constant(a).is_some() => {
                (self.sized(a), self.tight(b))
            }
            BinaryOp::LessSigned => (signed(a), signed(b)),
            _ => (self.operand(a, &left), self.operand(b, right)),
        };
        (format!("{a} {symbol} {b}"), Binding::Infix(symbol))
    }

    /// The IR writes extensions and constant shifts as slices beside zeros; people do not.
    fn concat(&self, high: Term, low: Term, width: u32) -> (String, Binding) {
        let terms = &self.behaviour.terms;
        match (terms.node(high), terms.node(low)) {
            (Node::Const(0), _) => self.call("zext", [self.mention(low), width.to_string()]),
            (Node::Slice(whole, 0), Node::Const(0))
                if terms.width(whole) == width && self.names[high.index()].is_none() =>
            {
                (format!("{} << {}", self.tight(whole), terms.width(low)), Binding::Infix("<<"))
            }
            (_, Node::Const(0)) => (
                format!("{} ++ zeros({})", self.operand(high, &["++"]), terms.width(low)),
                Binding::Infix("++"),
            ),
            (_, Node::Const(_)) => {
                (format!("{} ++ {}", self.operand(high, &["++"]), self.sized(low)), Binding::Infix("++"))
            }
            _ => self.infix("++", BinaryOp::Concat, high, low),
        }
    }

    pub fn outcome(&self, action: &Action) -> String {
        match *action {
            Action::Load { space: Space::Constant, address, bytes } => {
                format!("constant({}, {})", self.bank_and_offset(address), 8 * bytes)
            }
            Action::Load { space, address, bytes } => {
                format!("load({}, {}, {})", space.name(), self.address(address), 8 * bytes)
            }
            Action::Pop { kind } => format!("pop({kind})"),
            Action::Service(service, ref arguments) => {
                self.call(service.name(), arguments.iter().map(|&argument| self.mention(argument))).0
            }
            _ => unreachable!("{action:?} has no outcome"),
        }
    }

    fn bank_and_offset(&self, address: Term) -> String {
        let terms = &self.behaviour.terms;
        match terms.node(address) {
            Node::Const(address) => format!("{}, {:#x}", address >> 32, address as u32),
            Node::Binary(BinaryOp::Concat, bank, offset)
                if terms.width(offset) == 32 && self.names[address.index()].is_none() =>
            {
                format!("{}, {}", self.mention(bank), self.address(offset))
            }
            Node::Binary(BinaryOp::Concat, high, offset)
                if let Some(high) = terms.as_constant(high).map(|high| high << terms.width(offset))
                    && high as u32 == 0
                    && terms.width(offset) < 32
                    && self.names[address.index()].is_none() =>
            {
                format!("{}, {}", high >> 32, self.mention(offset))
            }
            _ => format!("{0}[32..64], {0}[0..32]", self.tight(address)),
        }
    }

    /// Without the zeros that make every address and target 64 bits wide.
    pub fn address(&self, term: Term) -> String {
        match self.behaviour.terms.node(term) {
            Node::Binary(BinaryOp::Concat, zeros, low)
                if self.behaviour.terms.as_constant(zeros) == Some(0)
                    && self.names[term.index()].is_none() =>
            {
                self.mention(low)
            }
            _ => self.mention(term),
        }
    }
}

fn symbol(op: BinaryOp, width: u32) -> &'static str {
    match op {
        BinaryOp::And if width == 1 => "&&",
        BinaryOp::Or if width == 1 => "||",
        BinaryOp::Add => "+",
        BinaryOp::Subtract => "-",
        BinaryOp::Multiply => "*",
        BinaryOp::Divide => "/",
        BinaryOp::Remainder => "%",
        BinaryOp::And => "&",
        BinaryOp::Or => "|",
        BinaryOp::Xor => "^",
        BinaryOp::ShiftLeft => "<<",
        BinaryOp::ShiftRight | BinaryOp::ShiftRightSigned => ">>",
        BinaryOp::Equal => "==",
        BinaryOp::Less | BinaryOp::LessSigned => "<",
        BinaryOp::Concat => "++",
    }
}

fn input_name(input: Input) -> String {
    let along = |name: &str, axis: usize| format!("{name}.{}", ["x", "y", "z"][axis]);
    match input {
        Input::Thread(axis) => along("thread", axis),
        Input::Block(axis) => along("block", axis),
        Input::BlockDim(axis) => along("block_dim", axis),
        Input::GridDim(axis) => along("grid_dim", axis),
        Input::DynamicShared => "dynamic_shared".to_owned(),
        Input::SharedSize => "shared_size".to_owned(),
        Input::LocalSize => "local_size".to_owned(),
        Input::Lane => "lane".to_owned(),
        Input::Active => "active".to_owned(),
        Input::Running => "running".to_owned(),
        Input::Clock => "clock".to_owned(),
        Input::Votes => "votes".to_owned(),
        Input::Voters => "voters".to_owned(),
        Input::Live => "live".to_owned(),
        Input::Pc => "pc".to_owned(),
        Input::Pushed(kind) => format!("pushed({kind})"),
    }
}
