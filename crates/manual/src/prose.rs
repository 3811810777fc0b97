//! The spec's prose: paragraphs, list items, and `code` in backticks. Nothing else is markup, so
//! that `a*b` and `<` mean what they say.

/// A paragraph, or an item of a list.
pub struct Block {
    /// Such as `1.` or `-`, for an item.
    pub marker: Option<String>,
    pub text: String,
}

pub fn blocks(prose: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut open: Option<Block> = None;
    for line in prose.lines().map(str::trim) {
        // Inside a paragraph, what looks like a marker is the end of a sentence or a dash.
        let is_in_paragraph = open.as_ref().is_some_and(|block| block.marker.is_none());
        if line.is_empty() {
            blocks.extend(open.take());
        } else if !is_in_paragraph && let Some(item) = list_item(line) {
            blocks.extend(open);
            open = Some(item);
        } else if let Some(block) = &mut open {
            block.text.push(' ');
            block.text.push_str(line);
        } else {
            open = Some(Block {
                marker: None,
                text: line.to_owned(),
            });
        }
    }
    blocks.extend(open);
    blocks
}

/// The first sentence.
pub fn summary(prose: &str) -> String {
    let Some(Block { text, .. }) = blocks(prose).into_iter().next() else {
        return String::new();
    };
    let is_outside_code = |&end: &usize| text[..end].matches('`').count().is_multiple_of(2);
    let mut ends = text.match_indices(". ").map(|(at, _)| at + 1);
    let end = ends.find(is_outside_code).unwrap_or(text.len());
    text[..end].to_owned()
}

/// A message of the spec's, with a capital and a full stop.
pub fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).chain(['.']).collect()
}

/// The pieces of a text, each with whether it is code. A backtick with no partner is plain text.
pub fn spans(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let pairs = text.matches('`').count() / 2;
    text.splitn(2 * pairs + 1, '`')
        .zip([false, true].into_iter().cycle())
}

fn list_item(line: &str) -> Option<Block> {
    let (marker, text) = line.split_once(' ')?;
    let is_number = |digits: &str| digits.parse::<u8>().is_ok();
    let is_marker = marker == "-" || marker.strip_suffix('.').is_some_and(is_number);
    is_marker.then(|| Block {
        marker: Some(marker.to_owned()),
        text: text.to_owned(),
    })
}
