//! Data for the scripts. It is written as scripts itself, because a page from disk may not fetch.

use std::collections::{BTreeSet, HashMap};

use sassure_codec::{Codec, bits as coding};
use sassure_lang::ir::{BinaryOp, Builder, MAX_WIDTH, Node, Term};
use sassure_lang::{Field, FieldKind, Isa, Pattern};
use serde_json::{Value, json};

use super::{Site, form_anchor, instr_path, instruction};
use crate::prose::summary;
use crate::{bits, examples, parts};

/// One entry for each instruction name and each theorem, with the ISAs that have it.
pub fn search_index(site: &Site) -> String {
    let mut entries = Vec::new();
    for (name, ids) in &site.instrs {
        let (mut words, mut pages, mut doc) = (BTreeSet::new(), Vec::new(), "");
        for (isa, id) in
            site.codecs.iter().map(Codec::isa).zip(ids).filter_map(|(isa, id)| Some((isa, (*id)?)))
        {
            let (parts, forms) = (instruction::distinct_parts(isa, id), &isa.forms[isa[id].forms.clone()]);
            let aliases = forms.iter().flat_map(|form| &form.spellings).map(|spelling| &*spelling.mnemonic);
            words
                .extend(parts.iter().flat_map(|part| part.spellings()).chain(aliases).map(str::to_lowercase));
            words.extend(forms.iter().map(|form| parts::operand_key(isa, form).to_lowercase()));
            doc = &isa[isa[id].doc];
            words.extend(doc.split_whitespace().map(str::to_lowercase));
            pages.push(json!([isa.name, instr_path(isa, name)]));
        }
        entries.push(json!({ "name": name, "summary": summary(doc), "words": Vec::from_iter(words).join(" "), "pages": pages }));
    }
    let mut theorems: Vec<Value> = Vec::new();
    for (codec, used) in site
        .codecs
        .iter()
        .zip(&site.theorems)
        .flat_map(|(codec, all)| all.iter().map(move |used| (codec, used)))
    {
        let (isa, name, Some(first)) = (codec.isa(), &used.theorem.name, used.instructions().next()) else {
            continue;
        };
        let page = json!([
            isa.name,
            format!("{}#theorem-{name}", instr_path(isa, &isa[codec.form(first).instr].name))
        ]);
        let doc = &isa[used.theorem.doc];
        match theorems.iter_mut().find(|known| known["name"] == **name).and_then(|known| known["pages"].as_array_mut()) {
            Some(pages) => pages.push(page),
            None => theorems.push(json!({ "name": name, "summary": summary(doc), "words": doc.to_lowercase(), "pages": [page] })),
        }
    }
    entries.extend(theorems);
    format!("window.sassureIndex = {};\n", Value::from(entries))
}

/// The codec's own decoder, run on a symbolic word. The script only evaluates these terms.
pub fn decoder(codec: &Codec) -> String {
    let (isa, mut terms) = (codec.isa(), Builder::default());
    let word = terms.add(Node::Var(0), MAX_WIDTH);
    let (mut fields, mut known, mut forms) = (Vec::new(), HashMap::new(), Vec::new());
    for form in &isa.forms {
        let values: Vec<Term> =
            form.fields.iter().map(|field| coding::decode_field(&mut terms, field, word)).collect();
        let (imported, fixed) = (terms.import(&form.terms, &values), Pattern::union(&form.fixed));
        let above = u128::MAX.unbounded_shl(isa.word_width(form));
        let opcode = terms.binary_constant(BinaryOp::And, word, fixed.mask | above);
        let mut tests = vec![terms.equals(opcode, fixed.value)];
        tests.extend(
            form.fields
                .iter()
                .zip(&values)
                .map(|(field, &value)| coding::admits(&mut terms, isa, field, value)),
        );
        tests.extend(form.constraints.iter().map(|rule| imported[rule.holds.index()]));
        let mut own: Vec<(&Field, Term)> = form.fields.iter().zip(values).collect();
        own.sort_by_key(|(field, _)| field.mask().trailing_zeros());
        let own = own.into_iter().map(|(field, value)| {
            *known.entry((field, value)).or_insert_with(|| {
                fields.push(field_entry(isa, field, value));
                fields.len() - 1
            })
        });
        forms.push(json!({
            "name": form.name,
            "key": parts::operand_key(isa, form),
            "page": format!("{}#{}", instr_path(isa, &isa[form.instr].name), form_anchor(form)),
            "length": form.length,
            "tests": tests.iter().map(|test| test.index()).collect::<Vec<_>>(),
            "legality": form.legality.iter().map(|rule| json!([imported[rule.holds.index()].index(), rule.message])).collect::<Vec<_>>(),
            "fields": own.collect::<Vec<_>>(),
        }));
    }
    let nodes: Vec<Value> = terms.iter().map(|term| node_entry(&terms, term)).collect();
    let table = json!({ "terms": nodes, "fields": fields, "forms": forms, "plainControl": format!("{:#x}", examples::plain_control_bits(codec)) });
    format!("window.sassureDecoders[{}] = {table};\n", json!(isa.name))
}

fn field_entry(isa: &Isa, field: &Field, value: Term) -> Value {
    let named = |value: u64| (value.to_string(), json!(bits::value(isa, field, value)));
    let (names, prefix): (serde_json::Map<_, _>, _) = match field.kind {
        FieldKind::Enum(id) => (isa[id].variants.iter().map(|variant| named(variant.value)).collect(), None),
        FieldKind::Register(file) => {
            (isa[file].wired.iter().map(|wired| named(wired.number)).collect(), isa[file].prefix.as_ref())
        }
        _ => Default::default(),
    };
    json!({
        "name": field.name,
        "bits": bits::placement(field),
        "low": field.mask().trailing_zeros(),
        "category": bits::category(field),
        "doc": summary(&isa[field.doc]),
        "value": value.index(),
        "signed": matches!(field.kind, FieldKind::Signed | FieldKind::Relative),
        "names": names,
        "prefix": prefix,
    })
}

/// The operation, the width, the operands, and a constant if it has one.
fn node_entry(terms: &Builder, term: Term) -> Value {
    let (node, mut operands) = (terms.node(term), Vec::new());
    node.for_each_operand(|operand| operands.push(operand.index()));
    let (op, constant) = match node {
        Node::Const(value) => ("Const".to_owned(), value),
        Node::Var(_) => ("Word".to_owned(), 0),
        Node::Unary(op, _) => (format!("{op:?}"), 0),
        Node::Binary(op, ..) => (format!("{op:?}"), 0),
        Node::Slice(_, low) => ("Slice".to_owned(), low.into()),
        Node::SignExtend(_) => ("SignExtend".to_owned(), 0),
        Node::Select(..) => ("Select".to_owned(), 0),
        _ => unreachable!("{node:?} in a form's rules"),
    };
    json!([op, terms.width(term), operands, constant.to_string()])
}
