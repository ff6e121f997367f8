//! `gpmu completions` and `gpmu man`, which are made from the same definitions as `--help`.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

pub(crate) fn print_completions(mut cli: Command, shell: Shell) -> Result<()> {
    // The generator panics if it cannot write, so it gets a buffer instead of stdout.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "gpmu", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// Writes a page for every command into `folder`, or without a folder prints the main page.
pub(crate) fn write_pages(cli: Command, folder: Option<&Path>) -> Result<()> {
    let Some(folder) = folder else {
        return Ok(clap_mangen::Man::new(cli).render(&mut io::stdout())?);
    };
    let cannot_write = || format!("cannot write {}", folder.display());
    fs::create_dir_all(folder).with_context(cannot_write)?;
    clap_mangen::generate_to(cli, folder).with_context(cannot_write)
}
