//! Python's keyword arguments. A keyword is the id of a flag, so a call is parsed as the command line that it stands for.

mod wording;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Args, Command};
pub use wording::reworded;

use super::compile::Compile;
use super::inspect::Inspect;
use super::run::Run;
use super::verify::Verify;
use crate::{CompileOptions, InspectOptions, RunOptions, Source, VerifyOptions};

/// Flags that a function takes as positional arguments, or that another keyword covers.
const NO_KEYWORDS: [&str; 2] = ["output", "no_optimize"];
/// Stands in for a positional argument that a command requires and the function does not use.
const UNUSED: &str = "unused";

/// A keyword's value, as text.
pub enum Value {
    Flag(bool),
    One(OsString),
    List(Vec<OsString>),
    /// The items of a dict, each as `KEY=VALUE`, or as `KEY` where the value is true.
    Dict(Vec<OsString>),
}

pub type Keywords = Vec<(String, Value)>;

/// A path, and the model itself if it is in memory.
pub type Model = (PathBuf, Option<Vec<u8>>);

/// Why a call's arguments were not taken.
pub enum Mistake {
    /// A keyword is unknown, has no effect, or has a value of the wrong kind.
    Type(String),
    Value(String),
    Refused(crate::Error),
}

impl From<crate::Error> for Mistake {
    fn from(error: crate::Error) -> Self {
        Self::Refused(error)
    }
}

pub fn compile(model: Model, output: PathBuf, mut keywords: Keywords) -> Result<(Source, CompileOptions), Mistake> {
    // `min_sqnr` is the quantizer's floor, and verification's where nothing is quantized.
    let has = |keyword: &str| keywords.iter().any(|(name, _)| name == keyword);
    let is_verified = has("verify") && !has("quantize");
    let floor = keywords.extract_if(.., |(name, _)| is_verified && name == "min_sqnr").collect();
    let (.., checking) = parse::<Verify>(&[UNUSED.into(), UNUSED.into()], floor)?.into_job()?;

    let compile = parse::<Compile>(&[joined("--output", output.into()), "--".into(), model.0.into()], keywords)?;
    let (source, _, mut options) = compile.into_job()?;
    if let Some(verify) = &mut options.verify {
        verify.min_sqnr = checking.min_sqnr;
        verify.run.cancellation = options.cancellation.clone();
    }
    Ok((holding(source, model.1), options))
}

pub fn run(model: Model, keywords: Keywords) -> Result<(Source, RunOptions), Mistake> {
    let run = parse::<Run>(&[joined("--output", UNUSED.into()), "--".into(), model.0.into()], keywords)?;
    Ok((holding(run.source.into_source(), model.1), run.running.load()?.1))
}

pub fn verify(model: Model, keywords: Keywords) -> Result<(Source, VerifyOptions), Mistake> {
    let (source, _, options) = parse::<Verify>(&["--".into(), model.0.into(), UNUSED.into()], keywords)?.into_job()?;
    Ok((holding(source, model.1), options))
}

pub fn inspect(model: Model, keywords: Keywords) -> Result<(Source, InspectOptions), Mistake> {
    let inspect = parse::<Inspect>(&["--".into(), model.0.into()], keywords)?;
    Ok((holding(inspect.source.into_source(), model.1), inspect.options))
}

/// The keywords of each function, against which the package's type hints are tested.
pub fn by_function() -> Vec<(&'static str, Vec<String>)> {
    let names = |command: &Command| flags(command).map(|flag| flag.get_id().to_string()).collect();
    commands().iter().map(|(function, command)| (*function, names(command))).collect()
}

fn commands() -> [(&'static str, Command); 4] {
    [
        ("compile", command::<Compile>()),
        ("run", command::<Run>()),
        ("verify", command::<Verify>()),
        ("inspect", command::<Inspect>()),
    ]
}

fn command<T: Args>() -> Command {
    T::augment_args(Command::new("tenon").no_binary_name(true))
}

fn flags(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|flag| !flag.is_positional() && !NO_KEYWORDS.contains(&flag.get_id().as_str()))
}

fn holding(source: Source, contents: Option<Vec<u8>>) -> Source {
    contents.into_iter().fold(source, Source::holding)
}

fn parse<T: Args>(positional: &[OsString], keywords: Keywords) -> Result<T, Mistake> {
    let command = command::<T>();
    let mut arguments = Vec::new();
    for (name, value) in &keywords {
        let flag = flags(&command).find(|flag| flag.get_id() == name);
        let flag = flag.ok_or_else(|| Mistake::Type(format!("the option '{name}' is unknown")))?;
        arguments.extend(arguments_of(flag, value)?);
    }
    let matches = command.try_get_matches_from(arguments.iter().chain(positional));
    matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let message = wording::of_usage(&error);
        match error.kind() {
            ErrorKind::MissingRequiredArgument => {
                let given: Vec<&str> = keywords.iter().map(|(name, _)| name.as_str()).collect();
                Mistake::Type(format!("one of the options {} has no effect here: {message}", given.join(", ")))
            }
            _ => Mistake::Value(message),
        }
    })
}

/// What a flag's value looks like in Python.
#[derive(Clone, Copy)]
enum Kind {
    Flag,
    One,
    List,
    Dict,
    /// One value for all ports, or a dict by port.
    OneOrDict,
    FlagOrDict,
}

impl Kind {
    fn of(flag: &Arg) -> Self {
        let placeholder = flag.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str());
        match flag.get_action() {
            ArgAction::SetTrue => Self::Flag,
            _ if flag.is_require_equals_set() => Self::FlagOrDict,
            _ if placeholder.contains("=]") => Self::OneOrDict,
            _ if placeholder.contains('=') => Self::Dict,
            ArgAction::Append => Self::List,
            _ => Self::One,
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Flag => "True or False",
            Self::One => "one value",
            Self::List => "a list",
            Self::Dict => "a dict",
            Self::OneOrDict => "one value, or a dict by name",
            Self::FlagOrDict => "True or False, or a dict of those by name",
        }
    }
}

fn arguments_of(flag: &Arg, value: &Value) -> Result<Vec<OsString>, Mistake> {
    let long = format!("--{}", flag.get_long().unwrap_or_default());
    match (Kind::of(flag), value) {
        (Kind::Flag | Kind::FlagOrDict, Value::Flag(is_set)) => Ok(is_set.then(|| long.into()).into_iter().collect()),
        (Kind::One | Kind::OneOrDict, Value::One(value)) => Ok(vec![joined(&long, value.clone())]),
        (Kind::List, Value::List(values)) | (Kind::Dict | Kind::OneOrDict | Kind::FlagOrDict, Value::Dict(values)) => {
            Ok(values.iter().map(|value| joined(&long, value.clone())).collect())
        }
        (_, Value::List(values)) if values.is_empty() => Ok(Vec::new()),
        (kind, _) => Err(Mistake::Type(format!("{} takes {}", flag.get_id(), kind.description()))),
    }
}

/// One argument, so that a value that starts with a dash stays a value.
fn joined(flag: &str, value: OsString) -> OsString {
    [flag.into(), "=".into(), value].into_iter().collect::<OsString>()
}
