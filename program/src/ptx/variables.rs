//! The size and the first contents of a variable.

use super::constant::{Names, Value, count, evaluate};
use super::syntax::{Expr, Variable};

const MAX_BYTES: u64 = 4 << 30;
const MAX_ALIGNMENT: u64 = 1 << 16;

pub struct Shape {
    /// Of one scalar; 1 for a predicate.
    pub bits: u32,
    /// How many scalars a vector has, or 1.
    pub lanes: u32,
    is_float: bool,
    /// Outermost first. A vector counts as the innermost.
    dimensions: Vec<u64>,
    pub bytes: u64,
    pub alignment: u64,
}

impl Shape {
    pub fn of(variable: &Variable) -> Result<Shape, String> {
        let (lanes, scalar) = match variable.types[..] {
            [scalar] => (1, scalar),
            [".v2", scalar] => (2, scalar),
            [".v4", scalar] => (4, scalar),
            _ => return Err(format!("`{}` needs one type, such as `.u32` or `.v4 .f32`", variable.name)),
        };
        let bits = match &scalar[1..] {
            "pred" => 1,
            "b8" | "u8" | "s8" => 8,
            "b16" | "u16" | "s16" | "f16" | "bf16" => 16,
            "b32" | "u32" | "s32" | "f32" | "f16x2" | "bf16x2" => 32,
            "b64" | "u64" | "s64" | "f64" => 64,
            "b128" => 128,
            _ => return Err(format!("`{scalar}` is not a type")),
        };
        let listed = if let Some(Expr::Curly(items)) = &variable.initial { items.len() as u64 } else { 0 };
        let sizes = variable.dimensions.iter().map(|size| size.as_ref().map_or(Ok(listed), count));
        let dimensions: Vec<u64> =
            sizes.chain((lanes > 1).then_some(Ok(lanes.into()))).collect::<Result<_, _>>()?;
        let scalar_bytes = u64::from(bits).div_ceil(8);
        let grow = |bytes: u64, &size: &u64| bytes.checked_mul(size).filter(|&bytes| bytes <= MAX_BYTES);
        let bytes = dimensions.iter().try_rfold(scalar_bytes, grow);
        let bytes = bytes.ok_or_else(|| format!("a variable has at most {MAX_BYTES} bytes"))?;
        let stated = variable.alignment.map_or(Ok(1), |text| count(&Expr::Number(text)))?;
        if !stated.is_power_of_two() || stated > MAX_ALIGNMENT {
            return Err(format!("an alignment is a power of two up to {MAX_ALIGNMENT}, not {stated}"));
        }
        let (is_float, alignment) = (scalar.contains('f'), stated.max(scalar_bytes * u64::from(lanes)));
        Ok(Shape { bits, lanes, is_float, dimensions, bytes, alignment })
    }

    /// The size of an element of an array.
    pub fn stride(&self) -> u64 {
        u64::from(self.bits.div_ceil(8) * self.lanes)
    }

    /// Takes room after `end`, and gives its start.
    pub fn place(&self, end: &mut u64) -> u64 {
        let start = end.next_multiple_of(self.alignment);
        *end = start + self.bytes;
        start
    }

    /// The bytes up to the last that the initialiser gives.
    pub fn contents<'t>(&self, initial: &Expr<'t>, names: Names<'_, 't>) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        self.fill(&mut bytes, 0, &self.dimensions, initial, names).map(|()| bytes)
    }

    /// `index` counts the things of this shape that come before.
    fn fill<'t>(
        &self,
        bytes: &mut Vec<u8>,
        index: u64,
        dimensions: &[u64],
        initial: &Expr<'t>,
        names: Names<'_, 't>,
    ) -> Result<(), String> {
        match (dimensions, initial) {
            ([size, inner @ ..], Expr::Curly(items)) if items.len() as u64 <= *size => {
                // Only an array with no elements can overflow this, and its indices are never used.
                let index = |place: usize| index.wrapping_mul(*size).wrapping_add(place as u64);
                let mut items = items.iter().enumerate();
                items.try_for_each(|(place, item)| self.fill(bytes, index(place), inner, item, names))
            }
            ([size, ..], Expr::Curly(items)) => {
                Err(format!("{} values are given for {size} places", items.len()))
            }
            ([_, ..], _) => Err("an array or a vector takes a list in braces".to_owned()),
            ([], _) => {
                let size = self.bits.div_ceil(8) as usize;
                bytes.resize(index as usize * size, 0);
                bytes.extend(&self.scalar(evaluate(initial, names)?)?.to_le_bytes()[..size]);
                Ok(())
            }
        }
    }

    fn scalar(&self, value: Value) -> Result<u128, String> {
        Ok(match (value, self.bits) {
            (Value::Single(bits), 32) => bits.into(),
            (Value::Double(number), 32) => (number as f32).to_bits().into(),
            (Value::Double(number), 64) => number.to_bits().into(),
            (Value::Single(_) | Value::Double(_), bits) => {
                return Err(format!("this float does not have {bits} bits"));
            }
            (Value::Signed(0), _) => 0,
            _ if self.is_float => return Err("expected a float such as 1.0, found an integer".to_owned()),
            (Value::Signed(number), _) => number as u128,
            _ => value.bits()?.into(),
        })
    }
}
