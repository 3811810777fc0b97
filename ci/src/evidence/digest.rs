//! Digests of forms and ISAs: BLAKE3 over the postcard form of all that decides bits, text and
//! behaviour, and of no prose or places.
//!
//! Users' ledgers, journals and shards store them, so what is hashed, and in which order, is fixed.

use sassure_lang::ir::{Action, Behaviour};
use sassure_lang::{Case, EnumId, Field, FieldKind, FileId, Form, FormId, Isa, Syntax, Theorem};
use serde::Serialize;

const FORM_DIGITS: usize = 10;
const ISA_DIGITS: usize = 16;

/// The digest of one form.
pub fn of_form(isa: &Isa, form: &Form) -> String {
    let mut digest = Digest::new(isa);
    digest.add((
        form.length,
        &form.fixed,
        &form.ignored,
        &form.terms,
        &form.registers,
    ));
    for rules in [&form.constraints, &form.legality] {
        digest.add_list(rules.iter().map(|rule| rule.holds));
    }
    for field in &form.fields {
        digest.add_field(field);
    }
    for spelling in &form.spellings {
        digest.add(spelling.when);
        digest.add_syntax(&spelling.syntax);
    }
    for case in form.cases.iter() {
        digest.add_case(case);
    }
    digest.hasher.finalize().to_hex()[..FORM_DIGITS].to_owned()
}

/// The digest of all that a run of code with these forms rests on.
pub fn of_machine(isa: &Isa, forms: impl IntoIterator<Item = FormId>) -> String {
    let mut digest = Digest::new(isa);
    digest.add((&isa.name, &isa.lengths, isa.bundle));
    for (index, file) in isa.files.iter().enumerate() {
        digest.add((file.number_width, file.per_group));
        digest.add_file(FileId(index));
    }
    if let Some(start) = isa.launch.as_ref().and_then(|launch| launch.start.as_ref()) {
        digest.add_behaviour(start);
    }
    digest.add(isa.launch.as_ref().map(|launch| &launch.windows));
    for (name, behaviour) in &isa.externs {
        digest.add(name);
        digest.add_behaviour(behaviour);
    }
    for form in forms {
        digest.add((&isa[form].name, of_form(isa, &isa[form])));
    }
    digest.hasher.finalize().to_hex()[..ISA_DIGITS].to_owned()
}

/// The digest of all that a proof about these ISAs, or a test of them, rests on.
pub fn of_isas<'a>(isas: impl IntoIterator<Item = &'a Isa>) -> String {
    let mut hasher = blake3::Hasher::new();
    for isa in isas {
        hasher.update(of_isa(isa).as_bytes());
    }
    hasher.finalize().to_hex()[..ISA_DIGITS].to_owned()
}

fn of_isa(isa: &Isa) -> blake3::Hash {
    let mut digest = Digest::new(isa);
    digest.add((of_machine(isa, isa.form_ids()), &isa.roles));
    let launch = isa.launch.as_ref();
    digest.add(launch.map(|launch| (launch.parameters, &launch.terms, &launch.constants)));
    for form in &isa.forms {
        digest.add_list(form.fields.iter().map(|field| field.assumed));
        for case in form.spellings.iter().flat_map(|spelling| &spelling.cases) {
            digest.add_case(case);
        }
        // `of_form` does not tell a gap that is declared from a missing arm.
        for effect in form.cases.iter().flat_map(|case| &case.behaviour.effects) {
            digest.add(matches!(effect.action, Action::Unmatched(_)));
        }
    }
    for theorem in &isa.theorems {
        digest.add_theorem(theorem);
    }
    digest.hasher.finalize()
}

struct Digest<'a> {
    hasher: blake3::Hasher,
    isa: &'a Isa,
}

impl<'a> Digest<'a> {
    fn new(isa: &'a Isa) -> Self {
        Digest {
            hasher: blake3::Hasher::new(),
            isa,
        }
    }

    fn add(&mut self, value: impl Serialize) {
        let bytes = postcard::to_stdvec(&value).expect("plain data can be serialised");
        self.hasher.update(&bytes);
    }

    fn add_list(&mut self, values: impl Iterator<Item = impl Serialize>) {
        self.add(values.collect::<Vec<_>>());
    }

    fn add_field(&mut self, field: &Field) {
        self.add((
            field.width,
            &field.pieces,
            field.shift,
            field.default,
            field.role,
        ));
        // What most ISAs lack adds nothing, so that their stored digests hold.
        if let Some(base) = field.base {
            self.add(("base", base));
        }
        match field.kind {
            FieldKind::Enum(id) => self.add_variants(id),
            FieldKind::Register(file) => self.add_file(file),
            kind => self.add(kind),
        }
    }

    fn add_variants(&mut self, id: EnumId) {
        let variants = &self.isa[id].variants;
        self.add_list(
            variants
                .iter()
                .map(|variant| (variant.value, &variant.spelling)),
        );
    }

    fn add_file(&mut self, id: FileId) {
        let file = &self.isa[id];
        self.add((&file.prefix, file.width, file.per_warp, &file.wired));
        if !file.aliases.is_empty() {
            self.add(&file.aliases);
        }
    }

    fn add_syntax(&mut self, syntax: &[Syntax]) {
        self.add(syntax.len());
        for part in syntax {
            match part {
                Syntax::Part(_, _, inner) => self.add_syntax(inner),
                Syntax::Flag(field, inner) => {
                    self.add(field);
                    self.add_syntax(inner);
                }
                Syntax::Optional(fields, inner) => {
                    self.add(fields);
                    self.add_syntax(inner);
                }
                Syntax::If(test, then, otherwise) => {
                    self.add(test);
                    self.add_syntax(then);
                    self.add_syntax(otherwise);
                }
                Syntax::Literal(_) | Syntax::Field(..) | Syntax::Derived(_) => self.add(part),
            }
        }
    }

    fn add_case(&mut self, case: &Case) {
        self.add(&case.pins);
        self.add_behaviour(&case.behaviour);
    }

    fn add_behaviour(&mut self, behaviour: &Behaviour) {
        self.add((&behaviour.terms, behaviour.guard, behaviour.atomic));
        for effect in &behaviour.effects {
            match effect.action {
                Action::Inferred(_) | Action::Published(_) => {}
                Action::Unknown(_) | Action::Unmatched(_) => self.add(effect.when),
                _ => self.add(effect),
            }
        }
    }

    fn add_theorem(&mut self, theorem: &Theorem) {
        self.add((
            &theorem.name,
            &theorem.terms,
            theorem.requires,
            theorem.ensures,
        ));
        self.add_list(
            theorem
                .parameters
                .iter()
                .map(|field| (&field.name, field.kind, field.width)),
        );
        self.add_list(theorem.code.iter().map(|line| line.excerpt()));
    }
}
