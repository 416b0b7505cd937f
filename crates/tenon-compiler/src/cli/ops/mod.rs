//! `tenon ops`

mod probe;

use std::collections::BTreeMap;

use clap::Args;
use serde::Serialize;

use super::{Console, Status, text};
use crate::values::word_where;
use crate::words::Words;
use crate::{Format, Result};
use probe::{Outcome, TARGETS};

const EXAMPLES: &str = "\
Examples:
  tenon ops
  tenon ops onnx | grep -i conv";

/// List the operators that tenon reads, and what becomes of them on each target
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Ops {
    /// List only this format's operators, one a line
    #[arg(value_parser = word_where(|format: Format| format != Format::C), ignore_case = true)]
    format: Option<Format>,
    /// Print the manual's page
    #[arg(long, hide = true, conflicts_with = "format")]
    markdown: bool,
}

#[derive(Serialize)]
struct Report {
    /// Each format's operators, by the format's word.
    sources: BTreeMap<&'static str, Vec<String>>,
    /// Each of tenon's own ops, with what each target makes of it.
    targets: BTreeMap<String, BTreeMap<&'static str, Outcome>>,
}

impl Ops {
    pub(super) fn execute(self, console: &Console) -> Result<Status> {
        let sources = Format::WORDS.iter().filter(|&&(_, format)| self.format.is_none_or(|only| only == format));
        let sources = sources.filter_map(|&(word, format)| Some((word, operators(format)?))).collect();
        let targets = if self.format.is_none() { probe::all()? } else { BTreeMap::new() };
        let report = Report { sources, targets };
        let text = match (self.format, self.markdown) {
            (Some(_), _) => report.sources.values().flatten().map(|name| format!("{name}\n")).collect(),
            (None, true) => report.markdown(),
            (None, false) => report.text(),
        };
        console.report(&report, &text).map(|()| Status::Done)
    }
}

fn operators(format: Format) -> Option<Vec<String>> {
    match format {
        Format::Onnx => Some(tenon_onnx::operators()),
        Format::TensorFlow => Some(tenon_tf::operators()),
        Format::TfLite | Format::Circle => Some(tenon_lite::operators()),
        Format::Caffe => Some(tenon_caffe::operators()),
        Format::C | Format::HuggingFace | Format::LiteRtLm => None,
    }
}

impl Report {
    fn text(&self) -> String {
        let source = |(word, names): (&&str, &Vec<String>)| {
            text::section(
                &format!("{} read from {word}", text::counted(names.len(), "operator")),
                names.chunks(4).map(Vec::from),
            )
        };
        self.sources.iter().map(source).collect::<String>() + &text::section("tenon's ops, on each target", self.rows())
    }

    fn markdown(&self) -> String {
        let mut page = include_str!("introduction.md").to_owned();
        let line = |row: Vec<String>| format!("| {} |\n", row.join(" | "));
        let mut rows = self.rows();
        page.extend(rows.next().map(|heading| line(heading.clone()) + &"|---".repeat(heading.len()) + "|\n"));
        page.extend(rows.map(line));
        for (word, names) in &self.sources {
            page += &format!("\n## Read from {word}\n\n{} operators:\n\n", names.len());
            page.extend(
                names
                    .chunks(6)
                    .map(|names| text::list(names.iter().map(|name| format!("`{name}`"))))
                    .reduce(|a, b| a + ",\n" + &b),
            );
            page += "\n";
        }
        page
    }

    fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        let heading = std::iter::once("op").chain(TARGETS.iter().map(|target| target.0)).map(str::to_owned).collect();
        let row = |(op, outcomes): (&String, &BTreeMap<&str, Outcome>)| {
            std::iter::once(op.clone()).chain(TARGETS.iter().map(|target| outcomes[target.0].to_string())).collect()
        };
        std::iter::once(heading).chain(self.targets.iter().map(row))
    }
}
