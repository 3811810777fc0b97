//! Options that several commands have.

use std::path::PathBuf;

use sassure::{Filter, Input, Spec};

#[derive(clap::Args)]
pub struct InputOptions {
    /// `-` is stdin
    file: PathBuf,
    /// The ISA, where the file does not say or has code for several
    #[arg(long)]
    isa: Option<String>,
    /// Only the kernel of this name
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Bare code bytes, with no container
    #[arg(long)]
    raw: bool,
}

impl InputOptions {
    pub fn input(&self, spec: &Spec) -> Input {
        Input::file(&self.file)
            .spec(spec)
            .isa(self.isa.as_deref())
            .kernel(self.kernel.as_deref())
            .raw(self.raw)
    }
}

// The `--only` option of the commands that go through a spec. A doc comment here would become the
// first line of their help.
#[derive(clap::Args)]
pub struct Only {
    /// Only the forms and theorems whose names contain one of these
    #[arg(long, value_name = "TEXT,...", value_delimiter = ',')]
    only: Vec<String>,
}

impl Only {
    pub fn filter(&self) -> Filter {
        Filter::new(&self.only)
    }
}
