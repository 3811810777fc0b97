//! An instruction's shapes to its finished forms.

use super::Checked;
use super::behaviour::{Usage, cases};
use super::evaluator::{Context, Evaluated, Evaluator, checked};
use super::flatten::{Choices, flatten};
use super::globals::Globals;
use super::shape::{Closure, FORM, Shape};
use super::syntax::{Holes, SyntaxBuilder};
use crate::ast::{Item, Member, Word};
use crate::ir::{BinaryOp, Node, Term, Terms, UnaryOp, mask};
use crate::source::{Problem, Span};
use crate::{Direction, FieldKind, Form, Instr, InstrId, Pattern, Prose, Spelling, Syntax};

const MAX_FORMS: usize = 1024;

pub fn instr<'a>(
    globals: &Globals<'a>,
    item: &'a Item,
    template: Option<&'a Word>,
    body: &'a [Member],
    instrs: &mut Vec<Instr>,
    forms: &mut Vec<Form>,
) -> Checked<()> {
    let first = forms.len();
    let (mut choices, mut holes, mut source) = (Choices::default(), Holes::new(), Vec::new());
    for tried in 1.. {
        let shape = flatten(globals, body, &mut choices)?;
        if let Some(mut form) = describe(globals, &shape, item, template, &mut holes)? {
            form.instr = InstrId(instrs.len());
            let usage = add_behaviours(globals, &shape, &mut form)?;
            let functions = usage.called.iter().map(|name| globals.quote(globals.items[name].span));
            for text in shape.source.iter().copied().chain(functions) {
                source.extend((!source.contains(&text)).then_some(text));
            }
            forms.push(form);
        }
        if !choices.advance() {
            break;
        }
        if tried == MAX_FORMS {
            return Err(Problem::new(item.name.span, format!("this has more than {MAX_FORMS} forms"))
                .help("make the choices that leave the operands alone flags or enums"));
        }
    }
    if let Some((&span, _)) =
        holes.iter().filter(|(_, found)| !**found).min_by_key(|(span, _)| (span.file, span.start))
    {
        let message = format!("no form of `{}` has a `{}`", item.name.value, globals.sources.text(span));
        return Err(Problem::new(span, message).help("declare it, or take it out of the syntax"));
    }
    if forms.len() == first {
        return Err(Problem::new(item.name.span, "`where` rules out every form of this instruction"));
    }
    let (name, place) = (item.name.value.clone(), globals.sources.place(item.name.span));
    instrs.push(Instr { name, doc: globals.prose(item.span), place, forms: first..forms.len(), source });
    Ok(())
}

/// Everything but the behaviour. `None` if `where` rules out this combination of choices.
fn describe<'a>(
    globals: &Globals<'a>,
    shape: &Shape<'a>,
    item: &'a Item,
    template: Option<&'a Word>,
    holes: &mut Holes,
) -> Checked<Option<Form>> {
    let path = std::iter::once(&item.name.value).chain(&shape.path).map(String::as_str);
    let name = path.collect::<Vec<_>>().join("/");
    let mut form = Form { name, docs: shape.docs.clone(), fields: shape.fields.clone(), ..Form::default() };
    let mut evaluator = Evaluator::new(globals, shape, Context::Fields);
    if !checked(evaluator.add_rules(&mut form))? {
        return Ok(None);
    }
    place_bits(globals, shape, item.name.span, &mut form)?;
    for &(name, value) in &shape.assumptions {
        let field = shape.lookup(value.scope, &name.value).and_then(|entry| shape.core(entry.binding));
        let field =
            field.ok_or_else(|| Problem::new(name.span, format!("there is no field `{}`", name.value)))?;
        form.fields[field].assumed = Some(evaluator.field_constant(field, value)?);
    }
    form.spellings =
        checked(spellings(SyntaxBuilder { evaluator: &mut evaluator, holes }, &item.name, template))?;
    form.terms = evaluator.terms.finish();
    Ok(Some(form))
}

fn place_bits(globals: &Globals, shape: &Shape, instr: Span, form: &mut Form) -> Checked<()> {
    let isa = &globals.isa;
    let Some(usual) = isa.lengths.last() else {
        return shape.reach.map_or(Ok(()), |(_, span)| {
            Err(Problem::new(span, "this ISA has no words to put bits in")
                .help("declare their length: `word 32`"))
        });
    };
    let (length, span) = shape.length.unwrap_or((usual.bits, instr));
    if isa.lengths.iter().all(|known| known.bits != length) {
        return Err(Problem::new(span, format!("this ISA declares no `word {length}`")));
    }
    form.length = length;
    let width = isa.word_width(form);
    if let Some((top, span)) = shape.reach.filter(|(top, _)| *top >= width) {
        return Err(Problem::new(span, format!("bit {top} is outside the {width} bits of `{}`", form.name)));
    }
    if let Some(field) = form.fields.iter().position(|field| field.pieces.is_empty()) {
        return Err(Problem::new(shape.field_sources[field].span, "this field has no bits")
            .help("add `@ 8..16` or the like"));
    }
    (form.fixed, form.ignored) = (shape.fixed.clone(), shape.ignored.clone());
    let in_fields = form.fields.iter().fold(0, |all, field| all | field.mask());
    let free =
        mask(width) & !(in_fields | Pattern::union(&form.fixed).mask | Pattern::union(&form.ignored).mask);
    form.fixed.push(Pattern { mask: free & shape.reserved, value: 0 });
    form.ignored.extend(shape.ignores_rest.then_some(Pattern { mask: free & !shape.reserved, value: 0 }));
    Ok(())
}

fn spellings<'a>(
    mut builder: SyntaxBuilder<'a, '_, '_>,
    mnemonic: &Word,
    template: Option<&Word>,
) -> Evaluated<Vec<Spelling>> {
    let shape = builder.evaluator.shape;
    let prefix = shape.prefix.map(|text| builder.text(text)).transpose()?.unwrap_or_default();
    let suffix = shape.suffix.map(|text| builder.text(text)).transpose()?.unwrap_or_default();
    let operands = template.map(|text| builder.template(text, FORM)).transpose()?.unwrap_or_default();
    let spell = |mnemonic: &Word, operands: &[Syntax], doc, when, pins| Spelling {
        mnemonic: mnemonic.value.clone(),
        doc,
        when,
        syntax: [&prefix[..], &[Syntax::Literal(mnemonic.value.clone())], operands, &suffix].concat(),
        pins,
        cases: Vec::new(),
    };
    let mut spellings = Vec::new();
    for &(alias, scope, doc) in &shape.aliases {
        let when = builder.evaluator.condition_at(Closure { expr: &alias.when, scope })?;
        let own = alias.template.as_ref().map(|text| builder.template(text, scope)).transpose()?;
        let pins = pins(&builder.evaluator.terms, when);
        spellings.push(spell(&alias.mnemonic, own.as_ref().unwrap_or(&operands), doc, when, pins));
    }
    spellings.push(spell(
        mnemonic,
        &operands,
        Prose::default(),
        builder.evaluator.terms.boolean(true),
        Vec::new(),
    ));
    Ok(spellings)
}

/// The fields that a conjunction fixes outright.
fn pins(terms: &Terms, condition: Term) -> Vec<(usize, u64)> {
    let conjuncts = |term: &Term| {
        if let Node::Binary(BinaryOp::And, a, b) = terms.node(*term) { vec![a, b] } else { vec![] }
    };
    let mut reached = std::collections::BTreeSet::from([condition]);
    let mut pins = Vec::new();
    while let Some(term) = reached.pop_last() {
        reached.extend(conjuncts(&term));
        let (subject, value) = match terms.node(term) {
            Node::Unary(UnaryOp::Not, flag) => (flag, Some(0)),
            Node::Binary(BinaryOp::Equal, field, value) => (field, terms.as_constant(value)),
            _ => (term, Some(1)),
        };
        if let (Node::Var(field), Some(value)) = (terms.node(subject), value) {
            pins.push((field, value as u64));
        }
    }
    pins
}

fn add_behaviours<'a>(globals: &Globals<'a>, shape: &Shape<'a>, form: &mut Form) -> Checked<Usage<'a>> {
    let mut usage = Usage::default();
    if !shape.does.is_empty() {
        form.cases = cases(globals, shape, form, &shape.does, &mut usage)?.into();
        let is_unwritten = |field: &usize| {
            matches!(shape.fields[*field].kind, FieldKind::Register(_))
                && shape.field_sources[*field].direction != Direction::In
                && !usage.written.contains(field)
        };
        if let Some(field) = (0..shape.fields.len()).find(is_unwritten).filter(|_| !usage.diverged) {
            let message =
                format!("`{}` is an output, but `{}` never writes it", shape.fields[field].name, form.name);
            return Err(Problem::new(shape.field_sources[field].span, message)
                .also(shape.does[0].0.span, "its behaviour"));
        }
    }
    for (index, (alias, scope, _)) in shape.aliases.iter().enumerate() {
        let applies = form.terms.as_constant(form.spellings[index].when) != Some(0);
        if let Some(means) = alias.means.as_ref().filter(|_| applies) {
            form.spellings[index].cases =
                cases(globals, shape, form, &[(means, *scope)], &mut Usage::default())?;
        }
    }
    form.spellings.retain(|spelling| form.terms.as_constant(spelling.when) != Some(0));
    Ok(usage)
}
