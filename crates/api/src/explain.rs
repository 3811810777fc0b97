//! Explaining one instruction: its modifiers, bits and behaviour, with a worked example.
//!
//! ```
//! use sassure::explain::{Options, explain};
//!
//! let mut options = Options::default();
//! options.isa = Some("sm_50".to_owned());
//! let explanation = explain(&sassure::Spec::builtin(), "xmad.psl", &options)?;
//! assert_eq!(explanation.text, "XMAD.PSL R0, R1, R2, R3");
//! assert!(explanation.to_string().contains("Worked example"));
//! # Ok::<(), sassure::Error>(())
//! ```

use std::fmt;

use sassure_codec::{Codec, Instruction};
use sassure_lang::{Diagnostic, Outline, Request};
use sassure_manual::pseudocode::Pseudocode;
use sassure_manual::{Found, Headings, bits, look_up, parts};
use serde::Serialize;

use crate::error::Error;
use crate::isa::Isa;
use crate::spec::Spec;

/// Where to look for the instruction.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The ISA. By default it is the newest that has the instruction.
    pub isa: Option<String>,
}

/// What an instruction is and does. It serialises as the JSON of `explain`, and displays as
/// its page.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The ISA that it is explained in.
    pub isa: String,
    /// The name of its form in the spec.
    pub form: String,
    /// Its mnemonic and the kind of each operand, such as `ULEA_UR_UP_UR_UR_I`.
    pub key: String,
    /// Its whole text.
    pub text: String,
    /// Its word in hex, if the ISA has an encoding.
    pub word: Option<String>,
    /// Its fields, from the lowest bits up.
    pub fields: Vec<Field>,
    /// What it does, as lines of pseudocode, unless the spec does not say or it is too long.
    pub behaviour: Option<Vec<String>>,
    /// The other ISAs in which the query means something.
    #[serde(skip)]
    pub other_isas: Vec<String>,
    #[serde(skip)]
    subject: Subject,
}

/// One field of an instruction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Field {
    /// Its name in the spec.
    pub name: String,
    /// Where it lies, as the spec writes that: `56 ++ 20..39 << 12`.
    pub bits: String,
    /// Its value, by name if it has one.
    pub value: String,
}

/// What the page is made from, when it is asked for.
#[derive(Clone, Debug)]
struct Subject {
    isa: Isa,
    instruction: Instruction,
    has_control: bool,
}

/// Explains a mnemonic with modifiers, a whole instruction, or a word in hex.
pub fn explain(spec: &Spec, query: &str, options: &Options) -> Result<Explanation, Error> {
    let isas = spec.several(options.isa.as_slice())?;
    let codecs: Vec<&Codec> = isas.iter().map(Isa::codec).collect();
    let found = look_up(&codecs, query)?;
    let Found {
        codec, instruction, ..
    } = &found;
    let isa = isas.iter().find(|isa| std::ptr::eq(isa.codec(), *codec));
    let isa = isa.expect("it was found in one of these");
    let form = codec.form(instruction);
    let is_encoded = isa.model().is_encoded();
    Ok(Explanation {
        isa: isa.name().to_owned(),
        form: form.name.clone(),
        key: parts::operand_key(isa.model(), form),
        text: codec.text(instruction, 0),
        word: is_encoded.then(|| bits::hex(form, codec.encode(instruction))),
        fields: fields(&found),
        behaviour: behaviour(&found),
        other_isas: found.others.iter().map(|&name| name.to_owned()).collect(),
        subject: Subject {
            isa: isa.clone(),
            instruction: instruction.clone(),
            has_control: found.has_control,
        },
    })
}

/// An instruction as the spec of one ISA has it. It serialises as the JSON of `explain --source`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Source {
    /// The ISA.
    pub isa: String,
    /// The instruction's name in the spec.
    pub instruction: String,
    /// Its text, with each layout written out where it is used, and then the operands, enums and
    /// functions that it names. A comment gives the file and line of each.
    pub source: String,
}

/// The whole source of the instruction that [`explain`] would explain, with all of its forms.
pub fn source(spec: &Spec, query: &str, options: &Options) -> Result<Source, Error> {
    let isas = spec.several(options.isa.as_slice())?;
    let codecs: Vec<&Codec> = isas.iter().map(Isa::codec).collect();
    let found = look_up(&codecs, query)?;
    let isa = found.codec.isa();
    let instruction = &isa[found.codec.form(&found.instruction).instr].name;
    // A request has only the ISAs that it declares or extends, and this one may be built in.
    let request = Request {
        paths: spec.path().into_iter().map(Into::into).collect(),
        texts: vec![(String::new(), format!("extend isa {} {{}}", isa.name))],
        library: sassure_spec::library(),
        ..Request::default()
    };
    let source = Outline::new(&request)?.whole_instr(&isa.name, instruction);
    let missing =
        || Diagnostic::not_found(format!("the spec's files no longer have `{instruction}`"));
    Ok(Source {
        isa: isa.name.clone(),
        instruction: instruction.clone(),
        source: source.ok_or_else(missing)?,
    })
}

impl Explanation {
    /// The page that [`Display`](fmt::Display) gives, with a terminal's codes for bold headings.
    pub fn in_colour(&self) -> String {
        self.page(Headings::Bold)
    }

    fn page(&self, headings: Headings) -> String {
        let found = Found {
            codec: self.subject.isa.codec(),
            instruction: self.subject.instruction.clone(),
            has_control: self.subject.has_control,
            others: self.other_isas.iter().map(String::as_str).collect(),
        };
        sassure_manual::explain(&found, headings)
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.page(Headings::Plain))
    }
}

fn fields(found: &Found) -> Vec<Field> {
    let isa = found.codec.isa();
    let form = found.codec.form(&found.instruction);
    let lowest_bit = |field: &sassure_lang::Field| field.mask().trailing_zeros();
    let mut fields: Vec<_> = form.fields.iter().zip(&found.instruction.fields).collect();
    // What lies in a bundle's control word is left out, unless the query gave it.
    if isa.bundle.is_some() && !found.has_control {
        fields.retain(|(field, _)| lowest_bit(field) < form.length);
    }
    fields.sort_by_key(|(field, _)| lowest_bit(field));
    let described = fields.into_iter().map(|(field, &value)| Field {
        name: field.name.clone(),
        bits: bits::placement(field),
        value: bits::value(isa, field, value),
    });
    described.collect()
}

fn behaviour(found: &Found) -> Option<Vec<String>> {
    let code = Pseudocode::new(found.codec, &found.instruction, 0).ok()?;
    let lines = code.lines.into_iter().map(|line| line.text);
    (!code.is_too_long).then(|| lines.collect())
}
