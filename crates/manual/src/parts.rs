//! A form's operands and modifiers, as its syntax shows them.

use sassure_codec::is_word_char;
use sassure_lang::{Field, FieldKind, Form, InstrId, Isa, Prose, Role, Syntax, Variant};

/// A switch with more texts than this ends in an ellipsis.
const MAX_TEXTS: usize = 4;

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
    /// One of the values of an enum.
    Choice(&'a [Variant]),
}

impl Part<'_> {
    /// Each text that it can add to an instruction.
    pub fn spellings(&self) -> Vec<&str> {
        match &self.kind {
            Kind::Operand => Vec::new(),
            Kind::Switch(text) => text.split(" / ").collect(),
            Kind::Choice(variants) => variants
                .iter()
                .map(|variant| &*variant.spelling)
                .filter(|text| !text.is_empty())
                .collect(),
        }
    }
}

/// The parts of a form, in the order of the text. The guard comes first.
pub fn parts<'a>(isa: &'a Isa, form: &'a Form) -> Vec<Part<'a>> {
    let mut collector = Collector {
        isa,
        form,
        parts: Vec::new(),
    };
    collector.walk(plain_syntax(form), None);
    collector.parts
}

/// The parts of all the forms of an instruction, each once.
pub fn distinct_parts(isa: &Isa, id: InstrId) -> Vec<Part<'_>> {
    let mut distinct = Vec::new();
    for form in &isa.forms[isa[id].forms.clone()] {
        for part in parts(isa, form) {
            if !distinct.contains(&part) {
                distinct.push(part);
            }
        }
    }
    distinct
}

/// The mnemonic and the kind of each operand, optional ones too: `ULEA_UR_UP_UR_UR_I`.
pub fn operand_key(isa: &Isa, form: &Form) -> String {
    let mnemonic = &isa[form.instr].name;
    let is_mnemonic = |piece: &Syntax| matches!(piece, Syntax::Literal(text) if text == mnemonic);
    let after_mnemonic = plain_syntax(form).splitn(2, is_mnemonic).nth(1);
    let outline = outline(isa, form, after_mnemonic.unwrap_or_default());
    // What comes before the first space is modifiers.
    let operands = outline.split([' ', ',']).skip(1);
    let mut words = vec![mnemonic.as_str()];
    words.extend(operands.filter(|operand| !operand.is_empty()));
    words.join("_")
}

fn plain_syntax(form: &Form) -> &[Syntax] {
    form.spellings
        .last()
        .map_or(&[], |spelling| &spelling.syntax)
}

struct Collector<'a> {
    isa: &'a Isa,
    form: &'a Form,
    parts: Vec<Part<'a>>,
}

impl<'a> Collector<'a> {
    /// `inside` is the operand that the syntax belongs to.
    fn walk(&mut self, syntax: &'a [Syntax], inside: Option<&'a str>) {
        for piece in syntax {
            match piece {
                Syntax::Part(name, doc, inner) => self.add(name, *doc, inner, inside),
                Syntax::Field(field, _) | Syntax::Flag(field, _) => {
                    // The spec gave this one no prose, so the syntax does not name it.
                    let field = &self.form.fields[*field];
                    if matches!(field.kind, FieldKind::Flag | FieldKind::Enum(_)) {
                        self.add(&field.name, field.doc, std::slice::from_ref(piece), inside);
                    }
                }
                Syntax::Optional(_, inner) => self.walk(inner, inside),
                Syntax::If(_, then, otherwise) => {
                    self.walk(then, inside);
                    self.walk(otherwise, inside);
                }
                Syntax::Literal(_) | Syntax::Derived(_) => {}
            }
        }
    }

    fn add(&mut self, name: &'a str, doc: Prose, syntax: &'a [Syntax], inside: Option<&'a str>) {
        let kind = self.kind(syntax);
        let is_operand = kind == Kind::Operand;
        let part = Part {
            name,
            doc,
            kind,
            inside,
        };
        if !self.parts.contains(&part) {
            self.parts.push(part);
        }
        if is_operand {
            self.walk(syntax, inside.or(Some(name)));
        }
    }

    fn kind(&self, syntax: &[Syntax]) -> Kind<'a> {
        match syntax {
            [Syntax::Field(field, _)]
                if let FieldKind::Enum(id) = self.form.fields[*field].kind =>
            {
                Kind::Choice(&self.isa[id].variants)
            }
            [Syntax::Flag(_, text)] => Kind::Switch(literals(text).join(" / ")),
            _ if !has_fields(syntax) => Kind::Switch(literals(syntax).join(" / ")),
            _ => Kind::Operand,
        }
    }
}

fn has_fields(syntax: &[Syntax]) -> bool {
    let mut has_fields = false;
    Syntax::visit_fields(syntax, &mut |_| has_fields = true);
    has_fields
}

/// The texts that syntax with no fields can print, but for the empty one.
fn literals(syntax: &[Syntax]) -> Vec<String> {
    let mut texts = vec![String::new()];
    for piece in syntax {
        let endings = match piece {
            Syntax::Literal(text) => vec![text.clone()],
            Syntax::If(_, then, otherwise) => [literals(then), literals(otherwise)].concat(),
            Syntax::Part(_, _, inner) => literals(inner),
            _ => Vec::new(),
        };
        if !endings.is_empty() {
            texts = texts
                .iter()
                .flat_map(|start| endings.iter().map(move |end| format!("{start}{end}")))
                .take(MAX_TEXTS + 1)
                .collect();
        }
    }
    texts.retain(|text| !text.is_empty());
    if texts.len() > MAX_TEXTS {
        texts[MAX_TEXTS] = "…".to_owned();
    }
    texts
}

/// The text of the syntax with no modifiers, and with the kind of each field for its value.
fn outline(isa: &Isa, form: &Form, syntax: &[Syntax]) -> String {
    let mut text = String::new();
    for piece in syntax {
        match piece {
            Syntax::Literal(literal) if literal.starts_with('.') && !literal.contains(' ') => {
                // What follows a modifier is kept, as the sign in `.64+` is.
                let is_modifier = |c| is_word_char(c) || c == '.' || c == ':';
                text += literal.trim_start_matches(is_modifier);
            }
            Syntax::Literal(literal) => text += literal,
            Syntax::Flag(..) | Syntax::Derived(_) => {}
            Syntax::Field(field, _) => text += operand_kind(isa, &form.fields[*field]),
            Syntax::Optional(_, inner) | Syntax::Part(_, _, inner) => {
                text += &outline(isa, form, inner)
            }
            Syntax::If(_, then, otherwise) => {
                // A branch with no field spells one special value, so the other says more.
                let rank = |branch| {
                    let outline = outline(isa, form, branch);
                    let has_operand = has_fields(branch) && !outline.is_empty();
                    (has_operand, outline.len(), outline)
                };
                let by_rank =
                    |&(has_operand, length, _): &(bool, usize, String)| (has_operand, length);
                text += &std::cmp::max_by_key(rank(then), rank(otherwise), by_rank).2;
            }
        }
    }
    text
}

/// What an operand key calls a field. It is empty for a modifier.
fn operand_kind<'a>(isa: &'a Isa, field: &Field) -> &'a str {
    let is_word =
        |variant: &Variant| variant.spelling.len() > 1 && !variant.spelling.starts_with('.');
    match field.kind {
        _ if field.role == Role::Control => "",
        FieldKind::Register(file) => isa[file].prefix.as_deref().unwrap_or_default(),
        FieldKind::Enum(id) if isa[id].variants.iter().all(is_word) => &isa[id].name,
        FieldKind::Enum(_) => "",
        FieldKind::Float(_) => "FI",
        _ => "I",
    }
}
