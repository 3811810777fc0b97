//! One kernel's code as it has been read, before its instructions are parsed.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use sassure_codec::Instruction;

/// The code of a whole listing.
#[derive(Default)]
pub struct Bodies<'t> {
    pub by_kernel: Vec<Body<'t>>,
    /// The distinct texts of its instructions. Three lines in four of compiled code repeat another.
    pub texts: IndexSet<&'t str, FxBuildHasher>,
}

#[derive(Default)]
pub struct Body<'t> {
    pub statements: Vec<Statement<'t>>,
    /// The code as the comments of a pasted listing give it.
    pub commented: Vec<u8>,
    /// The runs of statements that may be reordered.
    pub blocks: Vec<Range<usize>>,
    /// The instructions that a scheduler has made.
    pub plan: Vec<Instruction>,
}

impl<'t> Body<'t> {
    /// The statements that take room in the code.
    pub fn words(&self) -> impl Iterator<Item = Statement<'t>> {
        let statements = self.statements.iter().copied();
        statements.filter(|statement| statement.label().is_none())
    }

    pub fn labels(&self) -> impl Iterator<Item = &'t str> {
        self.statements
            .iter()
            .filter_map(|statement| statement.label())
    }

    /// The texts of the instructions that are written out, and that no scheduler has touched.
    pub fn instructions(&self) -> impl Iterator<Item = &'t str> {
        self.statements
            .iter()
            .filter_map(|statement| match *statement {
                Statement::Instruction(text, _) => Some(text),
                _ => None,
            })
    }

    /// Gives the instruction's place in the plan.
    pub fn add_to_plan(&mut self, instruction: Instruction) -> usize {
        self.plan.push(instruction);
        self.plan.len() - 1
    }
}

#[derive(Clone, Copy)]
pub enum Statement<'t> {
    Label {
        name: &'t str,
        /// True if an instruction follows on its line.
        is_attached: bool,
    },
    /// It has the number of its text among the listing's distinct ones.
    Instruction(&'t str, usize),
    /// The operand of a `.word`.
    Word(&'t str),
    /// An instruction that takes its control from this place in [`Body::plan`].
    Scheduled(&'t str, usize),
    /// The instruction at this place in the plan, which has been put in before this line.
    Filler(&'t str, usize),
}

impl<'t> Statement<'t> {
    pub fn text(self) -> &'t str {
        match self {
            Statement::Label { name, .. } => name,
            Statement::Instruction(text, _)
            | Statement::Word(text)
            | Statement::Scheduled(text, _)
            | Statement::Filler(text, _) => text,
        }
    }

    pub fn label(self) -> Option<&'t str> {
        match self {
            Statement::Label { name, .. } => Some(name),
            _ => None,
        }
    }
}
