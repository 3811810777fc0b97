//! Lays out the code: the kernel, then its functions, then the code that passes arguments and results.
//!
//! A call becomes a branch to that code, so every statement keeps its index. Lanes with the lowest counter run first,
//! so those that have returned wait there for those that are still in the function.

use sassure_codec::{Codec, Instruction};
use sassure_lang::Diagnostic;

use super::body::{Action, Body, Call, Callee, SLOT_BYTES};
use super::calls::{Plan, SAVED_BYTES};
use super::constant::{Address, Base, Value};
use super::encode::Encoder;
use super::operand::{Argument, Piece};
use super::registers::{Register, file_for};
use super::text::on_one_line;
use super::unit::{Target, Unit};
use crate::{Code, Kernel, Module, SourceLine, Statement};

const MAX_INSTRUCTIONS: usize = 1 << 21;

pub fn module<'t>(
    codec: &Codec,
    unit: Unit<'t>,
    bodies: &[Body<'t>],
    plan: &Plan,
) -> Result<Module, Diagnostic> {
    // Each body ends with a return, but for a kernel that nothing follows.
    let has_calls = bodies[0].calls().next().is_some();
    let mut starts = vec![0];
    for body in bodies {
        starts.push(starts[starts.len() - 1] + body.lines.len() + usize::from(has_calls));
    }
    let name = unit.file.functions[bodies[0].function].name;
    let mut emitter = Emitter {
        encoder: Encoder::new(codec),
        shared_bytes: unit.shared_bytes.next_multiple_of(unit.dynamic_alignment),
        entries: starts.clone(),
        origin: Origin { body: 0, written: name, location: None },
        tail: Vec::new(),
        starts,
        unit,
        bodies,
        plan,
    };
    (1..bodies.len()).try_for_each(|id| emitter.wrapper(id))?;
    let mut parts = vec![Vec::new(); bodies.len()];
    for &id in &plan.callees_first {
        parts[id] = emitter.body(id, has_calls)?;
    }
    let table = emitter.table();
    let Emitter { unit, tail, shared_bytes, .. } = emitter;
    let (origins, statements): (Vec<_>, _) = parts.into_iter().flatten().chain(tail).unzip();
    let kernel = Kernel {
        name: name.to_owned(),
        code: Code::Instructions(statements),
        parameters: bodies[0].parameters.clone(),
        shared_bytes,
        local_bytes: plan.local_bytes,
        constants: [(unit.roles.target_bank, table)].into(),
        lines: source_lines(&unit, &origins),
        ..Kernel::default()
    };
    Ok(Module { kernels: vec![kernel], ..unit.module })
}

/// Where no `.loc` holds, the line is that of the PTX itself.
fn source_lines(unit: &Unit, origins: &[Origin]) -> Vec<SourceLine> {
    let mut lines: Vec<SourceLine> = Vec::new();
    for (offset, origin) in (0..).zip(origins) {
        let located =
            origin.location.and_then(|(file, line)| Some((unit.file.sources.get(&file)?.as_str(), line)));
        let (file, line) =
            located.unwrap_or_else(|| (unit.source.path, unit.source.line_of(origin.written) as u64));
        if lines.last().is_none_or(|last| last.line != line || last.file != file) {
            lines.push(SourceLine { offset, file: file.to_owned(), line });
        }
    }
    lines
}

/// The statement that an instruction came from.
#[derive(Clone, Copy)]
struct Origin<'t> {
    body: usize,
    written: &'t str,
    location: Option<(u64, u64)>,
}

type Emitted<'t> = (Origin<'t>, Statement);

struct Emitter<'t, 'a> {
    unit: Unit<'t>,
    bodies: &'a [Body<'t>],
    plan: &'a Plan,
    encoder: Encoder<'a>,
    shared_bytes: u64,
    /// By body; the last is that of the tail.
    starts: Vec<usize>,
    /// By body, where a call goes.
    entries: Vec<usize>,
    origin: Origin<'t>,
    /// The code after all the bodies.
    tail: Vec<Emitted<'t>>,
}

/// Whether data goes to a place in the frame, or comes from it.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Save,
    Restore,
}

impl<'t> Emitter<'t, '_> {
    fn body(&mut self, id: usize, ends_with_return: bool) -> Result<Vec<Emitted<'t>>, Diagnostic> {
        let (body, mut code) = (&self.bodies[id], Vec::new());
        self.origin = self.origin_of(id);
        for line in &body.lines {
            self.origin = Origin { body: id, written: line.written, location: line.location };
            let guard = self.text(&line.guard);
            let instruction = match &line.action {
                Ok(Action::Plain { opcode, operands }) => {
                    self.encoder.encode(&guard, opcode, &self.text(operands))
                }
                Ok(Action::Call(call)) => {
                    let start = self.end().to_string();
                    self.call(call, self.starts[id] + code.len() + 1)?;
                    self.role(&guard, self.unit.roles.jump, &[("target", &start)])
                }
                Err(why) => Err(why.clone()),
            };
            code.push(self.emitted(instruction));
        }
        if ends_with_return {
            let instruction =
                self.role("", if id == 0 { self.unit.roles.exit } else { self.unit.roles.leave }, &[]);
            code.push(self.emitted(instruction));
        }
        Ok(code)
    }

    fn origin_of(&self, id: usize) -> Origin<'t> {
        Origin { body: id, written: self.unit.file.functions[self.bodies[id].function].name, location: None }
    }

    /// A function whose parameters or results are registers is entered through code that moves them.
    fn wrapper(&mut self, id: usize) -> Result<(), Diagnostic> {
        let [results, parameters] = &self.bodies[id].in_registers;
        if results.is_empty() && parameters.is_empty() {
            return Ok(());
        }
        (self.origin, self.entries[id]) = (self.origin_of(id), self.end());
        parameters.iter().try_for_each(|(offset, parameter)| self.pass(Way::Restore, *offset, parameter))?;
        self.add(self.unit.roles.enter, &[("target", &self.starts[id].to_string()), ("bytes", "0")])?;
        results.iter().try_for_each(|(offset, result)| self.pass(Way::Save, *offset, result))?;
        self.add(self.unit.roles.leave, &[])
    }

    fn call(&mut self, call: &Call, next: usize) -> Result<(), Diagnostic> {
        let (id, plan) = (self.origin.body, self.plan);
        let (body, frame_bytes) = (&self.bodies[id], plan.frame_bytes[id]);
        let (target, may_recurse) = match call.callee {
            Callee::Pointer(register) => (self.register(register), true),
            Callee::Function(function) => {
                (self.entry_of(function).to_string(), plan.body_of.contains_key(&function))
            }
        };
        let saved = if plan.saves[id] && may_recurse { &body.lasting[..] } else { &[] };
        let move_saved = |this: &mut Self, way| {
            (body.frame_bytes..).step_by(SAVED_BYTES as usize).zip(saved).try_for_each(
                |(offset, &register)| {
                    this.move_register(
                        way,
                        in_frame(offset),
                        &this.register(register),
                        this.unit.isa[register.file].width,
                    )
                },
            )
        };
        call.arguments
            .iter()
            .try_for_each(|(offset, argument)| self.pass(Way::Save, frame_bytes + offset, argument))?;
        move_saved(self, Way::Save)?;
        self.add(self.unit.roles.enter, &[("target", &target), ("bytes", &frame_bytes.to_string())])?;
        move_saved(self, Way::Restore)?;
        call.results
            .iter()
            .try_for_each(|(offset, result)| self.pass(Way::Restore, frame_bytes + offset, result))?;
        self.add(self.unit.roles.jump, &[("target", &next.to_string())])
    }

    /// Where a call of one of the file's functions goes.
    fn entry_of(&mut self, function: usize) -> u64 {
        if let Some(&id) = self.plan.body_of.get(&function) {
            return self.entries[id] as u64;
        }
        let (name, externs) = (self.unit.file.functions[function].name, &mut self.unit.module.externs);
        Module::extern_address(externs.iter().position(|known| known == name).unwrap_or_else(|| {
            externs.push(name.to_owned());
            externs.len() - 1
        }))
    }

    /// The table of targets. An entry that names nothing to run is out of bounds.
    fn table(&mut self) -> Vec<u8> {
        let targets = std::mem::take(&mut self.unit.targets);
        let entry = |target| match target {
            Target::Label { function, label } => {
                let id = self.plan.body_of[&function];
                (self.starts[id] + self.bodies[id].labels[label]) as u32
            }
            Target::Function(function)
                if self
                    .plan
                    .body_of
                    .get(&function)
                    .map_or(self.unit.file.functions[function].body.is_none(), |&id| id != 0) =>
            {
                self.entry_of(function) as u32
            }
            _ => u32::MAX,
        };
        targets.into_iter().map(entry).flat_map(u32::to_le_bytes).collect()
    }

    /// Moves an argument or a result to or from this offset of the frame.
    fn pass(&mut self, way: Way, offset: u64, argument: &Argument) -> Result<(), Diagnostic> {
        match *argument {
            Argument::Registers(ref registers, bits) => {
                let mut places = (offset..).step_by(bits.div_ceil(8) as usize).zip(registers);
                places.try_for_each(|(offset, &register)| {
                    self.move_register(way, in_frame(offset), &self.register(register), bits)
                })
            }
            Argument::Value(value, bytes) => self.move_register(
                way,
                in_frame(offset),
                &self.value(value),
                8 * bytes.min(SLOT_BYTES) as u32,
            ),
            Argument::Memory(own, bytes) => {
                let [from, to] =
                    if way == Way::Save { [own, in_frame(offset)] } else { [in_frame(offset), own] };
                let mut done = 0;
                while done < bytes {
                    let size = 1 << (own.offset | done).trailing_zeros().min((bytes - done).ilog2()).min(3);
                    let spare = self.spare(8 * size)?;
                    self.move_register(Way::Restore, from.plus(done), &spare, 8 * size)?;
                    self.move_register(Way::Save, to.plus(done), &spare, 8 * size)?;
                    done += u64::from(size);
                }
                Ok(())
            }
        }
    }

    fn move_register(
        &mut self,
        way: Way,
        address: Address,
        register: &str,
        bits: u32,
    ) -> Result<(), Diagnostic> {
        let roles = &self.unit.roles;
        if bits > 1 {
            let address = self.value(Value::Address(address));
            let role = if way == Way::Save { roles.save } else { roles.restore };
            return self
                .add(role, &[("bits", &bits.to_string()), ("address", &address), ("register", register)]);
        }
        // A predicate travels as a byte.
        let word = self.spare(32)?;
        let holes = [("word", word.as_str()), ("predicate", register)];
        if way == Way::Save {
            self.add(self.unit.roles.from_predicate, &holes)?;
            self.move_register(way, address, &word, 8)
        } else {
            self.move_register(way, address, &word, 8)?;
            self.add(self.unit.roles.to_predicate, &holes)
        }
    }

    /// A register that no function uses.
    fn spare(&self, bits: u32) -> Result<String, Diagnostic> {
        file_for(self.unit.isa, bits)
            .map(|file| self.unit.isa[file].register_name(0))
            .map_err(Diagnostic::new)
    }

    fn end(&self) -> usize {
        self.starts[self.bodies.len()] + self.tail.len()
    }

    /// Adds a role's instruction to the tail.
    fn add(&mut self, role: &str, holes: &[(&str, &str)]) -> Result<(), Diagnostic> {
        if self.end() >= MAX_INSTRUCTIONS {
            let message = format!("with its calls, the kernel has more than {MAX_INSTRUCTIONS} instructions");
            return Err(self.unit.source.error(self.origin.written, message));
        }
        let instruction = self.role("", role, holes);
        self.tail.push(self.emitted(instruction));
        Ok(())
    }

    fn role(&mut self, guard: &str, role: &str, holes: &[(&str, &str)]) -> Result<Instruction, String> {
        let text = filled(role, holes);
        let (opcode, operands) = text.split_once(' ').unwrap_or((&text, ""));
        self.encoder.encode(guard, opcode, operands)
    }

    fn emitted(&self, instruction: Result<Instruction, String>) -> Emitted<'t> {
        let (source, written) = (self.unit.source, self.origin.written);
        let text = on_one_line(written);
        let explain =
            |why| format!("{}:{}: cannot run `{text}`: {why}", source.path, source.line_of(written));
        (self.origin, Statement { instruction: instruction.map_err(explain), written: Some(text) })
    }

    fn text(&self, pieces: &[Piece]) -> String {
        let (id, mut text) = (self.origin.body, String::new());
        for piece in pieces {
            match *piece {
                Piece::Text(plain) => text += plain,
                Piece::Register(register) => text += &self.register(register),
                Piece::Label(label) => text += &(self.starts[id] + self.bodies[id].labels[label]).to_string(),
                Piece::Value(value) => text += &self.value(value),
            }
        }
        text
    }

    fn register(&self, Register { file, number }: Register) -> String {
        self.unit.isa[file].register_name(self.plan.first_registers[self.origin.body][file.0] + number)
    }

    fn value(&self, value: Value) -> String {
        let signed = |bits: u64| (bits as i64).to_string();
        match value {
            Value::Signed(number) => number.to_string(),
            Value::Unsigned(number) => signed(number),
            Value::Single(bits) => format!("0f{bits:08x}"),
            Value::Double(number) => format!("0d{:016x}", number.to_bits()),
            Value::Address(address) => match address.base {
                Base::Zero => signed(address.offset),
                Base::DynamicShared => signed(address.plus(self.shared_bytes.next_multiple_of(16)).offset),
                Base::Frame => filled(self.unit.roles.frame, &[("offset", &signed(address.offset))]),
                Base::Register(register) => format!("{}+{}", self.register(register), signed(address.offset)),
            },
        }
    }
}

fn in_frame(offset: u64) -> Address {
    Address::new(Base::Frame, offset)
}

fn filled(role: &str, holes: &[(&str, &str)]) -> String {
    holes.iter().fold(role.to_owned(), |text, (hole, value)| text.replace(&format!("{{{hole}}}"), value))
}
