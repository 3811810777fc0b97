//! Elaboration: an ISA's syntax tree to an [`Isa`](crate::Isa), by partial evaluation.
//!
//! `items` is the driver. It first declares what the whole ISA shares (`declare`). An instruction's
//! members are then flattened into one `Shape` for each combination of its choices (`flatten`,
//! `operand`), and each shape becomes a form (`form`).
//!
//! The `Evaluator` turns expressions into terms. It inlines calls, unrolls loops and turns branches
//! into selects. Its methods are spread over several files, by the part of the language that they
//! handle. Start at `expressions`.

mod behaviour;
mod block_product;
mod builtins;
mod checks;
mod constants;
mod convert;
mod declare;
mod evaluator;
mod expressions;
mod flatten;
mod floats;
mod form;
mod globals;
mod items;
mod launch;
mod limits;
mod literals;
mod machine;
mod names;
mod needs;
mod operand;
mod operators;
mod placement;
mod properties;
mod quirks;
mod register_names;
mod registers;
mod repeat;
mod rules;
mod shape;
mod statements;
mod stop;
mod syntax;
mod theorem;
mod timing;
mod unused;
mod value;

pub use items::elaborate;
