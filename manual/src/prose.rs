//! The spec's prose: paragraphs, list items, and `code` in backticks. Nothing else is markup, so that
//! `a*b` and `<` mean what they say.

pub struct Block {
    /// Such as `1.` or `-`, for an item of a list.
    pub marker: Option<String>,
    pub text: String,
}

pub fn blocks(prose: &str) -> Vec<Block> {
    let (mut blocks, mut is_open) = (Vec::<Block>::new(), false);
    for line in prose.lines().map(str::trim) {
        let is_marker = |word: &str| {
            word == "-" || word.strip_suffix('.').is_some_and(|number| number.parse::<u8>().is_ok())
        };
        let in_list = !is_open || blocks.last().is_some_and(|block| block.marker.is_some());
        match (line.split_once(' ').filter(|(word, _)| in_list && is_marker(word)), blocks.last_mut()) {
            _ if line.is_empty() => {}
            (Some((marker, text)), _) => {
                blocks.push(Block { marker: Some(marker.to_owned()), text: text.to_owned() })
            }
            (None, Some(block)) if is_open => block.text.extend([" ", line]),
            (None, _) => blocks.push(Block { marker: None, text: line.to_owned() }),
        }
        is_open = !line.is_empty();
    }
    blocks
}

/// The first sentence.
pub fn summary(prose: &str) -> String {
    let first = blocks(prose).into_iter().next().map_or(String::new(), |block| block.text);
    let mut ends = first.match_indices(". ").map(|(at, _)| at + 1);
    let end = ends.find(|&end| first[..end].matches('`').count().is_multiple_of(2)).unwrap_or(first.len());
    first[..end].to_owned()
}

/// The pieces of a text, each with whether it is code.
pub fn spans(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let pieces = text.matches('`').count() / 2 * 2 + 1;
    text.splitn(pieces, '`').zip([false, true].into_iter().cycle())
}
