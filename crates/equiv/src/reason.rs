//! Why a comparison is undecided.

use crate::terms::world::MAX_TERMS;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Reason {
    /// The kernel's file has something that its reader does not understand.
    #[error("{0}")]
    UnsupportedKernel(String),
    #[error("the kernel runs in clusters of blocks, which proofs do not follow")]
    Clusters,
    #[error("the two files differ in the place or contents of `{name}`")]
    VariablesDiffer { name: String },
    #[error("{program} is too large: it takes over {MAX_TERMS} terms")]
    TooLarge { program: &'static str },
    /// Some run may get to an instruction past which it cannot be followed.
    #[error("{place}: {obstacle}")]
    Blocked { place: String, obstacle: Obstacle },
    #[error(
        "the loop at {place} has no counterpart that goes round with it; --unroll raises how far it \
         is followed"
    )]
    NoPartner { place: String },
    #[error("the loop at {place} changes the control stack, as a recursion does")]
    GrowingStack { place: String },
    #[error("time ran out{}; --timeout gives more", .place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default())]
    OutOfTime { place: Option<String> },
    #[error("--invariant `{text}` is not proved {when}")]
    UnprovedInvariant { text: String, when: &'static str },
    #[error("no invariant was found for the loops; --invariant states one")]
    NoInvariant,
    #[error("no start meets all that is assumed, so there is nothing to compare")]
    NoStart,
    #[error("no start was found that meets all that is assumed: {0}")]
    NoStartFound(Unsettled),
    #[error("it is not proved {claim}: {why}")]
    Unproved { claim: String, why: Unsettled },
    #[error("they differ in a run that has results which the spec does not know")]
    UnsureDifference,
}

/// Why a run cannot be followed past an instruction.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    /// The spec or the decoder says why it has no behaviour.
    #[error("{0}")]
    NoBehaviour(String),
    #[error("the kernel runs off the end of its code")]
    RunsOffTheEnd,
    #[error("the loop that starts here is too long to unroll")]
    LongLoop,
    #[error("this loop works across lanes, which the other program may put in different loops")]
    PartedLanes,
    #[error("the barrier of a cluster is not followed")]
    ClusterBarrier,
    #[error("what the host does is not followed")]
    HostService,
    #[error("its loop, whose count is known only as it runs, is not followed")]
    Repeat,
    #[error("it goes on in the background, which is not followed")]
    Background,
    #[error("tensor memory is not followed")]
    TensorMemory,
    #[error("it stores to constant memory")]
    StoreToConstant,
    #[error("the control stack has no entry for it")]
    NoStackEntry,
    #[error("it goes outside the code")]
    TargetOutsideCode,
    #[error("its target is not known")]
    UnknownTarget,
}

/// Why one claim is not proved.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unsettled {
    #[error(transparent)]
    Solver(#[from] sassure_checker::Reason),
    #[error("it seems to fail, but no replay showed a difference that the spec vouches for")]
    NotReplayed,
    #[error(
        "it depends on an approximate instruction, such as MUFU, whose exact results are not known"
    )]
    Approximate,
    #[error("there was no time for it")]
    NoTime,
    #[error("too much crosses between lanes")]
    TooManyLanes,
}
