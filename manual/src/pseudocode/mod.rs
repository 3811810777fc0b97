//! What one instruction does, as a few lines: its behaviour with its own fields folded in.

mod expression;
mod tidy;

use expression::Printer;
use sassure_codec::{Codec, Instruction};
use sassure_lang::Isa;
use sassure_lang::ir::{Action, Behaviour, Node, Space, Term};

/// A behaviour with more, such as an unrolled matrix product, reads better as the spec wrote it.
const MOST_LINES: usize = 30;
const MOST_TERMS: usize = 400;

pub struct Pseudocode {
    /// What the lines are terms of.
    pub behaviour: Behaviour,
    /// Empty if there would be too many.
    pub lines: Vec<Line>,
    pub is_too_long: bool,
    /// On what is only inferred.
    pub notes: Vec<String>,
}

pub struct Line {
    pub text: String,
    /// What it computes, writes or stores.
    pub value: Option<Term>,
}

impl Pseudocode {
    pub const ATOMIC: &str = "Atomic: each thread does all of this alone.";

    /// With the spec's names for intermediate values. The error says why there is no behaviour.
    pub fn new(codec: &Codec, instruction: &Instruction, offset: u64) -> Result<Pseudocode, String> {
        Ok(Self::of(codec.isa(), tidy::tidy(&codec.specialise(instruction, Some(offset))?)))
    }

    /// With names only for what is used twice.
    pub fn terse(codec: &Codec, instruction: &Instruction, offset: u64) -> Result<Pseudocode, String> {
        let behaviour = tidy::tidy(&codec.specialise(instruction, Some(offset))?);
        let uses = tidy::uses(&behaviour);
        let names = behaviour.names.iter().filter(|(term, _)| uses[term.index()] > 1).cloned().collect();
        Ok(Self::of(codec.isa(), Behaviour { names, ..behaviour }))
    }

    fn of(isa: &Isa, behaviour: Behaviour) -> Pseudocode {
        let mut notes: Vec<String> = behaviour.inferences().map(str::to_owned).collect();
        notes.dedup();
        let lines = (behaviour.terms.len() <= MOST_TERMS)
            .then(|| lines(isa, &behaviour))
            .filter(|lines| lines.len() <= MOST_LINES);
        Pseudocode { behaviour, is_too_long: lines.is_none(), lines: lines.unwrap_or_default(), notes }
    }
}

fn lines(isa: &Isa, behaviour: &Behaviour) -> Vec<Line> {
    let terms = &behaviour.terms;
    let printer = Printer { isa, behaviour, names: names(behaviour) };
    let (mut lines, mut is_defined) = (Vec::new(), vec![false; terms.len()]);
    let mut define = |lines: &mut Vec<Line>, roots: Vec<Term>| {
        for term in terms.cone(roots) {
            if let Some(name) = &printer.names[term.index()]
                && !std::mem::replace(&mut is_defined[term.index()], true)
            {
                let value = match condition_of(behaviour, term) {
                    Some(when) => {
                        format!("if {} {{ {} }} else {{ 0 }}", printer.mention(when), printer.define(term))
                    }
                    None => printer.define(term),
                };
                lines.push(Line { text: format!("{name} = {value}"), value: Some(term) });
            }
        }
    };
    if terms.as_constant(behaviour.guard) != Some(1) {
        define(&mut lines, vec![behaviour.guard]);
        lines.push(Line {
            text: format!("guard {}", printer.mention(behaviour.guard)),
            value: Some(behaviour.guard),
        });
    }
    let mut writes = Vec::new();
    for (index, effect) in behaviour.effects.iter().enumerate() {
        let outcome = terms.iter().find(|&term| terms.node(term) == Node::Outcome(index));
        let mut roots = Vec::new();
        effect.for_each_term(|term| roots.push(term));
        define(&mut lines, roots);
        define(&mut lines, Vec::from_iter(outcome));
        let Some(mut line) = statement(&printer, &effect.action).filter(|_| outcome.is_none()) else {
            continue;
        };
        if terms.as_constant(effect.when).is_none() {
            line.text = format!("if {} {{ {} }}", printer.mention(effect.when), line.text);
        }
        // Writes take hold last, so they are shown last.
        if matches!(effect.action, Action::Write { .. }) { &mut writes } else { &mut lines }.push(line);
    }
    lines.extend(writes);
    lines
}

/// A load that may not happen gets a line that says when it does, since it can fault.
fn condition_of(Behaviour { terms, effects, .. }: &Behaviour, term: Term) -> Option<Term> {
    let Node::Outcome(effect) = terms.node(term) else { return None };
    Some(effects[effect].when).filter(|&when| terms.as_constant(when).is_none())
}

fn statement(printer: &Printer, action: &Action) -> Option<Line> {
    let terms = &printer.behaviour.terms;
    let (text, value) = match *action {
        Action::Write { file, number, value } => {
            let register = printer.isa[file].register_name(terms.as_constant(number)? as u64);
            (format!("{register} = {}", printer.mention(value)), Some(value))
        }
        Action::Store { space, address, value } => (
            format!("store({}, {}, {})", space.name(), printer.address(address), printer.sized(value)),
            Some(value),
        ),
        Action::Load { .. } | Action::Pop { .. } | Action::Service(..) => {
            (format!("_ = {}", printer.outcome(action)), None)
        }
        Action::Jump(target) => (format!("jump({})", printer.address(target)), Some(target)),
        Action::Park { lanes, is_firm } => {
            (format!("{}({})", if is_firm { "meet" } else { "park" }, printer.mention(lanes)), Some(lanes))
        }
        Action::Push { kind, value } => (format!("push({kind}, {})", printer.mention(value)), Some(value)),
        Action::Barrier { number, threads, vote, waits } => {
            let [number, threads, vote] = [number, threads, vote].map(|term| printer.mention(term));
            (
                if waits {
                    format!("barrier({number}, {threads}, {vote})")
                } else {
                    format!("arrive({number}, {threads})")
                },
                None,
            )
        }
        Action::Yield { gives_way } => (if gives_way { "give_way()" } else { "yield()" }.to_owned(), None),
        Action::Exit => ("exit()".to_owned(), None),
        Action::Trap => ("trap()".to_owned(), None),
        Action::Unknown(_) | Action::Unmatched(_) => (format!("unknown({:?})", action.gap()?), None),
        Action::Inferred(_) => return None,
    };
    Some(Line { text, value })
}

/// A term gets a line if the spec names it, if it is used twice, or if reading it later would mislead.
fn names(behaviour: &Behaviour) -> Vec<Option<String>> {
    let (terms, uses) = (&behaviour.terms, tidy::uses(behaviour));
    let (mut must_be_named, mut written, mut direct) = (Vec::new(), Vec::new(), vec![behaviour.guard]);
    for effect in &behaviour.effects {
        if let Action::Write { file, number, value } = effect.action {
            let is_stale =
                |root: &Term| terms.cone([*root]).into_iter().any(|term| written.contains(&terms.node(term)));
            must_be_named.extend([effect.when, value].into_iter().filter(is_stale));
            written.push(Node::Register(file, number));
            direct.push(value);
        }
    }
    let stores = behaviour.effects.iter().any(|effect| matches!(effect.action, Action::Store { .. }));
    let (mut names, mut is_short) = (Vec::<Option<String>>::new(), Vec::<bool>::new());
    for term in terms.iter() {
        let is_plain = match terms.node(term) {
            Node::Const(_) | Node::Register(..) | Node::Input(_) => true,
            Node::Outcome(effect) => {
                matches!(behaviour.effects[effect].action, Action::Load { space: Space::Constant, .. })
            }
            _ => false,
        };
        let is_ordered = matches!(terms.node(term), Node::Outcome(effect)
            if stores && !is_plain || matches!(behaviour.effects[effect].action, Action::Pop { .. }));
        let is_small = is_plain
            || matches!(terms.node(term), Node::Slice(a, _) | Node::Unary(_, a) if is_short[a.index()]);
        // A value that is only the guard, or only goes to a register, needs no other name.
        let is_result = uses[term.index()] == 1 && direct.contains(&term);
        let given = behaviour.names.iter().find(|(named, _)| *named == term).map(|(_, name)| name.as_str());
        let is_needed = is_ordered
            || condition_of(behaviour, term).is_some()
            || must_be_named.contains(&term)
            || uses[term.index()] > 1 && !is_small;
        let stem = given
            .filter(|_| is_needed || !(is_plain || is_result || is_small && terms.width(term) == 1))
            .or(is_needed.then_some("t"));
        let name = stem.and_then(|stem| {
            let mut candidates =
                (1..).map(|count| if count == 1 { stem.to_owned() } else { format!("{stem}{count}") });
            candidates.find(|candidate| !names.iter().flatten().any(|taken| taken == candidate))
        });
        is_short.push(is_plain || name.is_some());
        names.push(name);
    }
    names
}
