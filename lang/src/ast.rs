//! The syntax tree of an `.isa` file.

use crate::Direction;
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

/// A name, or the contents of a string.
pub type Word = Spanned<String>;
pub type Number = Spanned<u128>;

#[derive(Clone, Debug)]
pub struct Item {
    pub mode: Mode,
    /// Unique among an ISA's items. Those that have no name are called by their keyword.
    pub name: Word,
    pub kind: ItemKind,
    pub span: Span,
}

/// How an item relates to one of the same name that came before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    New,
    Override,
    Extend,
}

#[derive(Clone, Debug)]
pub enum ItemKind {
    Isa { parent: Option<Word>, items: Vec<Item> },
    Include,
    Remove(Vec<Word>),
    Word { bits: Number, when: Option<(Expr, Expr)>, is_aligned: bool },
    Bundle { slots: Number, control_bits: Number },
    Role { role: String, text: String },
    Extern { symbol: String, body: Block },
    Registers(Registers),
    Enum(Enum),
    Control(Vec<Member>),
    Launch(Launch),
    Operand { parameters: Vec<Parameter>, template: Word, body: Vec<Member> },
    OperandAlias { parameters: Vec<Parameter>, meaning: Expr },
    Layout { parameters: Vec<Parameter>, body: Vec<Member> },
    Instr { template: Option<Word>, body: Vec<Member> },
    Function { parameters: Vec<Parameter>, result: Option<Expr>, body: Block },
    Theorem(Theorem),
    Scheduler(Vec<Property>),
    Class(Class),
    Latencies(Latencies),
}

/// A name alone, or with a number or a text.
#[derive(Clone, Debug)]
pub struct Property {
    pub name: Word,
    pub number: Option<Number>,
    pub text: Option<Word>,
}

#[derive(Clone, Debug)]
pub struct Class {
    pub properties: Vec<Property>,
    pub members: Vec<Word>,
}

#[derive(Clone, Debug)]
pub struct Latencies {
    pub hazard: Word,
    pub files: Vec<Word>,
    pub properties: Vec<Property>,
    pub columns: Vec<Vec<Port>>,
    pub rows: Vec<(Vec<Port>, Vec<Number>)>,
}

#[derive(Clone, Debug)]
pub struct Port {
    pub class: Word,
    pub operand: Option<Word>,
    pub register: Option<Number>,
}

#[derive(Clone, Debug)]
pub struct Registers {
    /// The prefix and the count; a lone `state` has neither.
    pub numbering: Option<(Word, Number)>,
    pub element: Word,
    pub per_warp: bool,
    pub aligned: bool,
    pub wired: Option<(Word, Number, Number)>,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub width: Option<Number>,
    pub columns: Vec<Parameter>,
    pub variants: Vec<Variant>,
    /// Every other value is spelled as this and its number.
    pub others: Option<Word>,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: Word,
    pub value: Number,
    pub spelling: Option<Word>,
    pub columns: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub space: Word,
    pub offset: Number,
    pub windows: Vec<(Word, Expr)>,
    pub constants: Vec<(Number, Expr)>,
    pub start: Option<Block>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Word,
    pub annotation: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Theorem {
    pub parameters: Vec<Parameter>,
    pub requires: Vec<Expr>,
    pub code: Vec<Span>,
    pub ensures: Vec<Expr>,
}

pub type Member = Spanned<MemberKind>;

#[derive(Clone, Debug)]
pub enum MemberKind {
    Field(Field),
    Fixed { bits: Expr, value: Expr },
    Ignored { bits: Expr, value: Option<Expr> },
    Reserved(Expr),
    Length(Number),
    Use { layout: Word, arguments: Vec<Expr> },
    Form { name: Word, body: Vec<Member> },
    Option { name: Word, spelling: Word, bit: Expr, with: Vec<Member>, without: Vec<Member> },
    Let(Word, Expr),
    Text(Word, Expr),
    Prefix(Expr),
    Suffix(Expr),
    Guard(Expr),
    Where(Expr, Option<Word>),
    Legal(Expr, Option<Word>),
    Assume(Word, Expr),
    Alias(Alias),
    Value(Expr),
    Assign(Word, Block),
    Does { atomic: bool, body: Block },
    Regardless(Expr, Block),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Word,
    pub direction: Option<Direction>,
    pub role: Option<crate::Role>,
    pub operand: Expr,
    pub default: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Alias {
    pub mnemonic: Word,
    pub template: Option<Word>,
    pub when: Expr,
    pub means: Option<Block>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub result: Option<Box<Expr>>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Declare { mutable: bool, name: Word, annotation: Option<Expr>, value: Expr },
    Assign { target: Expr, value: Expr },
    For { name: Word, range: Expr, body: Block },
    Expr(Expr),
}

/// Operands (`Reg @ 0..8`), bit positions and texts are written as expressions too.
pub type Expr = Spanned<ExprKind>;

#[derive(Clone, Debug)]
pub enum ExprKind {
    Number(u128),
    Text(Word),
    Name(String),
    Call(Word, Vec<Expr>),
    Dot(Box<Expr>, Word),
    Index(Box<Expr>, Box<Expr>),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<Expr>, Box<Expr>),
    List(Vec<Expr>),
    If(Box<Expr>, Block, Option<Block>),
    Match(Box<Expr>, Vec<Arm>),
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    LogicalNot,
    Invert,
    Negate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    At,
    LogicalOr,
    LogicalAnd,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
    Or,
    Xor,
    And,
    ShiftLeft,
    ShiftRight,
    Concat,
    Range,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}
