//! The index for the search box. It is written as a script, because a page from disk may not fetch.
//! `assets/tables.d.ts` has its type.

use std::collections::{BTreeMap, BTreeSet};

use sassure_lang::{InstrId, Isa, Syntax};
use serde::Serialize;

use super::model::Site;
use super::paths::instr_path;
use crate::mnemonic::modifiers;
use crate::parts::{distinct_parts, operand_key};
use crate::prose::summary;

#[derive(Serialize)]
struct Index<'a> {
    /// The ISA that each name stands for, siblings' names too.
    isas: BTreeMap<&'a str, &'a str>,
    entries: Vec<Entry<'a>>,
}

/// An instruction's name or a theorem.
#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    summary: String,
    /// The words of its prose, in lower case.
    words: String,
    /// Each ISA that has it, and its page there.
    pages: Vec<(&'a str, String)>,
    /// Most ISAs spell an instruction alike, so they share one of these.
    spellings: Vec<Spellings>,
}

/// What an instruction can be asked for by, on some of its pages.
#[derive(Default, Serialize)]
struct Spellings {
    /// Indices into the entry's pages.
    pages: Vec<usize>,
    /// Its own name and its aliases.
    mnemonics: BTreeSet<String>,
    /// In lower case, and without their dots.
    modifiers: BTreeSet<String>,
    keys: BTreeSet<String>,
}

pub fn index(site: &Site) -> String {
    let mut isas = BTreeMap::new();
    for isa in site.isas() {
        for name in isa.names() {
            isas.entry(name).or_insert(isa.name.as_str());
        }
        isas.insert(isa.name.as_str(), isa.name.as_str());
    }
    let names = site.instrs.keys();
    let mut entries: Vec<Entry> = names.map(|name| instruction(site, name)).collect();
    entries.extend(theorems(site));
    let json = serde_json::to_string(&Index { isas, entries }).expect("the index is plain data");
    format!("window.sassureIndex = {json};\n")
}

fn instruction<'a>(site: &Site<'a>, name: &'a str) -> Entry<'a> {
    let mut words = BTreeSet::new();
    let mut pages = Vec::new();
    let mut all: Vec<Spellings> = Vec::new();
    for (page, (isa, id)) in site.homes_of(name).enumerate() {
        words.extend(isa[isa[id].doc].split_whitespace().map(str::to_lowercase));
        pages.push((isa.name.as_str(), instr_path(isa, name)));
        let own = spellings(isa, id, page);
        match all.iter_mut().find(|known| known.is_like(&own)) {
            Some(known) => known.pages.push(page),
            None => all.push(own),
        }
    }
    let words: Vec<String> = words.into_iter().collect();
    Entry {
        name,
        summary: summary(site.doc_of(name)),
        words: words.join(" "),
        pages,
        spellings: all,
    }
}

fn spellings(isa: &Isa, id: InstrId, page: usize) -> Spellings {
    let mut spellings = Spellings {
        pages: vec![page],
        ..Spellings::default()
    };
    for part in distinct_parts(isa, id) {
        for text in part.spellings() {
            spellings.add_modifiers(text);
        }
    }
    for form in &isa.forms[isa[id].forms.clone()] {
        spellings.keys.insert(operand_key(isa, form));
        for spelling in &form.spellings {
            spellings.mnemonics.insert(spelling.mnemonic.clone());
            visit_literals(&spelling.syntax, &mut |text| spellings.add_modifiers(text));
        }
    }
    spellings
}

impl Spellings {
    fn is_like(&self, other: &Spellings) -> bool {
        self.mnemonics == other.mnemonics
            && self.modifiers == other.modifiers
            && self.keys == other.keys
    }

    /// A named value with no dot, such as a special register, counts as one too.
    fn add_modifiers(&mut self, text: &str) {
        let dotted = format!(".{}", text.trim_start_matches('%'));
        for modifier in modifiers(&dotted) {
            if modifier.len() > 1 {
                self.modifiers.insert(modifier[1..].to_lowercase());
            }
        }
    }
}

/// Calls `visit` on each fixed text that starts with a dot, which no part names.
fn visit_literals(syntax: &[Syntax], visit: &mut impl FnMut(&str)) {
    for piece in syntax {
        match piece {
            Syntax::Literal(text) if text.starts_with('.') => visit(text),
            Syntax::Literal(_) | Syntax::Field(..) | Syntax::Derived(_) => {}
            Syntax::Flag(_, inner) | Syntax::Optional(_, inner) | Syntax::Part(_, _, inner) => {
                visit_literals(inner, visit);
            }
            Syntax::If(_, then, otherwise) => {
                visit_literals(then, visit);
                visit_literals(otherwise, visit);
            }
        }
    }
}

fn theorems<'a>(site: &Site<'a>) -> Vec<Entry<'a>> {
    let mut entries: Vec<Entry> = Vec::new();
    for section in &site.sections {
        for used in &section.theorems {
            let Some(link) = section.theorem_link(used) else {
                continue;
            };
            let name = used.theorem.name.as_str();
            let doc = &section.isa[used.theorem.doc];
            let page = (section.isa.name.as_str(), link);
            match entries.iter_mut().find(|known| known.name == name) {
                Some(known) => known.pages.push(page),
                None => entries.push(Entry {
                    name,
                    summary: summary(doc),
                    words: doc.to_lowercase(),
                    pages: vec![page],
                    spellings: Vec::new(),
                }),
            }
        }
    }
    entries
}
