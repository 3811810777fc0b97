//! Writes the lines, with the cells of each table and the comments of each paragraph aligned.

use std::collections::HashMap;

use super::lines::Line;
use super::tokens::Table;

/// The least spaces between code and a comment.
const COMMENT_GAP: usize = 3;

pub fn render(lines: &[Line]) -> String {
    let widths = column_widths(lines);
    let mut text = String::new();
    for paragraph in lines.chunk_by(|line, next| line.indent == next.indent && !next.follows_blank)
    {
        if paragraph[0].follows_blank {
            text.push('\n');
        }
        let codes: Vec<String> = paragraph.iter().map(|line| code(line, &widths)).collect();
        let commented = paragraph
            .iter()
            .zip(&codes)
            .filter(|(line, _)| line.comment.is_some());
        let widest = commented.map(|(_, code)| code.chars().count()).max();
        let column = widest.unwrap_or(0) + COMMENT_GAP;
        for (line, code) in paragraph.iter().zip(&codes) {
            text += &" ".repeat(line.indent);
            match line.comment {
                Some(comment) => text += &(padded(code, column) + comment),
                None => text += code,
            }
            text.push('\n');
        }
    }
    text
}

/// The width of each column that has any text, by its table and its index.
type Widths = HashMap<(Table, usize), usize>;

fn column_widths(lines: &[Line]) -> Widths {
    let mut widths = Widths::new();
    for line in lines {
        let Some(table) = line.table else {
            continue;
        };
        for (column, cell) in line
            .cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| !cell.is_empty())
        {
            let width = widths.entry((table, column)).or_default();
            *width = cell.chars().count().max(*width);
        }
    }
    widths
}

fn code(line: &Line, widths: &Widths) -> String {
    let Some(table) = line.table else {
        return line.cells.concat();
    };
    let mut text = String::new();
    for (column, cell) in line.cells.iter().enumerate() {
        if let Some(width) = widths.get(&(table, column)) {
            text += &padded(cell, width + table.gap);
        }
    }
    text.trim_end().to_owned()
}

/// `format!` cannot pad to more than 65,535 columns, and a line may be longer.
fn padded(text: &str, width: usize) -> String {
    text.to_owned() + &" ".repeat(width.saturating_sub(text.chars().count()))
}
