//! Makes a vector plainer for as long as it goes wrong.

use sassure_codec::Codec;
use sassure_lang::Pattern;
use sassure_lang::ir::LANES;

use crate::vectors::{Kind, Vector};

struct Shrinker<'a> {
    codec: &'a Codec,
    kind: Kind,
    vector: Vector,
    has_tried_plain: bool,
    is_wrong: &'a mut dyn FnMut(&Vector) -> bool,
}

/// `is_wrong` is given only vectors that are legal and end well.
pub fn shrink(
    codec: &Codec,
    kind: Kind,
    vector: Vector,
    is_wrong: &mut dyn FnMut(&Vector) -> bool,
) -> Vector {
    let mut shrinker = Shrinker { codec, kind, vector, has_tried_plain: false, is_wrong };
    loop {
        let before = shrinker.vector.clone();
        shrinker.make_plain();
        shrinker.drop_state();
        shrinker.simplify_instruction();
        shrinker.simplify_values();
        if shrinker.vector == before {
            return before;
        }
    }
}

impl Shrinker<'_> {
    /// Says whether the change is kept.
    fn attempt(&mut self, change: impl FnOnce(&mut Vector)) -> bool {
        let (codec, mut candidate) = (self.codec, self.vector.clone());
        change(&mut candidate);
        let is_kept = candidate != self.vector
            && codec.is_defined(&candidate.instruction)
            && codec.illegality(&candidate.instruction).is_none()
            && (self.kind == Kind::Encoding || candidate.run(codec).is_ok())
            && (self.is_wrong)(&candidate);
        if is_kept {
            self.vector = candidate;
        }
        is_kept
    }

    /// One bold step, since a device that crashes or hangs gets only a few.
    fn make_plain(&mut self) {
        let example = self.codec.example(self.vector.instruction.form);
        if !std::mem::replace(&mut self.has_tried_plain, true) {
            self.attempt(|vector| *vector = Vector { instruction: example, state: Default::default() });
        }
    }

    fn simplify_instruction(&mut self) {
        let form = self.codec.form(&self.vector.instruction);
        self.attempt(|vector| vector.instruction.residue = Pattern::union(&form.ignored).value);
        for (index, field) in form.fields.iter().enumerate() {
            if self.vector.instruction.fields[index] != field.default
                && !self.attempt(|vector| vector.instruction.fields[index] = field.default)
            {
                self.clear_bits(field.width, |vector, bits| vector.instruction.fields[index] &= !bits);
            }
        }
    }

    fn drop_state(&mut self) {
        self.attempt(|vector| vector.state.stack.clear());
        self.attempt(|vector| vector.state.memory.clear());
        for register in Vec::from_iter(self.vector.state.registers.keys().copied()) {
            self.attempt(|vector| _ = vector.state.registers.remove(&register));
        }
        let copy_lane = |vector: &mut Vector, lane: usize| {
            vector.state.registers.values_mut().for_each(|lanes| *lanes = [lanes[lane]; LANES])
        };
        let _ = (0..LANES).any(|lane| self.attempt(|vector| copy_lane(vector, lane)));
        let mut size = self.vector.state.memory.len();
        while size > 1 {
            size = size.div_ceil(2);
            for cells in Vec::from_iter(self.vector.state.memory.keys().copied()).chunks(size) {
                self.attempt(|vector| vector.state.memory.retain(|cell, _| !cells.contains(cell)));
            }
        }
    }

    fn simplify_values(&mut self) {
        for register @ (file, _) in Vec::from_iter(self.vector.state.registers.keys().copied()) {
            let change = |vector: &mut Vector, new: &dyn Fn(usize, u64) -> u64| {
                let lanes = vector.state.registers.get_mut(&register).into_iter().flatten();
                lanes.enumerate().for_each(|(lane, value)| *value = new(lane, *value));
            };
            self.clear_bits(self.codec.isa()[file].width, |vector, bits| {
                change(vector, &|_, value| value & !bits)
            });
            let lanes = self.vector.state.registers[&register];
            if lanes != [lanes[0]; LANES] {
                self.clear_bits(LANES as u32, |vector, bits| {
                    change(vector, &|lane, value| if bits >> lane & 1 == 0 { value } else { 0 })
                });
            }
        }
    }

    /// Tries to clear halves, then quarters, and so on down to single bits.
    fn clear_bits(&mut self, width: u32, clear: impl Fn(&mut Vector, u64)) {
        for size in [32, 16, 8, 4, 2, 1].into_iter().filter(|&size| size < width) {
            for low in (0..width.min(64)).step_by(size as usize).rev() {
                self.attempt(|vector| clear(vector, ((1 << size) - 1) << low));
            }
        }
    }
}
