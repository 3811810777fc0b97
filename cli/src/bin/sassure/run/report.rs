//! How a run ended, as JSON and as text.

use std::io::{self, Write};

use sassure::{Instruction, Outcome, Site, SourceLine, Statistics};
use serde_json::{Value, json};

pub fn json(outcome: &Outcome) -> Value {
    let counts = outcome.statistics();
    let mut report = json!({
        "status": "ok",
        "blocks": counts.blocks,
        "warps": counts.warps,
        "threads": counts.threads,
        "warp_instructions": counts.warp_instructions,
        "thread_instructions": counts.thread_instructions,
        "divergent_warps": counts.divergent_warps,
        "seconds": counts.elapsed.as_secs_f64(),
        "fault": null,
        "output": String::from_utf8_lossy(outcome.output()),
    });
    if let Some(fault) = outcome.fault() {
        report["status"] = json!("fault");
        report["fault"] =
            with_site(json!({ "kind": fault.kind, "message": fault.message }), Some(&fault.site));
        if fault.other.is_some() {
            report["fault"]["other"] = with_site(json!({}), fault.other.as_ref());
        }
    }
    if let Some(gap) = outcome.unsupported() {
        report["status"] = json!("unsupported");
        report["unsupported"] = with_site(json!({ "message": gap.message }), gap.site.as_ref());
    }
    report
}

fn with_site(object: Value, site: Option<&Site>) -> Value {
    let Some(site) = site else { return object };
    let mut object = with_instruction(object, &site.instruction);
    (object["block"], object["thread"]) = (json!(site.block), json!(site.thread));
    object
}

pub fn with_instruction(mut object: Value, instruction: &Instruction) -> Value {
    (object["offset"], object["text"]) = (json!(instruction.offset), json!(instruction.text));
    if let [own, callers @ ..] = &instruction.source[..] {
        (object["file"], object["line"]) = (json!(own.file), json!(own.line));
        if !callers.is_empty() {
            let call = |call: &SourceLine| json!({ "file": call.file, "line": call.line });
            object["inlined_at"] = callers.iter().map(call).collect();
        }
    }
    object
}

/// Such as `blur.cu:12`.
pub fn short_source(instruction: &Instruction) -> Option<String> {
    let SourceLine { file, line, .. } = instruction.source.first()?;
    Some(format!("{}:{line}", file.rsplit(['/', '\\']).next()?))
}

/// What the kernel printed, in whole lines.
pub fn write_output(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    out.write_all(outcome.output())?;
    if outcome.output().last().is_some_and(|&last| last != b'\n') {
        writeln!(out)?;
    }
    Ok(())
}

pub fn write_summary(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    let Statistics { blocks, threads, warp_instructions, divergent_warps, warps, .. } = outcome.statistics();
    writeln!(
        out,
        "ok: blocks {blocks}, threads {threads}, warp instructions {warp_instructions}, divergent warps {divergent_warps} of {warps}"
    )
}
