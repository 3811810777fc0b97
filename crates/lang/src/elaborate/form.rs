//! Turns each shape of an instruction into a finished form: rules, bits, spellings and behaviour.

use super::behaviour::{Usage, cases};
use super::evaluator::{Context, Evaluator};
use super::flatten::{Choices, flatten};
use super::globals::Globals;
use super::quirks::quirks;
use super::shape::{Body, Shape};
use super::stop::checked;
use super::syntax::{Holes, spellings};
use crate::ast::{self, Item, Word};
use crate::form::{Direction, FieldKind, Form, Pattern};
use crate::ids::InstrId;
use crate::ir::mask;
use crate::isa::{Instr, Isa};
use crate::source::{Checked, Problem, Span};

const MAX_FORMS: usize = 1024;

/// Adds an instruction to the ISA, with a form for each combination of its choices.
pub fn add_instr<'a>(
    globals: &Globals<'a>,
    item: &'a Item,
    source: &'a ast::Instr,
    isa: &mut Isa,
) -> Checked<()> {
    let name = &item.name;
    let first_form = isa.forms.len();
    let mut choices = Choices::default();
    let mut holes = Holes::new();
    let mut quotations = Vec::new();
    for tried in 1.. {
        let shape = flatten(globals, &source.body, &mut choices)?;
        let template = source.template.as_ref();
        if let Some(mut form) = describe(globals, &shape, name, template, &mut holes)? {
            form.instr = InstrId(isa.instrs.len());
            let usage = add_behaviour(globals, &shape, &mut form)?;
            add_alias_claims(globals, &shape, &mut form)?;
            shape.check_needs_are_whole()?;
            isa.forms.push(form);

            let quote_function = |name| globals.quote(globals.items[name].span);
            let functions = usage.called.into_iter().map(quote_function);
            for text in shape.source.iter().copied().chain(functions) {
                if !quotations.contains(&text) {
                    quotations.push(text);
                }
            }
        }
        if !choices.advance() {
            break;
        }
        if tried == MAX_FORMS {
            let message = format!("this has more than {MAX_FORMS} forms");
            let help = "make the choices that leave the operands alone flags or enums";
            return Err(Problem::new(name.span, message).help(help));
        }
    }
    check_holes(globals, name, &holes)?;
    if isa.forms.len() == first_form {
        let message = "`where` rules out every form of this instruction";
        return Err(Problem::new(name.span, message));
    }
    isa.instrs.push(Instr {
        name: name.value.clone(),
        doc: globals.prose(item.span),
        place: globals.sources.place(name.span),
        forms: first_form..isa.forms.len(),
        source: quotations,
    });
    Ok(())
}

/// A hole that some forms lack prints as nothing in them, but one that all lack is a mistake.
fn check_holes(globals: &Globals, instr: &Word, holes: &Holes) -> Checked<()> {
    let unused = holes.iter().filter(|(_, is_used)| !**is_used);
    let Some((&span, _)) = unused.min_by_key(|(span, _)| (span.file, span.start)) else {
        return Ok(());
    };
    let hole = globals.sources.text(span);
    let message = format!("no form of `{}` has a `{hole}`", instr.value);
    Err(Problem::new(span, message).help("declare it, or take it out of the syntax"))
}

/// All of a form but its behaviour, or `None` if `where` rules out this combination of choices.
fn describe<'a>(
    globals: &Globals<'a>,
    shape: &Shape<'a>,
    instr: &Word,
    template: Option<&Word>,
    holes: &mut Holes,
) -> Checked<Option<Form>> {
    let mut evaluator = Evaluator::new(globals, shape, Context::Fields);
    let Some(rules) = checked(evaluator.rules())? else {
        return Ok(None);
    };
    let mut path = vec![instr.value.as_str()];
    path.extend(shape.path.iter().map(String::as_str));
    let mut form = Form {
        name: path.join("/"),
        docs: shape.docs.clone(),
        fields: shape.fields.clone(),
        constraints: rules.constraints,
        legality: rules.legality,
        registers: rules.registers,
        quirks: quirks(globals, shape)?,
        ..Form::default()
    };
    place_bits(&globals.isa, shape, instr.span, &mut form)?;
    for &(name, value) in &shape.assumptions {
        let entry = shape.lookup(value.scope, &name.value);
        let Some(field) = entry.and_then(|entry| shape.core(entry.binding)) else {
            let message = format!("there is no field `{}`", name.value);
            return Err(Problem::new(name.span, message));
        };
        form.fields[field].assumed = Some(evaluator.field_constant(field, value)?);
    }
    form.spellings = checked(spellings(&mut evaluator, holes, instr, template))?;
    form.terms = evaluator.terms.finish();
    Ok(Some(form))
}

/// Gives the form its length, and its fixed and ignored bits.
fn place_bits(isa: &Isa, shape: &Shape, instr: Span, form: &mut Form) -> Checked<()> {
    let Some(usual) = isa.lengths.last() else {
        if let Some((_, span)) = shape.highest_bit {
            let problem = Problem::new(span, "this ISA has no words to put bits in");
            return Err(problem.help("declare their length: `word 32`"));
        }
        return Ok(());
    };
    let (length, span) = shape.length.unwrap_or((usual.bits, instr));
    if isa.lengths.iter().all(|known| known.bits != length) {
        return Err(Problem::new(
            span,
            format!("this ISA declares no `word {length}`"),
        ));
    }
    form.length = length;
    let width = isa.word_width(form);
    if let Some((top, span)) = shape.highest_bit
        && top >= width
    {
        let message = format!("bit {top} is outside the {width} bits of `{}`", form.name);
        return Err(Problem::new(span, message));
    }
    if let Some(field) = form.fields.iter().position(|field| field.pieces.is_empty()) {
        let problem = Problem::new(shape.field_sources[field].span, "this field has no bits");
        return Err(problem.help("add `@ 8..16` or the like"));
    }

    let mut used = Pattern::union(&shape.fixed).mask | Pattern::union(&shape.ignored).mask;
    for field in &form.fields {
        used |= field.mask();
    }
    let free = mask(width) & !used;
    let zeros = |mask| Pattern { mask, value: 0 };
    form.fixed = shape.fixed.clone();
    form.fixed.push(zeros(free & shape.reserved));
    form.ignored = shape.ignored.clone();
    if shape.ignores_rest {
        form.ignored.push(zeros(free & !shape.reserved));
    }
    Ok(())
}

fn add_behaviour<'a>(
    globals: &Globals<'a>,
    shape: &Shape<'a>,
    form: &mut Form,
) -> Checked<Usage<'a>> {
    let mut usage = Usage::default();
    if !shape.does.is_empty() {
        form.cases = cases(globals, shape, form, &shape.does, &mut usage)?.into();
        if !usage.has_diverged {
            check_outputs_written(shape, form, &usage)?;
        }
    }
    Ok(usage)
}

fn check_outputs_written(shape: &Shape, form: &Form, usage: &Usage) -> Checked<()> {
    for (index, (field, source)) in shape.fields.iter().zip(&shape.field_sources).enumerate() {
        let is_register = matches!(field.kind, FieldKind::Register(_));
        let is_output = is_register && source.direction != Direction::In;
        if is_output && !usage.written_fields.contains(&index) {
            let message = format!(
                "`{}` is an output, but `{}` never writes it",
                field.name, form.name
            );
            let problem = Problem::new(source.span, message);
            return Err(problem.also(shape.does[0].block.span, "its behaviour"));
        }
    }
    Ok(())
}

/// Elaborates what each alias `means`, and drops the aliases that never apply to this form.
fn add_alias_claims<'a>(globals: &Globals<'a>, shape: &Shape<'a>, form: &mut Form) -> Checked<()> {
    for (index, alias) in shape.aliases.iter().enumerate() {
        let Some(block) = &alias.source.means else {
            continue;
        };
        if form.terms.as_constant(form.spellings[index].when) == Some(0) {
            continue;
        }
        if alias.source.is_atomic && !shape.atomic {
            let message = "this alias is atomic, and its instruction is not";
            let problem = Problem::new(alias.source.mnemonic.span, message);
            return Err(problem.help("write `does atomically`, or a plain `means`"));
        }
        let scope = alias.scope;
        let body = Body { block, scope };
        let mut claimed = cases(globals, shape, form, &[body], &mut Usage::default())?;
        for case in &mut claimed {
            case.behaviour.atomic = alias.source.is_atomic;
        }
        form.spellings[index].cases = claimed;
    }
    form.spellings
        .retain(|spelling| form.terms.as_constant(spelling.when) != Some(0));
    Ok(())
}
