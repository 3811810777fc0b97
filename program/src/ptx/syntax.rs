//! A module as it is written. Every text is a part of the source, and so knows its place.

use std::collections::HashMap;

#[derive(Default)]
pub struct File<'t> {
    pub variables: Vec<Variable<'t>>,
    pub functions: Vec<Function<'t>>,
    /// A new name, and the function that it stands for.
    pub aliases: Vec<(&'t str, &'t str)>,
    /// The paths that `.loc` refers to, by number.
    pub sources: HashMap<u64, String>,
}

impl<'t> File<'t> {
    pub fn kernels(&self) -> impl Iterator<Item = &Function<'t>> {
        self.functions.iter().filter(|function| function.is_kernel && function.body.is_some())
    }
}

pub struct Function<'t> {
    pub name: &'t str,
    pub is_kernel: bool,
    pub signature: Signature<'t>,
    /// With its braces, and not yet parsed.
    pub body: Option<&'t str>,
}

#[derive(Default)]
pub struct Signature<'t> {
    pub results: Vec<Variable<'t>>,
    pub parameters: Vec<Variable<'t>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Register,
    Global,
    Constant,
    Shared,
    Local,
    Parameter,
    Texture,
}

impl Space {
    pub const ALL: [Space; 7] = [
        Self::Register,
        Self::Global,
        Self::Constant,
        Self::Shared,
        Self::Local,
        Self::Parameter,
        Self::Texture,
    ];

    /// Without its dot.
    pub fn name(self) -> &'static str {
        ["reg", "global", "const", "shared", "local", "param", "tex"][self as usize]
    }
}

pub struct Variable<'t> {
    pub name: &'t str,
    pub space: Space,
    pub is_extern: bool,
    pub alignment: Option<&'t str>,
    /// Such as `.v4` and `.f32`.
    pub types: Vec<&'t str>,
    /// The count in `%r<10>`, which declares `%r0` to `%r9`.
    pub range: Option<&'t str>,
    /// Outermost first; `None` for `[]`.
    pub dimensions: Vec<Option<Expr<'t>>>,
    pub initial: Option<Expr<'t>>,
}

pub enum Statement<'t> {
    Instruction(Instruction<'t>),
    Label(&'t str),
    Variable(Variable<'t>),
    Block(Vec<Statement<'t>>),
    /// A `.loc`: a file's number and a line.
    Location(u64, u64),
    /// A list of labels, each perhaps a range.
    BranchTargets(&'t str, Vec<(&'t str, Option<&'t str>)>),
    /// What an indirect call names: a `.callprototype`, or with no signature a list of functions.
    Callees(&'t str, Option<Signature<'t>>),
    Unreadable(&'t str),
}

pub struct Instruction<'t> {
    pub written: &'t str,
    pub guard: Option<Expr<'t>>,
    pub opcode: &'t str,
    pub operands: Vec<Expr<'t>>,
}

/// An operand or an initialiser. Operators lie in flat lists, so that only brackets make it deep.
pub enum Expr<'t> {
    Number(&'t str),
    /// With any suffix, as in `%tid.x`.
    Name(&'t str),
    Prefixed(Vec<&'t str>, Box<Expr<'t>>),
    /// Terms with an operator before each but the first.
    Chain(Box<Expr<'t>>, Vec<(&'t str, Expr<'t>)>),
    /// `generic(x)`, or a mask as in `0xff00(x)`.
    Applied(&'t str, Box<Expr<'t>>),
    Indexed(&'t str, Box<Expr<'t>>),
    Round(Vec<Expr<'t>>),
    Square(Vec<Expr<'t>>),
    Curly(Vec<Expr<'t>>),
}
