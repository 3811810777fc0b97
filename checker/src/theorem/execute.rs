//! Runs a theorem's code on terms, along one way that its registers can alias.
//!
//! It forks only on "is this the register just written?" and "is this destination wired?". Sources get a
//! variable each, so equal or wired sources are instances of the goal and need no fork.

use rustc_hash::FxHashSet;
use sassure_codec::Parsed;
use sassure_lang::ir::{Action, BinaryOp, Builder, Input, Node, Term};
use sassure_lang::{FieldKind, FileId, Isa};

use super::Statement;
use crate::solver::Solver;
use crate::symbolic::{Symbolic, fresh};
use crate::verdict::Unproved;

#[derive(Clone, Copy)]
pub struct Register {
    pub file: FileId,
    pub number: Term,
    pub value: Term,
}

pub struct Path {
    pub terms: Builder,
    pub parameters: Vec<Term>,
    /// The registers whose starting values are read.
    pub initial: Vec<Register>,
    /// All that is known of the registers' numbers, and what that means for their starting values.
    pub allocation: Term,
    /// The rest of `requires`.
    pub requires: Term,
    pub ensures: Term,
    pub is_legal: Term,
    /// Notes on inferred behaviour, each with when it applies.
    pub inferences: Vec<(Term, String)>,
    /// Reasons why nothing can be proved, each with when it applies.
    pub obstacles: Vec<(Term, String)>,
}

pub struct Machine<'a> {
    isa: &'a Isa,
    solver: &'a mut Solver,
    path: Path,
    writes: Vec<Register>,
    /// Variables that may differ from lane to lane.
    varying: FxHashSet<Term>,
    inputs: Vec<(Input, Term)>,
    /// The way taken at each fork so far, and those still to replay.
    taken: Vec<bool>,
    script: std::vec::IntoIter<bool>,
    pending: &'a mut Vec<Vec<bool>>,
}

type Decided<T> = Result<T, Unproved>;

impl<'a> Machine<'a> {
    /// Follows `script` at the forks, and adds a script to `pending` for each new way that it passes by.
    pub fn run(
        statement: &'a Statement,
        solver: &'a mut Solver,
        script: Vec<bool>,
        pending: &'a mut Vec<Vec<bool>>,
    ) -> Decided<Path> {
        let (theorem, mut terms) = (statement.theorem, Builder::default());
        let parameters =
            theorem.parameters.iter().map(|parameter| fresh(&mut terms, parameter.width)).collect();
        let yes = terms.boolean(true);
        let path = Path {
            terms,
            parameters,
            initial: Vec::new(),
            allocation: yes,
            requires: yes,
            ensures: yes,
            is_legal: yes,
            inferences: Vec::new(),
            obstacles: Vec::new(),
        };
        let mut machine = Machine {
            isa: statement.codec.isa(),
            solver,
            path,
            writes: Vec::new(),
            varying: FxHashSet::default(),
            inputs: Vec::new(),
            taken: Vec::new(),
            script: script.into_iter(),
            pending,
        };
        let (of_numbers, of_values) = split_requires(statement);
        machine.path.allocation = machine.clauses(statement, &of_numbers)?;
        machine.path.requires = machine.clauses(statement, &of_values)?;
        for ((parsed, offset), line) in statement.code.iter().zip(&theorem.code) {
            machine.instruction(statement, parsed, *offset, line.excerpt())?;
        }
        machine.path.ensures = machine.clauses(statement, &[theorem.ensures])?;
        machine.relate_starting_values();
        Ok(machine.path)
    }

    fn clauses(&mut self, statement: &Statement, roots: &[Term]) -> Decided<Term> {
        let source = &statement.theorem.terms;
        let mut moved: Vec<Option<Term>> = vec![None; source.len()];
        let at = |moved: &[Option<Term>], term: Term| moved[term.index()].expect("operands come first");
        for term in source.cone(roots.iter().copied()) {
            moved[term.index()] = Some(match source.node(term).map(|operand| at(&moved, operand)) {
                Node::Var(parameter) => self.path.parameters[parameter],
                Node::Register(file, number) => self.starting_value(file, number)?,
                Node::Final(file, number) => self.read(file, number)?,
                node => self.path.terms.add(node, source.width(term)),
            });
        }
        Ok(self.path.terms.all(roots.iter().map(|&root| at(&moved, root))))
    }

    fn instruction(
        &mut self,
        statement: &Statement,
        parsed: &Parsed,
        offset: u64,
        text: &str,
    ) -> Decided<()> {
        let (form, terms) = (&self.isa[parsed.instruction.form], &mut self.path.terms);
        let known = form.fields.iter().zip(&parsed.instruction.fields);
        let mut fields: Vec<Term> =
            known.map(|(field, &value)| terms.constant(value.into(), field.width)).collect();
        for &(field, parameter) in &parsed.parameters {
            let (value, width) = (self.path.parameters[parameter], form.fields[field].width);
            let is_signed = statement.theorem.parameters[parameter].kind == FieldKind::Signed;
            fields[field] =
                if is_signed { terms.resize_signed(value, width) } else { terms.resize(value, width) };
        }
        let residue = terms.constant(0, 1);
        let symbolic = Symbolic::new(terms, self.isa, parsed.instruction.form, fields, residue);
        let is_legal = symbolic.is_legal(terms);
        self.path.is_legal = terms.and(self.path.is_legal, is_legal);
        let cannot = |why: &str| format!("`{}`: {why}", text.trim_end_matches(';'));
        let mut behaviour = None;
        for case in form.cases.iter() {
            let applies = symbolic.has_values(&mut self.path.terms, &case.pins);
            if self.fork(applies)? {
                behaviour = Some(&case.behaviour);
                break;
            }
        }
        let Some(behaviour) = behaviour else {
            self.path
                .obstacles
                .push((self.path.terms.boolean(true), cannot("the spec gives it no behaviour")));
            return Ok(());
        };

        let mut moved: Vec<Term> = Vec::new();
        for term in behaviour.terms.iter() {
            let width = behaviour.terms.width(term);
            let value = match behaviour.terms.node(term).map(|operand| moved[operand.index()]) {
                Node::Var(field) => symbolic.fields[field],
                Node::Register(file, number) => self.read(file, number)?,
                Node::Input(Input::Pc) => self.path.terms.constant(offset.into(), width),
                Node::Input(Input::Active | Input::Clock)
                | Node::Gather(..)
                | Node::Ballot(_)
                | Node::Outcome(_)
                | Node::Loose(..) => self.unknown(width, true),
                Node::Input(input) => self.input(input),
                node => self.path.terms.add(node, width),
            };
            moved.push(value);
        }
        for effect in behaviour.effects.iter().map(|effect| effect.map(|term| moved[term.index()])) {
            let when = self.path.terms.and(moved[behaviour.guard.index()], effect.when);
            match effect.action {
                _ if self.path.terms.as_constant(when) == Some(0) => {}
                Action::Write { file, value, .. }
                    if self.isa[file].per_warp && self.varies([when, value]) =>
                {
                    self.path
                        .obstacles
                        .push((when, cannot("what it writes to a warp's register depends on other lanes")));
                }
                Action::Write { file, number, value } => {
                    self.write(when, Register { file, number, value })?
                }
                Action::Inferred(note) => self.path.inferences.push((when, note)),
                Action::Yield { .. } => {}
                action => {
                    let reason =
                        action.gap().unwrap_or("a theorem cannot use memory or control flow".to_owned());
                    self.path.obstacles.push((when, cannot(&reason)));
                }
            }
        }
        Ok(())
    }

    fn unknown(&mut self, width: u32, varies: bool) -> Term {
        let variable = fresh(&mut self.path.terms, width);
        self.varying.extend(varies.then_some(variable));
        variable
    }

    fn input(&mut self, input: Input) -> Term {
        self.inputs.iter().find(|(known, _)| *known == input).map(|(_, value)| *value).unwrap_or_else(|| {
            let value = self
                .unknown(input.width(), matches!(input, Input::Thread(_) | Input::Lane | Input::Pushed(_)));
            self.inputs.push((input, value));
            value
        })
    }

    fn varies(&self, roots: [Term; 2]) -> bool {
        self.path.terms.cone(roots).iter().any(|term| self.varying.contains(term))
    }

    fn write(&mut self, when: Term, register: Register) -> Decided<()> {
        let Register { file, number, mut value } = register;
        let is_wired = self.is_wired(file, number);
        if !self.fork(is_wired)? {
            if self.path.terms.as_constant(when).is_none() {
                let old = self.read(file, number)?;
                value = self.path.terms.select(when, value, old);
            }
            self.writes.push(Register { value, ..register });
        }
        Ok(())
    }

    fn read(&mut self, file: FileId, number: Term) -> Decided<Term> {
        for write in self.writes.clone().into_iter().rev().filter(|write| write.file == file) {
            let is_same = self.path.terms.equal(number, write.number);
            if self.fork(is_same)? {
                return Ok(write.value);
            }
        }
        self.starting_value(file, number)
    }

    fn starting_value(&mut self, file: FileId, number: Term) -> Decided<Term> {
        let (is_wired, description) = (self.is_wired(file, number), &self.isa[file]);
        if let Some(wired) = &description.wired
            && !self.may_be(is_wired, false)?
        {
            return Ok(self.path.terms.constant(wired.value.into(), description.width));
        }
        for known in self.path.initial.clone().into_iter().filter(|known| known.file == file) {
            let is_same = self.path.terms.equal(number, known.number);
            if !self.may_be(is_same, false)? {
                return Ok(known.value);
            }
        }
        let value = self.unknown(description.width, !description.per_warp);
        self.path.initial.push(Register { file, number, value });
        Ok(value)
    }

    fn is_wired(&mut self, file: FileId, number: Term) -> Term {
        match &self.isa[file].wired {
            Some(wired) => self.path.terms.equals(number, wired.number.into()),
            None => self.path.terms.boolean(false),
        }
    }

    /// Whether the allocation allows the condition this value.
    fn may_be(&mut self, condition: Term, value: bool) -> Decided<bool> {
        let terms = &mut self.path.terms;
        if let Some(constant) = terms.as_constant(condition) {
            return Ok(constant == value.into());
        }
        let has_value = terms.equals(condition, value.into());
        let both = terms.and(self.path.allocation, has_value);
        Ok(self.solver.satisfy(terms, both)?.is_some())
    }

    fn fork(&mut self, condition: Term) -> Decided<bool> {
        let (may_hold, may_fail) = (self.may_be(condition, true)?, self.may_be(condition, false)?);
        if !(may_hold && may_fail) {
            return Ok(may_hold);
        }
        let way = self.script.next().unwrap_or_else(|| {
            self.pending.push([&self.taken[..], &[true]].concat());
            false
        });
        self.taken.push(way);
        let has_value = self.path.terms.equals(condition, way.into());
        self.path.allocation = self.path.terms.and(self.path.allocation, has_value);
        Ok(way)
    }

    /// One register has one starting value, and a wired one has its own.
    fn relate_starting_values(&mut self) {
        let (initial, mut facts) = (self.path.initial.clone(), vec![self.path.allocation]);
        for (index, register) in initial.iter().enumerate() {
            let (is_wired, terms) = (self.is_wired(register.file, register.number), &mut self.path.terms);
            if let Some(wired) = &self.isa[register.file].wired {
                let has_its_value = terms.equals(register.value, wired.value.into());
                facts.push(terms.implies(is_wired, has_its_value));
            }
            for other in initial[..index].iter().filter(|other| other.file == register.file) {
                let (is_same, agree) =
                    (terms.equal(register.number, other.number), terms.equal(register.value, other.value));
                facts.push(terms.implies(is_same, agree));
            }
        }
        self.path.allocation = self.path.terms.all(facts);
    }
}

/// The conjuncts of `requires` that speak only of registers' numbers, and the others.
fn split_requires(statement: &Statement) -> (Vec<Term>, Vec<Term>) {
    let (theorem, mut conjuncts) = (statement.theorem, Vec::new());
    let (mut pending, mut seen) = (vec![theorem.requires], FxHashSet::default());
    while let Some(term) = pending.pop() {
        match theorem.terms.node(term) {
            _ if !seen.insert(term) => {}
            Node::Binary(BinaryOp::And, a, b) => pending.extend([a, b]),
            _ => conjuncts.push(term),
        }
    }
    let is_register =
        |parameter: &usize| matches!(theorem.parameters[*parameter].kind, FieldKind::Register(_));
    conjuncts
        .into_iter()
        .partition(|&term| theorem.terms.variables(term).is_some_and(|all| all.iter().all(is_register)))
}
