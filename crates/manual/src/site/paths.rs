//! Where each page lies, from the top of the site.
//!
//! The names of ISAs, instructions and forms have only letters, digits, `_`, and `.` or `/` between
//! those. So they are safe in paths.

use sassure_lang::{Form, Isa};

pub fn isa_path(isa: &Isa) -> String {
    format!("isa/{}.html", isa.name)
}

pub fn instr_path(isa: &Isa, instr: &str) -> String {
    format!("isa/{}/{instr}.html", isa.name)
}

pub fn changes_path(from: &Isa, to: &Isa) -> String {
    format!("changes/{}-{}.html", from.name, to.name)
}

pub fn form_anchor(form: &Form) -> String {
    format!("form-{}", form.name.replace('/', "-"))
}

/// The first form with a key has this anchor too. `assets/search.js` makes the same.
pub fn key_anchor(key: &str) -> String {
    format!("key-{key}")
}

pub fn theorem_anchor(name: &str) -> String {
    format!("theorem-{name}")
}
