//! The kinds of host that kernels are compiled for.

/// The vector instructions that code is compiled to.
#[derive(Clone, Copy, PartialEq)]
pub enum Vectors {
    Avx2,
    Avx512,
}
