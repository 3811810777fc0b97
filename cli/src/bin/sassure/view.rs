//! `view`

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use sassure_ci::evidence::Evidence;
use sassure_lang::{Diagnostic, Form, Isa};
use serde_json::json;

use crate::outcome::{Outcome, Status};
use crate::{Context, all_cores, coverage, files};

/// Marks a folder as a site, and lists its files, so that a later build removes only those.
const MANIFEST: &str = ".sassure-site";

#[derive(clap::Args)]
pub struct View {
    /// A new or empty folder, or one that `view` wrote before
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Only this ISA; may be repeated
    #[arg(long = "isa", value_name = "ISA")]
    isas: Vec<String>,
    /// The evidence to show, as `coverage --measure` wrote it
    #[arg(long, value_name = "FILE")]
    ledger: Option<PathBuf>,
}

impl View {
    pub fn run(self, context: &mut Context) -> Outcome {
        let codecs = context.isas.several(&self.isas)?;
        let ledger = coverage::ledger(context, self.ledger.as_deref())?;
        let evidence = |isa: &Isa, form: &Form| {
            let found = ledger.of_form(isa, form);
            Evidence::ALL.map(|kind| (kind.name(), kind.meaning(), found.contains(&kind))).into()
        };
        let earlier = fs::read_to_string(self.output.join(MANIFEST)).ok();
        if earlier.is_none() && fs::read_dir(&self.output).is_ok_and(|mut entries| entries.next().is_some()) {
            let error = Diagnostic::new("it has files in it, and is not a site that `view` wrote");
            return Err(
                files::about(&self.output, error.help("name a new or empty folder".to_owned())).into()
            );
        }
        let earlier = earlier.unwrap_or_default();
        self.write(MANIFEST, &earlier)?;
        let paths = sassure_manual::site::build(&codecs, &evidence, all_cores().get(), |path, text| {
            self.write(path, text)
        })?;
        let kept: HashSet<&str> = paths.iter().map(String::as_str).collect();
        let is_inside =
            |path: &&str| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        for stale in earlier.lines().filter(|path| !kept.contains(path)).filter(is_inside) {
            // It may be gone already, and one that stays does no harm.
            let _ = fs::remove_file(self.output.join(stale));
        }
        self.write(MANIFEST, &paths.join("\n"))?;
        let index = self.output.join("index.html").display().to_string();
        if context.json {
            writeln!(context.out, "{}", json!({ "index": index, "files": paths.len() }))?;
        } else {
            writeln!(context.out, "wrote {} files; open {index}", paths.len())?;
        }
        Ok(Status::Holds)
    }

    fn write(&self, path: &str, text: &str) -> Result<(), Diagnostic> {
        let path = self.output.join(path);
        let folder = path.parent().unwrap_or(&self.output);
        fs::create_dir_all(folder)
            .map_err(|error| Diagnostic::new(format!("cannot make {}: {error}", folder.display())))?;
        files::write(&path, text.as_bytes())
    }
}
