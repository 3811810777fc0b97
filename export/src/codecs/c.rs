//! A header for C99 and C++.

use heck::ToShoutySnakeCase;
use sassure_lang::ir::Node;
use sassure_lang::{FieldKind, Isa};

use super::{Tables, is_signed, listed, start};
use crate::c::{Helpers, bare};
use crate::text::{Namer, c_string, comment, emit, filled, summary};

pub fn c(isa: &Isa) -> Result<String, String> {
    let tables = Tables::new(isa)?;
    let prefix = Namer::new("").fresh(&isa.name.to_lowercase(), 'i');
    let (upper, mut names) = (prefix.to_uppercase(), Namer::new("H FORMS MOST_FIELDS SLOTS"));
    let mut constant = |name: &str| format!("{upper}_{}", names.fresh(&name.to_shouty_snake_case(), 'N'));
    let (mut forms, mut values) = (String::new(), String::new());
    for form in &isa.forms {
        let fields = listed(form.fields.iter().map(|field| &field.name));
        emit!(
            forms,
            "  /* {} Fields: {}. */\n  {},",
            summary(&isa[isa[form.instr].doc]),
            comment(&fields),
            constant(&form.name)
        );
    }
    for wired in isa.files.iter().filter_map(|file| file.wired.as_ref()) {
        emit!(values, "#define {} {}u", constant(&wired.name), wired.number);
    }
    for own in tables.enums.iter().map(|&id| &isa[id]) {
        emit!(values, "\n/* {} */", comment(&format!("{}. {}", own.name, summary(&isa[own.doc]))));
        own.variants.iter().for_each(|variant| {
            emit!(
                values,
                "#define {} {}u",
                constant(&format!("{} {}", own.name, variant.name)),
                variant.value
            )
        });
    }
    let lengths = isa.lengths.iter().map(|length| {
        format!("{{ {}, {}, {} }}", word(length.when.mask), word(length.when.value), length.bits)
    });
    let bundle = isa.bundle.map(|bundle| {
        let [slots, bits] = [bundle.slots, bundle.control_bits].map(|number| number.to_string());
        filled(
            include_str!("bundle.h.in"),
            &[("p", &prefix), ("P", &upper), ("SLOTS", &slots), ("CONTROL_BITS", &bits)],
        )
    });
    let holes = [
        ("p", &*prefix),
        ("P", &upper),
        ("ISA", &comment(&isa.name)),
        ("VERSION", crate::VERSION),
        ("MOST_FIELDS", &tables.most_fields().to_string()),
        ("FORMS", &forms),
        ("VALUES", &values),
        ("LENGTHS", &listed(lengths)),
        ("KEY", &word(tables.key)),
        ("TABLES", &(conditions(&tables, &prefix)? + &arrays(&tables, &prefix))),
        ("BUNDLE", &bundle.unwrap_or_default()),
    ];
    Ok(filled(include_str!("engine.h.in"), &holes))
}

fn word(bits: u128) -> String {
    format!("{{ {:#x}u, {:#x}u }}", bits as u64, bits >> 64)
}

fn conditions(tables: &Tables, prefix: &str) -> Result<String, String> {
    let (mut helpers, mut text) = (Helpers::new(&format!("{prefix}_")), String::new());
    for (number, terms) in tables.conditions.iter().enumerate() {
        emit!(
            text,
            "static inline int {prefix}_condition{number}(const uint64_t *values, const uint64_t *at) {{\n  (void)values, (void)at;"
        );
        let mut names: Vec<String> = Vec::new();
        for term in terms.iter() {
            let (node, width) = (terms.node(term), terms.width(term));
            let value = match node {
                Node::Var(nth) => {
                    let value = helpers.converted(&format!("values[at[{nth}]]"), 64, width);
                    helpers.masked(value, width)
                }
                _ => helpers.expression(terms, term, |operand| names[operand.index()].clone())?,
            };
            if matches!(node, Node::Const(_)) {
                names.push(value);
            } else {
                names.push(format!("t{}", term.index()));
                emit!(text, "  {} t{} = {};", helpers.kind(width), term.index(), bare(&value));
            }
        }
        emit!(text, "  return {} != 0;\n}}", names[terms.len() - 1]);
    }
    Ok(helpers.definitions() + &text)
}

/// Lists lie end to end in one array, and each table ends with an entry of zeros, since C has no empty one.
fn arrays(tables: &Tables, p: &str) -> String {
    let (mut text, mut numbers) = (String::new(), Vec::new());
    let mut list = |items: &mut dyn Iterator<Item = u64>| {
        let first = numbers.len();
        numbers.extend(items.map(|item| format!("{item}u")));
        format!("{{ {first}, {} }}", numbers.len() - first)
    };
    emit!(text, "static const {p}_layout {p}_layouts[] = {{");
    for entry in &tables.forms {
        let patterns =
            listed([entry.fixed.mask, entry.fixed.value, entry.ignored.mask, entry.ignored.value].map(word));
        let lists = listed(
            [&entry.fields, &entry.rules].map(|places| list(&mut places.iter().map(|&place| place as u64))),
        );
        emit!(
            text,
            "  {{ {}, {}, {patterns}, {lists} }},",
            c_string(&entry.form.name),
            tables.isa.word_width(entry.form)
        );
    }
    emit!(text, "}};\nstatic const {p}_field {p}_fields[] = {{");
    for field in &tables.fields {
        let pieces = list(
            &mut field
                .pieces
                .iter()
                .flat_map(|piece| [piece.low, piece.width, piece.inverted.into()])
                .map(u64::from),
        );
        let variants = if let FieldKind::Enum(id) = field.kind { &tables.isa[id].variants[..] } else { &[] };
        let values = list(&mut variants.iter().map(|variant| variant.value));
        emit!(
            text,
            "  {{ {}, {pieces}, {}, {}, {values}, {:#x}u }},",
            c_string(&field.name),
            field.shift,
            u8::from(is_signed(field)),
            start(field)
        );
    }
    emit!(text, "  {{ 0, {{ 0, 0 }}, 0, 0, {{ 0, 0 }}, 0 }}\n}};\nstatic const {p}_rule {p}_rules[] = {{");
    for rule in &tables.rules {
        let fields = list(&mut rule.fields.iter().map(|&place| place as u64));
        emit!(
            text,
            "  {{ {p}_condition{}, {fields}, {}, {} }},",
            rule.condition,
            u8::from(rule.defines),
            c_string(rule.message)
        );
    }
    emit!(text, "  {{ 0, {{ 0, 0 }}, 0, 0 }}\n}};");
    emit!(
        text,
        "static const uint32_t {p}_by_key[] = {{ {} }};",
        listed(tables.by_key.iter().map(|id| id.0))
    );
    emit!(text, "static const uint64_t {p}_lists[] = {{");
    numbers.chunks(24).for_each(|line| emit!(text, "  {},", listed(line)));
    text + "  0\n};\n"
}
