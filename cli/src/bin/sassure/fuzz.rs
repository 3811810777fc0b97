//! `fuzz`

use std::time::Instant;

use arbitrary::Unstructured;
use sassure_ci::case::Case;
use sassure_ci::seeded_bytes;
use serde_json::json;

use crate::Context;
use crate::outcome::{Outcome, Status, bad};

const BYTES_PER_CASE: usize = 2048;
const MOST_FINDINGS: usize = 5;

#[derive(clap::Args)]
pub struct Fuzz {
    /// Only this ISA; may be repeated
    #[arg(long = "isa", value_name = "ISA")]
    isas: Vec<String>,
    /// For how long; every ISA gets at least one program
    #[arg(long, default_value_t = 10)]
    seconds: u32,
    /// The first program's seed; each later one has the next
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Fuzz {
    pub fn run(self, context: &mut Context) -> Outcome {
        let (codecs, start) = (context.isas.several(&self.isas)?, Instant::now());
        let (mut comparisons, mut findings) = (0u64, 0);
        for seed in (0..).map(|round| self.seed.wrapping_add(round)) {
            let bytes = seeded_bytes(seed, BYTES_PER_CASE);
            for codec in &codecs {
                let name = &codec.isa().name;
                let case = Case::arbitrary(codec, &mut Unstructured::new(&bytes));
                let case = case.map_err(|_| bad(format!("{name} has no instructions to run")))?;
                comparisons += 1;
                let Some(difference) =
                    case.compare(codec).err().and_then(|_| case.shrunk(codec).compare(codec).err())
                else {
                    continue;
                };
                findings += 1;
                if context.json {
                    writeln!(context.out, "{}", json!({ "isa": name, "seed": seed, "message": difference }))?;
                } else {
                    writeln!(
                        context.out,
                        "{difference}\nto repeat it: fuzz --isa {name} --seed {seed} --seconds 0\n"
                    )?;
                }
            }
            if findings >= MOST_FINDINGS || start.elapsed().as_secs() >= self.seconds.into() {
                break;
            }
        }
        let seconds = start.elapsed().as_secs_f64();
        if context.json {
            writeln!(
                context.out,
                "{}",
                json!({ "comparisons": comparisons, "seconds": seconds, "findings": findings })
            )?;
        } else {
            writeln!(context.out, "{comparisons} programs compared in {seconds:.1} s, {findings} findings")?;
        }
        Ok(if findings == 0 { Status::Holds } else { Status::Finding })
    }
}
