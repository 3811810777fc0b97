//! `pick_bench.vhd`: a launch, as constants.

use std::collections::BTreeMap;
use std::fmt::Write;

use sassure_lang::Diagnostic;

use super::vhdl;
use crate::lines::Source;

/// The model has one memory for all the banks.
pub const BANKS: u32 = 16;
pub const CONSTANT_BYTES: usize = 8 << 10;
pub const SHARED_BYTES: u32 = 16 << 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bench {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub parameters: Vec<u32>,
    pub constants: Vec<u8>,
    /// Of each thread.
    pub registers: u32,
    pub shared_bytes: u32,
    /// How many words of the final memory go into the log.
    pub logged_words: Option<u32>,
}

/// The names under which the parameters, or the constants, are declared.
struct Table {
    element: &'static str,
    aggregate: &'static str,
    size: &'static str,
    length: usize,
    bits: u32,
}

const PARAMETERS: Table = Table {
    element: "bench_kreg",
    aggregate: "kernel_regs_default",
    size: "bench_kernel_param_size",
    length: 16,
    bits: 32,
};
const CONSTANTS: Table = Table {
    element: "bench_cmemreg",
    aggregate: "cmem_regs_default",
    size: "bench_cmem_param_size",
    length: 64,
    bits: 8,
};

/// Each constant's expression, and the file that it is in.
struct Declared<'s>(BTreeMap<&'s str, (&'s Source<'s>, &'s str)>);

impl Bench {
    /// `files` are names and texts. Where two declare a constant, the later counts.
    pub fn read(files: &[(String, String)]) -> Result<Bench, Diagnostic> {
        let sources = Vec::from_iter(files.iter().map(|(path, text)| vhdl::source(path, text)));
        let constants = sources
            .iter()
            .flat_map(|source| vhdl::constants(source).map(move |(name, value)| (name, (source, value))));
        let declared = Declared(constants.collect());
        let size = |axis: &str| {
            let paths = Vec::from_iter(files.iter().map(|(path, _)| &**path)).join(", ");
            let missing =
                || Diagnostic::new(format!("{paths}: there is no constant BENCH_K_{}", axis.to_uppercase()));
            declared.number(&format!("bench_k_{axis}"), 16)?.ok_or_else(missing)
        };
        Ok(Bench {
            block: [size("blkx")?, size("blky")?, size("blkz")?],
            grid: [size("grdx")?, size("grdy")?, 1],
            parameters: declared.table(&PARAMETERS)?,
            constants: declared.table(&CONSTANTS)?.into_iter().map(|byte| byte as u8).collect(),
            registers: declared.number("bench_kernel_gprs", 9)?.unwrap_or(0),
            shared_bytes: declared.number("bench_kernel_shmem_size", 32)?.unwrap_or(0),
            logged_words: declared.number("read_data_size", 18)?.map(|last| last + 1),
        })
    }

    /// The error says what the model has no room for.
    pub fn write(&self) -> Result<String, String> {
        /// The model's `TP_configuration.vhd` names this many of each.
        const NAMED: usize = 16;
        let [x, y, z] = self.grid;
        if z != 1 || x.max(y) > u16::MAX.into() {
            return Err("its grid has two dimensions, each below 65536".to_owned());
        }
        if self.parameters.len() >= NAMED || self.constants.len() > NAMED {
            return Err(format!(
                "it takes at most {} words of parameters and {NAMED} bytes of constants",
                NAMED - 1
            ));
        }
        let mut vectors = String::new();
        let mut declare = |name: &str, bits: usize, value: u32| {
            let literal = match bits % 4 {
                0 => format!("x\"{value:0digits$x}\"", digits = bits / 4),
                _ => format!("\"{value:0bits$b}\""),
            };
            let (name, top) = (name.to_uppercase(), bits - 1);
            _ = writeln!(vectors, "\tconstant {name} : std_logic_vector({top} downto 0) := {literal};");
        };
        let sizes = self.block.into_iter().chain([x, y]);
        for (axis, size) in ["blkx", "blky", "blkz", "grdx", "grdy"].into_iter().zip(sizes) {
            declare(&format!("bench_k_{axis}"), 16, size);
        }
        declare("bench_kernel_gprs", 9, self.registers);
        declare("bench_kernel_shmem_size", 32, self.shared_bytes);
        declare("bench_dyn_shmem_size", 32, 0);
        declare("bench_blocks_per_core", 4, 1);
        let constants = Vec::from_iter(self.constants.iter().map(|&byte| u32::from(byte)));
        for (table, values) in [(PARAMETERS, &self.parameters), (CONSTANTS, &constants)] {
            declare(table.size, table.length.ilog2() as usize, values.len() as u32);
            for index in 0..NAMED {
                declare(
                    &format!("{}{index}", table.element),
                    table.bits as usize,
                    *values.get(index).unwrap_or(&0),
                );
            }
        }
        let all_words = super::memory::GLOBAL_BYTES as u32 / 4;
        declare("read_data_size", 18, self.logged_words.unwrap_or(all_words).clamp(1, all_words) - 1);
        Ok(include_str!("bench.vhd").replace("{vectors}", &vectors))
    }
}

impl Declared<'_> {
    fn number(&self, name: &str, bits: u32) -> Result<Option<u32>, Diagnostic> {
        self.0.get(name).map(|&(source, value)| self.value(source, value, bits)).transpose()
    }

    /// It may be another constant's name.
    fn value(&self, source: &Source, expression: &str, bits: u32) -> Result<u32, Diagnostic> {
        let (source, expression) = self.0.get(expression).copied().unwrap_or((source, expression));
        vhdl::number(source, expression, bits)
    }

    /// An aggregate that names the single constants is the one that the model uses. One that does not is only what
    /// they replace.
    fn table(&self, table: &Table) -> Result<Vec<u32>, Diagnostic> {
        let (mut values, mut is_final) = (vec![0; table.length], false);
        if let Some(&(source, aggregate)) = self.0.get(table.aggregate) {
            let inside =
                aggregate.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or_default();
            if inside.split(',').count() != table.length {
                return Err(source.error(aggregate, format!("expected a list of {} values", table.length)));
            }
            let highest_first = inside.split(',').map(|value| self.value(source, value.trim(), table.bits));
            (values, is_final) =
                (highest_first.rev().collect::<Result<_, _>>()?, inside.contains(table.element));
        }
        for (index, value) in values.iter_mut().enumerate().filter(|_| !is_final) {
            *value = self.number(&format!("{}{index}", table.element), table.bits)?.unwrap_or(*value);
        }
        values.truncate(self.number(table.size, 32)?.map_or(table.length, |size| size as usize));
        Ok(values)
    }
}
