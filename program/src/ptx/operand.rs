//! An instruction's operands to pieces of the spec's text, and a call's to its arguments.

use super::body::{Action, Call, Callee, Reader, sizes, slot};
use super::constant::{Address, Base, Value, evaluate};
use super::registers::{Declared, Register};
use super::scope::Meaning;
use super::syntax::{Expr, Instruction, Space};

/// Text whose registers, labels and addresses get their numbers when all functions are known.
#[derive(Clone, Copy)]
pub enum Piece<'t> {
    Text(&'t str),
    Register(Register),
    Label(usize),
    Value(Value),
}

/// Where a result or an argument of a call is.
pub enum Argument {
    /// In order, each with this many bits.
    Registers(Vec<Register>, u32),
    /// A `.param` variable, and its size.
    Memory(Address, u64),
    /// A constant, and its size.
    Value(Value, u64),
}

impl Argument {
    fn bytes(&self) -> u64 {
        match self {
            Argument::Registers(registers, bits) => registers.len() as u64 * u64::from(bits.div_ceil(8)),
            Argument::Memory(_, bytes) | Argument::Value(_, bytes) => *bytes,
        }
    }
}

/// What the reading of one operand needs and makes.
struct Context<'t, 'a> {
    opcode: &'a mut String,
    pieces: Vec<Piece<'t>>,
    /// Whether the instruction is sure to write the registers that stand here outside brackets.
    is_overwritten: bool,
}

impl<'t> Reader<'t, '_> {
    pub fn guard(&mut self, guard: Option<&Expr<'t>>) -> Result<Vec<Piece<'t>>, String> {
        let Some(guard) = guard else { return Ok(Vec::new()) };
        let mut context =
            Context { opcode: &mut String::new(), pieces: vec![Piece::Text("@")], is_overwritten: false };
        self.operand(guard, &mut context)?;
        context.pieces.push(Piece::Text(" "));
        Ok(context.pieces)
    }

    pub fn plain(&mut self, mut opcode: String, instruction: &Instruction<'t>) -> Result<Action<'t>, String> {
        let mut operands = Vec::new();
        // An instruction's results are its first operand, and are noted last.
        for (index, operand) in instruction.operands.iter().enumerate().rev() {
            let is_overwritten = index == 0 && instruction.guard.is_none() && instruction.operands.len() > 1;
            let mut context = Context { opcode: &mut opcode, pieces: Vec::new(), is_overwritten };
            self.operand(operand, &mut context)?;
            operands.push(context.pieces);
        }
        operands.reverse();
        Ok(Action::Plain { opcode, operands: operands.join(&Piece::Text(", ")) })
    }

    fn operand(&mut self, operand: &Expr<'t>, context: &mut Context<'t, '_>) -> Result<(), String> {
        match operand {
            Expr::Name(name) if self.name(name, context)? => {}
            Expr::Prefixed(prefixes, inner) if self.is_register(inner) => {
                context.pieces.extend(prefixes.iter().map(|prefix| Piece::Text(prefix)));
                self.operand(inner, context)?;
            }
            Expr::Chain(first, rest)
                if self.is_register(first)
                    && let [("|", second)] = &rest[..] =>
            {
                self.operand(first, context)?;
                context.pieces.push(Piece::Text("|"));
                self.operand(second, context)?;
            }
            Expr::Curly(elements) => self.list(["{", "}"], elements, context, |this, element, context| {
                this.operand(element, context)
            })?,
            Expr::Square(parts) => self.list(["[", "]"], parts, context, Self::memory)?,
            _ => context.pieces.push(Piece::Value(self.value(operand)?)),
        }
        Ok(())
    }

    fn list<T>(
        &mut self,
        [open, close]: [&'t str; 2],
        items: &[T],
        context: &mut Context<'t, '_>,
        each: impl Fn(&mut Self, &T, &mut Context<'t, '_>) -> Result<(), String>,
    ) -> Result<(), String> {
        context.pieces.push(Piece::Text(open));
        for (index, item) in items.iter().enumerate() {
            context.pieces.extend((index > 0).then_some(Piece::Text(", ")));
            each(self, item, context)?;
        }
        context.pieces.push(Piece::Text(close));
        Ok(())
    }

    /// What stands between square brackets.
    fn memory(&mut self, expr: &Expr<'t>, context: &mut Context<'t, '_>) -> Result<(), String> {
        if let Expr::Curly(_) = expr {
            return self.operand(expr, context);
        }
        let mut address = match self.value(expr)? {
            Value::Address(address) => address,
            other => Address::new(Base::Zero, other.bits()?),
        };
        let names = |space: Space| context.opcode.split(['.', ':']).any(|word| word == space.name());
        match address.space {
            // `.param` alone means the kernel's parameters only in the kernel, and only those that are its own.
            space if names(Space::Parameter) && space != Some(Space::Parameter) => {
                let is_of_function = space == Some(Space::Local) || !self.is_kernel;
                let meant = if is_of_function { ".param::func." } else { ".param." };
                *context.opcode = context.opcode.replace(".param.", meant);
            }
            Some(_) if !Space::ALL.into_iter().any(names) => address = address.generic(),
            Some(space) if !names(space) => {
                return Err(format!("its variable is in `.{}` memory", space.name()));
            }
            _ => {}
        }
        context.pieces.push(Piece::Value(Value::Address(address)));
        Ok(())
    }

    /// False if the name is none of a register, a label or a list of labels.
    fn name(&mut self, name: &'t str, context: &mut Context<'t, '_>) -> Result<bool, String> {
        let (stem, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
        let piece = match self.unit.find(stem, &self.scopes) {
            Some(Meaning::Register(declared)) => {
                return self.register(declared, suffix, context).map(|()| true);
            }
            Some(Meaning::Label(label)) if suffix.is_empty() => {
                self.used_labels.push(label);
                Piece::Label(label)
            }
            Some(Meaning::BranchTargets(offset)) if suffix.is_empty() => {
                Piece::Value(Value::Unsigned(offset))
            }
            None if name == "_" || self.unit.specials.contains(name) => Piece::Text(name),
            _ => return Ok(false),
        };
        context.pieces.push(piece);
        Ok(true)
    }

    fn register(
        &mut self,
        declared: Declared,
        suffix: &'t str,
        context: &mut Context<'t, '_>,
    ) -> Result<(), String> {
        let lane = |this: &mut Self, &lane: &u32, context: &mut Context<'t, '_>| {
            context.pieces.push(Piece::Register(this.mention(declared, lane, context.is_overwritten)?[0]));
            Ok(())
        };
        match (declared.lanes, suffix) {
            // The suffix picks bytes or halves, which is the spec's business.
            (1, _) => lane(self, &0, context).map(|()| context.pieces.push(Piece::Text(suffix))),
            (lanes, "") => self.list(["{", "}"], &Vec::from_iter(0..lanes), context, lane),
            _ => lane(self, &lane_named(declared, suffix)?, context),
        }
    }

    fn mention(
        &mut self,
        declared: Declared,
        lane: u32,
        is_overwritten: bool,
    ) -> Result<Vec<Register>, String> {
        let registers = self.registers.of(self.unit.isa, declared, lane)?;
        registers
            .iter()
            .for_each(|&register| self.registers.note(register, self.body.lines.len(), is_overwritten));
        Ok(registers)
    }

    fn declared(&self, name: &'t str) -> Option<(Declared, &'t str)> {
        let (stem, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
        if let Meaning::Register(declared) = self.unit.find(stem, &self.scopes)? {
            Some((declared, suffix))
        } else {
            None
        }
    }

    /// All the registers that a name stands for, and the bits of each. `None` if it stands for something else.
    fn whole(&mut self, name: &'t str) -> Result<Option<(Vec<Register>, u32)>, String> {
        let Some((declared, suffix)) = self.declared(name) else { return Ok(None) };
        let lanes = if suffix.is_empty() {
            0..declared.lanes
        } else {
            lane_named(declared, suffix).map(|lane| lane..lane + 1)?
        };
        let registers =
            lanes.map(|lane| self.mention(declared, lane, false)).collect::<Result<Vec<_>, _>>()?.concat();
        let bits = declared.bits.min(self.unit.isa[registers[0].file].width);
        Ok(Some((registers, bits)))
    }

    fn is_register(&self, expr: &Expr<'t>) -> bool {
        matches!(expr, Expr::Curly(_))
            || matches!(expr, Expr::Name(name) if *name == "_" || self.declared(name).is_some())
    }

    /// A constant, or an address that may count from a register.
    fn value(&mut self, expr: &Expr<'t>) -> Result<Value, String> {
        evaluate(expr, &mut |name| match self.whole(name)? {
            Some((registers, _)) if let [only] = registers[..] => {
                Ok(Value::Address(Address::new(Base::Register(only), 0)))
            }
            _ => self.unit.value(name, &self.scopes),
        })
    }

    /// The operands of a call are `(results), callee, (arguments), prototype`, and all but the callee are optional.
    pub fn call(&mut self, mut operands: &[Expr<'t>]) -> Result<Call, String> {
        let results = take_list(&mut operands);
        let Some(&Expr::Name(name)) = operands.split_off_first() else {
            return Err("a call needs a function".to_owned());
        };
        let arguments = take_list(&mut operands);
        let (callee, formals) = match (self.whole(name)?, self.unit.find(name, &self.scopes), operands) {
            (Some((registers, _)), _, [Expr::Name(callees)]) => match self.unit.find(callees, &self.scopes) {
                Some(Meaning::Callees(sizes)) => (Callee::Pointer(registers[0]), sizes.as_deref().cloned()),
                Some(Meaning::Variable(..)) => (Callee::Pointer(registers[0]), None),
                _ => return Err(format!("`{callees}` is not a prototype or a list of functions")),
            },
            (Some(_), ..) => {
                return Err("an indirect call ends with a prototype or a list of functions".to_owned());
            }
            (_, Some(Meaning::Function(index)), []) if !self.unit.file.functions[index].is_kernel => {
                (Callee::Function(index), Some(sizes(&self.unit.file.functions[index].signature)?))
            }
            _ => return Err(format!("`{name}` is not a function that can be called so")),
        };
        let [result_sizes, parameter_sizes] = formals.map_or([None, None], |sizes| sizes.map(Some));
        let mut bytes = 0;
        let results = self.arguments(results, result_sizes, &mut bytes)?;
        let arguments = self.arguments(arguments, parameter_sizes, &mut bytes)?;
        Ok(Call { callee, results, arguments, bytes })
    }

    fn arguments(
        &mut self,
        given: &[Expr<'t>],
        sizes: Option<Vec<u64>>,
        end: &mut u64,
    ) -> Result<Vec<(u64, Argument)>, String> {
        if let Some(sizes) = sizes.as_ref().filter(|sizes| sizes.len() != given.len()) {
            return Err(format!("a list of {} is given for one of {}", given.len(), sizes.len()));
        }
        let place = |(index, expr)| {
            let formal = sizes.as_ref().map(|sizes| sizes[index]);
            let argument = self.argument(expr, formal)?;
            let (bytes, start) = (argument.bytes(), slot(end, formal.unwrap_or(argument.bytes())));
            match formal {
                Some(0) => Err("a parameter of no fixed size is not supported".to_owned()),
                Some(size) if start + bytes > *end => Err(format!("{bytes} bytes are given for {size}")),
                _ => Ok((start, argument)),
            }
        };
        given.iter().enumerate().map(place).collect()
    }

    /// `size` is that of the parameter, if it is known.
    pub fn argument(&mut self, expr: &Expr<'t>, size: Option<u64>) -> Result<Argument, String> {
        if let Expr::Name(name) = expr {
            if let Some((registers, bits)) = self.whole(name)? {
                return Ok(Argument::Registers(registers, bits));
            }
            if let Some(Meaning::Variable(address, bytes)) = self.unit.find(name, &self.scopes) {
                let is_in_frame = address.space == Some(Space::Local);
                return is_in_frame
                    .then_some(Argument::Memory(address, bytes))
                    .ok_or_else(|| format!("`{name}` is not a function's `.param` variable"));
            }
        }
        match (self.value(expr)?, size) {
            (value, Some(size)) => Ok(Argument::Value(value, size)),
            (value @ Value::Single(_), None) => Ok(Argument::Value(value, 4)),
            (value, None) => Ok(Argument::Value(Value::Unsigned(value.bits()?), 8)),
        }
    }
}

fn take_list<'e, 't>(operands: &mut &'e [Expr<'t>]) -> &'e [Expr<'t>] {
    let [Expr::Round(list), rest @ ..] = *operands else { return &[] };
    *operands = rest;
    list
}

fn lane_named(declared: Declared, suffix: &str) -> Result<u32, String> {
    let lane = [[".x", ".r"], [".y", ".g"], [".z", ".b"], [".w", ".a"]]
        .iter()
        .position(|names| names.contains(&suffix));
    lane.map(|lane| lane as u32)
        .filter(|&lane| lane < declared.lanes)
        .ok_or_else(|| format!("the register has no `{suffix}`"))
}
