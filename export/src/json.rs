//! The whole ISA as JSON. Every key is written out here, so that the format stays as [`SCHEMA`] has it whatever the internal types do.

use std::io::{self, Write};

use sassure_lang::ir::{Action, Behaviour, FloatOp, Looseness, Node, Term, Terms};
use sassure_lang::timing::{Port, Source};
use sassure_lang::{Case, Direction, Field, FieldKind, Form, Isa, Pattern, Radix, Role, Rule, Syntax};
use serde_json::{Value, json};

use crate::names;

pub const SCHEMA: &str = include_str!("isa.schema.json");
const FORMAT_VERSION: u32 = 1;

/// Each form is a line of its own.
pub fn write(isa: &Isa, out: &mut dyn Write) -> io::Result<()> {
    let head = head(isa).to_string();
    write!(out, "{},\"forms\":[", &head[..head.len() - 1])?;
    for (number, own) in isa.forms.iter().enumerate() {
        write!(out, "{}\n{}", if number == 0 { "" } else { "," }, form(isa, own))?;
    }
    writeln!(out, "\n]}}")
}

fn each<I: IntoIterator>(items: I, convert: impl FnMut(I::Item) -> Value) -> Value {
    items.into_iter().map(convert).collect()
}

/// Many readers take a number as a double.
fn hex(value: impl Into<u128>) -> Value {
    format!("{:#x}", value.into()).into()
}

fn pattern(pattern: Pattern) -> Value {
    json!({ "mask": hex(pattern.mask), "value": hex(pattern.value) })
}

fn head(isa: &Isa) -> Value {
    json!({
        "format": "sassure-isa",
        "version": FORMAT_VERSION,
        "generator": format!("sassure {}", crate::VERSION),
        "name": isa.name,
        "doc": isa[isa.doc],
        "lengths": each(&isa.lengths, |length| json!({ "bits": length.bits, "when": pattern(length.when), "aligned": length.is_aligned })),
        "bundle": isa.bundle.map(|bundle| json!({ "slots": bundle.slots, "control_bits": bundle.control_bits })),
        "registers": each(&isa.files, |file| json!({
            "name": file.name, "doc": isa[file.doc], "prefix": file.prefix, "number_width": file.number_width, "width": file.width,
            "per_warp": file.per_warp,
            "wired": file.wired.as_ref().map(|wired| json!({ "name": wired.name, "number": wired.number, "value": hex(wired.value) })),
        })),
        "enums": each(&isa.enums, |own| json!({
            "name": own.name, "doc": isa[own.doc], "width": own.width,
            "variants": each(&own.variants, |variant| json!({
                "name": variant.name, "doc": isa[variant.doc], "value": hex(variant.value), "spelling": variant.spelling,
            })),
        })),
        "instructions": each(&isa.instrs, |instr| json!({ "name": instr.name, "doc": isa[instr.doc] })),
        "theorems": each(&isa.theorems, |theorem| json!({ "name": theorem.name, "doc": isa[theorem.doc], "source": isa[theorem.source] })),
        "launch": isa.launch.as_ref().map(|launch| json!({
            "parameters": { "space": launch.parameters.0.name(), "offset": launch.parameters.1 },
            "terms": terms(&launch.terms),
            "constants": each(&launch.constants, |(offset, term)| json!({ "offset": offset, "value": term.index() })),
            "windows": each(&launch.windows, |&(space, base)| json!({ "space": space.name(), "base": hex(base) })),
            "start": launch.start.as_ref().map(behaviour),
        })),
        "externs": each(&isa.externs, |(name, own)| json!({ "name": name, "behaviour": behaviour(own) })),
        "roles": isa.roles,
        "timing": timing(isa),
    })
}

fn form(isa: &Isa, form: &Form) -> Value {
    let rules =
        |rules: &[Rule]| each(rules, |rule| json!({ "holds": rule.holds.index(), "message": rule.message }));
    let pins =
        |pins: &[(usize, u64)]| each(pins, |&(field, value)| json!({ "field": field, "value": hex(value) }));
    let case = |case: &Case| json!({ "when": pins(&case.pins), "behaviour": behaviour(&case.behaviour) });
    let direction = |direction| match direction {
        Direction::In => "in",
        Direction::Out => "out",
        Direction::InOut => "inout",
    };
    json!({
        "name": form.name,
        "instruction": form.instr.0,
        "docs": each(&form.docs, |&doc| json!(isa[doc])),
        "length": form.length,
        "fixed": pattern(Pattern::union(&form.fixed)),
        "ignored": pattern(Pattern::union(&form.ignored)),
        "fields": each(&form.fields, |own| field(isa, own)),
        "terms": terms(&form.terms),
        "constraints": rules(&form.constraints),
        "legality": rules(&form.legality),
        "registers": each(&form.registers, |used| json!({ "field": used.field, "direction": direction(used.direction), "count": used.count.index() })),
        "spellings": each(&form.spellings, |spelling| json!({
            "mnemonic": spelling.mnemonic, "doc": isa[spelling.doc], "when": spelling.when.index(), "syntax": syntax(&spelling.syntax),
            "implies": pins(&spelling.pins),
        })),
        "cases": each(form.cases.iter(), case),
    })
}

fn field(isa: &Isa, field: &Field) -> Value {
    let (kind, of) = match field.kind {
        FieldKind::Flag => ("flag", Value::Null),
        FieldKind::Enum(id) => ("enum", id.0.into()),
        FieldKind::Register(file) => ("register", file.0.into()),
        FieldKind::Unsigned => ("unsigned", Value::Null),
        FieldKind::Signed => ("signed", Value::Null),
        FieldKind::Relative => ("relative", Value::Null),
        FieldKind::Absolute => ("absolute", Value::Null),
        FieldKind::Float(format) => ("float", format.name().into()),
    };
    let role = match field.role {
        Role::Shown => "shown",
        Role::Hidden => "hidden",
        Role::Control => "control",
    };
    json!({
        "name": field.name, "doc": isa[field.doc], "kind": kind, "of": of, "role": role, "width": field.width, "shift": field.shift,
        "pieces": each(&field.pieces, |piece| json!({ "low": piece.low, "width": piece.width, "inverted": piece.inverted })),
        "default": hex(field.default), "safe": field.assumed.map(hex),
    })
}

fn syntax(parts: &[Syntax]) -> Value {
    let radix = |radix| match radix {
        Radix::Hex => "hex",
        Radix::Decimal => "decimal",
        Radix::Unsigned => "unsigned",
    };
    each(parts, |part| match part {
        Syntax::Literal(text) => json!(text),
        Syntax::Field(field, own) => json!({ "field": field, "radix": radix(*own) }),
        Syntax::Derived(term) => json!({ "decimal": term.index() }),
        Syntax::Flag(field, inner) => json!({ "flag": field, "then": syntax(inner) }),
        Syntax::Optional(fields, inner) => json!({ "unless_default": fields, "then": syntax(inner) }),
        Syntax::If(test, then, otherwise) => {
            json!({ "if": test.index(), "then": syntax(then), "else": syntax(otherwise) })
        }
        Syntax::Part(name, _, inner) => json!({ "part": name, "then": syntax(inner) }),
    })
}

/// Each is its operation, its width, its operands, and for some one more value.
fn terms(terms: &Terms) -> Value {
    each(terms.iter(), |term| {
        let (node, mut operands) = (terms.node(term), Vec::new());
        node.for_each_operand(|operand| operands.push(operand.index()));
        let (operation, detail) = match node {
            Node::Const(value) => ("constant", hex(value)),
            Node::Var(field) => ("field", field.into()),
            Node::Unary(op, _) => (names::unary(op), Value::Null),
            Node::Binary(op, ..) => (names::binary(op), Value::Null),
            Node::Slice(_, low) => ("slice", low.into()),
            Node::SignExtend(_) => ("sign_extend", Value::Null),
            Node::Select(..) => ("select", Value::Null),
            Node::Float(op, format, ..) => {
                operands.drain(op.arity()..3);
                let mut detail = json!({ "format": format.name() });
                match op {
                    FloatOp::ConvertTo(target) => detail["to"] = target.name().into(),
                    FloatOp::ToInteger(integer) | FloatOp::FromInteger(integer) => {
                        detail["signed"] = integer.is_signed.into()
                    }
                    _ => {}
                }
                (op.name(), detail)
            }
            Node::Register(file, _) | Node::Final(file, _) => ("register", file.0.into()),
            Node::Input(input) => ("input", names::input(input).into()),
            Node::Gather(..) => ("gather", Value::Null),
            Node::Ballot(_) => ("ballot", Value::Null),
            Node::Outcome(effect) => ("outcome", effect.into()),
            Node::Loose(Looseness::Unspecified, _) => ("unspecified", Value::Null),
            Node::Loose(Looseness::Approximate(ulps), _) => ("approximate", json!(ulps)),
            Node::Loose(Looseness::AnyNan(format), _) => ("any_nan", format.name().into()),
            Node::Loose(Looseness::Fusable, _) => ("fusable", Value::Null),
        };
        [json!(operation), json!(terms.width(term)), json!(operands)]
            .into_iter()
            .chain(Some(detail).filter(|detail| !detail.is_null()))
            .collect()
    })
}

fn behaviour(behaviour: &Behaviour) -> Value {
    let effects = each(&behaviour.effects, |effect| {
        let (kind, operands) = names::action(&effect.action);
        let mut object = json!({ "kind": kind, "when": effect.when.index() });
        operands.into_iter().for_each(|(name, term): (String, Term)| object[name] = term.index().into());
        match &effect.action {
            Action::Write { file, .. } => object["file"] = file.0.into(),
            Action::Load { space, bytes, .. } => {
                (object["space"], object["bytes"]) = (space.name().into(), json!(bytes))
            }
            Action::Store { space, .. } => object["space"] = space.name().into(),
            Action::Push { kind, .. } | Action::Pop { kind } => object["entry"] = json!(kind),
            Action::Inferred(note) | Action::Unknown(note) => object["note"] = json!(note),
            _ => {}
        }
        object
    });
    json!({ "terms": terms(&behaviour.terms), "guard": behaviour.guard.index(), "atomic": behaviour.atomic, "effects": effects })
}

fn timing(isa: &Isa) -> Value {
    let Some(scheduler) = &isa.timing.scheduler else { return Value::Null };
    let source = |source: &Source| json!({ "kind": source.kind, "text": source.text });
    let ports = |ports: &Vec<Port>| {
        each(ports, |port| json!({ "class": port.class, "operand": port.operand, "register": port.register }))
    };
    json!({
        "scoreboards": scheduler.scoreboards, "scoreboard_delay": scheduler.scoreboard_delay, "drain": scheduler.drain,
        "banks": scheduler.banks, "bank_ports": scheduler.bank_ports, "source": source(&scheduler.source),
        "classes": each(&isa.timing.classes, |class| json!({
            "name": class.name, "doc": isa[class.doc], "like": class.like, "only": class.only, "variable": class.variable,
            "stall": class.stall, "usual_stall": class.usual_stall, "gap": class.gap, "reads_in": class.reads_in, "writes_in": class.writes_in,
            "holds": class.holds, "properties": Vec::from_iter(class.flags()),
            "members": each(&class.members, |member| json!({ "mnemonic": member.stem, "modifiers": member.modifiers, "choices": member.choices })),
        })),
        "latencies": each(&isa.timing.tables, |table| json!({
            "name": table.name, "doc": isa[table.doc], "hazard": table.hazard.name(), "registers": each(&table.files, |file| file.0.into()),
            "source": source(&table.source), "rows": each(&table.rows, ports), "columns": each(&table.columns, ports), "cycles": table.cycles,
        })),
    })
}
