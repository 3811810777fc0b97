//! Holds generated instructions of every form against NVIDIA's disassembler.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use sassure_codec::{CodeWriter, Codec, Instruction, normalise};
use sassure_lang::{FormId, Isa};

use crate::generate::{self, Purpose};
use crate::report::{CaseResult, Status};
use crate::values::seed_for;

/// The role that gives an ISA's name for `nvdisasm --binary`.
pub const ROLE: &str = "nvdisasm";
pub const DEFAULT_COUNT: u32 = 200;
const MOST_SHOWN: usize = 3;

pub fn case_id(isa: &Isa, form: FormId) -> String {
    format!("{}/{}", isa.name, isa[form].name)
}

/// One case for each form, of `count` instructions.
pub fn conform(
    tool: &Path,
    codec: &Codec,
    forms: &[FormId],
    count: usize,
    seed: u64,
) -> Result<Vec<CaseResult>, String> {
    let together = compare(tool, codec, forms, count, seed)?;
    // A branch's text depends on its offset, and a report must not depend on which other cases ran.
    let alone = |(result, &form): (CaseResult, &FormId)| {
        if result.status != Status::Fail || codec.isa()[form].target_field().is_none() {
            return Ok(result);
        }
        let again = compare(tool, codec, &[form], count, seed)?.remove(0);
        Ok(if again.status == Status::Fail { again } else { result })
    };
    together.into_iter().zip(forms).map(alone).collect()
}

fn compare(
    tool: &Path,
    codec: &Codec,
    forms: &[FormId],
    count: usize,
    seed: u64,
) -> Result<Vec<CaseResult>, String> {
    let mut instructions: Vec<Instruction> = Vec::new();
    for &form in forms {
        let random = &mut fastrand::Rng::with_seed(seed_for(seed, &codec.isa()[form].name));
        instructions
            .extend((0..count).filter_map(|_| generate::seeded(codec, form, Purpose::Encoding, random)));
    }
    let words: Vec<u128> = instructions.iter().map(|instruction| codec.encode(instruction)).collect();
    let mut by_form: BTreeMap<FormId, (usize, Vec<String>)> = BTreeMap::new();
    for ((instruction, word), (offset, theirs)) in
        instructions.iter().zip(&words).zip(disassemble(tool, codec, &words)?)
    {
        let (compared, differences) = by_form.entry(instruction.form).or_default();
        *compared += 1;
        if theirs.as_deref().map(normalise) != Some(normalise(&codec.text(instruction, offset))) {
            let (ours, theirs) = (codec.line(instruction, offset), theirs.unwrap_or("illegal".to_owned()));
            differences.push(format!("word      {word:#x}\nspec      {ours}\nnvdisasm  {theirs}"));
        }
    }
    let result = |form: &FormId| {
        let id = case_id(codec.isa(), *form);
        match by_form.get(form) {
            None => CaseResult::skip(id, "no legal instruction was drawn"),
            Some((compared, differences)) if differences.is_empty() => CaseResult::pass(id, *compared),
            Some((compared, differences)) => {
                let shown = differences[..differences.len().min(MOST_SHOWN)].join("\n");
                CaseResult::fail(id, format!("{} of {compared} differ\n{shown}", differences.len()))
            }
        }
    };
    Ok(forms.iter().map(result).collect())
}

/// Each word's offset, and its text unless nvdisasm finds it illegal.
pub fn disassemble(tool: &Path, codec: &Codec, words: &[u128]) -> Result<Vec<(u64, Option<String>)>, String> {
    let name = &codec.isa().name;
    let target = codec.isa().roles.get(ROLE).ok_or_else(|| format!("{name} declares no `role {ROLE}`"))?;
    let (nop, mut illegal) = (codec.encode(&codec.role("nop")?), BTreeSet::new());
    // One illegal word suppresses the whole listing, but the errors name them all.
    loop {
        let (mut writer, mut offsets) = (CodeWriter::new(codec), Vec::new());
        for &word in words {
            offsets
                .push(writer.push(if illegal.contains(&writer.next_offset()) { nop } else { word })?.offset);
        }
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let output = run(tool, target, &writer.finish()?)
            .map_err(|error| format!("cannot run {}: {error}", tool.display()))?;
        if output.status.success() {
            let mut texts = listed_texts(&String::from_utf8_lossy(&output.stdout));
            texts.retain(|offset, text| {
                !illegal.contains(offset) && !text.contains("INVALID") && !text.contains("???")
            });
            return Ok(offsets.into_iter().map(|offset| (offset, texts.remove(&offset))).collect());
        }
        let (errors, known) = (String::from_utf8_lossy(&output.stderr), illegal.len());
        illegal.extend(errors.split("at address 0x").skip(1).filter_map(leading_hex));
        if illegal.len() == known {
            return Err(format!(
                "{} failed ({}): {}",
                tool.display(),
                output.status,
                errors.lines().next().unwrap_or_default()
            ));
        }
    }
}

fn run(tool: &Path, target: &str, code: &[u8]) -> std::io::Result<std::process::Output> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(code)?;
    Command::new(tool).arg(format!("--binary={target}")).args(["-ndf", "-novliw"]).arg(file.path()).output()
}

fn leading_hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.split(|c: char| !c.is_ascii_hexdigit()).next()?, 16).ok()
}

fn listed_texts(listing: &str) -> BTreeMap<u64, String> {
    let line = |line: &str| {
        let (offset, text) = line.trim().strip_prefix("/*")?.split_once("*/")?;
        let text = text.split_once(';')?.0;
        Some((leading_hex(offset)?, text.split("(*").next()?.trim().to_owned()))
    };
    listing.lines().filter_map(line).collect()
}
