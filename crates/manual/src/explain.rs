//! An instruction explained for a terminal.

use sassure_codec::{Codec, Instruction, Printed, PrintedPart};
use sassure_lang::ir::mask;
use sassure_lang::{FieldKind, Form, Isa, Prose, Role};

use crate::bits::{self, Owner};
use crate::lookup::Found;
use crate::mnemonic::head;
use crate::parts::{self, Kind, Part};
use crate::prose;
use crate::pseudocode::Pseudocode;
use crate::terminal::{Headings, Page};
use crate::theorems::{self, Use};
use crate::worked::work;

/// Longer pseudocode gives way to the instruction's summary in a listing's margin.
const MAX_GLOSS_BYTES: usize = 120;
/// An enum with more values is one row that counts them.
const MAX_LISTED_CHOICES: usize = 8;

/// The whole explanation.
pub fn explain(found: &Found, headings: Headings) -> String {
    let mut explainer = Explainer {
        codec: found.codec,
        isa: found.codec.isa(),
        form: found.codec.form(&found.instruction),
        instruction: &found.instruction,
        printed: found.codec.dissect(&found.instruction, 0),
        has_control: found.has_control,
        page: Page::new(headings),
    };
    explainer.introduction(&found.others);
    explainer.parts_present();
    explainer.parts_absent();
    explainer.behaviour();
    explainer.quirks();
    explainer.bits();
    explainer.scheduling();
    explainer.theorems();
    explainer.page.finish()
}

/// One line on what the instruction does, for the margin of a listing.
pub fn gloss(codec: &Codec, instruction: &Instruction, offset: u64) -> String {
    if let Ok(code) = Pseudocode::terse(codec, instruction, offset)
        && code.behaviour.gap().is_none()
    {
        let lines = code.lines.iter().map(|line| line.text.as_str());
        let lines: Vec<&str> = lines.filter(|text| !text.starts_with("guard ")).collect();
        let joined = lines.join("; ");
        if (1..=MAX_GLOSS_BYTES).contains(&joined.len()) {
            return joined;
        }
    }
    let isa = codec.isa();
    let instr = &isa[codec.form(instruction).instr];
    prose::summary(&isa[instr.doc])
}

struct Explainer<'a> {
    codec: &'a Codec,
    isa: &'a Isa,
    form: &'a Form,
    instruction: &'a Instruction,
    printed: Printed,
    has_control: bool,
    page: Page,
}

/// A modifier that the form can have and the instruction does not.
struct Absent<'a> {
    text: String,
    doc: &'a str,
    /// The operands that it can be on.
    owners: Vec<&'a str>,
}

impl<'a> Explainer<'a> {
    fn introduction(&mut self, other_isas: &[&str]) {
        let Explainer { isa, form, .. } = *self;
        self.page.heading(&self.printed.text);
        let key = parts::operand_key(isa, form);
        let mut line = format!("{}, form {key} ({})", isa.name, form.name);
        if !other_isas.is_empty() {
            line += &format!("; also in {}", other_isas.join(", "));
        }
        self.page.line(&line);
        self.page.prose("", &isa[isa[form.instr].doc]);
        self.page
            .prose("", &isa[form.spellings[self.printed.spelling].doc]);
        for &doc in &form.docs {
            self.page.prose("", &isa[doc]);
        }
    }

    fn parts_present(&mut self) {
        let mut rows = Vec::new();
        for part in &self.printed.parts {
            if !part.columns.is_empty() {
                let text = "  ".repeat(part.depth) + self.text_of(part);
                rows.push([text, part.name.clone(), self.doc_of(part).to_owned()]);
            }
        }
        rows.dedup();
        self.page.section("Modifiers and operands", &rows);
    }

    fn text_of(&self, part: &PrintedPart) -> &str {
        &self.printed.text[part.columns.clone()]
    }

    /// The prose of the enum's value that the part shows, if there is any, or else the part's own.
    fn doc_of(&self, part: &PrintedPart) -> &'a str {
        if let Some(field) = part.field
            && let FieldKind::Enum(id) = self.form.fields[field].kind
            && let Some(variant) = self.isa[id].variant(self.instruction.fields[field])
            && !self.isa[variant.doc].is_empty()
        {
            return &self.isa[variant.doc];
        }
        &self.isa[part.doc]
    }

    fn parts_absent(&mut self) {
        let shown = self.printed.parts.iter().map(|part| self.text_of(part));
        let shown: Vec<&str> = shown.collect();
        let mut absent: Vec<Absent> = Vec::new();
        for part in parts::parts(self.isa, self.form) {
            for (text, doc) in choices(&part) {
                if text.is_empty() || shown.contains(&text.as_str()) {
                    continue;
                }
                let doc = self.isa[doc].as_str();
                match absent
                    .iter_mut()
                    .find(|known| known.text == text && known.doc == doc)
                {
                    Some(known) => known.owners.extend(part.inside),
                    None => {
                        let owners = part.inside.into_iter().collect();
                        absent.push(Absent { text, doc, owners });
                    }
                }
            }
        }
        let mut rows = Vec::new();
        for Absent { text, doc, owners } in absent {
            let place = match owners[..] {
                [] => String::new(),
                _ => format!("on {}", owners.join(", ")),
            };
            rows.push([text, place, doc.to_owned()]);
        }
        self.page.section("Other modifiers of this form", &rows);
    }

    fn behaviour(&mut self) {
        self.page.heading("Behaviour");
        let code = match Pseudocode::new(self.codec, self.instruction, 0) {
            Ok(code) => code,
            Err(reason) => {
                self.page
                    .wrapped("  ", &format!("It cannot be run: {reason}."));
                return;
            }
        };
        if code.is_too_long {
            for &source in &self.isa[self.form.instr].source {
                self.page.indented(&self.isa[source]);
            }
        } else if code.lines.is_empty() {
            self.page.indented("Nothing changes.");
        }
        for line in &code.lines {
            self.page.indented(&line.text);
        }
        if code.behaviour.atomic {
            self.page.indented(Pseudocode::ATOMIC);
        }
        for note in &code.notes {
            let label = format!("  {}: ", note.label);
            self.page.wrapped(&label, &format!("{}.", note.text));
        }
        self.worked_example(&code);
    }

    fn worked_example(&mut self, code: &Pseudocode) {
        let Some(worked) = work(self.isa, code) else {
            return;
        };
        if worked.given.is_empty() && worked.lane.is_none() {
            return;
        }
        let mut rows = Vec::new();
        for given in worked.given {
            rows.push(["before".to_owned(), given.name, given.value]);
        }
        for (line, value) in code.lines.iter().zip(worked.values) {
            if !value.is_empty() {
                let name = line.text.split(" = ").next().unwrap_or_default();
                rows.push(["then".to_owned(), name.to_owned(), value]);
            }
        }
        if code.is_too_long {
            for result in worked.results {
                rows.push(["then".to_owned(), result.name, result.value]);
            }
        }
        let title = match worked.lane {
            Some(lane) => format!("Worked example, in lane {lane}"),
            None => "Worked example".to_owned(),
        };
        self.page.section(&title, &rows);
    }

    /// Those of the whole form, since a bare mnemonic asks about all its modifiers.
    fn quirks(&mut self) {
        let mut rows = Vec::new();
        for quirk in &self.form.quirks {
            let applies = quirk.applies(&self.instruction.fields);
            let reach = if applies { "applies" } else { "does not apply" };
            let row = [reach.to_owned(), prose::sentence(&quirk.message)];
            if !rows.contains(&row) {
                rows.push(row);
            }
        }
        self.page.section("Quirks of this form", &rows);
    }

    fn bits(&mut self) {
        let Explainer { isa, form, .. } = *self;
        if !isa.is_encoded() {
            return;
        }
        let word = self.codec.encode(self.instruction);
        let mut rows = Vec::new();
        let mut is_listed = vec![false; form.fields.len()];
        for segment in bits::segments(form).into_iter().rev() {
            if !self.has_control && segment.low >= form.length {
                continue;
            }
            let range = bits::range(segment.low, segment.width);
            let stored = word >> segment.low & mask(segment.width);
            match segment.owner {
                Owner::Fixed(value) => {
                    rows.push([range, "(fixed)".to_owned(), bits::number(value)])
                }
                Owner::Ignored if stored != 0 => {
                    rows.push([range, "(ignored)".to_owned(), bits::number(stored)])
                }
                // A field of several pieces has one row, at its lowest.
                Owner::Field(index) if !is_listed[index] => {
                    is_listed[index] = true;
                    let field = &form.fields[index];
                    let value = bits::value(isa, field, self.instruction.fields[index]);
                    rows.push([bits::placement(field), field.name.clone(), value]);
                }
                Owner::Ignored | Owner::Field(_) => {}
            }
        }
        let title = format!("Bits of {}", bits::hex(form, word));
        self.page.section(&title, &rows);
        if isa.bundle.is_some() && self.has_control {
            let length = form.length;
            self.page.indented(&format!(
                "Bits from {length} up are this instruction's share of its bundle's control word."
            ));
        }
    }

    fn scheduling(&mut self) {
        let mut rows = Vec::new();
        for (field, &value) in self.form.fields.iter().zip(&self.instruction.fields) {
            // Control that belongs to an operand is told with that operand, unless it is set.
            let is_told_elsewhere = field.name.contains('.') && value == field.default;
            if field.role != Role::Control || is_told_elsewhere {
                continue;
            }
            let mut setting = field.name.clone();
            if self.has_control {
                setting += &format!(" = {}", bits::value(self.isa, field, value));
            }
            rows.push([setting, self.isa[field.doc].clone()]);
        }
        let title = if self.has_control {
            "Scheduling"
        } else {
            "Scheduling, which a text does not give"
        };
        self.page.section(title, &rows);
    }

    /// The first theorem that uses these very modifiers is shown whole, and the others are listed.
    fn theorems(&mut self) {
        let mut uses = theorems::uses(self.codec);
        uses.retain(|used| used.has(self.codec, self.form.instr));
        let own_head = head(&self.printed.text);
        let is_alike = |other: &Instruction| head(&self.codec.text(other, 0)) == own_head;
        let mut title = "Theorems";
        if let Some(index) = uses
            .iter()
            .position(|used| used.instructions().any(is_alike))
        {
            self.whole_theorem(&uses.remove(index));
            title = "Other theorems";
        }
        let mut rows = Vec::new();
        for Use { theorem, .. } in uses {
            rows.push([theorem.name.clone(), prose::summary(&self.isa[theorem.doc])]);
        }
        self.page.section(title, &rows);
    }

    fn whole_theorem(&mut self, used: &Use) {
        let theorem = used.theorem;
        self.page.heading(&format!("Theorem {}", theorem.name));
        self.page.indented(&self.isa[theorem.source]);
        self.page.prose("  ", &self.isa[theorem.doc]);
        let Some(run) = used.run(self.codec) else {
            return;
        };
        self.page.line("");
        self.page.wrapped("  ", &run.introduction);
        let mut rows = Vec::new();
        for step in run.steps {
            rows.push([format!("  {}", step.text), step.changes]);
        }
        self.page.table(&rows);
    }
}

/// The texts that a modifier offers, each with its prose.
fn choices(part: &Part) -> Vec<(String, Prose)> {
    match &part.kind {
        Kind::Operand => Vec::new(),
        Kind::Switch(text) => vec![(text.clone(), part.doc)],
        Kind::Choice(variants) if variants.len() > MAX_LISTED_CHOICES => {
            vec![(format!("{} choices", variants.len()), part.doc)]
        }
        Kind::Choice(variants) => variants
            .iter()
            .map(|variant| (variant.spelling.clone(), variant.doc))
            .collect(),
    }
}
