//! Any bitwise expression of up to three values, in its fewest operations.

use super::graph::{FALSE, Graph, ONES, TRUE, Value, ZERO};
use crate::ops::Kind;

/// Bit `i` of the table is the result when each leaf is its bit of `i`. Leaves are in order, and all matter.
#[derive(Clone, Copy)]
pub struct Function {
    leaves: [Option<Value>; 3],
    table: u8,
}

/// The table of each leaf alone.
const LEAVES: [u8; 3] = [0xaa, 0xcc, 0xf0];
const ON_WORDS: [Kind; 4] = [Kind::And, Kind::AndNot, Kind::Or, Kind::Xor];
const ON_BITS: [Kind; 4] = [Kind::BitAnd, Kind::BitAndNot, Kind::BitOr, Kind::BitXor];

/// For each table, the operation and the two tables that make it most cheaply.
static RECIPES: [(usize, u8, u8); 256] = recipes();

const fn apply(op: usize, a: u8, b: u8) -> u8 {
    [a & b, !a & b, a | b, a ^ b][op]
}

/// Finds the tables in order of cost.
const fn recipes() -> [(usize, u8, u8); 256] {
    let (mut recipes, mut costs) = ([(0, 0, 0); 256], [u8::MAX; 256]);
    let (mut found, mut count) = ([0; 256], 0);
    while count < 5 {
        found[count] = [LEAVES[0], LEAVES[1], LEAVES[2], 0xff, 0][count];
        costs[found[count] as usize] = 0;
        count += 1;
    }
    let mut cost = 1;
    while count < 256 {
        let (known, mut pair) = (count, 0);
        while pair < known * known {
            let (a, b) = (found[pair % known], found[pair / known]);
            // Exclusive or comes first, so that an inverse is always one.
            let mut op = if costs[a as usize] + costs[b as usize] + 1 == cost { 4 } else { 0 };
            while op > 0 {
                op -= 1;
                let table = apply(op, a, b);
                if costs[table as usize] == u8::MAX {
                    (recipes[table as usize], costs[table as usize], found[count]) =
                        ((op, a, b), cost, table);
                    count += 1;
                }
            }
            pair += 1;
        }
        cost += 1;
    }
    recipes
}

impl Function {
    fn leaf(value: Value) -> Function {
        match value {
            ZERO | FALSE => Function { leaves: [None; 3], table: 0 },
            ONES | TRUE => Function { leaves: [None; 3], table: 0xff },
            _ => Function { leaves: [Some(value), None, None], table: LEAVES[0] },
        }
    }

    /// Its table over other leaves, among which are all of its own that matter.
    fn over(self, leaves: [Option<Value>; 3]) -> u8 {
        let column = |own: Option<Value>| {
            leaves.iter().position(|&leaf| own.is_some() && leaf == own).map_or(0, |place| LEAVES[place])
        };
        let [a, b, c] = self.leaves.map(column);
        let row = |row: u8| (a >> row & 1) | (b >> row & 1) << 1 | (c >> row & 1) << 2;
        (0..8).fold(0, |table, index| table | (self.table >> row(index) & 1) << index)
    }

    fn joined(op: usize, a: Function, b: Function) -> Option<Function> {
        let mut leaves = a.leaves;
        for leaf in b.leaves.into_iter().flatten().filter(|&leaf| !a.leaves.contains(&Some(leaf))) {
            *leaves.iter_mut().find(|place| place.is_none())? = Some(leaf);
        }
        let whole = Function { leaves, table: apply(op, a.over(leaves), b.over(leaves)) };
        for (place, leaf) in leaves.iter_mut().enumerate() {
            let matters = (whole.table >> (1 << place) ^ whole.table) & !LEAVES[place] != 0;
            *leaf = leaf.filter(|_| matters);
        }
        leaves.sort_by_key(|leaf| (leaf.is_none(), *leaf));
        Some(Function { leaves, table: whole.over(leaves) })
    }
}

impl Graph {
    pub(super) fn bitwise(&mut self, kind: Kind, a: Value, b: Value) -> Value {
        let kinds = if kind.is_on_bits() { &ON_BITS } else { &ON_WORDS };
        let op = kinds.iter().position(|&known| known == kind).expect("the kind is bitwise");
        let ways = [a, b].map(|value| match value {
            Value::Computed(index) => {
                [self.functions[index as usize].unwrap_or(Function::leaf(value)), Function::leaf(value)]
            }
            _ => [Function::leaf(value); 2],
        });
        let mut joined = [(0, 0), (0, 1), (1, 0), (1, 1)]
            .into_iter()
            .filter_map(|(x, y)| Function::joined(op, ways[0][x], ways[1][y]));
        let function = joined.next().expect("two leaves always fit");
        let built = self.build(kinds, function.leaves, function.table);
        if let Value::Computed(index) = built
            && !function.leaves.contains(&Some(built))
        {
            self.functions[index as usize].get_or_insert(function);
        }
        built
    }

    fn build(&mut self, kinds: &[Kind; 4], leaves: [Option<Value>; 3], table: u8) -> Value {
        let [none, all] = if kinds[0].is_on_bits() { [FALSE, TRUE] } else { [ZERO, ONES] };
        match table {
            0 => none,
            0xff => all,
            _ if let Some(place) = LEAVES.iter().position(|&leaf| leaf == table) => {
                leaves[place].unwrap_or(none)
            }
            _ => {
                let (op, a, b) = RECIPES[usize::from(table)];
                let mut operands = [self.build(kinds, leaves, a), self.build(kinds, leaves, b), ZERO];
                let is_constant = |value| matches!(value, Value::Constant(_) | TRUE);
                if op != 1 && is_constant(operands[0]) {
                    operands.swap(0, 1);
                }
                match operands {
                    [Value::Constant(x), Value::Constant(y), _] => {
                        let [x, y] = [x, y].map(u32::to_le_bytes);
                        Value::Constant(u32::from_le_bytes(std::array::from_fn(|at| apply(op, x[at], y[at]))))
                    }
                    _ => self.verbatim((kinds[op], operands)),
                }
            }
        }
    }
}
