//! The primitives that only a `does` block can use: memory, other lanes, control, and the marks for
//! values that are not exact.

use super::evaluator::{Context, Evaluator};
use super::stop::{Evaluated, Stop, fail, fail_with_help};
use super::value::Value;
use crate::ast::Expr;
use crate::ir::{Action, BinaryOp, Input, Looseness, Node, Order, Recall, Service, Space, Term};
use crate::source::Span;

impl<'a> Evaluator<'a, '_> {
    /// The name and the number of arguments have been checked.
    pub fn machine_call(
        &mut self,
        name: &str,
        arguments: &'a [Expr],
        span: Span,
    ) -> Evaluated<Value> {
        if let Some(service) = Service::ALL.into_iter().find(|known| known.name() == name) {
            return self.service(service, arguments, span);
        }
        if let Some(term) = self.loose_call(name, arguments)? {
            return Ok(Value::Bits(term));
        }
        if let Some(term) = self.query(name, arguments, span)? {
            return Ok(Value::Bits(term));
        }
        let action = self.action(name, arguments, span)?;
        let diverges = matches!(action, Action::Unknown(_));
        self.emit(action, span)?;
        if diverges {
            Err(Stop::Diverged)
        } else {
            Ok(Value::Nothing)
        }
    }

    /// In a theorem's clause, what `load` or `constant` finds in memory, byte by byte.
    pub fn recall(&mut self, name: &str, arguments: &'a [Expr], span: Span) -> Evaluated<Term> {
        if !matches!(name, "load" | "constant") {
            return fail(span, format!("a theorem cannot use `{name}`"));
        }
        if self.context == Context::Requires {
            let help = format!("in `requires`, write old({name}(...))");
            return fail_with_help(span, "memory cannot be read here", &help);
        }
        let (space, address) = self.location(name, arguments)?;
        if matches!(space, Space::Generic | Space::Tensor) {
            let message = format!("a theorem cannot use {} memory", space.name());
            return fail(arguments[0].span, message);
        }
        let width = &arguments[2];
        let bytes = access_bytes(self.number(width)?, width.span)?;
        let function = Recall {
            space,
            is_final: self.context == Context::Ensures,
        }
        .function();
        let mut whole = self.terms.add(Node::Apply(function, address), 8);
        for index in 1..bytes {
            let next = self
                .terms
                .binary_constant(BinaryOp::Add, address, index.into());
            let byte = self.terms.add(Node::Apply(function, next), 8);
            whole = self.terms.concat(byte, whole);
        }
        Ok(whole)
    }

    /// The space and the address that a call of `load` or `constant` reads.
    fn location(&mut self, name: &str, arguments: &'a [Expr]) -> Evaluated<(Space, Term)> {
        if name == "load" {
            return Ok((self.space(&arguments[0])?, self.widened(&arguments[1], 64)?));
        }
        let bank = self.widened(&arguments[0], 32)?;
        let offset = self.widened(&arguments[1], 32)?;
        Ok((Space::Constant, self.terms.concat(bank, offset)))
    }

    fn service(&mut self, service: Service, arguments: &'a [Expr], span: Span) -> Evaluated<Value> {
        let mut terms = Vec::new();
        for argument in arguments {
            terms.push(self.widened(argument, 64)?);
        }
        let action = Action::Service(service, terms);
        match service {
            Service::Print | Service::Allocate => Ok(Value::Bits(self.outcome(action, 64, span)?)),
            Service::FailAssertion | Service::Free => {
                self.emit(action, span)?;
                Ok(Value::Nothing)
            }
        }
    }

    /// The primitives that mark a value as not exact. Gives `None` for all others.
    fn loose_call(&mut self, name: &str, arguments: &'a [Expr]) -> Evaluated<Option<Term>> {
        let (looseness, value) = match (name, arguments) {
            ("unspecified", [value]) => (Looseness::Unspecified, value),
            ("left_open", [value]) => (Looseness::LeftOpen, value),
            ("fusable", [value]) => (Looseness::Fusable, value),
            ("approximate", [value]) => (Looseness::Approximate(None), value),
            ("within_ulps", [ulps, value]) => {
                (Looseness::Approximate(Some(self.count(ulps)?)), value)
            }
            ("supplied", [kind, value]) => (Looseness::Supplied(self.kind_number(kind)?), value),
            ("any_nan", [format, value]) => (Looseness::AnyNan(self.format(format)?), value),
            _ => return Ok(None),
        };
        let term = match looseness {
            Looseness::AnyNan(format) => self.bits(value, format.width())?,
            _ => self.sized_bits(value)?,
        };
        let width = self.terms.width(term);
        Ok(Some(self.terms.add(Node::Loose(looseness, term), width)))
    }

    /// The primitives that read other lanes, the stack or memory. Gives `None` for all others.
    fn query(&mut self, name: &str, arguments: &'a [Expr], span: Span) -> Evaluated<Option<Term>> {
        let term = match (name, arguments) {
            ("gather" | "ballot", _) if self.shape.atomic => {
                let message = "lanes run `atomically` one at a time, and cannot see each other";
                return fail(span, message);
            }
            ("gather" | "ballot", _) if self.is_repeating => {
                return fail(
                    span,
                    "a `repeat` runs for one lane, and cannot see the others",
                );
            }
            ("gather", [value, lane]) => {
                let value = self.sized_bits(value)?;
                let lane = self.widened(lane, 5)?;
                let width = self.terms.width(value);
                self.terms.add(Node::Gather(value, lane), width)
            }
            ("ballot", [condition]) => {
                let condition = self.bits(condition, 1)?;
                self.terms.add(Node::Ballot(condition), 32)
            }
            ("pushed", [kind]) => {
                let kind = self.kind_number(kind)?;
                self.terms.add(Node::Input(Input::Pushed(kind)), 1)
            }
            ("pop", [kind]) => {
                let kind = self.kind_number(kind)?;
                self.outcome(Action::Pop { kind }, 64, span)?
            }
            ("load" | "constant", [_, _, width]) => {
                let (space, address) = self.location(name, arguments)?;
                self.load(space, address, width, span)?
            }
            _ => return Ok(None),
        };
        Ok(Some(term))
    }

    /// The primitives that have an effect and no value.
    fn action(&mut self, name: &str, arguments: &'a [Expr], span: Span) -> Evaluated<Action> {
        let text = |expr: &Expr| match expr.as_text() {
            Some(text) => Ok(text.to_owned()),
            None => fail(span, format!("`{name}` takes a text in quotes")),
        };
        Ok(match (name, arguments) {
            ("store", [space, address, value]) => self.store(space, address, value)?,
            ("jump", [target]) => Action::Jump(self.widened(target, 64)?),
            ("park" | "meet", [lanes]) => Action::Park {
                lanes: self.bits(lanes, 32)?,
                is_firm: name == "meet",
            },
            ("push", [kind, value]) => Action::Push {
                kind: self.kind_number(kind)?,
                value: self.widened(value, 64)?,
            },
            ("barrier", [number, threads, vote]) => Action::Barrier {
                number: self.widened(number, 32)?,
                threads: self.widened(threads, 32)?,
                vote: self.bits(vote, 1)?,
                waits: true,
            },
            ("arrive", [number, threads]) => Action::Barrier {
                number: self.widened(number, 32)?,
                threads: self.widened(threads, 32)?,
                vote: self.terms.boolean(false),
                waits: false,
            },
            ("yield", []) => Action::Yield { gives_way: false },
            ("give_way", []) => Action::Yield { gives_way: true },
            ("fence", [kind, reach]) => self.order(Order::Fence(text(kind)?), reach)?,
            ("signal", [kind, operand]) => self.order(Order::Signal(text(kind)?), operand)?,
            ("remark", [kind, operand]) => self.order(Order::Remark(text(kind)?), operand)?,
            ("coherent", [reach]) => self.order(Order::Coherent, reach)?,
            ("asynchronous", [destination]) => self.order(Order::Asynchronous, destination)?,
            ("await_copies", [count]) => self.order(Order::Await, count)?,
            ("unchanging", []) => Action::Order(Order::Unchanging, self.terms.constant(0, 64)),
            ("commit_copies", []) => Action::Order(Order::Commit, self.terms.constant(0, 64)),
            ("end_turn", []) => Action::EndTurn,
            ("in_background", []) => Action::Order(Order::Background, self.terms.constant(0, 64)),
            ("exit", []) => Action::Exit,
            ("trap", []) => Action::Trap,
            ("misaligned", [space, address, bytes]) => Action::Misaligned {
                space: self.space(space)?,
                address: self.widened(address, 64)?,
                bytes: self.count(bytes)?,
            },
            ("inferred", [note]) => Action::Inferred(text(note)?),
            ("published", [source]) => Action::Published(text(source)?),
            ("unknown", [reason]) => Action::Unknown(text(reason)?),
            _ => unreachable!("`{name}` is listed as a primitive, and has no meaning"),
        })
    }

    /// Adds an effect, and gives the `width` bits that it produces.
    fn outcome(&mut self, action: Action, width: u32, span: Span) -> Evaluated<Term> {
        let effect = self.emit(action, span)?;
        Ok(self.terms.add(Node::Outcome(effect), width))
    }

    fn load(
        &mut self,
        space: Space,
        address: Term,
        width: &'a Expr,
        span: Span,
    ) -> Evaluated<Term> {
        let bytes = access_bytes(self.number(width)?, width.span)?;
        self.outcome(
            Action::Load {
                space,
                address,
                bytes,
            },
            8 * bytes,
            span,
        )
    }

    /// No name stands for the constant space, so nothing can store to it.
    fn store(&mut self, space: &'a Expr, address: &'a Expr, stored: &'a Expr) -> Evaluated<Action> {
        let space = self.space(space)?;
        let address = self.widened(address, 64)?;
        let value = self.sized_bits(stored)?;
        access_bytes(self.terms.width(value).into(), stored.span)?;
        Ok(Action::Store {
            space,
            address,
            value,
        })
    }

    /// The operand may be an enum, which stands for its number.
    fn order(&mut self, order: Order, operand: &'a Expr) -> Evaluated<Action> {
        let term = match self.evaluate(operand)? {
            Value::Enum(_, term) | Value::Bits(term) if self.terms.width(term) <= 64 => {
                self.terms.resize(term, 64)
            }
            other => self.coerce(other, 64, operand.span)?,
        };
        Ok(Action::Order(order, term))
    }

    fn count(&mut self, expr: &'a Expr) -> Evaluated<u32> {
        let number = self.number(expr)?;
        u32::try_from(number).or_else(|_| fail(expr.span, "this number is out of range"))
    }

    /// The kind of a stack entry or of a supplied value, which may be given as an enum.
    fn kind_number(&mut self, kind: &'a Expr) -> Evaluated<u8> {
        let value = match self.evaluate(kind)? {
            Value::Enum(_, term) => Value::Bits(term),
            other => other,
        };
        let number = self.settle_number(value, kind.span)?;
        u8::try_from(number).or_else(|_| fail(kind.span, "a kind is from 0 to 255"))
    }

    fn space(&mut self, expr: &'a Expr) -> Evaluated<Space> {
        match self.settled(expr)? {
            Value::Space(space) => Ok(space),
            other => self.mismatch(
                "`global`, `shared`, `local`, `generic` or `tensor`",
                &other,
                expr.span,
            ),
        }
    }
}

fn access_bytes(width: i128, span: Span) -> Evaluated<u32> {
    if !matches!(width, 8 | 16 | 32 | 64 | 128) {
        let message = format!("memory is accessed in 8, 16, 32, 64 or 128 bits, not {width}");
        return fail(span, message);
    }
    Ok(width as u32 / 8)
}
