//! Behaviour as SMT-LIB definitions. `prelude.smt2` says what they mean.

use std::collections::BTreeSet;
use std::io::{self, Write};

use sassure_lang::ir::smt::{self, name};
use sassure_lang::ir::{Action, Behaviour, FloatFormat, Input, LANES, Node, Term, Terms};
use sassure_lang::{Field, FieldKind, Form, Isa};

use crate::names;
use crate::text::{Namer, comment, emit, filled, summary};

const LANE_BITS: u32 = LANES.ilog2();

/// Writes the forms that `is_wanted` picks by name.
pub fn write(isa: &Isa, is_wanted: impl Fn(&str) -> bool, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = Writer { isa, text: String::new(), declared: BTreeSet::new(), doubts: 0 };
    writer.prelude();
    for form in isa.forms.iter().filter(|form| is_wanted(&form.name) && !form.cases.is_empty()) {
        writer.form(form);
        out.write_all(std::mem::take(&mut writer.text).as_bytes())?;
    }
    out.write_all(writer.text.as_bytes())
}

struct Writer<'i> {
    isa: &'i Isa,
    text: String,
    declared: BTreeSet<String>,
    /// How many results that the spec leaves open have been written.
    doubts: u32,
}

/// Where a form's definitions stand.
struct Scope<'a> {
    stem: String,
    fields: &'a [String],
    parameters: &'a str,
    terms: &'a Terms,
    /// The number of the first term's doubt.
    first_doubt: u32,
}

fn bits(width: u32) -> String {
    format!("(_ BitVec {width})")
}

/// It is quoted, so it can clash with nothing in SMT-LIB's own theories unless it is plain.
fn symbol(text: &str) -> String {
    format!("|{}|", comment(text).replace('|', "!"))
}

impl Writer<'_> {
    fn prelude(&mut self) {
        self.text = filled(
            include_str!("prelude.smt2"),
            &[("ISA", &comment(&self.isa.name)), ("VERSION", crate::VERSION)],
        );
        let mut axioms = String::new();
        for format in FloatFormat::ALL {
            let (name, sizes) = (format.name(), smt::sizes(format));
            emit!(
                self.text,
                "(declare-fun bits.{name} ((_ FloatingPoint {sizes})) {})",
                bits(format.width())
            );
            let holds = format!("(= ((_ to_fp {sizes}) (bits.{name} x)) x)");
            emit!(
                axioms,
                "  (forall ((x (_ FloatingPoint {sizes}))) (! {holds} :pattern ((bits.{name} x))))"
            );
        }
        emit!(self.text, "(define-fun exact_floats () Bool (and\n{axioms}))");
        for file in &self.isa.files {
            let (state, number, value) =
                (symbol(&format!("state.{}", file.name)), bits(file.number_width.max(1)), bits(file.width));
            let (lane, own) = if file.per_warp { (String::new(), "") } else { ("Lane ".to_owned(), " lane") };
            emit!(
                self.text,
                "\n; {}\n(declare-fun {state} ({lane}{number}) {value})",
                summary(&self.isa[file.doc])
            );
            let read = file.wired.iter().fold(format!("({state}{own} n)"), |read, wired| {
                format!(
                    "(ite (= n (_ bv{} {})) (_ bv{} {}) {read})",
                    wired.number,
                    file.number_width.max(1),
                    wired.value,
                    file.width
                )
            });
            emit!(
                self.text,
                "(define-fun {} ((lane Lane) (n {number})) {value} {read})",
                symbol(&format!("read.{}", file.name))
            );
        }
    }

    fn declare(&mut self, name: String, arguments: &str, width: u32) -> String {
        if self.declared.insert(name.clone()) {
            emit!(self.text, "(declare-fun {name} ({arguments}) {})", bits(width));
        }
        name
    }

    fn form(&mut self, form: &Form) {
        let mut namer = Namer::new("");
        let fields =
            Vec::from_iter(form.fields.iter().map(|field| format!("${}", namer.fresh(&field.name, 'f'))));
        let parameters = String::from_iter(
            form.fields.iter().zip(&fields).map(|(field, name)| format!("({name} {}) ", bits(field.width))),
        );
        let scope = |stem, terms, first_doubt| Scope {
            stem,
            fields: &fields,
            parameters: &parameters,
            terms,
            first_doubt,
        };
        let equals = |field: usize, value: u64| {
            format!(" (= {} (_ bv{value} {}))", fields[field], form.fields[field].width)
        };
        emit!(self.text, "\n; {}: {}", comment(&form.name), summary(&self.isa[self.isa[form.instr].doc]));
        let admits = |(place, field): (usize, &Field)| match field.kind {
            FieldKind::Enum(id) => format!(
                " (or false{})",
                String::from_iter(self.isa[id].variants.iter().map(|variant| equals(place, variant.value)))
            ),
            _ if field.shift != 0 => {
                format!(" (= ((_ extract {} 0) {}) (_ bv0 {}))", field.shift - 1, fields[place], field.shift)
            }
            _ => String::new(),
        };
        let admitted = String::from_iter(form.fields.iter().enumerate().map(admits));
        let rules = Vec::from_iter(form.constraints.iter().chain(&form.legality).map(|rule| rule.holds));
        let holds = String::from_iter(rules.iter().map(|&rule| format!(" (= {} #b1)", name(rule))));
        self.define(
            &scope(form.name.clone(), &form.terms, 0),
            "legal",
            "Bool",
            &rules,
            &format!("(and true true{admitted}{holds})"),
        );
        for (number, case) in form.cases.iter().enumerate() {
            let scope = scope(format!("{}#{number}", form.name), &case.behaviour.terms, self.doubts);
            self.doubts += scope.terms.len() as u32;
            let pinned = String::from_iter(case.pins.iter().map(|&(field, value)| equals(field, value)));
            self.define(&scope, "applies", "Bool", &[], &format!("(and true true{pinned})"));
            self.behaviour(&scope, &case.behaviour);
        }
    }

    fn behaviour(&mut self, scope: &Scope, behaviour: &Behaviour) {
        let terms = scope.terms;
        let shared = terms.iter().filter_map(|term| match terms.node(term) {
            Node::Gather(source, _) | Node::Ballot(source) => Some(source),
            _ => None,
        });
        for source in BTreeSet::from_iter(shared) {
            self.value(scope, &name(source), source);
        }
        for (number, effect) in behaviour.effects.iter().enumerate() {
            let (kind, operands) = names::action(&effect.action);
            let stem = match effect.action {
                Action::Write { file, .. } => format!("{number}.{kind}.{}", self.isa[file].name),
                Action::Load { space, .. } | Action::Store { space, .. } => {
                    format!("{number}.{kind}.{}", space.name())
                }
                Action::Push { kind: entry, .. } | Action::Pop { kind: entry } => {
                    format!("{number}.{kind}.{entry}")
                }
                _ => format!("{number}.{kind}"),
            };
            if let Action::Inferred(note) | Action::Unknown(note) = &effect.action {
                emit!(self.text, "; {}", comment(note));
            }
            self.define(
                scope,
                &stem,
                "Bool",
                &[behaviour.guard, effect.when],
                &format!("(= {} {} #b1)", name(behaviour.guard), name(effect.when)),
            );
            operands
                .into_iter()
                .for_each(|(operand, term)| self.value(scope, &format!("{stem}.{operand}"), term));
        }
    }

    fn value(&mut self, scope: &Scope, suffix: &str, term: Term) {
        self.define(scope, suffix, &bits(scope.terms.width(term)), &[term], &name(term));
    }

    fn define(&mut self, scope: &Scope, suffix: &str, sort: &str, roots: &[Term], body: &str) {
        // What other lanes compute has a definition of its own.
        let (mut needed, mut pending) = (BTreeSet::new(), roots.to_vec());
        while let Some(term) = pending.pop() {
            match scope.terms.node(term) {
                _ if !needed.insert(term) => {}
                Node::Gather(_, from) => pending.push(from),
                Node::Ballot(_) => {}
                node => node.for_each_operand(|operand| pending.push(operand)),
            }
        }
        let bindings = String::from_iter(
            needed.iter().map(|&term| format!("(let (({} {})) ", name(term), self.expression(scope, term))),
        );
        let own = symbol(&format!("{}.{suffix}", scope.stem));
        emit!(
            self.text,
            "(define-fun {own} ({}(lane Lane)) {sort} {bindings}{body}{})",
            scope.parameters,
            ")".repeat(needed.len())
        );
    }

    fn expression(&mut self, scope: &Scope, term: Term) -> String {
        let (terms, width) = (scope.terms, scope.terms.width(term));
        let in_lane = |source: Term, lane: &str| {
            format!(
                "({} {} {lane})",
                symbol(&format!("{}.{}", scope.stem, name(source))),
                scope.fields.join(" ")
            )
        };
        let resized =
            |term: Term, to: u32| format!("((_ extract {} 0) ((_ zero_extend {to}) {}))", to - 1, name(term));
        match terms.node(term) {
            _ if let Some(arithmetic) = smt::arithmetic(terms, term) => arithmetic,
            Node::Var(field) => scope.fields[field].clone(),
            Node::Register(file, number) | Node::Final(file, number) => {
                format!(
                    "({} lane {})",
                    symbol(&format!("read.{}", self.isa[file].name)),
                    resized(number, self.isa[file].number_width.max(1))
                )
            }
            Node::Input(Input::Lane) => format!("((_ zero_extend {}) lane)", width - LANE_BITS),
            Node::Input(Input::Active) => "input.active".to_owned(),
            Node::Input(input @ (Input::Thread(_) | Input::Pushed(_))) => {
                format!("({} lane)", self.declare(format!("input.{}", names::input(input)), "Lane", width))
            }
            Node::Input(input) => self.declare(format!("input.{}", names::input(input)), "", width),
            Node::Outcome(effect) => {
                format!("({} lane)", self.declare(format!("outcome.{effect}.{width}"), "Lane", width))
            }
            Node::Gather(source, from) => in_lane(source, &resized(from, LANE_BITS)),
            Node::Ballot(test) => {
                let votes = (0..LANES).map(|lane| in_lane(test, &format!("(_ bv{lane} {LANE_BITS})")));
                format!(
                    "(bvand input.active {})",
                    votes.reduce(|lower, vote| format!("(concat {vote} {lower})")).unwrap_or_default()
                )
            }
            Node::Loose(looseness, value) if looseness.is_doubt() => {
                let open = self.declare(format!("open.{width}"), &format!("{} Lane", bits(32)), width);
                format!(
                    "(ite canonical {} ({open} (_ bv{} 32) lane))",
                    name(value),
                    scope.first_doubt + term.index() as u32
                )
            }
            Node::Loose(_, value) => name(value),
            Node::Float(op, format, operands, rounding) => {
                let result = smt::float(op, format, operands.map(name), &name(rounding));
                op.result_format(format).map_or(result.clone(), |format| {
                    format!(
                        "(let ((r {result})) (ite (fp.isNaN r) (_ bv{} {width}) (bits.{} r)))",
                        format.canonical_nan(),
                        format.name()
                    )
                })
            }
            other => unreachable!("{other:?} is arithmetic"),
        }
    }
}
