//! `explain`

use std::io::Write;
use std::path::Path;

use anstream::AutoStream;
use sassure::explain::{Options, explain, source};
use sassure::{ErrorKind, Status, files};

use crate::command::context::Context;
use crate::command::outcome::{Outcome, note, write_json};

const MAX_STDIN_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Explain {
    /// A mnemonic with modifiers, a whole instruction, or a word in hex; `-` is stdin
    #[arg(required = true, value_name = "TEXT-OR-WORD")]
    query: Vec<String>,
    /// By default, the newest that has the instruction
    #[arg(long)]
    isa: Option<String>,
    /// Print the instruction's whole source in the spec, with where each part comes from
    #[arg(long)]
    source: bool,
}

impl Explain {
    pub fn run(self, context: &mut Context) -> Outcome {
        let mut query = self.query.join(" ");
        if files::is_standard(Path::new(&query)) {
            query = files::read_text(Path::new(&query), MAX_STDIN_BYTES)?;
        }
        let mut options = Options::default();
        options.isa = self.isa;
        let print = if self.source {
            print_source
        } else {
            print_page
        };
        match print(context, &query, &options) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                note(error.in_colour());
                Ok(Status::Undecided)
            }
            other => other,
        }
    }
}

fn print_page(context: &mut Context, query: &str, options: &Options) -> Outcome {
    let explanation = explain(&context.spec, query, options)?;
    if context.json {
        write_json(context.out, &explanation)?;
    } else {
        // The stream drops the colours again, unless stdout takes them.
        let colour = AutoStream::choice(&std::io::stdout());
        let mut out = AutoStream::new(&mut *context.out, colour);
        out.write_all(explanation.in_colour().as_bytes())?;
    }
    Ok(Status::Holds)
}

fn print_source(context: &mut Context, query: &str, options: &Options) -> Outcome {
    let found = source(&context.spec, query, options)?;
    if context.json {
        write_json(context.out, &found)?;
    } else {
        write!(
            context.out,
            "// {} in {}\n\n{}",
            found.instruction, found.isa, found.source
        )?;
    }
    Ok(Status::Holds)
}
