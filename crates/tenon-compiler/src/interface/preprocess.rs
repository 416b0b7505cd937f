//! Puts an app's preprocessing in front of an input. The passes then fold it into the first layer, where that is exact.

use tenon_import::{Session, unknown_name};
use tenon_ir::{Builder, DType, Graph, Model, Result, Tensor, Value, ensure, error};

use crate::images::{channel_axis, image_channel_axis};

/// What the model is to do to a raw input first: `(swapped - mean) / std`.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Preprocessing {
    /// The input's name. It may be left out if the model has one input, or one that is an image.
    pub input: Option<String>,
    /// Reverse the three channels, so that a model made for BGR takes RGB, or the other way round.
    pub swap_rb: bool,
    /// None, one number, or one for each channel in the order that the original model takes them. In the raw input's
    /// units, which for images go from 0 to 255.
    pub mean: Vec<f32>,
    /// As `mean`.
    pub std: Vec<f32>,
}

impl Preprocessing {
    /// The position of the input that this is for.
    pub(crate) fn position(&self, model: &Model) -> Result<usize> {
        let names = || model.inputs.iter().map(|port| &port.name);
        if let Some(wanted) = &self.input {
            return names().position(|name| name == wanted).ok_or_else(|| unknown_name("input", wanted, names()));
        }
        let is_meant = |&position: &usize| {
            model.inputs.len() == 1 || image_channel_axis(&model.graph, model.graph.inputs()[position]).is_some()
        };
        match (0..model.inputs.len()).filter(is_meant).collect::<Vec<_>>()[..] {
            [position] => Ok(position),
            _ => Err(error!(
                "it is not clear which of the inputs {:?} is to be preprocessed",
                names().collect::<Vec<_>>()
            )
            .with_help("name it, as in --mean NAME=127.5")),
        }
    }

    /// Builds the steps on `x`, which takes the place of `input` of `graph`.
    fn build(&self, b: &mut Builder, mut x: Value, graph: &Graph, input: Value) -> Result<Value> {
        let ty = graph.ty(input);
        let channels = |flag: &str, count: usize| {
            let axis = channel_axis(graph, input).or((ty.rank() == 2).then_some(1));
            let axis =
                axis.ok_or_else(|| error!("{flag} goes by channel, and no axis of {} is known to be that", ty.shape))?;
            ensure!(
                ty.shape[axis].may_equal(count),
                "{flag} is for {count} channels, and there are {}",
                ty.shape[axis]
            );
            Ok(axis)
        };
        let constant = |b: &mut Builder, flag: &str, numbers: &[f32]| {
            ensure!(ty.dtype.is_float(), "{flag} needs a float input, and this one is {}", ty.dtype.numpy_name());
            ensure!(numbers.iter().all(|number| number.is_finite()), "{flag} must hold finite numbers");
            let mut shape = vec![1; ty.rank()];
            if numbers.len() > 1 {
                shape[channels(flag, numbers.len())?] = numbers.len();
            }
            Ok(b.constant(Tensor::from_f64s(ty.dtype, shape, numbers.iter().map(|&number| number.into()))))
        };
        if self.swap_rb {
            x = b.reverse(x, channels("--swap-rb", 3)?)?;
        }
        if !self.mean.is_empty() {
            let mean = constant(b, "--mean", &self.mean)?;
            x = b.sub(x, mean)?;
        }
        if !self.std.is_empty() {
            ensure!(!self.std.contains(&0.0), "--std is divided by, and cannot be 0");
            let std = constant(b, "--std", &self.std)?;
            x = b.div(x, std)?;
        }
        Ok(x)
    }
}

pub(super) fn apply(mut model: Model, steps: &[Preprocessing], session: &mut Session) -> Result<Model> {
    let positions: Vec<usize> = steps.iter().map(|step| step.position(&model)).collect::<Result<_>>()?;
    for (done, (step, &position)) in steps.iter().zip(&positions).enumerate() {
        let (name, input) = (model.inputs[position].name.clone(), model.graph.inputs()[position]);
        ensure!(!positions[..done].contains(&position), "the input {name:?} is given preprocessing twice");
        let is_image = image_channel_axis(&model.graph, input).is_some() && model.graph.dtype(input) == DType::F32;
        if is_image && !step.std.is_empty() && step.mean.iter().chain(&step.std).all(|number| number.abs() < 1.0) {
            session.warn("--mean and --std are all below 1: for pixels from 0 to 255, multiply them by 255");
        }
        model = model.map_graph(|graph| {
            let mut b = tenon_eval::builder();
            let mut arguments = b.inputs_like(&graph)?;
            let preprocessed = step.build(&mut b, arguments[position], &graph, input);
            arguments[position] = preprocessed.map_err(|error| error.context(format_args!("the input {name:?}")))?;
            let results = b.inline(graph, &arguments)?;
            b.finish(&results)
        })?;
    }
    Ok(model)
}
