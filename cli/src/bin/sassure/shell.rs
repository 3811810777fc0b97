//! `completions` and `man`

use std::path::PathBuf;

use clap::CommandFactory;

use crate::outcome::{Outcome, Status, bad};
use crate::{Arguments, Context};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell to write them for
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// Write a page for each command too, into this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Completions {
    pub fn run(self, context: &mut Context) -> Outcome {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "sassure", &mut script);
        context.out.write_all(&script)?;
        Ok(Status::Holds)
    }
}

impl Man {
    pub fn run(self, context: &mut Context) -> Outcome {
        match &self.output {
            Some(folder) => std::fs::create_dir_all(folder)
                .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder))
                .map_err(|error| bad(format!("cannot write into {}: {error}", folder.display())))?,
            None => clap_mangen::Man::new(Arguments::command()).render(context.out)?,
        }
        Ok(Status::Holds)
    }
}
