//! What the whole ISA declares, as JSON.

use sassure_lang::ir::{Space, Term};
use sassure_lang::{
    Bundle, Enum, Instr, Isa, LaunchConvention, Length, Limits, RegisterFile, Theorem, Variant,
    Wired,
};
use serde_json::{Value, json};

use super::behaviour::{behaviour, terms};
use super::timing::timing;
use super::values::{each, hex, pattern};
use crate::text::VERSION;

const FORMAT_VERSION: u32 = 1;

pub fn all_but_forms(isa: &Isa) -> Value {
    let instruction = |instr: &Instr| json!({ "name": instr.name, "doc": isa[instr.doc] });
    let external = |(name, own)| json!({ "name": name, "behaviour": behaviour(own) });
    json!({
        "format": "sassure-isa",
        "version": FORMAT_VERSION,
        "generator": format!("sassure {VERSION}"),
        "name": isa.name,
        "doc": isa[isa.doc],
        "lengths": each(&isa.lengths, length),
        "bundle": isa.bundle.map(bundle),
        "registers": each(&isa.files, |file| register_file(isa, file)),
        "enums": each(&isa.enums, |table| enumeration(isa, table)),
        "instructions": each(&isa.instrs, instruction),
        "theorems": each(&isa.theorems, |own| theorem(isa, own)),
        "launch": isa.launch.as_ref().map(launch),
        "externs": each(&isa.externs, external),
        "roles": isa.roles,
        "timing": timing(isa),
    })
}

fn length(length: &Length) -> Value {
    json!({ "bits": length.bits, "when": pattern(length.when), "aligned": length.is_aligned })
}

fn bundle(bundle: Bundle) -> Value {
    json!({ "slots": bundle.slots, "control_bits": bundle.control_bits })
}

fn register_file(isa: &Isa, file: &RegisterFile) -> Value {
    json!({
        "name": file.name,
        "doc": isa[file.doc],
        "prefix": file.prefix,
        "number_width": file.number_width,
        "width": file.width,
        "per_warp": file.per_warp,
        "per_group": file.per_group,
        "wired": file.wired.as_ref().map(wired),
        "aliases": each(&file.aliases, |alias| json!({ "name": alias.name, "number": alias.number })),
    })
}

fn wired(wired: &Wired) -> Value {
    json!({ "name": wired.name, "number": wired.number, "value": hex(wired.value) })
}

fn enumeration(isa: &Isa, table: &Enum) -> Value {
    json!({
        "name": table.name,
        "doc": isa[table.doc],
        "width": table.width,
        "variants": each(&table.variants, |own| variant(isa, own)),
    })
}

fn variant(isa: &Isa, variant: &Variant) -> Value {
    json!({
        "name": variant.name,
        "doc": isa[variant.doc],
        "value": hex(variant.value),
        "spelling": variant.spelling,
    })
}

fn theorem(isa: &Isa, theorem: &Theorem) -> Value {
    json!({ "name": theorem.name, "doc": isa[theorem.doc], "source": isa[theorem.source] })
}

fn launch(launch: &LaunchConvention) -> Value {
    let (space, offset) = launch.parameters;
    let constant =
        |(offset, term): &(u64, Term)| json!({ "offset": offset, "value": term.index() });
    let sibling = |(name, limits): &(String, Limits)| json!({ "name": name, "limits": limits });
    let window =
        |&(space, base): &(Space, u64)| json!({ "space": space.name(), "base": hex(base) });
    json!({
        "parameters": { "space": space.name(), "offset": offset },
        "terms": terms(&launch.terms),
        "constants": each(&launch.constants, constant),
        "unspecified": each(&launch.unspecified, constant),
        "limits": launch.limits,
        "sibling_limits": each(&launch.sibling_limits, sibling),
        "windows": each(&launch.windows, window),
        "start": launch.start.as_ref().map(behaviour),
    })
}
