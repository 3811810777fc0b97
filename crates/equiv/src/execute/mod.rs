//! The second stage: symbolic execution of one thread of each program, along all its paths at once.
//!
//! | Files | Their job |
//! |---|---|
//! | `both` | Runs the leader and then the follower, until no guess changes |
//! | `walk` | The loop over states, with merging |
//! | `effects`, `control`, `load_store`, `atomic` | What one instruction does |
//! | `value`, `lanes`, `noise`, `fusion` | The values that it computes |
//! | `pair`, `guide` | Which of the leader's events each of the follower's is |
//! | `executor`, `step` | What a run and one instruction keep while they are under way |
//! | `strand`, `interference`, `traffic` | Which lanes are together, and what they can do to each other |
//! | `state`, `memory`, `run`, `access`, `event`, `guesses`, `product` | The data |

pub mod access;
mod atomic;
pub mod both;
mod control;
mod effects;
pub mod event;
pub mod executor;
mod fusion;
pub mod guesses;
mod guide;
mod interference;
mod lanes;
mod load_store;
pub mod memory;
mod noise;
mod pair;
pub mod product;
pub mod run;
pub mod state;
mod step;
pub mod strand;
pub mod traffic;
mod value;
pub mod walk;
