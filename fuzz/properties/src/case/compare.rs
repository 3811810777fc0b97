//! Runs a case on the reference evaluator and on each engine, and describes the first difference.

use std::fmt;

use sassure_codec::Codec;
use sassure_lang::Isa;
use sassure_lang::ir::LANES;
use sassure_program::Decoded;
use sassure_runtime::{Buffer, Global, Report};
use sassure_sim::{Cache, Engine, Options};

use super::state::Case;

/// How an engine differs from the reference evaluator. It displays with the program.
pub struct Difference {
    isa: String,
    engine: Engine,
    has_cache: bool,
    listing: String,
    detail: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Difference {
            isa,
            engine,
            has_cache,
            listing,
            detail,
        } = self;
        let how = if *has_cache { " with a cache" } else { "" };
        writeln!(
            formatter,
            "on {isa}, the simulator's {engine:?} engine{how} differs from the semantics"
        )?;
        write!(formatter, "{listing}{detail}")
    }
}

/// The same as `Display`, so that `unwrap` shows the program.
impl fmt::Debug for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// What is compared of a run.
#[derive(PartialEq)]
struct Observation {
    report: Report,
    memory: Vec<u8>,
}

impl Case {
    /// Returns the reference evaluator's report, if every engine agrees with it.
    pub fn compare(&self, codec: &Codec) -> Result<Report, Difference> {
        let code = Decoded::of_instructions(codec, &self.program);
        let expected = self.observe(|global| sassure_semantics::run(&code, &self.launch, global));
        // With a cache, the launch's dimensions and constants are not folded into the code.
        let cache = Cache::new(self.launch.constants.keys().copied().collect());
        let runs = [
            (Engine::Portable, None),
            (Engine::Vector, None),
            (Engine::CompiledForAvx2, None),
            (Engine::Compiled, None),
            (Engine::Vector, Some(&cache)),
            (Engine::CompiledForAvx2, Some(&cache)),
            (Engine::Compiled, Some(&cache)),
        ];
        for (engine, cache) in runs {
            let options = Options {
                engine,
                cache,
                ..Options::default()
            };
            let found =
                self.observe(|global| sassure_sim::run(&code, &self.launch, global, options));
            if found != expected {
                return Err(Difference {
                    isa: codec.isa().name.clone(),
                    engine,
                    has_cache: cache.is_some(),
                    listing: listing(&code),
                    detail: self.describe(codec.isa(), &expected, &found),
                });
            }
        }
        Ok(expected.report)
    }

    /// The same, but a difference is that of the shrunk program.
    pub fn compare_and_shrink(self, codec: &Codec) -> Result<Report, Difference> {
        let difference = match self.compare(codec) {
            Ok(report) => return Ok(report),
            Err(difference) => difference,
        };
        Err(self
            .shrunk(codec)
            .compare(codec)
            .err()
            .unwrap_or(difference))
    }

    /// The case without the instructions that its difference does not need.
    pub fn shrunk(mut self, codec: &Codec) -> Case {
        for index in (0..self.program.len()).rev() {
            let removed = self.program.remove(index);
            if self.compare(codec).is_ok() {
                self.program.insert(index, removed);
            }
        }
        self
    }

    fn observe(&self, run: impl FnOnce(&Global) -> Report) -> Observation {
        let global = self.global();
        let report = run(&global);
        if report.stop.is_some() {
            // What else has happened by the time of a stop depends on the engine.
            let report = Report {
                stop: report.stop,
                ..Report::default()
            };
            return Observation {
                report,
                memory: Vec::new(),
            };
        }
        Observation {
            report,
            memory: global.buffers().iter().flat_map(Buffer::bytes).collect(),
        }
    }

    fn describe(&self, isa: &Isa, expected: &Observation, found: &Observation) -> String {
        let wanted = &expected.report;
        let got = &found.report;
        if wanted.stop != got.stop || wanted.statistics != got.statistics {
            return format!(
                "expected {:?}, {:?}\nfound    {:?}, {:?}",
                wanted.stop, wanted.statistics, got.stop, got.statistics
            );
        }
        if let Some(description) = self.describe_registers(isa, wanted, got) {
            return description;
        }
        let mut pairs = expected.memory.iter().zip(&found.memory);
        let at = pairs.position(|(wanted, got)| wanted != got).unwrap_or(0);
        format!(
            "the byte at {at:#x} should be {:#x} and is {:#x}",
            expected.memory[at], found.memory[at]
        )
    }

    fn describe_registers(&self, isa: &Isa, expected: &Report, found: &Report) -> Option<String> {
        for (warp, (expected, found)) in expected.registers.iter().zip(&found.registers).enumerate()
        {
            for &(file, number) in expected.keys().chain(found.keys()) {
                let wanted = expected.get(&(file, number)).copied().unwrap_or_default();
                let got = found.get(&(file, number)).copied().unwrap_or_default();
                let Some(lane) = (0..LANES).find(|&lane| wanted[lane] != got[lane]) else {
                    continue;
                };
                return Some(format!(
                    "in warp {warp}, lane {lane}, {} should be {:#x} and is {:#x}\n\
                     the lane started with{}",
                    isa[file].register_name(number),
                    wanted[lane],
                    got[lane],
                    self.starting_values(isa, warp, lane),
                ));
            }
        }
        None
    }

    fn starting_values(&self, isa: &Isa, warp: usize, lane: usize) -> String {
        let mut text = String::new();
        for (&(file, number), lanes) in self
            .launch
            .registers_of(warp % self.launch.warps_per_block())
        {
            text += &format!(" {}={:#x}", isa[file].register_name(number), lanes[lane]);
        }
        text
    }
}

fn listing(code: &Decoded) -> String {
    let mut text = String::new();
    for (index, entry) in code.entries.iter().enumerate() {
        text += &format!("  /*{:04x}*/ {} ;\n", entry.offset, code.text(index));
    }
    text
}
