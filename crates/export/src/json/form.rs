//! A form as JSON. Fields and terms are referred to by their indices.

use sassure_lang::{
    Case, Direction, Field, FieldKind, Form, Isa, Pattern, Piece, Radix, RegisterUse, Role, Rule,
    Spelling, Syntax,
};
use serde_json::{Value, json};

use super::behaviour::{behaviour, terms};
use super::values::{each, hex, pattern};

pub fn form(isa: &Isa, form: &Form) -> Value {
    json!({
        "name": form.name,
        "instruction": form.instr.0,
        "docs": each(&form.docs, |&doc| json!(isa[doc])),
        "length": form.length,
        "fixed": pattern(Pattern::union(&form.fixed)),
        "ignored": pattern(Pattern::union(&form.ignored)),
        "fields": each(&form.fields, |own| field(isa, own)),
        "terms": terms(&form.terms),
        "constraints": each(&form.constraints, rule),
        "legality": each(&form.legality, rule),
        "registers": each(&form.registers, register_use),
        "spellings": each(&form.spellings, |own| spelling(isa, own)),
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
        "name": field.name,
        "doc": isa[field.doc],
        "kind": kind,
        "of": of,
        "role": role,
        "width": field.width,
        "shift": field.shift,
        "base": field.base,
        "pieces": each(&field.pieces, piece),
        "default": hex(field.default),
        "safe": field.assumed.map(hex),
    })
}

fn piece(piece: &Piece) -> Value {
    json!({ "low": piece.low, "width": piece.width, "inverted": piece.inverted })
}

fn rule(rule: &Rule) -> Value {
    json!({ "holds": rule.holds.index(), "message": rule.message })
}

fn register_use(used: &RegisterUse) -> Value {
    let direction = match used.direction {
        Direction::In => "in",
        Direction::Out => "out",
        Direction::InOut => "inout",
    };
    json!({ "field": used.field, "direction": direction, "count": used.count.index() })
}

fn spelling(isa: &Isa, spelling: &Spelling) -> Value {
    json!({
        "mnemonic": spelling.mnemonic,
        "doc": isa[spelling.doc],
        "when": spelling.when.index(),
        "syntax": syntax(&spelling.syntax),
        "implies": each(&spelling.pins, pin),
    })
}

fn syntax(parts: &[Syntax]) -> Value {
    each(parts, |part| match part {
        Syntax::Literal(text) => json!(text),
        Syntax::Field(field, radix) => json!({ "field": field, "radix": radix_name(*radix) }),
        Syntax::Derived(term) => json!({ "decimal": term.index() }),
        Syntax::Flag(field, inner) => json!({ "flag": field, "then": syntax(inner) }),
        Syntax::Optional(fields, inner) => {
            json!({ "unless_default": fields, "then": syntax(inner) })
        }
        Syntax::If(test, then, otherwise) => {
            json!({ "if": test.index(), "then": syntax(then), "else": syntax(otherwise) })
        }
        Syntax::Part(name, _, inner) => json!({ "part": name, "then": syntax(inner) }),
    })
}

fn radix_name(radix: Radix) -> &'static str {
    match radix {
        Radix::Hex => "hex",
        Radix::Decimal => "decimal",
        Radix::Unsigned => "unsigned",
    }
}

fn case(case: &Case) -> Value {
    json!({ "when": each(&case.pins, pin), "behaviour": behaviour(&case.behaviour) })
}

fn pin(&(field, value): &(usize, u64)) -> Value {
    json!({ "field": field, "value": hex(value) })
}
