//! Holds one thing to another: the simulator to the semantics, the spec to NVIDIA's tools, and others' tools to the spec.

pub mod baseline;
pub mod campaign;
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

/// An ISA that uses every primitive, in ways that the built-in ones do not.
pub fn primitives() -> &'static Codec {
    static CODEC: LazyLock<Codec> = LazyLock::new(|| {
        let texts = vec![("primitives.isa".to_owned(), include_str!("primitives.isa").to_owned())];
        let compiled = sassure_lang::compile(&sassure_lang::Request { texts, ..Default::default() });
        Codec::new(Arc::new(compiled.unwrap_or_else(|errors| panic!("{errors}")).remove(0)))
    });
    &CODEC
}

/// Bytes for [`arbitrary::Unstructured`], where there is no fuzzer to give them.
pub fn seeded_bytes(seed: u64, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
