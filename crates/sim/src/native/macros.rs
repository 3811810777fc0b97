//! The macros that assemble code.

/// Assembles x86-64 into an emitter's code.
///
/// These registers keep one meaning throughout:
///
/// | Name | It holds |
/// |---|---|
/// | `context` | The address of the context's header |
/// | `words` | The address of the current quarter of the frame's first word |
/// | `bits` | The address of the frame's bits |
/// | `running` | The mask of the running lanes |
/// | `budget` | How many more instructions the warp may run |
/// | `first_lane` | The first lane of the current quarter |
macro_rules! x86 {
    ($emitter:expr; $($code:tt)*) => {{
        dynasmrt::dynasm!($emitter.code
            ; .arch x64
            ; .alias context, r15
            ; .alias words, r14
            ; .alias bits, r13
            ; .alias running, r12d
            ; .alias budget, rbp
            ; .alias first_lane, ebx
            ; $($code)*
        )
    }};
}

/// Assembles a vector instruction of registers and then a source that may be in any `Place`.
macro_rules! vector {
    ($emitter:expr, $op:ident, $($register:expr),+; $source:expr $(; $($last:tt)+)?) => {
        match $source {
            $crate::native::registers::Place::Register(source) => {
                x86!($emitter; $op $(Ry($register),)+ Ry(source) $(, $($last)+)?)
            }
            $crate::native::registers::Place::Frame(at) => {
                x86!($emitter; $op $(Ry($register),)+ [words + at] $(, $($last)+)?)
            }
            $crate::native::registers::Place::Cell(at) => {
                x86!($emitter; $op $(Ry($register),)+ [context + at] $(, $($last)+)?)
            }
        }
    };
}

/// The offset of a field of the context's header.
macro_rules! field {
    ($($name:ident).+) => {
        std::mem::offset_of!($crate::native::layout::Header, $($name).+) as i32
    };
}

/// The offset from the header of a field of the first leg.
macro_rules! of_leg {
    ($name:ident) => {
        field!(legs) + std::mem::offset_of!($crate::native::layout::Leg, $name) as i32
    };
}

/// The offset of a field of a trail.
macro_rules! trailed {
    ($name:ident) => {
        std::mem::offset_of!($crate::native::layout::Trail, $name) as i32
    };
}

/// The offset of a field of a group's cache.
macro_rules! cached {
    ($name:ident) => {
        std::mem::offset_of!($crate::native::layout::Cache, $name) as i32
    };
}
