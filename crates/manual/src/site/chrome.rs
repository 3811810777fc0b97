//! What every page has, and prose as HTML.

use maud::{DOCTYPE, Markup, html};
use sassure_lang::Isa;

use super::paths::instr_path;
use crate::prose;

/// A whole page round this body. `root` leads from the page to the top of the site.
pub fn page(root: &str, title: &str, isa: Option<&str>, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" data-root=(root) data-isa=[isa] {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · sassure" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href={ (root) "style.css" };
                script defer src={ (root) "tables/search.js" } {}
                script defer src={ (root) "search.js" } {}
            }
            body {
                header {
                    nav {
                        a.brand href={ (root) "index.html" } { "sassure" }
                        a href={ (root) "instructions.html" } { "Index" }
                        a href={ (root) "split.html" } { "Split" }
                        a href={ (root) "changes.html" } { "Compare" }
                        a href={ (root) "key.html" } { "Key" }
                    }
                    search {
                        input #search type="search" autocomplete="off" spellcheck="false"
                            aria-label="Search" placeholder="Search: ULEA sm_75, shuffle, 0x…";
                        ol #results hidden {}
                    }
                }
                main { (body) }
            }
        }
    };
    page.into_string()
}

/// An instruction's name, as a link to its page in this ISA.
pub fn instr_link(root: &str, isa: &Isa, name: &str) -> Markup {
    html! { a href={ (root) (instr_path(isa, name)) } { code { (name) } } }
}

/// One line of the spec's prose.
pub fn inline(text: &str) -> Markup {
    html! {
        @for (span, is_code) in prose::spans(text) {
            @if is_code { code { (span) } } @else { (span) }
        }
    }
}

/// The spec's prose, with its paragraphs and lists.
pub fn paragraphs(text: &str) -> Markup {
    html! {
        @for block in prose::blocks(text) {
            @if let Some(marker) = &block.marker {
                p.item { span { (marker) } " " (inline(&block.text)) }
            } @else {
                p { (inline(&block.text)) }
            }
        }
    }
}
