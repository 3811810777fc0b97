//! The ISAs that a command can use: the user's, and then the built-in ones.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use sassure_codec::Codec;
use sassure_lang::{Diagnostic, Diagnostics, Isa, Request};

/// An ISA is elaborated, or unpacked, only when a command asks for it.
#[derive(Clone, Default)]
pub struct Isas {
    pub spec: Option<PathBuf>,
}

impl Isas {
    /// Compiles the user's spec, if there is one, together with more files.
    pub fn compile_with(&self, more: Request) -> Result<Vec<Isa>, Diagnostics> {
        let paths: Vec<PathBuf> = self.spec.iter().cloned().chain(more.paths).collect();
        if paths.is_empty() && more.texts.is_empty() {
            return Ok(Vec::new());
        }
        sassure_lang::compile(&Request { paths, library: sassure_spec::library(), ..more })
    }

    /// All of the user's.
    pub fn own(&self) -> Result<Vec<Isa>, Diagnostics> {
        match (self.compile_with(Request::default())?, &self.spec) {
            (own, Some(path)) if own.is_empty() => {
                Err(Diagnostic::new(format!("{} declares no ISA", path.display())).into())
            }
            (own, _) => Ok(own),
        }
    }

    pub fn named(&self, name: &str) -> Result<Codec, Diagnostics> {
        let own = self.compile_with(Request { only: Some(name.to_owned()), ..Request::default() })?.pop();
        match own.map(Arc::new).or_else(|| builtin(name)) {
            Some(isa) => Ok(Codec::new(isa)),
            None => Err(Diagnostic::new(format!("there is no spec for `{name}`"))
                .help(listed(&self.own()?))
                .into()),
        }
    }

    /// The one that is named, or else the user's only one.
    pub fn one(&self, name: Option<&str>) -> Result<Codec, Diagnostics> {
        if let Some(name) = name {
            return self.named(name);
        }
        match <[Isa; 1]>::try_from(self.own()?) {
            Ok([only]) => Ok(codec(only)),
            Err(own) => Err(Diagnostic::new("say which ISA with --isa").help(listed(&own)).into()),
        }
    }

    /// Those that are named; or else all of the user's; or else all.
    pub fn several(&self, names: &[String]) -> Result<Vec<Codec>, Diagnostics> {
        match names {
            [] if self.spec.is_none() => sassure_spec::names().map(|name| self.named(name)).collect(),
            [] => Ok(self.own()?.into_iter().map(codec).collect()),
            _ => {
                let is_first = |(at, name): &(usize, &String)| {
                    !names[..*at].iter().any(|other| other.eq_ignore_ascii_case(name))
                };
                names.iter().enumerate().filter(is_first).map(|(_, name)| self.named(name)).collect()
            }
        }
    }
}

/// Each is unpacked once and never freed, since either takes longer than many commands do.
fn builtin(name: &str) -> Option<Arc<Isa>> {
    static UNPACKED: Mutex<BTreeMap<String, Option<Arc<Isa>>>> = Mutex::new(BTreeMap::new());
    let mut unpacked = UNPACKED.lock().unwrap_or_else(PoisonError::into_inner);
    unpacked.entry(name.to_owned()).or_insert_with(|| sassure_spec::builtin(name).map(Arc::new)).clone()
}

pub fn codec(isa: Isa) -> Codec {
    Codec::new(Arc::new(isa))
}

fn listed(own: &[Isa]) -> String {
    let own = own.iter().map(|isa| isa.name.clone());
    format!(
        "the ISAs are {}",
        own.chain(sassure_spec::names().map(str::to_owned)).collect::<Vec<_>>().join(", ")
    )
}
