//! What a kernel and its functions share: the module's names, its memory, and the table of jump targets.

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::{Diagnostic, Isa, ir};

use super::constant::{Address, Base, Value};
use super::scope::{Meaning, Scope};
use super::syntax::{File, Space, Variable};
use super::variables::Shape;
use super::{parse, text};
use crate::lines::Source;
use crate::{BANK_BYTES, BANKS, Extent, Module};

const MAX_GLOBAL_BYTES: u64 = 4 << 30;
/// The size of an entry in the table of targets.
pub const TARGET_BYTES: u64 = 4;

pub struct Unit<'t> {
    pub isa: &'t Isa,
    pub source: &'t Source<'t>,
    pub file: &'t File<'t>,
    pub roles: Roles<'t>,
    /// The names of special registers.
    pub specials: FxHashSet<&'t str>,
    pub scope: Scope<'t>,
    pub module: Module,
    /// A pointer to a function is an offset in this table. So a null one names the first entry, which is empty.
    pub targets: Vec<Target>,
    pub shared: Vec<Shared>,
    pub shared_bytes: u64,
    pub dynamic_alignment: u64,
    /// Of the `.local` variables outside all functions.
    pub local_bytes: u64,
    global_bytes: u64,
    pointers: FxHashMap<usize, u64>,
}

#[derive(Clone, Copy)]
pub enum Target {
    Nothing,
    Function(usize),
    Label { function: usize, label: usize },
}

/// A `.shared` variable takes room only once the kernel or one of its functions names it.
pub struct Shared {
    shape: Shape,
    is_dynamic: bool,
    offset: Option<u64>,
}

/// The texts that the spec gives for the code and the data that linking adds.
pub struct Roles<'t> {
    pub exit: &'t str,
    pub jump: &'t str,
    pub enter: &'t str,
    pub leave: &'t str,
    pub frame: &'t str,
    pub save: &'t str,
    pub restore: &'t str,
    pub from_predicate: &'t str,
    pub to_predicate: &'t str,
    pub allocate: &'t str,
    pub allocate_bytes: u32,
    pub target_bank: u32,
    pub variable_bank: u32,
}

impl<'t> Roles<'t> {
    fn new(isa: &'t Isa) -> Result<Self, String> {
        let lacks = |role: &str| format!("{} has no usable `role {role}`, which PTX modules need", isa.name);
        let text = |role: &str| isa.roles.get(role).map(String::as_str).ok_or_else(|| lacks(role));
        let number =
            |role, end| text(role)?.parse().ok().filter(|&number| number < end).ok_or_else(|| lacks(role));
        Ok(Roles {
            exit: text("exit")?,
            jump: text("jump")?,
            enter: text("enter")?,
            leave: text("return")?,
            frame: text("frame")?,
            save: text("save")?,
            restore: text("restore")?,
            from_predicate: text("from_predicate")?,
            to_predicate: text("to_predicate")?,
            allocate: text("allocate")?,
            allocate_bytes: number("allocate_bytes", u32::MAX)?,
            target_bank: number("target_bank", BANKS)?,
            variable_bank: number("variable_bank", BANKS)?,
        })
    }
}

/// Whether two instructions start with the same word.
pub fn has_stem_of(opcode: &str, role: &str) -> bool {
    opcode.split(['.', ' ']).next() == role.split(['.', ' ']).next()
}

impl<'t> Unit<'t> {
    pub fn new(isa: &'t Isa, source: &'t Source<'t>, file: &'t File<'t>) -> Result<Self, Diagnostic> {
        let spellings = isa.enums.iter().flat_map(|table| &table.variants).map(|variant| &*variant.spelling);
        let mut unit = Unit {
            isa,
            source,
            file,
            roles: Roles::new(isa).map_err(Diagnostic::new)?,
            specials: spellings.filter(|spelling| spelling.starts_with('%')).collect(),
            scope: Scope::default(),
            module: Module { isa: isa.name.clone(), ..Module::default() },
            targets: vec![Target::Nothing],
            shared: Vec::new(),
            shared_bytes: 0,
            dynamic_alignment: 1,
            local_bytes: 0,
            global_bytes: 0,
            pointers: FxHashMap::default(),
        };
        unit.predeclare()?;
        unit.declare_functions()?;
        // A name may be declared `.extern` and also defined.
        let (externs, defined): (Vec<_>, Vec<_>) =
            file.variables.iter().partition(|variable| variable.is_extern);
        for variable in defined.iter().chain(&externs) {
            if !variable.is_extern || unit.scope.find(variable.name).is_none() {
                let declared =
                    unit.allocate(variable).and_then(|meaning| unit.scope.declare(variable.name, meaning));
                declared.map_err(|why| source.error(variable.name, why))?;
            }
        }
        for variable in defined {
            let meaning = unit.scope.find(variable.name).expect("it was declared above");
            unit.initialise(variable, &meaning, &[]).map_err(|why| source.error(variable.name, why))?;
        }
        Ok(unit)
    }

    /// The variables that the spec gives to every module.
    fn predeclare(&mut self) -> Result<(), Diagnostic> {
        let Some(text) = self.isa.roles.get("predeclared") else { return Ok(()) };
        let source = text::without_comments("role predeclared", text)?;
        for variable in parse::module(&source)?.variables {
            // The name must outlive this copy of the text.
            let name = &text[source.offset_of(variable.name)..][..variable.name.len()];
            let declared = self.allocate(&variable).and_then(|meaning| self.scope.declare(name, meaning));
            declared.map_err(|why| source.error(variable.name, why))?;
        }
        Ok(())
    }

    /// Definitions come first, then aliases, and last what is only declared.
    fn declare_functions(&mut self) -> Result<(), Diagnostic> {
        let (source, functions) = (self.source, || self.file.functions.iter().enumerate());
        for (index, function) in functions().filter(|(_, function)| function.body.is_some()) {
            let declared = self.scope.declare(function.name, Meaning::Function(index));
            declared.map_err(|why| source.error(function.name, why))?;
        }
        for &(new, old) in &self.file.aliases {
            let meaning =
                self.scope.find(old).ok_or_else(|| source.error(old, format!("`{old}` is not defined")))?;
            self.scope.declare(new, meaning).map_err(|why| source.error(new, why))?;
        }
        for (index, function) in functions() {
            if self.scope.find(function.name).is_none() {
                self.scope.declare(function.name, Meaning::Function(index)).map_err(Diagnostic::new)?;
            }
        }
        Ok(())
    }

    /// Finds room for a variable that is in no function's frame.
    pub fn allocate(&mut self, variable: &Variable) -> Result<Meaning, String> {
        let name = variable.name;
        if variable.space == Space::Texture || variable.types.iter().any(|word| word.ends_with("ref")) {
            return Ok(Meaning::Unusable("is a texture or a surface, and those are not modelled"));
        }
        let shape = Shape::of(variable)?;
        let offset = match variable.space {
            _ if variable.range.is_some() => return Err("only registers are declared in ranges".to_owned()),
            Space::Shared => {
                self.shared.push(Shared { shape, is_dynamic: variable.is_extern, offset: None });
                return Ok(Meaning::Shared(self.shared.len() - 1));
            }
            _ if variable.is_extern => return Ok(Meaning::Unusable("is defined in another module")),
            Space::Global => {
                self.global_bytes += shape.bytes;
                if self.global_bytes > MAX_GLOBAL_BYTES {
                    return Err(format!("a module's variables have at most {MAX_GLOBAL_BYTES} bytes"));
                }
                self.module.add_global(name, shape.bytes, Vec::new())
            }
            Space::Constant => {
                let bank = self.module.constants.entry(self.roles.variable_bank).or_default();
                let extent = Extent { offset: shape.place(&mut (bank.len() as u64)), size: shape.bytes };
                if extent.end() > BANK_BYTES {
                    return Err(format!("a module's constants have at most {BANK_BYTES} bytes"));
                }
                bank.resize(extent.end() as usize, 0);
                let bank = self.roles.variable_bank;
                self.module.variables.push(crate::Variable { name: name.to_owned(), bank, extent });
                extent.offset
            }
            Space::Local => shape.place(&mut self.local_bytes),
            space => return Err(format!("a `.{}` variable belongs in a function", space.name())),
        };
        Ok(Meaning::Variable(self.address(variable.space, Base::Zero, offset, &shape), shape.bytes))
    }

    /// Gives a variable its first contents, whose names are found in `scopes` or in the module.
    pub fn initialise(
        &mut self,
        variable: &Variable<'t>,
        meaning: &Meaning,
        scopes: &[Scope],
    ) -> Result<(), String> {
        let Some(initial) = &variable.initial else { return Ok(()) };
        let (Space::Global | Space::Constant, Meaning::Variable(address, _)) = (variable.space, meaning)
        else {
            return Err("only `.global` and `.const` variables take initial values".to_owned());
        };
        let bytes = Shape::of(variable)?.contents(initial, &mut |name| self.value(name, scopes))?;
        if variable.space == Space::Global {
            let index = self.module.globals.partition_point(|global| global.address < address.offset);
            self.module.globals[index].initial = bytes;
        } else {
            let bank = self.module.constants.entry(self.roles.variable_bank).or_default();
            bank[address.offset as usize..][..bytes.len()].copy_from_slice(&bytes);
        }
        Ok(())
    }

    pub fn address(&self, space: Space, base: Base, offset: u64, shape: &Shape) -> Address {
        let windows = || self.isa.launch.iter().flat_map(|launch| &launch.windows);
        let window_of = |wanted| windows().find(|(own, _)| *own == wanted).map_or(0, |(_, start)| *start);
        let window = match space {
            Space::Shared => window_of(ir::Space::Shared),
            Space::Local => window_of(ir::Space::Local),
            Space::Constant => Module::constant_address(self.roles.variable_bank, 0),
            Space::Parameter => Module::constant_address(0, 0),
            _ => 0,
        };
        Address { base, offset, space: Some(space), window, stride: shape.stride() }
    }

    /// The innermost meaning of a name.
    pub fn find(&self, name: &str, scopes: &[Scope]) -> Option<Meaning> {
        scopes.iter().rev().find_map(|scope| scope.find(name)).or_else(|| self.scope.find(name))
    }

    /// The address of a variable or of a function.
    pub fn value(&mut self, name: &str, scopes: &[Scope]) -> Result<Value, String> {
        Ok(Value::Address(match self.find(name, scopes) {
            Some(Meaning::Variable(address, _)) => address,
            Some(Meaning::Shared(index)) => self.place_shared(index),
            Some(Meaning::Function(function)) => Address::new(Base::Zero, self.pointer_to(function)),
            Some(Meaning::Unusable(why)) => return Err(format!("`{name}` {why}")),
            Some(_) => return Err(format!("`{name}` has no address")),
            None if name.starts_with('%') => {
                return Err(format!("`{name}` is not declared, and the spec has no such special register"));
            }
            None => return Err(format!("`{name}` is not declared")),
        }))
    }

    fn place_shared(&mut self, index: usize) -> Address {
        let Shared { shape, is_dynamic, offset } = &mut self.shared[index];
        let (base, offset) = if *is_dynamic {
            self.dynamic_alignment = self.dynamic_alignment.max(shape.alignment);
            (Base::DynamicShared, 0)
        } else {
            (Base::Zero, *offset.get_or_insert_with(|| shape.place(&mut self.shared_bytes)))
        };
        self.address(Space::Shared, base, offset, &self.shared[index].shape)
    }

    fn pointer_to(&mut self, function: usize) -> u64 {
        *self.pointers.entry(function).or_insert_with(|| {
            self.targets.push(Target::Function(function));
            (self.targets.len() as u64 - 1) * TARGET_BYTES
        })
    }
}
