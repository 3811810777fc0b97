//! What supports each form. A ledger holds what was measured, for as long as the form stays as it was then.

pub mod digest;
pub mod measure;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use sassure_lang::{Form, Isa};

const HEADING: &str = "# sassure evidence";
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    Proved,
    Nvdisasm,
    Behaviour,
    Ptxas,
    Silicon,
}

impl Evidence {
    pub const ALL: [Evidence; 5] =
        [Self::Proved, Self::Nvdisasm, Self::Behaviour, Self::Ptxas, Self::Silicon];

    pub fn name(self) -> &'static str {
        ["proved", "nvdisasm", "behaviour", "ptxas", "silicon"][self as usize]
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Evidence::Proved => "its encoding is proved",
            Evidence::Nvdisasm => "it prints as nvdisasm prints it",
            Evidence::Behaviour => "the spec says what it does",
            Evidence::Ptxas => "compiled code that runs it computes what its PTX does",
            Evidence::Silicon => "a GPU computed the same",
        }
    }
}

/// By ISA and form's name: the form's digest, and what was found.
#[derive(Clone, Default)]
pub struct Ledger(BTreeMap<(String, String), (String, BTreeSet<Evidence>)>);

impl Ledger {
    /// That of the built-in ISAs.
    pub fn builtin() -> Ledger {
        Ledger::read(include_str!("../../evidence.tsv")).expect("a test reads it")
    }

    /// The error has the number of the line at fault.
    pub fn read(text: &str) -> Result<Ledger, (usize, String)> {
        let mut ledger = Ledger::default();
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            let version = line.strip_prefix(HEADING).and_then(|version| version.trim().parse::<u32>().ok());
            if let Some(version) = version.filter(|&version| version > VERSION) {
                return Err((
                    number,
                    format!("this ledger is of version {version}, and needs a newer sassure"),
                ));
            }
            if !line.is_empty() && !line.starts_with('#') {
                ledger
                    .add_line(line)
                    .ok_or((number, "expected a form, a digest, evidence and ISAs".to_owned()))?;
            }
        }
        Ok(ledger)
    }

    fn add_line(&mut self, line: &str) -> Option<()> {
        let [form, digest, found, isas] = Vec::from_iter(line.split_whitespace()).try_into().ok()?;
        let named = |name: &str| {
            Evidence::ALL.into_iter().find(|evidence| evidence.name().eq_ignore_ascii_case(name))
        };
        let found: BTreeSet<Evidence> = found.split(',').map(named).collect::<Option<_>>()?;
        for isa in isas.split(',') {
            self.0.insert((isa.to_lowercase(), form.to_lowercase()), (digest.to_lowercase(), found.clone()));
        }
        Some(())
    }

    /// ISAs that agree on a form share a line.
    pub fn write(&self) -> String {
        let mut lines = BTreeMap::<_, Vec<&str>>::new();
        for ((isa, form), (digest, found)) in self.0.iter().filter(|(_, (_, found))| !found.is_empty()) {
            let found = Vec::from_iter(found.iter().map(|evidence| evidence.name())).join(",");
            lines.entry((form, digest, found)).or_default().push(isa);
        }
        let lines = lines
            .iter()
            .map(|((form, digest, found), isas)| format!("{form}\t{digest}\t{found}\t{}\n", isas.join(",")));
        format!(
            "{HEADING} {VERSION}\n# Written by `sassure coverage --measure`.\n{}",
            String::from_iter(lines)
        )
    }

    /// Replaces one kind of evidence for a whole ISA, and forgets what was found for forms that have changed.
    pub fn enter(&mut self, isa: &Isa, evidence: Evidence, has_it: impl Fn(&Form) -> bool) {
        let mut earlier =
            BTreeMap::from_iter(self.0.extract_if(.., |(own, _), _| own.eq_ignore_ascii_case(&isa.name)));
        for form in &isa.forms {
            let (key, digest) = (key(isa, form), digest::of_form(isa, form));
            let mut found = earlier.remove(&key).filter(|(old, _)| *old == digest).unwrap_or_default().1;
            _ = if has_it(form) { found.insert(evidence) } else { found.remove(&evidence) };
            self.0.insert(key, (digest, found));
        }
    }

    pub fn of_form(&self, isa: &Isa, form: &Form) -> BTreeSet<Evidence> {
        let current = self.0.get(&key(isa, form)).filter(|(digest, _)| *digest == digest::of_form(isa, form));
        let mut found = current.map_or(BTreeSet::new(), |(_, found)| found.clone());
        found.extend((!form.cases.is_empty()).then_some(Evidence::Behaviour));
        if current.is_some_and(|(digest, _)| SURVIVORS.contains(&**digest)) {
            found.remove(&Evidence::Ptxas);
        }
        found
    }
}

/// The digests of forms in which a planted fault went unnoticed.
static SURVIVORS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    let lines = include_str!("../../survivors.tsv").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split('\t').nth(2)).collect()
});

fn key(isa: &Isa, form: &Form) -> (String, String) {
    (isa.name.to_lowercase(), form.name.to_lowercase())
}
