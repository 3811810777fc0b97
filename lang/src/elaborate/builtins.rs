//! The primitives that every spec can use. docs/language.md lists them.

use super::evaluator::{Context, Evaluated, Evaluator, Stop, fail};
use super::globals::check_arity;
use super::value::Value;
use crate::ast::{Expr, ExprKind, Word};
use crate::ir::{Action, FloatFormat, Input, Looseness, Node, Rounding, Service, Space, Term, UnaryOp};
use crate::source::{Problem, Span};
use crate::{Direction, did_you_mean};

/// Each function and how many arguments it takes.
const FUNCTIONS: [(&str, usize); 52] = [
    ("zext", 2),
    ("sext", 2),
    ("signed", 1),
    ("width", 1),
    ("number", 1),
    ("is_immediate", 1),
    ("is_register", 1),
    ("is_uniform", 1),
    ("count_ones", 1),
    ("leading_zeros", 1),
    ("reverse_bits", 1),
    ("fadd", 4),
    ("fmul", 4),
    ("ffma", 5),
    ("fdiv", 4),
    ("fsqrt", 3),
    ("fround", 3),
    ("fless", 3),
    ("fequal", 3),
    ("fconvert", 4),
    ("to_integer", 5),
    ("to_float", 4),
    ("nth", 2),
    ("unspecified", 1),
    ("approximate", 1),
    ("within_ulps", 2),
    ("any_nan", 2),
    ("fusable", 1),
    ("old", 1),
    ("load", 3),
    ("store", 3),
    ("constant", 3),
    ("gather", 2),
    ("ballot", 1),
    ("jump", 1),
    ("park", 1),
    ("meet", 1),
    ("push", 2),
    ("pop", 1),
    ("pushed", 1),
    ("barrier", 3),
    ("arrive", 2),
    ("print", 2),
    ("fail_assertion", 4),
    ("allocate", 1),
    ("deallocate", 1),
    ("inferred", 1),
    ("unknown", 1),
    ("yield", 0),
    ("give_way", 0),
    ("exit", 0),
    ("trap", 0),
];

impl<'a> Evaluator<'a, '_> {
    pub fn builtin_value(&mut self, name: &str, span: Span) -> Evaluated<Option<Value>> {
        let term = match name {
            "true" | "false" => self.terms.boolean(name == "true"),
            "dynamic_shared" => self.input(Input::DynamicShared, span)?,
            "shared_size" => self.input(Input::SharedSize, span)?,
            "local_size" => self.input(Input::LocalSize, span)?,
            "lane" => self.input(Input::Lane, span)?,
            "active" => self.input(Input::Active, span)?,
            "running" => self.input(Input::Running, span)?,
            "clock" => self.input(Input::Clock, span)?,
            "votes" => self.input(Input::Votes, span)?,
            "voters" => self.input(Input::Voters, span)?,
            "live" => self.input(Input::Live, span)?,
            "pc" => self.input(Input::Pc, span)?,
            "next_pc" => self.input(Input::Pc, span).map(|_| self.next_pc())?,
            _ => match Rounding::ALL.into_iter().position(|rounding| rounding.name() == name) {
                Some(rounding) => self.terms.constant(rounding as u128, 2),
                None => {
                    let space = Space::ALL
                        .into_iter()
                        .find(|&space| space.name() == name && space != Space::Constant);
                    return Ok(space.map(Value::Space).or(FloatFormat::named(name).map(Value::Format)));
                }
            },
        };
        Ok(Some(Value::Bits(term)))
    }

    /// `thread.x` and its like.
    pub fn builtin_vector(&mut self, name: &str, axis: &Word) -> Evaluated<Option<Value>> {
        let input = match (name, ["x", "y", "z"].iter().position(|known| *known == axis.value)) {
            ("thread", Some(axis)) => Input::Thread(axis),
            ("block", Some(axis)) => Input::Block(axis),
            ("block_dim", Some(axis)) => Input::BlockDim(axis),
            ("grid_dim", Some(axis)) => Input::GridDim(axis),
            _ => return Ok(None),
        };
        self.input(input, axis.span).map(|term| Some(Value::Bits(term)))
    }

    fn input(&mut self, input: Input, span: Span) -> Evaluated<Term> {
        let is_of_launch = matches!(
            input,
            Input::BlockDim(_)
                | Input::GridDim(_)
                | Input::DynamicShared
                | Input::SharedSize
                | Input::LocalSize
        );
        if !(self.context == Context::Behaviour || self.context == Context::Launch && is_of_launch) {
            return fail(span, "only a `does` block can use this");
        }
        Ok(self.terms.add(Node::Input(input), input.width()))
    }

    pub fn builtin_call(&mut self, name: &'a Word, arguments: &'a [Expr], span: Span) -> Evaluated<Value> {
        let Some((_, arity)) = FUNCTIONS.iter().find(|(known, _)| *known == name.value) else {
            let known = FUNCTIONS.iter().map(|(name, _)| *name).chain(self.globals.items.keys().copied());
            let problem = Problem::new(name.span, format!("there is no function called `{}`", name.value));
            return Err(problem.suggest(did_you_mean(&name.value, known)).into());
        };
        check_arity(name, *arity, arguments.len())?;
        let term = match (name.value.as_str(), arguments) {
            (extend @ ("zext" | "sext"), [value, width]) => self.extend(extend == "sext", value, width)?,
            ("signed", [value]) => return self.sized_at(value).map(Value::Signed),
            ("width", [value]) => {
                return self.sized_at(value).map(|term| Value::Int(self.terms.width(term).into()));
            }
            ("number", [operand]) => self.number_of(operand)?,
            (test @ ("is_immediate" | "is_register" | "is_uniform"), [operand]) => {
                let kind = match self.in_context(Context::Fields, |this| this.evaluate(operand))? {
                    Value::Bits(_) => "is_immediate",
                    Value::Register(file, _) if self.globals.isa[file].per_warp => "is_uniform",
                    Value::Register(..) => "is_register",
                    _ => "",
                };
                self.terms.boolean(test == kind)
            }
            ("count_ones", [value]) => {
                self.sized_at(value).map(|a| self.terms.unary(UnaryOp::CountOnes, a))?
            }
            ("leading_zeros", [value]) => {
                self.sized_at(value).map(|a| self.terms.unary(UnaryOp::LeadingZeros, a))?
            }
            ("reverse_bits", [value]) => {
                self.sized_at(value).map(|a| self.terms.unary(UnaryOp::Reverse, a))?
            }
            ("old", [value]) if matches!(self.context, Context::Requires | Context::Ensures) => {
                return self.in_context(Context::Old, |this| this.evaluate(value));
            }
            ("old", _) => return fail(span, "`old` belongs in a theorem's `requires` or `ensures`, once"),
            _ if matches!(self.context, Context::Fields | Context::Launch | Context::Guard) => {
                return fail(span, format!("only a `does` block can use `{}`", name.value));
            }
            ("nth", [group, index]) => {
                let (_, file, number) = self.nth_register(group, index, Direction::Out)?;
                return self.register(file, number, 1, span);
            }
            (name, _) if let Some(term) = self.float_call(name, arguments)? => term,
            _ if self.context != Context::Behaviour => {
                return fail(span, format!("a theorem cannot use `{}`", name.value));
            }
            (name, _) => return self.machine_call(name, arguments, span),
        };
        Ok(Value::Bits(term))
    }

    /// The primitives that reach past one lane's registers.
    fn machine_call(&mut self, name: &str, arguments: &'a [Expr], span: Span) -> Evaluated<Value> {
        let (node, width) = match (name, arguments) {
            ("unspecified", [value]) => self.loose(Looseness::Unspecified, value)?,
            ("approximate", [value]) => self.loose(Looseness::Approximate(None), value)?,
            ("fusable", [value]) => self.loose(Looseness::Fusable, value)?,
            ("any_nan", [format, value]) => {
                let format = self.format(format)?;
                (Node::Loose(Looseness::AnyNan(format), self.bits(value, format.width())?), format.width())
            }
            ("within_ulps", [ulps, value]) => {
                let bound = self.small::<u32>(ulps)?;
                self.loose(Looseness::Approximate(Some(bound)), value)?
            }
            ("gather" | "ballot", _) if self.shape.atomic => {
                return fail(span, "lanes run `atomically` one at a time, and cannot see each other");
            }
            ("gather", [value, lane]) => {
                let value = self.sized_at(value)?;
                (Node::Gather(value, self.widened(lane, 5)?), self.terms.width(value))
            }
            ("ballot", [condition]) => (Node::Ballot(self.bits(condition, 1)?), 32),
            ("pushed", [kind]) => (Node::Input(Input::Pushed(self.stack_kind(kind)?)), 1),
            ("pop", [kind]) => {
                let kind = self.stack_kind(kind)?;
                (Node::Outcome(self.emit(Action::Pop { kind }, span)?), 64)
            }
            ("load", [space, address, width]) => {
                let (space, address) = (self.space(space)?, self.widened(address, 64)?);
                self.load(space, address, width, span)?
            }
            ("constant", [bank, offset, width]) => {
                let (bank, offset) = (self.widened(bank, 32)?, self.widened(offset, 32)?);
                let address = self.terms.concat(bank, offset);
                self.load(Space::Constant, address, width, span)?
            }
            _ if let Some(service) = Service::ALL.into_iter().find(|service| service.name() == name) => {
                let arguments = arguments.iter().map(|argument| self.widened(argument, 64));
                let action = Action::Service(service, arguments.collect::<Evaluated<_>>()?);
                let index = self.emit(action, span)?;
                if matches!(service, Service::FailAssertion | Service::Free) {
                    return Ok(Value::Nothing);
                }
                (Node::Outcome(index), 64)
            }
            _ => return self.effect(name, arguments, span),
        };
        Ok(Value::Bits(self.terms.add(node, width)))
    }

    fn effect(&mut self, name: &str, arguments: &'a [Expr], span: Span) -> Evaluated<Value> {
        let action = match (name, arguments) {
            ("store", [space, address, stored]) => {
                let (space, address, value) =
                    (self.space(space)?, self.widened(address, 64)?, self.sized_at(stored)?);
                access_bytes(self.terms.width(value).into(), stored.span)?;
                if space == Space::Constant {
                    return fail(span, "constant memory cannot be written");
                }
                Action::Store { space, address, value }
            }
            ("jump", [target]) => Action::Jump(self.widened(target, 64)?),
            ("park" | "meet", [lanes]) => {
                Action::Park { lanes: self.bits(lanes, 32)?, is_firm: name == "meet" }
            }
            ("push", [kind, value]) => {
                Action::Push { kind: self.stack_kind(kind)?, value: self.widened(value, 64)? }
            }
            ("barrier" | "arrive", [number, threads, vote @ ..]) => Action::Barrier {
                number: self.widened(number, 32)?,
                threads: self.widened(threads, 32)?,
                vote: match vote {
                    [vote] => self.bits(vote, 1)?,
                    _ => self.terms.boolean(false),
                },
                waits: name == "barrier",
            },
            ("yield" | "give_way", _) => Action::Yield { gives_way: name == "give_way" },
            ("exit", _) => Action::Exit,
            ("trap", _) => Action::Trap,
            ("inferred", [Expr { value: ExprKind::Text(note), .. }]) => Action::Inferred(note.value.clone()),
            (_, [Expr { value: ExprKind::Text(reason), .. }]) => {
                self.emit(Action::Unknown(reason.value.clone()), span)?;
                return Err(Stop::Diverged);
            }
            _ => return fail(span, format!("`{name}` takes a text in quotes")),
        };
        self.emit(action, span).map(|_| Value::Nothing)
    }

    fn extend(&mut self, is_signed: bool, value: &'a Expr, width: &'a Expr) -> Evaluated<Term> {
        let (narrow, wide) = (self.evaluate(value)?, self.evaluate(width)?);
        let wide = self.settle_width(wide, width.span)?;
        match narrow {
            Value::Bits(term) | Value::Signed(term) if self.terms.width(term) <= wide => Ok(if is_signed {
                self.terms.resize_signed(term, wide)
            } else {
                self.terms.resize(term, wide)
            }),
            other => self.coerce(other, wide, value.span),
        }
    }

    /// Which register an operand names, an enum's number, or an immediate's bits.
    fn number_of(&mut self, operand: &'a Expr) -> Evaluated<Term> {
        match self.in_context(Context::Fields, |this| this.evaluate(operand))? {
            Value::Register(_, term) | Value::Enum(_, term) | Value::Bits(term) => Ok(term),
            other => self.mismatch("a register, an enum or an immediate", &other, operand.span),
        }
    }

    fn small<T: TryFrom<i128>>(&mut self, expr: &'a Expr) -> Evaluated<T> {
        T::try_from(self.number(expr)?).or_else(|_| fail(expr.span, "this number is out of range"))
    }

    fn stack_kind(&mut self, kind: &'a Expr) -> Evaluated<u8> {
        let value = match self.evaluate(kind)? {
            Value::Enum(_, term) => Value::Bits(term),
            other => other,
        };
        u8::try_from(self.settle_number(value, kind.span)?)
            .or_else(|_| fail(kind.span, "a kind is from 0 to 255"))
    }

    pub fn settled(&mut self, expr: &'a Expr) -> Evaluated<Value> {
        let value = self.evaluate(expr)?;
        self.settle(value, expr.span)
    }

    fn space(&mut self, expr: &'a Expr) -> Evaluated<Space> {
        match self.settled(expr)? {
            Value::Space(space) => Ok(space),
            other => self.mismatch("`global`, `shared`, `local` or `generic`", &other, expr.span),
        }
    }

    fn loose(&mut self, looseness: Looseness, value: &'a Expr) -> Evaluated<(Node, u32)> {
        self.sized_at(value).map(|term| (Node::Loose(looseness, term), self.terms.width(term)))
    }

    fn load(&mut self, space: Space, address: Term, width: &'a Expr, span: Span) -> Evaluated<(Node, u32)> {
        let bytes = access_bytes(self.number(width)?, width.span)?;
        Ok((Node::Outcome(self.emit(Action::Load { space, address, bytes }, span)?), 8 * bytes))
    }
}

fn access_bytes(width: i128, span: Span) -> Evaluated<u32> {
    match width {
        8 | 16 | 32 | 64 | 128 => Ok(width as u32 / 8),
        _ => fail(span, format!("memory is accessed in 8, 16, 32, 64 or 128 bits, not {width}")),
    }
}
