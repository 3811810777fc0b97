//! The page that explains the notation, and the kinds of evidence.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::chrome::{self, inline};
use super::diagram;
use super::model::{Evidence, Site};
use crate::prose::summary;

const TERMS: [(&str, &str); 6] = [
    (
        "Form",
        "One shape of an instruction, with one opcode and one list of operands. Its name has the \
         spec's choices that lead to it, as in `ADD/immediate`.",
    ),
    (
        "Key",
        "A form's mnemonic and the kind of each operand, joined by `_`. Optional operands count, \
         so a key can have more operands than a text has.",
    ),
    (
        "Distilled",
        "The form with every field zero, as far as its rules allow. Its word shows the form's own \
         bits.",
    ),
    (
        "Example",
        "The form with different registers, and numbers that are not zero. The worked example \
         runs it.",
    ),
    (
        "Rules",
        "What the fields must meet. A word that breaks one is another form, or is illegal.",
    ),
    (
        "Quirk",
        "Something that an implementation does otherwise than the spec says. `sassure lint` \
         reports the instructions of a program that have one.",
    ),
];

const OPERANDS: [(&str, &str); 4] = [
    ("I", "An integer, or the target of a branch."),
    ("FI", "A floating-point number."),
    (
        "[R+I]",
        "An address. Brackets and signs are as in the instruction's text.",
    ),
    (
        "Special",
        "A name with small letters is a list of named values, which the page shows.",
    ),
];

const BITS: [(&str, &str); 6] = [
    (
        "16..24",
        "Bits 16 to 23. Bit 0 is the lowest, and a range leaves out its end.",
    ),
    ("d @ 16..24", "The field `d` lies in those bits."),
    (
        "0..12 = 0x291",
        "Those bits always have this value in this form.",
    ),
    (
        "56 ++ 20..39",
        "A field in two pieces. The one on the left has its high bits.",
    ),
    ("~80", "The bit is stored inverted."),
    (
        "34..82 << 2",
        "The value is stored without its two low bits, which are zero.",
    ),
];

const BEHAVIOUR: [(&str, &str); 12] = [
    ("x[0..16], x[3]", "The low 16 bits of `x`, and its bit 3."),
    ("a ++ b", "The bits of `a` above those of `b`."),
    (
        "zext(x, 64), sext(x, 64)",
        "`x` widened to 64 bits, with zeros or with its sign.",
    ),
    (
        "+ - * / < >>",
        "Arithmetic is unsigned, and wraps at the width of its operands.",
    ),
    ("signed(x)", "Makes a comparison or a right shift signed."),
    (
        "fadd(f32, a, b, nearest)",
        "Float arithmetic on bits, with its format and its rounding.",
    ),
    (
        "load(global, a, 32)",
        "32 bits of that memory, at the address `a`.",
    ),
    (
        "constant(0, 0x28, 32)",
        "32 bits of constant bank 0, at that offset.",
    ),
    (
        "gather(x, n), ballot(p)",
        "`x` in lane `n` of the warp, and the mask of lanes with `p`.",
    ),
    (
        "guard p",
        "Only the lanes in which `p` holds run the instruction.",
    ),
    (
        "approximate(x), unspecified(x)",
        "The spec does not know the exact value. A run gives `x`, and a proof does not assume it.",
    ),
    (
        "unknown(\"why\")",
        "The spec does not say what happens here, so a run stops.",
    ),
];

pub fn page(site: &Site) -> String {
    let first_form = site.isas().find_map(|isa| Some((isa, isa.forms.first()?)));
    let kinds = first_form.map_or_else(Vec::new, |(isa, form)| (site.evidence_of)(isa, form));
    let body = html! {
        h1 { "Key" }
        h2 #terms { "The parts of a page" }
        table { @for (term, meaning) in TERMS { tr { th { (term) } td { (inline(meaning)) } } } }
        h2 #operands { "Operands in a key" }
        table {
            @for (prefix, meaning) in register_prefixes(site) { (row(prefix, &meaning)) }
            @for (notation, meaning) in OPERANDS { (row(notation, meaning)) }
        }
        h2 #bits { "Bits" }
        p {
            "A diagram has 32 bits to a row, with the highest first. The small number in each "
            "box is its lowest bit, and the colour says what the box holds."
        }
        (diagram::legend())
        table { @for (notation, meaning) in BITS { (row(notation, meaning)) } }
        h2 #behaviour { "Behaviour" }
        p {
            "Every read of a register sees the state before the instruction. In a worked example, "
            "the value of each line stands to its right."
        }
        table { @for (notation, meaning) in BEHAVIOUR { (row(notation, meaning)) } }
        p.inferred {
            "A note with this bar marks an inference: something that the spec takes to be true, "
            "and that nothing has confirmed."
        }
        (evidence(&kinds))
    };
    chrome::page("", "Key", None, body)
}

/// What each kind of evidence means.
pub fn evidence(kinds: &[Evidence]) -> Markup {
    html! {
        h2 #evidence { "Evidence" }
        p { "Each form lists the reasons to believe that it is specified rightly." }
        table {
            @for kind in kinds {
                tr { th { (kind.name) } td { "The form has this if " (kind.meaning) "." } }
            }
        }
    }
}

fn row(notation: &str, meaning: &str) -> Markup {
    html! { tr { td { code { (notation) } } td { (inline(meaning)) } } }
}

/// What each prefix of a register stands for, in the last ISA that has it.
fn register_prefixes<'a>(site: &Site<'a>) -> BTreeMap<&'a str, String> {
    let mut prefixes = BTreeMap::new();
    for isa in site.isas() {
        for file in &isa.files {
            if let Some(prefix) = &file.prefix {
                prefixes.insert(prefix.as_str(), summary(&isa[file.doc]));
            }
        }
    }
    prefixes
}
