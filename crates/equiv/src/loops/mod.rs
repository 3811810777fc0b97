//! Loops: unrolled up to a bound, or proved by induction over a product of the two programs.
//!
//! The leader runs one round of each loop that stands for all. The follower goes round its own loop
//! until it is where the leader is on entry, and then runs as many rounds as make one of the
//! leader's. So one loop may stand against the several that unrolling and peeling make of it.
//!
//! A variable that counts is a function of the number of rounds. The others are put into classes
//! that are equal at the start of each round, and these are split until a round keeps them, which is
//! van Eijk's method. No guess is trusted: each is proved on entry and after the round.
//!
//! | Files | Their job |
//! |---|---|
//! | `unroll` | Chooses how a loop is run, and unrolls it |
//! | `probe` | Guesses what a round does |
//! | `typical` | Makes the state at the start of any round, and checks it after the round |
//! | `lead`, `history` | The leader's part, and what it knows of earlier rounds |
//! | `overflow` | The assumption that counters do not wrap round |
//! | `follow`, `align` | The follower's part, and where it joins the leader |

mod align;
mod follow;
mod history;
mod lead;
mod overflow;
mod probe;
mod stated;
mod typical;
mod unroll;
