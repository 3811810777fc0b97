//! What an instruction tells the sanitizer, besides its accesses.
//!
//! `docs/sanitizer.md` lists the kinds by which a spec says these things.

use sassure_lang::ir::{Order, Reach};

/// The one kind of remark that is a mark, and no step.
pub const VOLATILE: &str = "volatile";

/// What holds for a whole instruction. It is all false unless the sanitizer is on.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    /// True if the sanitizer must see the instruction.
    pub is_watched: bool,
    /// How far its accesses are volatile or atomic.
    pub reach: Option<Reach>,
    pub is_update: bool,
    /// True if they are no more than volatile. Machine code does not say.
    pub is_volatile: bool,
    /// The fence that comes before its accesses.
    pub releases: Option<Reach>,
    /// True if an acquiring fence comes after them.
    pub acquires: bool,
    /// True if the lanes that run it have waited for each other.
    pub is_collective: bool,
}

/// Operations that run in the background, and finish in order.
#[derive(Clone, Copy, PartialEq)]
pub enum Queue {
    Copies,
    BulkStores,
    /// Those of a warp group.
    Products,
    /// Those on tensor memory.
    TensorWork,
}

impl Queue {
    pub const COUNT: usize = 4;
}

/// What happens at one step of an instruction, in some lanes.
#[derive(Clone, Copy, PartialEq)]
pub enum Remark {
    /// The accesses that follow are made in the background.
    Joins(Queue),
    /// So are these, and the barrier at the operand hears when they are done.
    ReportsTo,
    /// The instruction ends a group.
    Closes(Queue),
    /// It waits until no more groups are unfinished than the operand says.
    Awaits(Queue),
    /// Its count at a barrier comes when the queue has finished.
    HandsOver(Queue),
    /// The next load and store count at a barrier.
    Counts,
    /// That count has ended a phase.
    EndsPhase,
    ProxyFence,
    /// The lanes of the operand have waited for each other.
    LanesMeet,
    /// The operand is a mask that lacks the lane which gives it.
    OutsideMask,
    /// Other threads may come to the warp's barriers at other instructions.
    BarrierAnywhere,
}

impl Remark {
    pub fn of(order: &Order) -> Option<Remark> {
        let kind = match order {
            Order::Asynchronous => return Some(Remark::Joins(Queue::Copies)),
            Order::Commit => return Some(Remark::Closes(Queue::Copies)),
            Order::Await => return Some(Remark::Awaits(Queue::Copies)),
            _ => order.kind()?,
        };
        Some(match kind {
            "bulk store" => Remark::Joins(Queue::BulkStores),
            "commit bulk copies" => Remark::Closes(Queue::BulkStores),
            "await bulk copies" | "await the reads of bulk copies" => {
                Remark::Awaits(Queue::BulkStores)
            }
            "product" => Remark::Joins(Queue::Products),
            "batch of products" => Remark::Closes(Queue::Products),
            "wait for products" => Remark::Awaits(Queue::Products),
            "tensor work" => Remark::Joins(Queue::TensorWork),
            "arrive after tensor work" => Remark::HandsOver(Queue::TensorWork),
            "arrive after copies" => Remark::HandsOver(Queue::Copies),
            "reports to" => Remark::ReportsTo,
            "count" => Remark::Counts,
            "phase ends" => Remark::EndsPhase,
            "proxy fence" | "one side of a proxy fence" | "view" => Remark::ProxyFence,
            "lanes meet" => Remark::LanesMeet,
            "outside its mask" => Remark::OutsideMask,
            "barrier from anywhere" => Remark::BarrierAnywhere,
            _ => return None,
        })
    }
}
