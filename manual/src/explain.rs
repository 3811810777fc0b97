//! An instruction explained for a terminal.

use sassure_codec::{Codec, Instruction};
use sassure_lang::{FieldKind, Role};
use textwrap::Options;

use crate::bits::{self, Owner};
use crate::parts::{self, Kind};
use crate::pseudocode::Pseudocode;
use crate::worked::work;
use crate::{Found, prose, theorems};

const WIDTH: usize = 100;
const BOLD: [&str; 2] = ["\x1b[1m", "\x1b[0m"];

/// Headings are bold, with ANSI codes.
pub fn explain(found: &Found) -> String {
    let (codec, instruction) = (found.codec, &found.instruction);
    let (isa, form) = (codec.isa(), codec.form(instruction));
    let mut page = Page { codec, instruction, text: String::new() };
    page.heading(&codec.text(instruction, 0));
    let also = if found.others.is_empty() {
        String::new()
    } else {
        format!("; also in {}", found.others.join(", "))
    };
    page.line(&format!("{}, form {} ({}){also}", isa.name, parts::operand_key(isa, form), form.name));
    let alias = form.spellings[codec.dissect(instruction, 0).spelling].doc;
    for doc in [isa[form.instr].doc, alias].iter().chain(&form.docs) {
        page.prose("", &isa[*doc]);
    }
    page.parts_present();
    page.parts_absent();
    page.behaviour();
    page.bits(found.has_control);
    page.scheduling(found.has_control);
    page.theorems();
    page.text.trim_start().to_owned()
}

/// One line on what the instruction does, for the margin of a listing.
pub fn gloss(codec: &Codec, instruction: &Instruction, offset: u64) -> String {
    const MOST_BYTES: usize = 120;
    let code =
        Pseudocode::terse(codec, instruction, offset).ok().filter(|code| code.behaviour.gap().is_none());
    let lines = code.map_or(Vec::new(), |code| code.lines);
    let joined = lines
        .into_iter()
        .map(|line| line.text)
        .filter(|text| !text.starts_with("guard "))
        .collect::<Vec<_>>()
        .join("; ");
    let isa = codec.isa();
    if (1..=MOST_BYTES).contains(&joined.len()) {
        joined
    } else {
        prose::summary(&isa[isa[codec.form(instruction).instr].doc])
    }
}

struct Page<'a> {
    codec: &'a Codec,
    instruction: &'a Instruction,
    text: String,
}

impl Page<'_> {
    /// A spec's own text must not be able to drive the terminal.
    fn line(&mut self, line: &str) {
        self.text.extend(line.trim_end().chars().filter(|&c| c == '\n' || !c.is_control()));
        self.text.push('\n');
    }

    fn heading(&mut self, title: &str) {
        self.text.extend(["\n", BOLD[0]]);
        self.line(title);
        self.text.insert_str(self.text.len() - 1, BOLD[1]);
    }

    fn wrapped(&mut self, first: &str, text: &str) {
        let rest = " ".repeat(first.chars().count());
        let options = Options::new(WIDTH.max(rest.len() + 40))
            .initial_indent(first)
            .subsequent_indent(&rest)
            .break_words(false);
        self.line(&textwrap::fill(
            &text.replace('\n', " "),
            options.word_splitter(textwrap::WordSplitter::NoHyphenation),
        ));
    }

    fn prose(&mut self, indent: &str, text: &str) {
        let mut in_list = false;
        for block in prose::blocks(text) {
            if !(std::mem::replace(&mut in_list, block.marker.is_some()) && in_list) {
                self.line("");
            }
            self.wrapped(
                &format!("{indent}{}", block.marker.map_or(String::new(), |marker| marker + " ")),
                &block.text,
            );
        }
    }

    /// The last column wraps.
    fn table<const N: usize>(&mut self, rows: &[[String; N]]) {
        const WIDEST: usize = 64;
        let width = |column: usize| {
            rows.iter()
                .map(|row| row[column].chars().count())
                .filter(|&width| width <= WIDEST)
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> = (0..N - 1).map(width).collect();
        for row in rows {
            let start: String =
                row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
            self.wrapped(&(start + "  "), &row[N - 1]);
        }
    }

    fn section<const N: usize>(&mut self, title: &str, rows: &[[String; N]]) {
        if !rows.is_empty() {
            self.heading(title);
            self.table(rows);
        }
    }

    fn parts_present(&mut self) {
        let (isa, form, printed) =
            (self.codec.isa(), self.codec.form(self.instruction), self.codec.dissect(self.instruction, 0));
        let mut rows = Vec::new();
        for part in printed.parts.iter().filter(|part| !part.columns.is_empty()) {
            let variant = part.field.and_then(|field| match form.fields[field].kind {
                FieldKind::Enum(id) => isa[id].variant(self.instruction.fields[field]),
                _ => None,
            });
            let doc = variant
                .map(|variant| &isa[variant.doc])
                .filter(|doc| !doc.is_empty())
                .unwrap_or(&isa[part.doc]);
            let row = [
                format!("{}{}", "  ".repeat(part.depth), &printed.text[part.columns.clone()]),
                part.name.clone(),
                doc.clone(),
            ];
            rows.extend((rows.last() != Some(&row)).then_some(row));
        }
        self.section("Modifiers and operands", &rows);
    }

    fn parts_absent(&mut self) {
        const MOST_CHOICES: usize = 8;
        let (isa, printed) = (self.codec.isa(), self.codec.dissect(self.instruction, 0));
        let shown: Vec<&str> = printed.parts.iter().map(|part| &printed.text[part.columns.clone()]).collect();
        let mut rows: Vec<([String; 3], Vec<&str>)> = Vec::new();
        for part in parts::parts(isa, self.codec.form(self.instruction)) {
            let entries = match &part.kind {
                Kind::Operand => Vec::new(),
                Kind::Switch(text) => vec![(text.clone(), part.doc)],
                Kind::Choice(variants) if variants.len() > MOST_CHOICES => {
                    vec![(format!("{} choices", variants.len()), part.doc)]
                }
                Kind::Choice(variants) => {
                    variants.iter().map(|variant| (variant.spelling.clone(), variant.doc)).collect()
                }
            };
            for (text, doc) in
                entries.into_iter().filter(|(text, _)| !text.is_empty() && !shown.contains(&text.as_str()))
            {
                let row = [text, String::new(), isa[doc].clone()];
                match rows.iter_mut().find(|(known, _)| *known == row) {
                    Some((_, owners)) => owners.extend(part.inside),
                    None => rows.push((row, Vec::from_iter(part.inside))),
                }
            }
        }
        let place = |([text, _, doc], owners): ([String; 3], Vec<&str>)| {
            [text, if owners.is_empty() { String::new() } else { format!("on {}", owners.join(", ")) }, doc]
        };
        self.section("Other modifiers of this form", &rows.into_iter().map(place).collect::<Vec<_>>());
    }

    fn behaviour(&mut self) {
        let isa = self.codec.isa();
        self.heading("Behaviour");
        let code = match Pseudocode::new(self.codec, self.instruction, 0) {
            Ok(code) => code,
            Err(reason) => return self.wrapped("  ", &format!("It cannot be run: {reason}.")),
        };
        if code.is_too_long {
            for source in &isa[self.codec.form(self.instruction).instr].source {
                self.line(&textwrap::indent(&isa[*source], "  "));
            }
        } else if code.lines.is_empty() {
            self.line("  Nothing changes.");
        }
        code.lines.iter().for_each(|line| self.line(&format!("  {}", line.text)));
        if code.behaviour.atomic {
            self.line(&format!("  {}", Pseudocode::ATOMIC));
        }
        code.notes.iter().for_each(|note| self.wrapped("  Inferred: ", &format!("{note}.")));
        let Some(worked) =
            work(isa, &code).filter(|worked| !worked.given.is_empty() || worked.lane.is_some())
        else {
            return;
        };
        let given = worked.given.into_iter().map(|(name, value)| ["before".to_owned(), name, value]);
        let steps = code.lines.iter().zip(worked.values).filter(|(_, value)| !value.is_empty());
        let steps =
            steps.map(|(line, value)| (line.text.split(" = ").next().unwrap_or_default().to_owned(), value));
        let results = worked.results.into_iter().filter(|_| code.is_too_long);
        let rows: Vec<_> =
            given.chain(steps.chain(results).map(|(name, value)| ["then".to_owned(), name, value])).collect();
        self.section(
            &worked
                .lane
                .map_or("Worked example".to_owned(), |lane| format!("Worked example, in lane {lane}")),
            &rows,
        );
    }

    fn bits(&mut self, has_control: bool) {
        let (isa, form) = (self.codec.isa(), self.codec.form(self.instruction));
        if !isa.is_encoded() {
            return;
        }
        let word = self.codec.encode(self.instruction);
        let (mut rows, mut listed) = (Vec::new(), Vec::new());
        for segment in
            bits::segments(form).into_iter().rev().filter(|segment| has_control || segment.low < form.length)
        {
            let (range, stored) = (
                bits::range(segment.low, segment.width),
                word >> segment.low & sassure_lang::ir::mask(segment.width),
            );
            rows.push(match segment.owner {
                Owner::Fixed(value) => [range, "(fixed)".to_owned(), bits::number(value)],
                Owner::Ignored if stored != 0 => [range, "(ignored)".to_owned(), bits::number(stored)],
                Owner::Field(index) if !listed.contains(&index) => {
                    listed.push(index);
                    let field = &form.fields[index];
                    [
                        bits::placement(field),
                        field.name.clone(),
                        bits::value(isa, field, self.instruction.fields[index]),
                    ]
                }
                _ => continue,
            });
        }
        self.section(&format!("Bits of {}", bits::hex(form, word)), &rows);
        if isa.bundle.is_some() && has_control {
            self.line(&format!(
                "  Bits from {} up are this instruction's share of its bundle's control word.",
                form.length
            ));
        }
    }

    fn scheduling(&mut self, has_control: bool) {
        let (isa, fields) =
            (self.codec.isa(), self.codec.form(self.instruction).fields.iter().zip(&self.instruction.fields));
        // Control that belongs to an operand is told with that operand, unless it is set.
        let control = fields.filter(|(field, value)| {
            field.role == Role::Control && (!field.name.contains('.') || **value != field.default)
        });
        let row = |(field, &value): (&sassure_lang::Field, &u64)| {
            let setting = if has_control {
                format!("{} = {}", field.name, bits::value(isa, field, value))
            } else {
                field.name.clone()
            };
            [setting, isa[field.doc].clone()]
        };
        self.section(
            if has_control { "Scheduling" } else { "Scheduling, which a text does not give" },
            &control.map(row).collect::<Vec<_>>(),
        );
    }

    /// Those that use these very modifiers are shown whole.
    fn theorems(&mut self) {
        const MOST_WHOLE: usize = 1;
        let (codec, isa) = (self.codec, self.codec.isa());
        let head = |instruction: &Instruction| {
            codec.text(instruction, 0).split(' ').find(|word| !word.starts_with('@')).map(str::to_owned)
        };
        let mut uses = theorems::uses(codec);
        uses.retain(|used| used.has(codec, codec.form(self.instruction).instr));
        let (mut whole, mut others) = (0, Vec::new());
        for used in &uses {
            let theorem = used.theorem;
            if whole == MOST_WHOLE || !used.instructions().any(|other| head(other) == head(self.instruction))
            {
                others.push([theorem.name.clone(), prose::summary(&isa[theorem.doc])]);
                continue;
            }
            whole += 1;
            self.heading(&format!("Theorem {}", theorem.name));
            self.line(&textwrap::indent(&isa[theorem.source], "  "));
            self.prose("  ", &isa[theorem.doc]);
            if let Some(run) = used.run(codec) {
                self.line("");
                self.wrapped("  ", &format!("For example, if {}:", run.given.join(", ")));
                self.table(
                    &run.steps
                        .into_iter()
                        .map(|(text, changes)| [format!("  {text}"), changes])
                        .collect::<Vec<_>>(),
                );
            }
        }
        self.section(if whole == 0 { "Theorems" } else { "Other theorems" }, &others);
    }
}
