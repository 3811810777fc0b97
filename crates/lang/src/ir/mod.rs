//! The typed IR. [`Terms`] are a loop-free graph of bit-vector operations, and a [`Behaviour`] adds
//! effects to them.
//!
//! The serde forms of these types are hashed into digests that users store. So a new variant goes
//! last, and fields keep their order.

mod behaviour;
mod builder;
mod effect;
mod grouping;
mod node;
mod ops;
mod order;
mod paths;
mod recall;
mod repeat;
pub mod smt;
mod specialise;
mod summation;
mod summation_circuit;
mod terms;

pub use behaviour::Behaviour;
pub use builder::Builder;
pub use effect::{Action, Effect, Service, Space};
pub use grouping::{CLUSTER_BARRIER, Grouping};
pub use node::{BlockOperands, Input, LANES, Looseness, MAX_WIDTH, Node, Term};
pub use ops::{BinaryOp, FloatFormat, FloatOp, Integer, Rounding, UnaryOp, mask, sign_extend};
pub use order::{Order, Reach};
pub use paths::Paths;
pub use recall::Recall;
pub use repeat::Repeat;
pub use summation::{FactorFormat, FloatLayout, MAX_KEPT_BITS, SCALE_WIDTH, Specials, Summation};
pub use terms::Terms;
