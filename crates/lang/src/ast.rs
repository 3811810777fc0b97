//! The syntax tree of an `.isa` file.

use crate::form::{Direction, Role};
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

/// A name, or the contents of a string.
pub type Word = Spanned<String>;
pub type Number = Spanned<u128>;

impl Word {
    pub fn new(text: &str, span: Span) -> Word {
        Spanned {
            value: text.to_owned(),
            span,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Item {
    pub mode: Mode,
    /// Unique among an ISA's items. Those that have no name are called by their keyword.
    pub name: Word,
    pub kind: ItemKind,
    pub span: Span,
}

impl Item {
    pub fn is_extension(&self) -> bool {
        self.mode == Mode::Extend
    }

    pub fn declares_isa(&self) -> bool {
        !self.is_extension() && matches!(self.kind, ItemKind::Isa { .. })
    }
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
    Isa {
        parent: Option<Word>,
        items: Vec<Item>,
    },
    Include,
    Remove(Vec<Word>),
    Word {
        bits: Number,
        when: Option<FixedBits>,
        is_aligned: bool,
    },
    Bundle {
        slots: Number,
        control_bits: Number,
    },
    Role {
        role: String,
        text: String,
    },
    Extern {
        symbol: String,
        body: Block,
    },
    Registers(Registers),
    Enum(Enum),
    Control(Vec<Member>),
    Launch(Launch),
    Operand(Operand),
    OperandAlias {
        parameters: Vec<Parameter>,
        meaning: Expr,
    },
    Layout(Layout),
    Instr(Instr),
    Constant(Constant),
    Table(Table),
    Function(Function),
    Theorem(Theorem),
    Scheduler(Vec<Property>),
    Class(Class),
    Latencies(Latencies),
}

/// `bits = value`.
#[derive(Clone, Debug)]
pub struct FixedBits {
    pub bits: Expr,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub parameters: Vec<Parameter>,
    pub template: Word,
    pub body: Vec<Member>,
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub parameters: Vec<Parameter>,
    pub body: Vec<Member>,
}

#[derive(Clone, Debug)]
pub struct Instr {
    pub template: Option<Word>,
    pub body: Vec<Member>,
}

#[derive(Clone, Debug)]
pub struct Constant {
    pub annotation: Option<Expr>,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Table {
    /// The type of each entry.
    pub annotation: Expr,
    pub entries: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub parameters: Vec<Parameter>,
    pub result: Option<Expr>,
    pub body: Block,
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
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub ports: Vec<Port>,
    pub cycles: Vec<Number>,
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
    pub per_group: bool,
    pub aligned: bool,
    pub wired: Option<Wired>,
    /// Other names, each with its register's number.
    pub names: Vec<(Word, Number)>,
}

/// `RZ = 255 reads 0`.
#[derive(Clone, Debug)]
pub struct Wired {
    pub name: Word,
    pub number: Number,
    pub value: Number,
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
    /// The space and the offset. An extension may leave them out.
    pub parameters: Option<(Word, Number)>,
    pub windows: Vec<(Word, Expr)>,
    pub constants: Vec<(Number, Expr)>,
    pub limits: Vec<Limit>,
    pub start: Option<Block>,
}

#[derive(Clone, Debug)]
pub struct Limit {
    pub name: Word,
    /// The siblings that it is for, if it is not for the ISA itself.
    pub siblings: Option<Word>,
    pub value: Expr,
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
    Fixed(FixedBits),
    Ignored { bits: Expr, value: Option<Expr> },
    Reserved(Expr),
    Length(Number),
    Use { layout: Word, arguments: Vec<Expr> },
    Needs(Vec<Need>),
    Form { name: Word, body: Vec<Member> },
    Option(OptionBit),
    Let(Word, Expr),
    Text(Word, Expr),
    Prefix(Expr),
    Suffix(Expr),
    Guard(Expr),
    Where(Expr, Option<Word>),
    Legal(Expr, Option<Word>),
    Quirk(Quirk),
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
    pub role: Option<Role>,
    pub operand: Expr,
    pub default: Option<Expr>,
}

/// A name that a layout reads, and that its user declares.
#[derive(Clone, Debug)]
pub struct Need {
    pub name: Word,
    /// True if some forms may lack it.
    pub is_optional: bool,
}

/// A `quirk`: something that an implementation does otherwise than the behaviour says.
#[derive(Clone, Debug)]
pub struct Quirk {
    pub is_rare: bool,
    pub message: Word,
    pub when: Option<Expr>,
    pub unless_followed_by: Option<Word>,
}

/// An `option`: a bit that chooses between two lists of members, and so makes two forms.
#[derive(Clone, Debug)]
pub struct OptionBit {
    pub name: Word,
    pub spelling: Word,
    pub bit: Expr,
    pub with: Vec<Member>,
    pub without: Vec<Member>,
}

#[derive(Clone, Debug)]
pub struct Alias {
    pub mnemonic: Word,
    pub template: Option<Word>,
    pub when: Expr,
    pub is_atomic: bool,
    pub means: Option<Block>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub result: Option<Box<Expr>>,
    pub span: Span,
}

impl Block {
    /// The span to blame for the block's value.
    pub fn result_span(&self) -> Span {
        self.result.as_ref().map_or(self.span, |result| result.span)
    }
}

#[derive(Clone, Debug)]
pub enum Statement {
    Declare {
        mutable: bool,
        name: Word,
        annotation: Option<Expr>,
        value: Expr,
    },
    Assign {
        target: Expr,
        value: Expr,
    },
    For {
        name: Word,
        range: Expr,
        body: Block,
    },
    Repeat {
        is_atomic: bool,
        name: Word,
        range: Expr,
        body: Block,
    },
    Expr(Expr),
}

/// Operands (`Reg @ 0..8`), bit positions and texts are written as expressions too.
pub type Expr = Spanned<ExprKind>;

impl Expr {
    pub fn as_name(&self) -> Option<&str> {
        match &self.value {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            ExprKind::Text(text) => Some(&text.value),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Number(u128),
    /// Where the digits are. They are read once their format is known.
    Float(Span),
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
