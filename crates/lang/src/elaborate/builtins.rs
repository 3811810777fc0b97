//! The primitives that every spec can use, which `docs/language.md` lists.
//!
//! Those on floats are in `floats`, and those that only a `does` block can use are in `machine`.

use super::checks::check_arity;
use super::evaluator::{Context, Evaluator};
use super::globals::Globals;
use super::stop::{Evaluated, fail};
use super::value::Value;
use crate::ast::{Expr, Word};
use crate::ir::{
    Builder, FactorFormat, FloatFormat, Grouping, Input, Node, Rounding, Space, Term, UnaryOp,
};
use crate::source::{Checked, Problem, Span};
use crate::suggest::did_you_mean;

/// Each function and how many arguments it takes.
const FUNCTIONS: [(&str, usize); 69] = [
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
    ("float", 2),
    ("block_product", 13),
    ("length", 1),
    ("nth", 2),
    ("unspecified", 1),
    ("approximate", 1),
    ("within_ulps", 2),
    ("any_nan", 2),
    ("fusable", 1),
    ("left_open", 1),
    ("supplied", 2),
    ("fence", 2),
    ("signal", 2),
    ("coherent", 1),
    ("unchanging", 0),
    ("asynchronous", 1),
    ("commit_copies", 0),
    ("await_copies", 1),
    ("in_background", 0),
    ("remark", 2),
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
    ("published", 1),
    ("unknown", 1),
    ("yield", 0),
    ("give_way", 0),
    ("end_turn", 0),
    ("exit", 0),
    ("trap", 0),
    ("misaligned", 3),
];

/// The primitives that have an `x`, a `y` and a `z`.
pub const VECTORS: [&str; 4] = ["thread", "block", "block_dim", "grid_dim"];

/// Checks that there is a primitive of this name, and that it takes so many arguments.
pub fn check_builtin_call(globals: &Globals, callee: &Word, arguments: usize) -> Checked<()> {
    let name = callee.value.as_str();
    let Some(&(_, arity)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
        let primitives = FUNCTIONS.iter().map(|(known, _)| *known);
        let help = did_you_mean(name, primitives.chain(globals.item_names()));
        let message = format!("there is no function called `{name}`");
        return Err(Problem::new(callee.span, message).suggest(help));
    };
    check_arity(callee, arity, arguments)
}

impl<'a> Evaluator<'a, '_> {
    /// The primitive with this name that takes no arguments, if there is one.
    pub fn builtin_value(&mut self, name: &str, span: Span) -> Evaluated<Option<Value>> {
        let term = match name {
            "true" => self.terms.boolean(true),
            "false" => self.terms.boolean(false),
            "dynamic_shared" => self.input(Input::DynamicShared, span)?,
            "shared_size" => self.input(Input::SharedSize, span)?,
            "local_size" => self.input(Input::LocalSize, span)?,
            "cluster_rank" => self.input(Input::Grouping(Grouping::ClusterRank), span)?,
            "has_clusters" => self.input(Input::Grouping(Grouping::HasClusters), span)?,
            "grid_workspace" => self.input(Input::Grouping(Grouping::Workspace), span)?,
            "lane" => self.input(Input::Lane, span)?,
            "active" => self.input(Input::Active, span)?,
            "running" => self.input(Input::Running, span)?,
            "clock" => self.input(Input::Clock, span)?,
            "votes" => self.input(Input::Votes, span)?,
            "voters" => self.input(Input::Voters, span)?,
            "live" => self.input(Input::Live, span)?,
            "pc" => self.input(Input::Pc, span)?,
            "next_pc" => {
                if self.context != Context::Behaviour {
                    return fail(span, "only a `does` block can use this");
                }
                self.past_pc(self.stride)
            }
            _ => return Ok(self.named_constant(name)),
        };
        Ok(Some(Value::Bits(term)))
    }

    /// `thread.x` and its like.
    pub fn builtin_vector(&mut self, name: &str, member: &Word) -> Evaluated<Option<Value>> {
        let axis = match member.value.as_str() {
            "x" => 0,
            "y" => 1,
            "z" => 2,
            _ => return Ok(None),
        };
        let input = match name {
            "thread" => Input::Thread(axis),
            "block" => Input::Block(axis),
            "block_dim" => Input::BlockDim(axis),
            "grid_dim" => Input::GridDim(axis),
            "cluster_dim" => Input::Grouping(Grouping::ClusterDim(axis)),
            _ => return Ok(None),
        };
        Ok(Some(Value::Bits(self.input(input, member.span)?)))
    }

    pub fn builtin_call(
        &mut self,
        callee: &'a Word,
        arguments: &'a [Expr],
        span: Span,
    ) -> Evaluated<Value> {
        let name = callee.value.as_str();
        check_builtin_call(self.globals, callee, arguments.len())?;
        if let Some(value) = self.integer_call(name, arguments)? {
            return Ok(value);
        }
        if let ("old", [value]) = (name, arguments) {
            return self.old(value, span);
        }
        if matches!(
            self.context,
            Context::Fields | Context::Launch | Context::Guard
        ) {
            return fail(span, format!("only a `does` block can use `{name}`"));
        }
        if let ("nth", [group, index]) = (name, arguments) {
            let register = self.nth_source(group, index)?;
            return self.read_registers(register, 1, span);
        }
        if let Some(term) = self.float_call(name, arguments)? {
            return Ok(Value::Bits(term));
        }
        if self.context != Context::Behaviour {
            return self.recall(name, arguments, span).map(Value::Bits);
        }
        self.machine_call(name, arguments, span)
    }

    /// A rounding direction, a memory space or a float format.
    fn named_constant(&mut self, name: &str) -> Option<Value> {
        if let Some(rounding) = Rounding::ALL.into_iter().find(|known| known.name() == name) {
            return Some(Value::Bits(self.terms.constant(rounding as u128, 2)));
        }
        match Space::named(name) {
            // Constant memory is reached through `constant(bank, offset, bits)`.
            Some(Space::Constant) => None,
            Some(space) => Some(Value::Space(space)),
            None => match FloatFormat::named(name) {
                Some(format) => Some(Value::Format(format)),
                None => FactorFormat::named(name).map(Value::Factor),
            },
        }
    }

    fn input(&mut self, input: Input, span: Span) -> Evaluated<Term> {
        use Input::{BlockDim, DynamicShared, GridDim, LocalSize, SharedSize};
        let is_allowed = match self.context {
            Context::Behaviour => true,
            Context::Requires => input == Input::Pc,
            Context::Launch => match input {
                BlockDim(_) | GridDim(_) | DynamicShared | SharedSize | LocalSize => true,
                Input::Grouping(grouping) => grouping != Grouping::ClusterRank,
                _ => false,
            },
            _ => false,
        };
        if !is_allowed {
            return fail(span, "only a `does` block can use this");
        }
        Ok(self.terms.add(Node::Input(input), input.width()))
    }

    /// The primitives that any expression can use. Gives `None` for all others.
    fn integer_call(&mut self, name: &str, arguments: &'a [Expr]) -> Evaluated<Option<Value>> {
        let term = match (name, arguments) {
            ("signed", [value]) => return Ok(Some(Value::Signed(self.sized_bits(value)?))),
            ("width", [value]) => {
                let term = self.sized_bits(value)?;
                return Ok(Some(Value::Int(self.terms.width(term).into())));
            }
            ("length", [table]) => {
                return match self.table(table) {
                    Some(table) => Ok(Some(Value::Int(table.entries.len() as i128))),
                    None => fail(table.span, "`length` takes the name of a table"),
                };
            }
            ("float", [format, number]) => {
                let format = self.format(format)?;
                let value = self.evaluate(number)?;
                self.declared_float(value, format, number.span)?
            }
            ("zext", [value, width]) => self.extend(Builder::resize, value, width)?,
            ("sext", [value, width]) => self.extend(Builder::resize_signed, value, width)?,
            ("number", [operand]) => match self.identity(operand)? {
                Value::Register(_, term) | Value::Enum(_, term) | Value::Bits(term) => term,
                other => {
                    let wanted = "a register, an enum or an immediate";
                    return self.mismatch(wanted, &other, operand.span);
                }
            },
            ("is_immediate" | "is_register" | "is_uniform", [operand]) => {
                let holds = match self.identity(operand)? {
                    Value::Bits(_) => name == "is_immediate",
                    Value::Register(file, _) if self.globals.isa[file].per_warp => {
                        name == "is_uniform"
                    }
                    Value::Register(..) => name == "is_register",
                    _ => false,
                };
                self.terms.boolean(holds)
            }
            ("count_ones", [value]) => self.unary_call(UnaryOp::CountOnes, value)?,
            ("leading_zeros", [value]) => self.unary_call(UnaryOp::LeadingZeros, value)?,
            ("reverse_bits", [value]) => self.unary_call(UnaryOp::Reverse, value)?,
            _ => return Ok(None),
        };
        Ok(Some(Value::Bits(term)))
    }

    fn unary_call(&mut self, op: UnaryOp, operand: &'a Expr) -> Evaluated<Term> {
        let term = self.sized_bits(operand)?;
        Ok(self.terms.unary(op, term))
    }

    fn extend(
        &mut self,
        resize: fn(&mut Builder, Term, u32) -> Term,
        value: &'a Expr,
        width: &'a Expr,
    ) -> Evaluated<Term> {
        let narrow = self.evaluate(value)?;
        let bits = self.evaluate(width)?;
        let bits = self.settle_width(bits, width.span)?;
        match narrow {
            Value::Bits(term) | Value::Signed(term) if self.terms.width(term) <= bits => {
                Ok(resize(&mut self.terms, term, bits))
            }
            other => self.coerce(other, bits, value.span),
        }
    }

    /// Which register an operand names, or else its value.
    fn identity(&mut self, operand: &'a Expr) -> Evaluated<Value> {
        self.in_context(Context::Fields, |this| this.evaluate(operand))
    }

    fn old(&mut self, value: &'a Expr, span: Span) -> Evaluated<Value> {
        if !matches!(self.context, Context::Requires | Context::Ensures) {
            return fail(
                span,
                "`old` belongs in a theorem's `requires` or `ensures`, once",
            );
        }
        self.in_context(Context::Old, |this| this.evaluate(value))
    }
}
