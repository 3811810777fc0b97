//! Terms to values of the graph.

use sassure_lang::FileId;
use sassure_lang::ir::{Behaviour, BinaryOp, FloatFormat, FloatOp, Input, Node, Rounding, Term, UnaryOp};

use super::Lowering;
use super::graph::{FALSE, TRUE, Value, ZERO};
use super::limbs::{self, Wide, words};
use crate::frame::Frame;
use crate::ops::{Effect, Kind, Limbs};

impl Lowering<'_> {
    /// The term's operands must have been lowered.
    pub(super) fn lower(&mut self, behaviour: &Behaviour, term: Term) {
        if self.values[term.index()].is_empty() {
            self.values[term.index()] = match self.lower_bit(behaviour, term) {
                Some(bit) => Wide::from_iter([bit]),
                None => match self.lower_limbs(behaviour, term) {
                    word if behaviour.terms.width(term) == 1 => Wide::from_iter([self.graph.narrow(word[0])]),
                    limbs => limbs,
                },
            };
        }
    }

    pub(super) fn limbs(&mut self, behaviour: &Behaviour, term: Term) -> Wide {
        let value = self.values[term.index()].clone();
        if behaviour.terms.width(term) == 1 { Wide::from_iter([self.graph.widen(value[0])]) } else { value }
    }

    pub(super) fn limb_slots(&mut self, behaviour: &Behaviour, term: Term) -> Limbs {
        self.limbs(behaviour, term).into_iter().map(|limb| self.slot(limb)).collect()
    }

    pub(super) fn register(&mut self, behaviour: &Behaviour, file: FileId, number: Term) -> Wide {
        let number =
            behaviour.terms.as_constant(number).expect("a register's number depends on fields alone");
        let slots = self.slots.register(file, number as u64);
        if self.isa[file].width == 1 { Wide::from_iter([Value::Bit(slots[0])]) } else { words(&slots) }
    }

    /// The one-bit terms that are best computed on masks.
    fn lower_bit(&mut self, behaviour: &Behaviour, term: Term) -> Option<Value> {
        let terms = &behaviour.terms;
        let bit = |operand: Term| self.values[operand.index()][0];
        let (kind, a, b) = match terms.node(term) {
            _ if terms.width(term) != 1 => return None,
            Node::Const(value) => return Some(if value == 0 { FALSE } else { TRUE }),
            Node::Register(file, number) => return Some(self.register(behaviour, file, number)[0]),
            Node::Input(Input::Pushed(kind)) => {
                let into = self.slots.temporary(true);
                self.step(TRUE, Effect::Pushed { kind, into });
                return Some(Value::Bit(into));
            }
            Node::Binary(op @ (BinaryOp::Equal | BinaryOp::Less | BinaryOp::LessSigned), a, b) => {
                let (x, y) = (self.limbs(behaviour, a), self.limbs(behaviour, b));
                return Some(self.graph.compare(op, &x, &y, terms.width(a)));
            }
            Node::Slice(whole, place) if place % 32 == 31 => {
                (Kind::LessSigned, self.values[whole.index()][place as usize / 32], ZERO)
            }
            Node::Float(op, format, operands, _) => {
                return self.native_float(op, format, operands, Rounding::Nearest).map(|outcome| outcome[0]);
            }
            Node::Select(test, a, b) => return Some(self.graph.select_bit(bit(test), bit(a), bit(b))),
            Node::Unary(UnaryOp::Not, a) => (Kind::BitXor, bit(a), TRUE),
            Node::Binary(BinaryOp::And, a, b) => (Kind::BitAnd, bit(a), bit(b)),
            Node::Binary(BinaryOp::Or, a, b) => (Kind::BitOr, bit(a), bit(b)),
            Node::Binary(BinaryOp::Xor, a, b) => (Kind::BitXor, bit(a), bit(b)),
            _ => return None,
        };
        Some(self.graph.binary(kind, a, b))
    }

    fn lower_limbs(&mut self, behaviour: &Behaviour, term: Term) -> Wide {
        let (terms, width) = (&behaviour.terms, behaviour.terms.width(term));
        let one = |value: Value| Wide::from_iter([value]);
        match terms.node(term) {
            Node::Const(value) => limbs::constant(value, width),
            Node::Unary(op, a) => {
                let a = self.limbs(behaviour, a);
                self.graph.unary_limbs(op, &a, width)
            }
            Node::Binary(op @ (BinaryOp::Divide | BinaryOp::Remainder), a, b) if width > 32 => {
                let (dividend, divisor) = (self.limb_slots(behaviour, a), self.limb_slots(behaviour, b));
                let (quotient, remainder) = (self.slots.temporaries(width), self.slots.temporaries(width));
                let result = words(if op == BinaryOp::Divide { &quotient } else { &remainder });
                self.step(TRUE, Effect::Divide { dividend, divisor, quotient, remainder });
                self.graph.slice(&result, 0, width)
            }
            Node::Binary(op, a, b) => {
                let (x, y) = (self.limbs(behaviour, a), self.limbs(behaviour, b));
                match op {
                    BinaryOp::Concat => self.graph.concat(&x, &y, terms.width(b), width),
                    _ => self.graph.binary_limbs(op, &x, &y, width),
                }
            }
            Node::Slice(a, low) => {
                let a = self.limbs(behaviour, a);
                self.graph.slice(&a, low, width)
            }
            Node::SignExtend(a) => {
                let narrow = self.limbs(behaviour, a);
                self.graph.sign_extend(&narrow, terms.width(a), width)
            }
            Node::Select(test, a, b) => {
                let [test, a, b] = [test, a, b].map(|operand| &self.values[operand.index()]);
                a.iter().zip(b).map(|(&a, &b)| self.graph.select(test[0], a, b)).collect()
            }
            Node::Float(op, format, arguments, rounding) => {
                let known = terms.as_constant(rounding).map(Rounding::from_bits);
                known.and_then(|rounding| self.native_float(op, format, arguments, rounding)).unwrap_or_else(
                    || {
                        let operands = arguments.map(|argument| self.limb_slots(behaviour, argument));
                        let (rounding, into) =
                            (self.limb_slots(behaviour, rounding)[0], self.slots.temporaries(width));
                        let result = words(&into);
                        self.step(TRUE, Effect::Float { op, format, operands, rounding, into });
                        result
                    },
                )
            }
            Node::Register(file, number) => self.register(behaviour, file, number),
            Node::Input(Input::Active) => one(self.graph.unary(Kind::Broadcast, Value::Bit(Frame::ACTIVE))),
            Node::Input(Input::Running) => one(self.graph.unary(Kind::Broadcast, Value::Bit(Frame::RUNNING))),
            Node::Input(Input::Live) => one(self.graph.unary(Kind::Broadcast, Value::Bit(Frame::LIVE))),
            Node::Input(input @ (Input::Clock | Input::Votes | Input::Voters)) => {
                let into = self.slots.temporaries(width);
                let result = words(&into);
                self.step(TRUE, Effect::Read { input, into });
                result
            }
            Node::Input(input) => one(Value::Word(self.slots.input(input))),
            Node::Gather(source, lane) => {
                let (source, lane) = (self.limbs(behaviour, source), self.limbs(behaviour, lane)[0]);
                source.iter().map(|&limb| self.graph.binary(Kind::Gather, limb, lane)).collect()
            }
            Node::Ballot(test) => {
                let voters =
                    self.graph.binary(Kind::BitAnd, self.values[test.index()][0], Value::Bit(Frame::ACTIVE));
                one(self.graph.unary(Kind::Broadcast, voters))
            }
            Node::Outcome(effect) => {
                self.lower_effects(behaviour, effect + 1);
                self.outcomes[effect].clone()
            }
            Node::Loose(_, canonical) => self.limbs(behaviour, canonical),
            node @ (Node::Var(_) | Node::Final(..)) => unreachable!("{node:?} in a specialised behaviour"),
        }
    }

    fn native_float(
        &mut self,
        op: FloatOp,
        format: FloatFormat,
        operands: [Term; 3],
        rounding: Rounding,
    ) -> Option<Wide> {
        let words = |term: Term| [0, 1].map(|at| self.values[term.index()].get(at).copied().unwrap_or(ZERO));
        let result = self.graph.float(op, format, operands.map(words), rounding)?;
        Some(result.into_iter().take(limbs::count(op.result_width(format))).collect())
    }
}
