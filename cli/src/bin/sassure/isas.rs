//! The ISAs that a command can use: the user's, and then the built-in ones.

use std::path::PathBuf;
use std::sync::Arc;

use sassure_codec::Codec;
use sassure_lang::{Diagnostic, Diagnostics, Isa, Request};

pub struct Isas {
    spec: Option<PathBuf>,
    own: Vec<Arc<Isa>>,
}

impl Isas {
    pub fn load(spec: Option<PathBuf>) -> Result<Isas, Diagnostics> {
        let mut isas = Isas { spec, own: Vec::new() };
        if let Some(path) = &isas.spec {
            isas.own = isas.compile_with(Request::default())?.into_iter().map(Arc::new).collect();
            if isas.own.is_empty() {
                return Err(Diagnostic::new(format!("{} declares no ISA", path.display())).into());
            }
        }
        Ok(isas)
    }

    /// Compiles the user's spec, if there is one, together with more files.
    pub fn compile_with(&self, more: Request) -> Result<Vec<Isa>, Diagnostics> {
        let paths = self.spec.iter().cloned().chain(more.paths).collect();
        sassure_lang::compile(&Request { paths, library: sassure_spec::library(), ..more })
    }

    /// The user's ISA, if there is just one.
    pub fn implied(&self) -> Option<&str> {
        if let [only] = &self.own[..] { Some(&only.name) } else { None }
    }

    pub fn named(&self, name: &str) -> Result<Codec, Diagnostic> {
        let own = self.own.iter().find(|isa| isa.name.eq_ignore_ascii_case(name)).cloned();
        let isa = own.or_else(|| sassure_spec::builtin(name).map(Arc::new));
        isa.map(Codec::new)
            .ok_or_else(|| Diagnostic::new(format!("there is no spec for `{name}`")).help(self.listed()))
    }

    /// The one that is named, or else implied.
    pub fn one(&self, name: Option<&str>) -> Result<Codec, Diagnostic> {
        let unnamed = || Diagnostic::new("say which ISA with --isa").help(self.listed());
        self.named(name.or(self.implied()).ok_or_else(unnamed)?)
    }

    /// Those that are named; or else all of the user's; or else all.
    pub fn several(&self, names: &[String]) -> Result<Vec<Codec>, Diagnostic> {
        match names {
            [] if self.own.is_empty() => sassure_spec::names().map(|name| self.named(name)).collect(),
            [] => Ok(self.own.iter().cloned().map(Codec::new).collect()),
            _ => {
                let is_first = |(at, name): &(usize, &String)| {
                    !names[..*at].iter().any(|other| other.eq_ignore_ascii_case(name))
                };
                names.iter().enumerate().filter(is_first).map(|(_, name)| self.named(name)).collect()
            }
        }
    }

    fn listed(&self) -> String {
        let own = self.own.iter().map(|isa| isa.name.clone());
        format!(
            "the ISAs are {}",
            own.chain(sassure_spec::names().map(str::to_owned)).collect::<Vec<_>>().join(", ")
        )
    }
}
