//! Every reader of files, on any bytes. None may panic, and what `disasm` lists must assemble to what it read.

use std::sync::Arc;

use sassure_codec::Codec;
use sassure_lang::{FormId, Request};
use sassure_program::flexgrip::bench::Bench;
use sassure_program::flexgrip::memory::Format;
use sassure_program::flexgrip::{self, instructions};
use sassure_program::listing::{self, Style, Writer};
use sassure_program::{Code, container, cubin, ptx};

use crate::baseline::Baseline;
use crate::builtin_codecs;
use crate::campaign::{Summary, journal};
use crate::device::Operation;
use crate::evidence::Ledger;
use crate::gpu::record::Record;
use crate::merge::Merger;
use crate::report::junit;
use crate::vectors::Vector;

/// Gives how many cubins and listings were read whole.
pub fn read_everything(bytes: &[u8]) -> usize {
    let images = container::images(bytes).unwrap_or_default();
    let cubins = images.iter().filter_map(|image| list_and_rebuild(&image.cubin().ok()?)).count();
    let Ok(text) = sassure_lang::decode_text("input", bytes) else { return cubins };
    read_spec(&text);
    read_results(&text);
    read_flexgrip(&text);
    cubins + read_text(&text).iter().count()
}

/// A spec that compiles must also be fit for the tools.
fn read_spec(text: &str) {
    // Arbitrary bytes should not choose files to open.
    if text.to_lowercase().contains("include") {
        return;
    }
    let request = Request { texts: vec![("input.isa".to_owned(), text.to_owned())], ..Request::default() };
    for isa in sassure_lang::compile(&request).unwrap_or_default().into_iter().take(2) {
        let codec = Codec::new(Arc::new(isa));
        for form in codec.isa().form_ids().take(16) {
            let example = codec.example(form);
            let _ =
                (codec.parse(&codec.line(&example, 0), 0, &|_| None), codec.specialise(&example, Some(0)));
        }
    }
}

/// What is written of a file must read as the file did.
fn read_flexgrip(text: &str) {
    if let Some((code, codec)) = instructions::read("input", text).ok().zip(codec_for(flexgrip::ISA)) {
        let written = instructions::write(codec, &code).expect("it is whole words");
        assert!(instructions::read("input", &written).ok() == Some(code), "an instruction memory changed");
    }
    if let Ok(bytes) = Format::Log.read("input", text) {
        assert!(Format::Log.read("input", &Format::Log.write(&bytes)).ok() == Some(bytes), "a log changed");
    }
    let _ = Format::Mif.read("input", text);
    let _ = Bench::read(&[("input".to_owned(), text.to_owned())]).map(|bench| bench.write());
}

/// Baselines, reports, journals, ledgers, recordings, and the answers of devices.
fn read_results(text: &str) {
    let mut merger = Merger::default();
    if let Some(merged) = merger.add(text).ok().and_then(|()| merger.finish().ok()) {
        let mut summary = Summary::new(Default::default());
        merged.trials.iter().for_each(|trial| summary.add(trial));
        let _ = (junit("input", &merged.results), summary.csv(), summary.plot("input"), summary.json());
    }
    let _ = journal::entries(text, "inject").count();
    if let Ok(baseline) = Baseline::read(text) {
        assert!(Baseline::read(&baseline.updated(&[])).is_ok(), "an updated baseline cannot be read");
    }
    let _ = Ledger::read(text).map(|ledger| ledger.write());
    for record in Record::read_all(text).unwrap_or_default() {
        codec_for(&record.isa).map(|codec| record.judge(codec));
    }
    if let Ok(answer) = serde_json::from_str(text) {
        let codec = &builtin_codecs()[text.len() % builtin_codecs().len()];
        let vector = Vector { instruction: codec.example(FormId(0)), state: Default::default() };
        let _ = Operation::ALL.map(|operation| operation.judge(codec, &vector, &answer));
    }
}

fn codec_for(name: &str) -> Option<&'static Codec> {
    builtin_codecs().iter().find(|codec| codec.isa().answers_to(name))
}

fn list_and_rebuild(bytes: &[u8]) -> Option<()> {
    let (module, mut landmarks) = (cubin::read(bytes).ok()?, cubin::landmarks(bytes).ok()?);
    let (codec, hollow) = (codec_for(&module.isa)?, cubin::hollow(bytes, |_| true).ok()?);
    let is_whole =
        |code: &Code| matches!(code, Code::Bytes(bytes) if codec.slots(bytes).all(|slot| slot.is_ok()));
    module.kernels.iter().all(|kernel| is_whole(&kernel.code)).then_some(())?;
    let (writer, mut text) = (Writer::new(codec, Style { demangle: true, gloss: None }), Vec::new());
    let kernels =
        module.kernels.iter().map(|kernel| (kernel, landmarks.remove(&kernel.name).unwrap_or_default()));
    writer
        .start(&mut text)
        .and_then(|()| writer.kernels(&mut text, kernels.collect()))
        .and_then(|_| writer.finish(&mut text, &module, &hollow))
        .ok()?;
    let text = String::from_utf8(text).ok()?;
    // A damaged name may keep the listing from assembling, but then it must say so.
    assert!(read_text(&text)? == bytes, "a listing assembled to another cubin");
    read_text(&text.replace("  /*0010*/", &format!("{}\n", codec.isa().roles.get("nop")?))).map(drop)
}

fn read_text(text: &str) -> Option<Vec<u8>> {
    for kernel in ptx::kernels("input", text).unwrap_or_default().iter().take(8) {
        let _ = ptx::link(codec_for(ptx::ISA)?, "input", text, Some(kernel));
    }
    let part = listing::parts("input", text).ok()?.remove(0);
    let codec = codec_for(part.isa.as_deref()?)?;
    let assembly = listing::assemble(codec, "input", text, Some(&part)).ok()?;
    assembly.errors().ok()?;
    assembly.cubin(codec).ok().map(|(cubin, _)| cubin)
}
