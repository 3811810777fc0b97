//! The PTX that is written by hand, which lies in files beside this one.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// Each heading of a file, and the lines under it that are not comments.
pub fn sections(file: &'static str) -> impl Iterator<Item = (&'static str, String)> {
    file.split("\n//: ").skip(1).map(|section| {
        let mut lines = section.lines();
        let heading = lines.next().unwrap_or_default();
        let code = lines.filter(|line| !line.is_empty() && !line.starts_with("//"));
        (heading, code.flat_map(|line| [line, "\n"]).collect())
    })
}

pub fn fill(name: &str, values: &[(&str, &dyn Display)]) -> String {
    static HARNESS: LazyLock<BTreeMap<&str, String>> =
        LazyLock::new(|| sections(include_str!("harness.ptx")).collect());
    let put = |text: String, (key, value): &(&str, &dyn Display)| {
        text.replace(&format!("{{{key}}}"), &value.to_string())
    };
    values.iter().fold(HARNESS[name].clone(), put)
}

/// Each idiom's name and text, for every way to make its choices.
pub fn idioms() -> Vec<(String, String)> {
    let choice = Regex::new("<([a-z]):([^>]*)>").expect("it is a regular expression");
    let mut pending: Vec<String> =
        sections(include_str!("idioms.ptx")).map(|(name, text)| format!("{name}\n{text}")).collect();
    let mut idioms = Vec::new();
    while let Some(text) = pending.pop() {
        let Some(first) = choice.captures(&text) else {
            idioms
                .extend(text.split_once('\n').map(|(name, text)| (name.to_owned(), text.trim().to_owned())));
            continue;
        };
        for way in 0..first[2].split('|').count() {
            let chosen = |other: &Captures| match other[2].split('|').nth(way) {
                Some(part) if other[1] == first[1] => part.to_owned(),
                _ => other[0].to_owned(),
            };
            pending.push(choice.replace_all(&text, chosen).into_owned());
        }
    }
    idioms.reverse();
    idioms
}
