//! A form's fingerprint: all that decides its bits, text and behaviour, and none of its prose or its place.

use sassure_lang::ir::{Action, Behaviour};
use sassure_lang::{EnumId, FieldKind, FileId, Form, Isa, Syntax};
use serde::Serialize;

struct Digest<'a>(blake3::Hasher, &'a Isa);

pub fn of_form(isa: &Isa, form: &Form) -> String {
    let mut digest = Digest(blake3::Hasher::new(), isa);
    digest.add((form.length, &form.fixed, &form.ignored, &form.terms, &form.registers));
    for rules in [&form.constraints, &form.legality] {
        digest.add(Vec::from_iter(rules.iter().map(|rule| rule.holds)));
    }
    for field in &form.fields {
        digest.add((field.width, &field.pieces, field.shift, field.default, field.role));
        match field.kind {
            FieldKind::Enum(id) => digest.variants(id),
            FieldKind::Register(file) => digest.file(file),
            kind => digest.add(kind),
        }
    }
    for spelling in &form.spellings {
        digest.add(spelling.when);
        digest.syntax(&spelling.syntax);
    }
    for case in form.cases.iter() {
        digest.add(&case.pins);
        digest.behaviour(&case.behaviour);
    }
    digest.0.finalize().to_hex()[..10].to_owned()
}

impl Digest<'_> {
    fn add(&mut self, value: impl Serialize) {
        self.0.update(&postcard::to_stdvec(&value).expect("plain data can be serialised"));
    }

    fn variants(&mut self, id: EnumId) {
        self.add(Vec::from_iter(
            self.1[id].variants.iter().map(|variant| (variant.value, &variant.spelling)),
        ));
    }

    fn file(&mut self, id: FileId) {
        let file = &self.1[id];
        self.add((&file.prefix, file.width, file.per_warp, &file.wired));
    }

    fn syntax(&mut self, syntax: &[Syntax]) {
        self.add(syntax.len());
        for part in syntax {
            match part {
                Syntax::Part(_, _, inner) => self.syntax(inner),
                Syntax::Flag(field, inner) => {
                    self.add(field);
                    self.syntax(inner);
                }
                Syntax::Optional(fields, inner) => {
                    self.add(fields);
                    self.syntax(inner);
                }
                Syntax::If(test, then, otherwise) => {
                    self.add(test);
                    self.syntax(then);
                    self.syntax(otherwise);
                }
                Syntax::Literal(_) | Syntax::Field(..) | Syntax::Derived(_) => self.add(part),
            }
        }
    }

    fn behaviour(&mut self, behaviour: &Behaviour) {
        self.add((&behaviour.terms, behaviour.guard, behaviour.atomic));
        for effect in &behaviour.effects {
            match effect.action {
                Action::Inferred(_) => {}
                Action::Unknown(_) | Action::Unmatched(_) => self.add(effect.when),
                _ => self.add(effect),
            }
        }
    }
}
