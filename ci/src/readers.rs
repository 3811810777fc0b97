//! Every reader of files, on any bytes. None may panic, and what `disasm` lists must assemble to what it read.

use sassure_codec::Codec;
use sassure_program::listing::{self, Style, Writer};
use sassure_program::{Code, container, cubin, ptx};

use crate::builtin_codecs;

/// Gives how many cubins and listings were read whole.
pub fn read_everything(bytes: &[u8]) -> usize {
    let images = container::images(bytes).unwrap_or_default();
    let cubins = images.iter().filter_map(|image| list_and_rebuild(&image.cubin().ok()?)).count();
    cubins + sassure_lang::decode_text("input", bytes).ok().and_then(|text| read_text(&text)).iter().count()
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
    read_text(&text.replace("  /*0010*/", "NOP\n")).map(drop)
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
