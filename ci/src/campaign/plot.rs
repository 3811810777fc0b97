//! A campaign as an SVG: a stacked bar for each row of its tables, with the interval drawn over it.

use maud::{Markup, html};

use super::{Outcome, Summary, Tally};

const MOST_ROWS: usize = 256;
const LONGEST_LABEL: usize = 56;
const LINE: usize = 18;
const BAR_START: f64 = 430.0;
const BAR_WIDTH: f64 = 440.0;
const WIDTH: f64 = BAR_START + BAR_WIDTH + 90.0;
/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [(Outcome, &str); 5] = [
    (Outcome::Sdc, "#d55e00"),
    (Outcome::Detected, "#56b4e9"),
    (Outcome::Hang, "#e69f00"),
    (Outcome::Undecided, "#cc79a7"),
    (Outcome::Masked, "#e8e8e8"),
];

impl Summary {
    pub fn plot(&self, title: &str) -> String {
        let mut lines = vec![self.legend(), html! {}, axis("faults"), self.bar("all", &self.all)];
        for table in self.tables().iter().filter(|table| !table.rows.is_empty()) {
            lines.extend([html! {}, axis(&table.heading(MOST_ROWS))]);
            lines.extend(
                table.worst(MOST_ROWS, self.confidence).iter().map(|row| self.bar(&row.label, &row.tally)),
            );
        }
        let height = LINE * (lines.len() + 2);
        let picture = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(WIDTH) height=(height) viewBox={ "0 0 " (WIDTH) " " (height) }
                font-family="monospace" font-size="12" {
                title { (printable(title)) }
                rect width="100%" height="100%" fill="white" {}
                @for (index, line) in lines.iter().enumerate() {
                    g transform={ "translate(0 " (LINE * (index + 1)) ")" } { (line) }
                }
            }
        };
        picture.into_string() + "\n"
    }

    fn legend(&self) -> Markup {
        html! {
            text x="10" y="11" { "Whiskers: " (self.confidence.percent) "% interval of the vulnerability" }
            @for (index, (outcome, colour)) in (0..).zip(COLOURS) {
                @let start = BAR_START + 100.0 * f64::from(index);
                rect x=(start) width="14" height="14" fill=(colour) {}
                text x=(start + 18.0) y="11" { (outcome.name()) }
            }
        }
    }

    fn bar(&self, label: &str, tally: &Tally) -> Markup {
        let width = |outcome| BAR_WIDTH * tally.count(outcome) as f64 / tally.faults().max(1) as f64;
        let [low, high] =
            tally.interval(self.confidence).map(|share| format!("{:.1}", BAR_START + BAR_WIDTH * share));
        let label = printable(label);
        html! {
            title { (label) }
            text x="10" y="11" { (String::from_iter(label.chars().take(LONGEST_LABEL))) }
            @for (index, (outcome, colour)) in COLOURS.into_iter().enumerate().filter(|(_, (outcome, _))| tally.count(*outcome) != 0) {
                @let start = COLOURS[..index].iter().fold(BAR_START, |end, &(earlier, _)| end + width(earlier));
                rect x=(format!("{start:.1}")) width=(format!("{:.1}", width(outcome))) height="14" fill=(colour) {}
            }
            path d={ "M" (low) " 3v8m0-4H" (high) "m0-4v8" } stroke="black" fill="none" {}
            text x=(WIDTH - 10.0) y="11" text-anchor="end" { (tally.faults()) }
        }
    }
}

fn axis(heading: &str) -> Markup {
    html! {
        text x="10" y="11" font-weight="bold" { (heading) }
        @for percent in [0, 25, 50, 75, 100] {
            text x=(BAR_START + BAR_WIDTH * f64::from(percent) / 100.0) y="11" text-anchor="middle" { (percent) "%" }
        }
        text x=(WIDTH - 10.0) y="11" text-anchor="end" { "faults" }
    }
}

/// XML has no way to write these.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}
