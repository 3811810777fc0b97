//! A register file whose registers' numbers are terms, along one way that they can alias.
//!
//! It forks only on "is this the register just written?" and "is this destination wired?". Sources
//! get a variable each, so equal or wired sources are instances of the goal and need no fork.

use sassure_lang::ir::{Builder, Term};
use sassure_lang::{FileId, Isa};

use crate::model::Model;
use crate::solver::Solver;
use crate::symbolic::fresh;
use crate::verdict::Reason;

#[derive(Clone, Copy)]
pub struct Register {
    pub file: FileId,
    pub number: Term,
    pub value: Term,
}

/// The way to take at each of the first forks.
pub type Script = Vec<bool>;

/// Follows a script. At each fork past its end, it leaves a script for the other way.
pub struct Forks<'a> {
    script: Script,
    passed: usize,
    pending: &'a mut Vec<Script>,
}

impl<'a> Forks<'a> {
    pub fn new(script: Script, pending: &'a mut Vec<Script>) -> Self {
        Forks {
            script,
            passed: 0,
            pending,
        }
    }

    fn choose(&mut self) -> bool {
        if self.passed == self.script.len() {
            self.pending.push([&self.script[..], &[true]].concat());
            self.script.push(false);
        }
        self.passed += 1;
        self.script[self.passed - 1]
    }
}

pub struct Registers<'a> {
    pub terms: Builder,
    /// All that is known of the registers' numbers.
    pub allocation: Term,
    /// The registers whose starting values have been read.
    pub initial: Vec<Register>,
    writes: Vec<Register>,
    isa: &'a Isa,
    solver: &'a mut Solver,
    forks: Forks<'a>,
}

impl<'a> Registers<'a> {
    pub fn new(mut terms: Builder, isa: &'a Isa, solver: &'a mut Solver, forks: Forks<'a>) -> Self {
        Registers {
            allocation: terms.boolean(true),
            terms,
            initial: Vec::new(),
            writes: Vec::new(),
            isa,
            solver,
            forks,
        }
    }

    /// The register's present value.
    pub fn read(&mut self, file: FileId, number: Term) -> Result<Term, Reason> {
        for index in (0..self.writes.len()).rev() {
            let write = self.writes[index];
            if write.file == file {
                let is_same = self.terms.equal(number, write.number);
                if self.fork(is_same)? {
                    return Ok(write.value);
                }
            }
        }
        self.starting_value(file, number)
    }

    /// Makes a write that surely happens, to a register that is not wired.
    pub fn write(&mut self, register: Register) {
        self.writes.push(register);
    }

    pub fn starting_value(&mut self, file: FileId, number: Term) -> Result<Term, Reason> {
        let width = self.isa[file].width;
        let is_wired = self.is_wired(file, number);
        if let Some(wired) = &self.isa[file].wired
            && !self.may_be(is_wired, false)?
        {
            return Ok(self.terms.constant(wired.value.into(), width));
        }
        for index in 0..self.initial.len() {
            let known = self.initial[index];
            if known.file == file {
                let is_same = self.terms.equal(number, known.number);
                if !self.may_be(is_same, false)? {
                    return Ok(known.value);
                }
            }
        }
        let value = fresh(&mut self.terms, width);
        self.initial.push(Register {
            file,
            number,
            value,
        });
        Ok(value)
    }

    pub fn is_wired(&mut self, file: FileId, number: Term) -> Term {
        match &self.isa[file].wired {
            Some(wired) => self.terms.equals(number, wired.number.into()),
            None => self.terms.boolean(false),
        }
    }

    /// The value that the condition has on this path. If it could have either, the path forks.
    pub fn fork(&mut self, condition: Term) -> Result<bool, Reason> {
        let may_hold = self.may_be(condition, true)?;
        let may_fail = self.may_be(condition, false)?;
        if !(may_hold && may_fail) {
            return Ok(may_hold);
        }
        let way = self.forks.choose();
        let has_value = self.terms.equals(condition, way.into());
        self.allocation = self.terms.and(self.allocation, has_value);
        Ok(way)
    }

    /// Adds to the allocation that one register has one starting value, and a wired one its own.
    pub fn relate_starting_values(&mut self) {
        let mut facts = vec![self.allocation];
        for index in 0..self.initial.len() {
            let register = self.initial[index];
            let is_wired = self.is_wired(register.file, register.number);
            let terms = &mut self.terms;
            if let Some(wired) = &self.isa[register.file].wired {
                let has_its_value = terms.equals(register.value, wired.value.into());
                facts.push(terms.implies(is_wired, has_its_value));
            }
            let earlier = self.initial[..index].iter();
            for other in earlier.filter(|other| other.file == register.file) {
                let is_same = terms.equal(register.number, other.number);
                let agree = terms.equal(register.value, other.value);
                facts.push(terms.implies(is_same, agree));
            }
        }
        self.allocation = self.terms.all(facts);
    }

    /// Values under which both the allocation and the condition hold, if there are any.
    pub fn example(&mut self, condition: Term) -> Result<Option<Model>, Reason> {
        let both = self.terms.and(self.allocation, condition);
        self.solver.satisfy(&self.terms, both)
    }

    /// True if the allocation allows the condition this value.
    fn may_be(&mut self, condition: Term, value: bool) -> Result<bool, Reason> {
        if let Some(constant) = self.terms.as_constant(condition) {
            return Ok(constant == value.into());
        }
        let has_value = self.terms.equals(condition, value.into());
        Ok(self.example(has_value)?.is_some())
    }
}
