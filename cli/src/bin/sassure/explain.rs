//! `explain`

use std::io::Write;
use std::path::Path;

use sassure_manual::pseudocode::Pseudocode;
use sassure_manual::{Found, bits, look_up, parts};
use serde_json::{Value, json};

use crate::outcome::{Outcome, Status};
use crate::{Context, files};

#[derive(clap::Args)]
pub struct Explain {
    /// A mnemonic with modifiers, a whole instruction, or a word in hex; `-` is stdin
    #[arg(required = true, value_name = "TEXT-OR-WORD")]
    query: Vec<String>,
    /// By default, the newest that has the instruction
    #[arg(long)]
    isa: Option<String>,
}

impl Explain {
    pub fn run(self, context: &mut Context) -> Outcome {
        let (codecs, mut query) = (context.isas.several(self.isa.as_slice())?, self.query.join(" "));
        if files::is_standard(Path::new(&query)) {
            query = sassure_lang::decode_text("<stdin>", &files::read(Path::new(&query), 1 << 20)?)?;
        }
        let found = look_up(&codecs, &query)?;
        if context.json {
            writeln!(context.out, "{}", to_json(&found))?;
        } else {
            let colour = anstream::AutoStream::choice(&std::io::stdout());
            anstream::AutoStream::new(&mut *context.out, colour)
                .write_all(sassure_manual::explain(&found).as_bytes())?;
        }
        Ok(Status::Holds)
    }
}

fn to_json(&Found { codec, ref instruction, has_control, .. }: &Found) -> Value {
    let (isa, form) = (codec.isa(), codec.form(instruction));
    let mut fields: Vec<_> = form.fields.iter().zip(&instruction.fields).collect();
    fields.retain(|(field, _)| {
        has_control || isa.bundle.is_none() || field.mask().trailing_zeros() < form.length
    });
    fields.sort_by_key(|(field, _)| field.mask().trailing_zeros());
    let field = |(field, &value): (&sassure_lang::Field, &u64)| json!({ "name": field.name, "bits": bits::placement(field), "value": bits::value(isa, field, value) });
    let code = Pseudocode::new(codec, instruction, 0).ok().filter(|code| !code.is_too_long);
    json!({
        "isa": isa.name,
        "form": form.name,
        "key": parts::operand_key(isa, form),
        "text": codec.text(instruction, 0),
        "word": isa.is_encoded().then(|| bits::hex(form, codec.encode(instruction))),
        "fields": fields.into_iter().map(field).collect::<Vec<_>>(),
        "behaviour": code.map(|code| code.lines.into_iter().map(|line| line.text).collect::<Vec<_>>()),
    })
}
