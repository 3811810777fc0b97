//! Holds one thing to another: the simulator to the semantics, the spec to NVIDIA's tools, and others' tools to the spec.

pub mod baseline;
pub mod case;
pub mod device;
pub mod evidence;
pub mod generate;
pub mod gpu;
pub mod merge;
pub mod nvdisasm;
pub mod properties;
pub mod ptxas;
pub mod readers;
pub mod report;
pub mod terms;
pub mod values;
pub mod vectors;

use std::sync::{Arc, LazyLock};

use sassure_codec::Codec;

/// A codec for each built-in ISA.
pub fn builtin_codecs() -> &'static [Codec] {
    static CODECS: LazyLock<Vec<Codec>> = LazyLock::new(|| {
        sassure_spec::names().filter_map(sassure_spec::builtin).map(|isa| Codec::new(Arc::new(isa))).collect()
    });
    &CODECS
}

/// Bytes for [`arbitrary::Unstructured`], where there is no fuzzer to give them.
pub fn seeded_bytes(seed: u64, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
