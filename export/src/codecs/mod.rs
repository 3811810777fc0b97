//! Stand-alone encoders and decoders. Each is a small engine, copied from a template, and the ISA's tables.

mod c;
mod rust;

pub use c::c;
use indexmap::IndexSet;
pub use rust::rust;
use sassure_lang::ir::{Builder, Node, Terms};
use sassure_lang::{EnumId, Field, FieldKind, Form, FormId, Isa, Pattern, Rule};

/// What forms share is there once, and they refer to it by its place.
struct Tables<'i> {
    isa: &'i Isa,
    fields: IndexSet<Field>,
    /// Each is a condition, in its last term, on variables that count from 0.
    conditions: IndexSet<Terms>,
    rules: IndexSet<Check<'i>>,
    enums: IndexSet<EnumId>,
    forms: Vec<Entry<'i>>,
    /// The bits that every form fixes, and the forms in the order of their values there.
    key: u128,
    by_key: Vec<FormId>,
}

#[derive(PartialEq, Eq, Hash)]
struct Check<'i> {
    condition: usize,
    /// By variable, the form's field.
    fields: Vec<usize>,
    message: &'i str,
    /// If not, a word that breaks it still decodes.
    defines: bool,
}

struct Entry<'i> {
    form: &'i Form,
    fixed: Pattern,
    ignored: Pattern,
    fields: Vec<usize>,
    rules: Vec<usize>,
}

impl<'i> Tables<'i> {
    fn new(isa: &'i Isa) -> Result<Tables<'i>, String> {
        if !isa.is_encoded() || isa.forms.is_empty() {
            return Err(format!("{} has no binary encoding", isa.name));
        }
        let fixed = |id: &FormId| Pattern::union(&isa[*id].fixed);
        let key = isa.form_ids().fold(u128::MAX, |key, id| key & fixed(&id).mask);
        let mut by_key = Vec::from_iter(isa.form_ids());
        by_key.sort_by_key(|id| fixed(id).value & key);
        let (fields, conditions, rules, enums) = Default::default();
        let mut tables = Tables { isa, fields, conditions, rules, enums, forms: Vec::new(), key, by_key };
        for form in &isa.forms {
            let rules = form
                .constraints
                .iter()
                .map(|rule| (rule, true))
                .chain(form.legality.iter().map(|rule| (rule, false)));
            let rules = rules.map(|(rule, defines)| tables.rule(form, rule, defines)).collect();
            let fields = form.fields.iter().map(|field| tables.field(field)).collect();
            tables.forms.push(Entry {
                form,
                fixed: Pattern::union(&form.fixed),
                ignored: Pattern::union(&form.ignored),
                fields,
                rules,
            });
        }
        Ok(tables)
    }

    fn field(&mut self, field: &Field) -> usize {
        if let FieldKind::Enum(id) = field.kind {
            self.enums.insert(id);
        }
        self.fields.insert_full(Field { doc: Default::default(), ..field.clone() }).0
    }

    fn rule(&mut self, form: &Form, rule: &'i Rule, defines: bool) -> usize {
        let (terms, mut builder, mut fields) =
            (form.terms.prune([rule.holds]).0, Builder::verbatim(), IndexSet::new());
        let mut moved = Vec::new();
        for term in terms.iter() {
            let node = match terms.node(term) {
                Node::Var(field) => Node::Var(fields.insert_full(field).0),
                other => other.map(|operand| moved[operand.index()]),
            };
            moved.push(builder.add(node, terms.width(term)));
        }
        let condition = self.conditions.insert_full(builder.finish().prune(moved.last().copied()).0).0;
        self.rules
            .insert_full(Check {
                condition,
                fields: fields.into_iter().collect(),
                message: &rule.message,
                defines,
            })
            .0
    }

    fn most_fields(&self) -> usize {
        self.forms.iter().map(|entry| entry.fields.len()).fold(1, usize::max)
    }
}

fn is_signed(field: &Field) -> bool {
    matches!(field.kind, FieldKind::Signed | FieldKind::Relative)
}

/// What a new instruction has in a field: the safe control, and otherwise what plain text leaves. It is extended to 64 bits.
fn start(field: &Field) -> u64 {
    let value = field.assumed.unwrap_or(field.default);
    if is_signed(field) { sassure_lang::ir::sign_extend(value.into(), field.width) as u64 } else { value }
}

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}
