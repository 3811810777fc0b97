//! An instruction whose fields are terms.

use sassure_codec::{Codec, Instruction, bits};
use sassure_lang::ir::{BinaryOp, Builder, Node, Term};
use sassure_lang::{FileId, Form, FormId, Isa, Pattern, RegisterFile};

pub fn fresh(terms: &mut Builder, width: u32) -> Term {
    // No earlier variable can have the number that this term is about to get.
    terms.add(Node::Var(terms.len()), width)
}

/// A register's value before the instruction.
pub fn read(terms: &mut Builder, isa: &Isa, file: FileId, number: Term) -> Term {
    let stored = terms.add(Node::Register(file, number), isa[file].width);
    unless_wired(terms, &isa[file], number, stored)
}

pub fn unless_wired(terms: &mut Builder, file: &RegisterFile, number: Term, value: Term) -> Term {
    let Some(wired) = &file.wired else { return value };
    let (is_wired, fixed) =
        (terms.equals(number, wired.number.into()), terms.constant(wired.value.into(), file.width));
    terms.select(is_wired, fixed, value)
}

pub struct Symbolic<'a> {
    isa: &'a Isa,
    id: FormId,
    pub form: &'a Form,
    pub fields: Vec<Term>,
    /// A whole word, of which only the ignored bits count.
    residue: Term,
    /// Where each of the form's own terms went.
    imported: Vec<Term>,
}

impl<'a> Symbolic<'a> {
    /// Any values of the fields' widths, valid or not.
    pub fn any(terms: &mut Builder, isa: &'a Isa, id: FormId) -> Self {
        let fields = isa[id].fields.iter().map(|field| fresh(terms, field.width)).collect();
        let residue = fresh(terms, isa.word_width(&isa[id]).max(1));
        Self::new(terms, isa, id, fields, residue)
    }

    /// What the decoder reads from the start of `word`.
    pub fn decoded(terms: &mut Builder, isa: &'a Isa, id: FormId, word: Term) -> Self {
        let word = terms.resize(word, isa.word_width(&isa[id]));
        let fields = isa[id].fields.iter().map(|field| bits::decode_field(terms, field, word)).collect();
        Self::new(terms, isa, id, fields, word)
    }

    pub fn new(terms: &mut Builder, isa: &'a Isa, id: FormId, fields: Vec<Term>, residue: Term) -> Self {
        let imported = terms.import(&isa[id].terms, &fields);
        Symbolic { isa, id, form: &isa[id], fields, residue, imported }
    }

    /// One of the form's own terms, for these fields.
    pub fn term(&self, own: Term) -> Term {
        self.imported[own.index()]
    }

    pub fn is_defined(&self, terms: &mut Builder) -> Term {
        let fields = self.form.fields.iter().zip(&self.fields);
        let admitted: Vec<Term> =
            fields.map(|(field, &value)| bits::admits(terms, self.isa, field, value)).collect();
        terms.all(admitted.into_iter().chain(self.form.constraints.iter().map(|rule| self.term(rule.holds))))
    }

    /// Defined, and legal too.
    pub fn is_legal(&self, terms: &mut Builder) -> Term {
        let is_defined = self.is_defined(terms);
        terms.all(self.form.legality.iter().map(|rule| self.term(rule.holds)).chain([is_defined]))
    }

    /// For a [`Self::decoded`] instruction: whether the word is of this form.
    pub fn matches(&self, terms: &mut Builder) -> Term {
        let both =
            [has_pattern(terms, self.residue, Pattern::union(&self.form.fixed)), self.is_defined(terms)];
        terms.all(both)
    }

    pub fn has_values(&self, terms: &mut Builder, pins: &[(usize, u64)]) -> Term {
        let each: Vec<Term> =
            pins.iter().map(|&(field, value)| terms.equals(self.fields[field], value.into())).collect();
        terms.all(each)
    }

    /// Whether this spelling is the first that applies.
    pub fn is_spelled(&self, terms: &mut Builder, spelling: usize) -> Term {
        let earlier = terms.any(self.form.spellings[..spelling].iter().map(|other| self.term(other.when)));
        let none_earlier = terms.not(earlier);
        terms.and(none_earlier, self.term(self.form.spellings[spelling].when))
    }

    pub fn word(&self, terms: &mut Builder) -> Term {
        bits::encode(terms, self.form, self.isa.word_width(self.form), &self.fields, self.residue)
    }

    /// For two of one form.
    pub fn equals(&self, terms: &mut Builder, other: &Symbolic) -> Term {
        let ignored = Pattern::union(&self.form.ignored).mask;
        let residues =
            [self.residue, other.residue].map(|word| terms.binary_constant(BinaryOp::And, word, ignored));
        let pairs = self.fields.iter().copied().zip(other.fields.iter().copied()).chain([residues.into()]);
        let each: Vec<Term> = pairs.map(|(a, b)| terms.equal(a, b)).collect();
        terms.all(each)
    }

    pub fn concrete(&self, values: &[u128]) -> Instruction {
        let fields = self.fields.iter().map(|field| values[field.index()] as u64).collect();
        let residue = values[self.residue.index()] & Pattern::union(&self.form.ignored).mask;
        Instruction { form: self.id, fields, residue }
    }
}

pub fn has_pattern(terms: &mut Builder, word: Term, pattern: Pattern) -> Term {
    let masked = terms.binary_constant(BinaryOp::And, word, pattern.mask);
    terms.equals(masked, pattern.value)
}

/// An instruction in full, with the name of its form.
pub fn describe(codec: &Codec, instruction: &Instruction, offset: u64) -> String {
    format!("{}  ({})", codec.line(instruction, offset), codec.form(instruction).name)
}
