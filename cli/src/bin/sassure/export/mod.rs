//! `export`

mod hls;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use sassure_export::{codecs, json, smt};

use crate::outcome::{Outcome, Status, bad};
use crate::{Context, Only, files};

#[derive(clap::Subcommand)]
pub enum Export {
    /// An encoder and decoder as a typed `no_std` Rust module
    Rust(Spec),
    /// An encoder and decoder as a header for C and C++
    C(Spec),
    /// The whole ISA as JSON
    Json(Spec),
    /// The JSON Schema of that
    Schema(Destination),
    /// Behaviour as SMT-LIB definitions
    Smt {
        #[command(flatten)]
        spec: Spec,
        #[command(flatten)]
        only: Only,
    },
    /// A PTX kernel as C for high-level synthesis, with a test bench
    Hls(Box<hls::Hls>),
}

#[derive(clap::Args)]
pub struct Spec {
    /// The ISA; it may be left out if --spec has only one
    #[arg(long)]
    isa: Option<String>,
    #[command(flatten)]
    destination: Destination,
}

#[derive(clap::Args)]
pub struct Destination {
    /// The file to write; `-` is stdout
    #[arg(short, long, value_name = "PATH", default_value = "-")]
    output: PathBuf,
}

impl Destination {
    fn write(&self, context: &mut Context, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome {
        if files::is_standard(&self.output) {
            fill(context.out)?;
        } else {
            files::write_with(&self.output, |file| {
                let mut buffered = BufWriter::new(file);
                fill(&mut buffered).and_then(|()| buffered.flush())
            })?;
        }
        Ok(Status::Holds)
    }
}

impl Export {
    pub fn run(self, context: &mut Context) -> Outcome {
        let spec = match &self {
            Export::Hls(command) => return command.run(context),
            Export::Schema(destination) => {
                return destination.write(context, |out| out.write_all(json::SCHEMA.as_bytes()));
            }
            Export::Rust(spec) | Export::C(spec) | Export::Json(spec) | Export::Smt { spec, .. } => spec,
        };
        let codec = context.isas.one(spec.isa.as_deref())?;
        let (isa, destination) = (codec.isa(), &spec.destination);
        let source = match &self {
            Export::Json(_) => return destination.write(context, |out| json::write(isa, out)),
            Export::Smt { only, .. }
                if isa.forms.iter().any(|form| only.has(&form.name) && !form.cases.is_empty()) =>
            {
                return destination.write(context, |out| smt::write(isa, |name| only.has(name), out));
            }
            Export::Smt { .. } => Err(format!("no form of {} that is asked for has a behaviour", isa.name)),
            Export::Rust(_) => codecs::rust(isa),
            _ => codecs::c(isa),
        };
        let source = source.map_err(bad)?;
        destination.write(context, |out| out.write_all(source.as_bytes()))
    }
}
