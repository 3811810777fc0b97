//! A form's word as a coloured diagram, 32 bits to a row, highest first.

use maud::{Markup, html};
use sassure_lang::ir::mask;
use sassure_lang::{Form, Isa};

use crate::bits::{self, Owner, Segment};

const ROW: u32 = 32;

pub fn diagram(isa: &Isa, form: &Form) -> Markup {
    let segments = bits::segments(form);
    let width = isa.word_width(form);
    html! {
        div.bits {
            @for start in (0..width).step_by(ROW as usize).rev() {
                div {
                    @for segment in &segments { (cell(form, segment, start, width.min(ROW))) }
                }
            }
        }
    }
}

/// The part of a segment that lies in the row from `start`.
fn cell(form: &Form, segment: &Segment, start: u32, columns: u32) -> Markup {
    let low = segment.low.max(start);
    let end = (segment.low + segment.width).min(start + ROW);
    if low >= end {
        return html! {};
    }
    let width = end - low;
    let (category, label) = match segment.owner {
        Owner::Fixed(value) => {
            let shown = value >> (low - segment.low) & mask(width);
            let digits = width as usize;
            ("fixed", format!("{shown:0digits$b}"))
        }
        Owner::Ignored => ("ignored", String::new()),
        Owner::Field(field) => {
            let field = &form.fields[field];
            (bits::category(field), field.name.clone())
        }
    };
    // A bit's column has room for about three letters, so a longer name is turned on its side.
    let is_upright = matches!(segment.owner, Owner::Field(_)) && label.len() as u32 > 3 * width;
    let first_column = start + columns - end + 1;
    html! {
        span class={ (category) @if is_upright { " upright" } @if width == 1 { " narrow" } }
            style={ "grid-column:" (first_column) "/span " (width) }
            title=(bits::range(segment.low, segment.width))
        {
            i { (low) }
            b { (label) }
        }
    }
}

/// What the colours mean.
pub fn legend() -> Markup {
    let kinds = [
        ("fixed", "fixed"),
        ("register", "register"),
        ("number", "number"),
        ("modifier", "modifier"),
        ("control", "scheduling"),
        ("ignored", "ignored"),
    ];
    html! {
        p.legend {
            @for (category, name) in kinds { span class=(category) { (name) } " " }
        }
    }
}
