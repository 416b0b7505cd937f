//! The flags that put preprocessing into a model.

use clap::Args;

use super::perhaps_named;
use crate::Preprocessing;

/// The name of an input, if one is given, and a number for each channel.
type Numbers = (Option<String>, Vec<f32>);

#[derive(Args)]
#[command(next_help_heading = "Preprocessing, done inside the model")]
pub(super) struct PreprocessArgs {
    /// Subtract this from the raw input: one number, or one for each channel, as in 123.675,116.28,103.53
    #[arg(long, value_name = "[NAME=]NUMBERS", value_parser = numbers, allow_hyphen_values = true)]
    mean: Vec<Numbers>,
    /// Then divide by this, as in 255 or 58.395,57.12,57.375
    #[arg(long, value_name = "[NAME=]NUMBERS", value_parser = numbers, allow_hyphen_values = true)]
    std: Vec<Numbers>,
    /// Swap red and blue first, so that a model made for BGR takes RGB
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    swap_rb: Vec<String>,
}

impl PreprocessArgs {
    pub(super) fn into_steps(self) -> Vec<Preprocessing> {
        let mut steps = Vec::new();
        self.mean.into_iter().for_each(|(input, mean)| step_for(&mut steps, input).mean = mean);
        self.std.into_iter().for_each(|(input, std)| step_for(&mut steps, input).std = std);
        for input in self.swap_rb {
            match input.is_empty() {
                true if !steps.is_empty() => steps.iter_mut().for_each(|step| step.swap_rb = true),
                true => step_for(&mut steps, None).swap_rb = true,
                false => step_for(&mut steps, Some(input)).swap_rb = true,
            }
        }
        steps
    }
}

fn step_for(steps: &mut Vec<Preprocessing>, input: Option<String>) -> &mut Preprocessing {
    let position = steps.iter().position(|step| step.input == input).unwrap_or_else(|| {
        steps.push(Preprocessing { input, ..Preprocessing::default() });
        steps.len() - 1
    });
    &mut steps[position]
}

/// `[NAME=]1,2,3`. Spaces and brackets are taken too, as people paste lists from Python.
fn numbers(text: &str) -> Result<Numbers, String> {
    let (name, list) = perhaps_named(text);
    let words = list.split([',', ' ', '\t', '[', ']', '(', ')']).filter(|word| !word.is_empty());
    let number = |word: &str| {
        word.parse().ok().filter(|number: &f32| number.is_finite()).ok_or(format!("{word:?} is not a number"))
    };
    let numbers: Vec<f32> = words.map(number).collect::<Result<_, _>>()?;
    if numbers.is_empty() { Err("it needs a number".into()) } else { Ok((name, numbers)) }
}
