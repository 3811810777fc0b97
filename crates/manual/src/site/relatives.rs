//! The instructions that a reader of one instruction's page may want next.

use std::collections::BTreeSet;

use sassure_lang::{Instr, Isa};

use super::model::Site;
use crate::mnemonic::stem;
use crate::prose;

/// A role with this before an instruction's name lists the machine instructions that do its work.
const COUNTERPARTS: &str = "becomes_";
/// A shorter mnemonic, such as `ST`, is inside many that have nothing to do with it.
const MIN_CONTAINED: usize = 3;

/// Those of the same ISA that share its mnemonic or its source file, or whose prose names it, or
/// that its own prose names.
pub fn relatives<'a>(isa: &'a Isa, instr: &Instr) -> BTreeSet<&'a str> {
    let is_relative = |other: &&Instr| {
        other.name != instr.name
            && (other.place.path == instr.place.path
                || is_named_after(&other.name, &instr.name)
                || is_named_after(&instr.name, &other.name)
                || names(&isa[instr.doc], &other.name)
                || names(&isa[other.doc], &instr.name))
    };
    let relatives = isa.instrs.iter().filter(is_relative);
    relatives.map(|other| other.name.as_str()).collect()
}

fn is_named_after(name: &str, original: &str) -> bool {
    stem(name) == stem(original) || is_variation(stem(name), stem(original))
}

/// True if the name is the original with one more letter before it, as a uniform instruction has,
/// or with a number after it.
fn is_variation(name: &str, original: &str) -> bool {
    let has_number = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit() || c == '_');
    let is_longer =
        name.get(1..) == Some(original) || name.strip_prefix(original).is_some_and(has_number);
    original.len() >= MIN_CONTAINED && is_longer
}

fn names(doc: &str, name: &str) -> bool {
    prose::spans(doc).any(|(span, is_code)| is_code && span == name)
}

/// The instructions of a virtual ISA that this machine instruction serves, with that ISA. One that
/// is not listed takes those of the instruction that it is a variation of.
pub fn virtual_counterparts<'a>(site: &Site<'a>, name: &str) -> Vec<(&'a Isa, Vec<&'a str>)> {
    let mut found = Vec::new();
    for isa in site.isas().filter(|isa| !isa.is_encoded()) {
        let served_by = |is_wanted: &dyn Fn(&str) -> bool| -> Vec<&str> {
            let instrs = isa.instrs.iter();
            let served = instrs.filter(|instr| listed(isa, instr).any(is_wanted));
            served.map(|instr| instr.name.as_str()).collect()
        };
        let mut served = served_by(&|listed| listed == name);
        if served.is_empty() {
            served = served_by(&|listed| is_variation(name, listed));
        }
        if !served.is_empty() {
            found.push((isa, served));
        }
    }
    found
}

/// The machine instructions that do this one's work, each with the last ISA that has it.
pub fn machine_counterparts<'a>(
    site: &Site<'a>,
    isa: &'a Isa,
    instr: &Instr,
) -> Vec<(&'a Isa, &'a str)> {
    let with_home = |name| {
        let homes = site.homes_of(name).map(|(home, _)| home);
        Some((homes.filter(|home| home.is_encoded()).last()?, name))
    };
    listed(isa, instr).filter_map(with_home).collect()
}

fn listed<'a>(isa: &'a Isa, instr: &Instr) -> impl Iterator<Item = &'a str> + use<'a> {
    let role = format!("{COUNTERPARTS}{}", instr.name.replace('.', "_"));
    isa.roles
        .get(&role)
        .map_or("", String::as_str)
        .split_whitespace()
}
