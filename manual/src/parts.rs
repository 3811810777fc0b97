//! A form's operands and modifiers, as its syntax shows them.

use sassure_lang::{FieldKind, Form, Isa, Prose, Role, Syntax, Variant};

/// An operand or modifier that has a name in the spec.
#[derive(Clone, PartialEq)]
pub struct Part<'a> {
    pub name: &'a str,
    pub doc: Prose,
    pub kind: Kind<'a>,
    /// The operand that it belongs to.
    pub inside: Option<&'a str>,
}

#[derive(Clone, PartialEq)]
pub enum Kind<'a> {
    Operand,
    /// Present or absent, with this text.
    Switch(String),
    Choice(&'a [Variant]),
}

/// In the order of the text. The guard comes first.
pub fn parts<'a>(isa: &'a Isa, form: &'a Form) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    collect(isa, form, plain_syntax(form), None, &mut parts);
    parts
}

pub fn plain_syntax(form: &Form) -> &[Syntax] {
    form.spellings.last().map_or(&[], |spelling| &spelling.syntax)
}

fn collect<'a>(
    isa: &'a Isa,
    form: &'a Form,
    syntax: &'a [Syntax],
    inside: Option<&'a str>,
    parts: &mut Vec<Part<'a>>,
) {
    for piece in syntax {
        let (name, doc, inner) = match piece {
            Syntax::Part(name, doc, inner) => (name.as_str(), *doc, &inner[..]),
            // The spec gave this one no prose, so the syntax does not name it.
            Syntax::Field(field, _) | Syntax::Flag(field, _) if is_modifier(form, *field) => {
                (form.fields[*field].name.as_str(), form.fields[*field].doc, std::slice::from_ref(piece))
            }
            Syntax::Optional(_, inner) => {
                collect(isa, form, inner, inside, parts);
                continue;
            }
            Syntax::If(_, then, otherwise) => {
                [then, otherwise].into_iter().for_each(|inner| collect(isa, form, inner, inside, parts));
                continue;
            }
            _ => continue,
        };
        let mut has_fields = false;
        Syntax::visit_fields(inner, &mut |_| has_fields = true);
        let kind = match inner {
            [Syntax::Field(field, _)] if let FieldKind::Enum(id) = form.fields[*field].kind => {
                Kind::Choice(&isa[id].variants)
            }
            [Syntax::Flag(_, text)] => Kind::Switch(literals(text).join(" / ")),
            _ if !has_fields => Kind::Switch(literals(inner).join(" / ")),
            _ => Kind::Operand,
        };
        let part = Part { name, doc, kind, inside };
        let is_operand = part.kind == Kind::Operand;
        if !parts.contains(&part) {
            parts.push(part);
        }
        if is_operand {
            collect(isa, form, inner, inside.or(Some(name)), parts);
        }
    }
}

fn is_modifier(form: &Form, field: usize) -> bool {
    matches!(form.fields[field].kind, FieldKind::Flag | FieldKind::Enum(_))
}

/// The texts that a piece of syntax with no fields can print, but for the empty one.
fn literals(syntax: &[Syntax]) -> Vec<String> {
    const MOST: usize = 4;
    let mut texts = syntax.iter().fold(vec![String::new()], |starts, piece| {
        let mut ends = match piece {
            Syntax::Literal(text) => vec![text.clone()],
            Syntax::If(_, then, otherwise) => [literals(then), literals(otherwise)].concat(),
            Syntax::Part(_, _, inner) => literals(inner),
            _ => Vec::new(),
        };
        ends.extend(ends.is_empty().then(String::new));
        starts
            .iter()
            .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")))
            .take(MOST + 1)
            .collect()
    });
    texts.retain(|text| !text.is_empty());
    if texts.len() > MOST {
        texts[MOST] = "…".to_owned();
    }
    texts
}

impl Part<'_> {
    /// Each text that it can add to an instruction.
    pub fn spellings(&self) -> Vec<&str> {
        match &self.kind {
            Kind::Operand => Vec::new(),
            Kind::Switch(text) => text.split(" / ").collect(),
            Kind::Choice(variants) => {
                variants.iter().map(|variant| &*variant.spelling).filter(|text| !text.is_empty()).collect()
            }
        }
    }
}

/// The mnemonic and the kind of each operand, optional ones too: `ULEA_UR_UP_UR_UR_I`.
pub fn operand_key(isa: &Isa, form: &Form) -> String {
    let mnemonic = &isa[form.instr].name;
    let after = plain_syntax(form)
        .iter()
        .skip_while(|piece| !matches!(piece, Syntax::Literal(text) if text == mnemonic))
        .skip(1);
    let shapes: String = after.map(|piece| shape(isa, form, piece)).collect();
    let operands = shapes.split([' ', ',']).skip(1).filter(|operand| !operand.is_empty());
    std::iter::once(mnemonic.as_str()).chain(operands).collect::<Vec<_>>().join("_")
}

fn shape(isa: &Isa, form: &Form, piece: &Syntax) -> String {
    let all = |inner: &[Syntax]| inner.iter().map(|piece| shape(isa, form, piece)).collect::<String>();
    match piece {
        Syntax::Literal(text) if text.starts_with('.') && !text.contains(' ') => String::new(),
        Syntax::Literal(text) => text.clone(),
        Syntax::Flag(..) | Syntax::Derived(_) => String::new(),
        Syntax::Field(field, _) if form.fields[*field].role == Role::Control => String::new(),
        Syntax::Field(field, _) => match form.fields[*field].kind {
            FieldKind::Register(file) => isa[file].prefix.clone().unwrap_or_default(),
            FieldKind::Enum(id)
                if isa[id]
                    .variants
                    .iter()
                    .all(|variant| variant.spelling.len() > 1 && !variant.spelling.starts_with('.')) =>
            {
                isa[id].name.clone()
            }
            FieldKind::Enum(_) => String::new(),
            FieldKind::Float(_) => "FI".to_owned(),
            _ => "I".to_owned(),
        },
        Syntax::Optional(_, inner) | Syntax::Part(_, _, inner) => all(inner),
        Syntax::If(_, then, otherwise) => std::cmp::max_by_key(all(then), all(otherwise), String::len),
    }
}
