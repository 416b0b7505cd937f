//! Everything that the program prints goes through here.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;
use tenon_ir::error;

use super::verify;
use crate::{Error, Progress, Result};

/// Fields are only ever added under one version.
const JSON_VERSION: u32 = 1;

const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const HELP: Style = AnsiColor::Cyan.on_default().bold();

#[derive(Args)]
#[command(next_help_heading = "Messages")]
pub(super) struct Console {
    /// Print the result, or the refusal, on stdout as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Print no summary and no warnings
    #[arg(long, short, global = true)]
    quiet: bool,
}

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    report: T,
}

impl Console {
    /// Ends a command whose product is a file: JSON on stdout, or a summary on stderr.
    pub(super) fn summarize(&self, report: impl Serialize, summary: &str) -> Result<()> {
        if self.json {
            return print_json(report);
        }
        if !self.quiet {
            message(&printable(summary));
        }
        Ok(())
    }

    /// Ends a command whose product is a report: JSON or text on stdout.
    pub(super) fn report(&self, report: impl Serialize, text: &str) -> Result<()> {
        if self.json { print_json(report) } else { print(text) }
    }

    /// A bar on stderr, if that is a terminal. It goes away when its step is done.
    pub(super) fn progress(&self) -> Progress {
        if self.quiet {
            return Progress::default();
        }
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style);
        Progress::new(move |step, done, total| {
            if bar.is_finished() {
                bar.reset();
            }
            bar.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done as u64);
            });
            bar.set_message(step.to_owned());
            if done == total {
                bar.finish_and_clear();
            }
        })
    }

    pub(super) fn warn(&self, warnings: &[String]) {
        for warning in warnings.iter().filter(|_| !self.quiet) {
            message(&format!("{WARNING}warning{WARNING:#}: {}\n", printable(warning)));
        }
    }

    pub(super) fn refuse(&self, error: &Error) {
        if let Some(verification) = error.mismatch() {
            self.warn(&verification.warnings);
            message(&printable(&verify::describe(verification)));
        }
        let node = error.node().map_or(String::new(), |node| format!("node {node:?}: "));
        message(&format!("{ERROR}error{ERROR:#}: {node}{}\n", printable(error.cause())));
        if let Some(help) = error.help() {
            message(&format!("{HELP}help{HELP:#}: {}\n", printable(help)));
        }
        if self.json {
            // The refusal is on stderr already, and matters more than a failure to repeat it.
            let refusal = json!({ "cause": error.cause(), "node": error.node(), "help": error.help() });
            let _ = print_json(json!({ "error": refusal, "verification": error.mismatch() }));
        }
    }
}

fn print_json(report: impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(&Versioned { version: JSON_VERSION, report });
    print(&(text.map_err(|cause| error!("cannot write JSON: {cause}"))? + "\n"))
}

fn print(text: &str) -> Result<()> {
    print_raw(printable(text).as_bytes())
}

/// Prints data that holds nothing from a model. A reader that has seen enough and closed the pipe is no failure.
pub(super) fn print_raw(data: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(data).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(error!("cannot print: {cause}").into()),
        _ => Ok(()),
    }
}

fn message(text: &str) {
    // There is nowhere to report that stderr is gone.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Spells out control characters, with which a model's names could steer the terminal. JSON has the same spelling.
fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() && c != '\n' {
            true => printable += &format!("\\u{:04x}", c as u32),
            false => printable.push(c),
        }
    }
    printable
}
