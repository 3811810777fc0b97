//! A `no_std` module with a struct for each form.

use heck::{ToSnakeCase, ToUpperCamelCase};
use sassure_lang::ir::{BinaryOp, Node, Term, Terms, UnaryOp, mask};
use sassure_lang::{Field, FieldKind, Isa, Role};

use super::{Tables, is_signed, listed, start};
use crate::text::{Namer, comment, emit, filled, summary};

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final fn for gen if impl in \
    let loop macro match mod move mut override priv pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield residue";
const ENGINE_TYPES: &str = "Self Error Form Instruction Raw Value Layout Field Rule Option Result Some None Ok Err Default From Into Clone Copy \
    PartialEq Eq Sized Iterator";

pub fn rust(isa: &Isa) -> Result<String, String> {
    let (tables, mut names, mut types) = (Tables::new(isa)?, Namer::new(ENGINE_TYPES), String::new());
    let files =
        Vec::from_iter(isa.files.iter().map(|file| names.fresh(&file.name.to_upper_camel_case(), 'R')));
    for (file, name) in isa.files.iter().zip(&files).filter(|(file, _)| file.prefix.is_some()) {
        let wired = file.wired.iter().map(|wired| {
            format!(", {} = {}", Namer::new("").fresh(&wired.name.to_uppercase(), 'R'), wired.number)
        });
        emit!(
            types,
            "register! {{\n    /// {}\n    {name}({}){}\n}}",
            summary(&isa[file.doc]),
            integer('u', file.number_width),
            String::from_iter(wired)
        );
    }
    let enums =
        Vec::from_iter(tables.enums.iter().map(|&id| names.fresh(&isa[id].name.to_upper_camel_case(), 'E')));
    for (&id, name) in tables.enums.iter().zip(&enums) {
        let mut own = Namer::new("Self");
        emit!(types, "choice! {{\n    /// {}\n    {name} {{", summary(&isa[isa[id].doc]));
        for variant in
            isa[id].variants.iter().filter(|variant| isa[id].variant(variant.value) == Some(variant))
        {
            let name = own.fresh(&variant.name.to_upper_camel_case(), 'V');
            emit!(types, "        /// {}\n        {name} = {},", summary(&isa[variant.doc]), variant.value);
        }
        emit!(types, "    }}\n}}");
    }
    let kind = |field: &Field| match field.kind {
        FieldKind::Flag | FieldKind::Unsigned if field.width == 1 => "bool".to_owned(),
        FieldKind::Enum(id) => enums[tables.enums.get_index_of(&id).unwrap_or_default()].clone(),
        FieldKind::Register(file) if isa[file].prefix.is_some() => files[file.0].clone(),
        _ => integer(if is_signed(field) { 'i' } else { 'u' }, field.width),
    };
    // One macro call for them all would take a minute to expand.
    let mut all = String::new();
    for (number, form) in isa.forms.iter().enumerate() {
        let (name, mut own, mut places) =
            (names.fresh(&form.name.to_upper_camel_case(), 'I'), Namer::new(""), String::new());
        emit!(types, "\n/// `{}`: {}", comment(&form.name), summary(&isa[isa[form.instr].doc]));
        emit!(types, "#[derive(Clone, Copy)]\npub struct {name} {{");
        for (place, field) in form.fields.iter().enumerate() {
            if field.role != Role::Control && !isa[field.doc].is_empty() {
                emit!(types, "    /// {}", summary(&isa[field.doc]));
            }
            let plain = field.name.to_snake_case();
            let ending = if KEYWORDS.split_whitespace().any(|word| word == plain) { "_" } else { "" };
            let member = own.fresh(&(plain + ending), 'f');
            emit!(types, "    pub {member}: {},", kind(field));
            places += &format!(" {place} {member}");
        }
        emit!(types, "    pub residue: u128,\n}}\nform!({number} {name}:{places});");
        emit!(all, "    {number} {name}");
    }
    emit!(types, "\ninstructions! {{\n{all}}}");
    let lengths = isa
        .lengths
        .iter()
        .map(|length| format!("({:#x}, {:#x}, {})", length.when.mask, length.when.value, length.bits));
    let bundle = isa.bundle.map(|bundle| {
        filled(
            include_str!("bundle.rs.in"),
            &[("SLOTS", &bundle.slots.to_string()), ("CONTROL_BITS", &bundle.control_bits.to_string())],
        )
    });
    let holes = [
        ("ISA", &*comment(&isa.name)),
        ("VERSION", crate::VERSION),
        ("MOST_FIELDS", &tables.most_fields().to_string()),
        ("LENGTHS", &listed(lengths)),
        ("KEY", &format!("{:#x}", tables.key)),
        ("BUNDLE", &bundle.unwrap_or_default()),
        ("TYPES", &types),
        ("TABLES", &statics(&tables)),
    ];
    Ok(filled(include_str!("engine.rs.in"), &holes))
}

fn integer(letter: char, width: u32) -> String {
    format!("{letter}{}", width.next_power_of_two().max(8))
}

fn statics(tables: &Tables) -> String {
    let mut text = String::new();
    emit!(text, "    pub static BY_KEY: &[usize] = &[{}];", listed(tables.by_key.iter().map(|id| id.0)));
    emit!(text, "    pub static LAYOUTS: &[Layout] = &[");
    for entry in &tables.forms {
        let (fixed, ignored) = (entry.fixed, entry.ignored);
        emit!(
            text,
            "        Layout {{ name: {:?}, width: {}, fixed: ({:#x}, {:#x}), ignored: ({:#x}, {:#x}), fields: &[{}], rules: &[{}] }},",
            entry.form.name,
            tables.isa.word_width(entry.form),
            fixed.mask,
            fixed.value,
            ignored.mask,
            ignored.value,
            listed(&entry.fields),
            listed(&entry.rules)
        );
    }
    emit!(text, "    ];\n    pub static FIELDS: &[Field] = &[");
    for field in &tables.fields {
        let pieces = listed(
            field.pieces.iter().map(|piece| format!("({}, {}, {})", piece.low, piece.width, piece.inverted)),
        );
        let values = if let FieldKind::Enum(id) = field.kind {
            listed(tables.isa[id].variants.iter().map(|variant| variant.value))
        } else {
            String::new()
        };
        let (name, shift, signed) = (&field.name, field.shift, is_signed(field));
        emit!(
            text,
            "        Field {{ name: {name:?}, pieces: &[{pieces}], shift: {shift}, is_signed: {signed}, values: &[{values}], start: {:#x} }},",
            start(field)
        );
    }
    emit!(text, "    ];\n    pub static RULES: &[Rule] = &[");
    for rule in &tables.rules {
        let (condition, defines, message) = (rule.condition, rule.defines, rule.message);
        emit!(
            text,
            "        Rule {{ holds: condition{condition}, fields: &[{}], defines: {defines}, message: {message:?} }},",
            listed(&rule.fields)
        );
    }
    emit!(text, "    ];");
    for (number, terms) in tables.conditions.iter().enumerate() {
        emit!(text, "    fn condition{number}(_field: &dyn Fn(usize) -> u128) -> bool {{");
        terms.iter().for_each(|term| {
            emit!(text, "        let t{}: u128 = {};", term.index(), expression(terms, term))
        });
        emit!(text, "        t{} != 0\n    }}", terms.len() - 1);
    }
    text
}

fn expression(terms: &Terms, term: Term) -> String {
    let (width, name) = (terms.width(term), |term: Term| format!("t{}", term.index()));
    let signed = |term: Term| format!("super::signed({}, {})", name(term), terms.width(term));
    let wide = match terms.node(term) {
        Node::Const(value) => return format!("{value:#x}"),
        Node::Var(nth) => format!("_field({nth})"),
        Node::Unary(UnaryOp::Not, a) => format!("!{}", name(a)),
        Node::Unary(UnaryOp::Negate, a) => format!("{}.wrapping_neg()", name(a)),
        Node::Unary(UnaryOp::CountOnes, a) => format!("u128::from({}.count_ones())", name(a)),
        Node::Unary(UnaryOp::LeadingZeros, a) => {
            format!("u128::from({}.leading_zeros() - {})", name(a), 128 - width)
        }
        Node::Unary(UnaryOp::Reverse, a) => format!("{}.reverse_bits() >> {}", name(a), 128 - width),
        Node::Slice(a, low) => format!("{} >> {low}", name(a)),
        Node::SignExtend(a) => format!("{} as u128", signed(a)),
        Node::Select(test, a, b) => {
            return format!("if {} != 0 {{ {} }} else {{ {} }}", name(test), name(a), name(b));
        }
        Node::Binary(op, first, second) => {
            let (a, b) = (name(first), name(second));
            match op {
                BinaryOp::Add => format!("{a}.wrapping_add({b})"),
                BinaryOp::Subtract => format!("{a}.wrapping_sub({b})"),
                BinaryOp::Multiply => format!("{a}.wrapping_mul({b})"),
                BinaryOp::Divide => format!("{a}.checked_div({b}).unwrap_or(u128::MAX)"),
                BinaryOp::Remainder => return format!("{a}.checked_rem({b}).unwrap_or({a})"),
                BinaryOp::And => return format!("{a} & {b}"),
                BinaryOp::Or => return format!("{a} | {b}"),
                BinaryOp::Xor => return format!("{a} ^ {b}"),
                BinaryOp::ShiftLeft => format!("{a}.checked_shl({b}.min(128) as u32).unwrap_or(0)"),
                BinaryOp::ShiftRight => return format!("{a}.checked_shr({b}.min(128) as u32).unwrap_or(0)"),
                BinaryOp::ShiftRightSigned => format!("({} >> {b}.min(127)) as u128", signed(first)),
                BinaryOp::Equal => return format!("u128::from({a} == {b})"),
                BinaryOp::Less => return format!("u128::from({a} < {b})"),
                BinaryOp::LessSigned => return format!("u128::from({} < {})", signed(first), signed(second)),
                BinaryOp::Concat => return format!("{a} << {} | {b}", terms.width(second)),
            }
        }
        other => unreachable!("{other:?} in a rule, which depends on fields alone"),
    };
    format!("({wide}) & {:#x}", mask(width))
}
