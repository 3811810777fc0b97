//! The manual, on the built-in ISAs.

mod examples;
mod lookup;
mod prose;
mod pseudocode;

use arbitrary::Unstructured;
use sassure_codec::{Codec, Instruction};
use sassure_fuzz::generate::{self, Purpose};
use sassure_fuzz::seeded_bytes;
use sassure_lang::{Form, FormId, Isa, Request, compile};

const MAX_SAMPLES: usize = 200;

/// An instruction of each of a spread of forms. Each ISA starts at another, since they share most.
fn samples(codec: &Codec, is_wanted: impl Fn(&Form) -> bool) -> Vec<Instruction> {
    let isa = codec.isa();
    let forms: Vec<FormId> = isa.form_ids().filter(|&id| is_wanted(&isa[id])).collect();
    let step = forms.len().div_ceil(MAX_SAMPLES);
    let seed: usize = isa.name.bytes().map(usize::from).sum();
    let draw = |form: FormId| {
        let bytes = seeded_bytes((seed << 32 | form.0) as u64, 512);
        let mut source = Unstructured::new(&bytes);
        generate::instruction(codec, form, Purpose::Execution, &mut source).ok()?
    };
    let chosen = forms.into_iter().skip(seed % step).step_by(step);
    chosen.filter_map(draw).collect()
}

/// The one ISA that a text declares.
fn compiled(text: &str) -> Isa {
    let request = Request {
        texts: vec![("test.isa".to_owned(), text.to_owned())],
        ..Request::default()
    };
    let mut isas = compile(&request).unwrap_or_else(|errors| panic!("{errors}"));
    isas.remove(0)
}
