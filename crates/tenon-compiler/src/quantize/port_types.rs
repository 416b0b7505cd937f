//! Which port gets which type.

use tenon_import::unknown_name;
use tenon_ir::{DType, Model, Result, Value, ensure};

use crate::images::image_channel_axis;
use crate::{CompileOptions, DataType, Source};

/// The types to give a model's inputs, or its outputs: `float32`, `int8`, `uint8` or `int16`.
///
/// An integer port has the scale that quantizing gave it. A float model's `uint8` input is taken as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortTypes {
    /// For all that hold real numbers. By default each keeps the source's type.
    pub all: Option<DataType>,
    /// For single ones, which takes precedence.
    pub named: Vec<(String, DataType)>,
}

impl PortTypes {
    pub(crate) fn offers(data_type: DataType) -> bool {
        matches!(data_type, DataType::Float32 | DataType::Int8 | DataType::UInt8 | DataType::Int16)
    }

    /// The type for each of `ports`. `all` applies to those that `is_meant`.
    fn resolve(
        &self,
        kind: &str,
        ports: &[(&str, Value)],
        is_meant: impl Fn(Value) -> bool,
    ) -> Result<Vec<Option<DType>>> {
        let names = || ports.iter().map(|&(name, _)| name);
        if let Some((unknown, _)) = self.named.iter().find(|(wanted, _)| names().all(|name| name != wanted)) {
            return Err(unknown_name(kind, unknown, names()));
        }
        for &asked in self.all.iter().chain(self.named.iter().map(|(_, asked)| asked)) {
            ensure!(Self::offers(asked), "an {kind} can be made float32, int8, uint8 or int16, and not {asked}");
        }
        let of_port = |&(name, value): &(&str, Value)| {
            let named = self.named.iter().rfind(|(port, _)| port == name).map(|&(_, asked)| asked);
            named.or(self.all.filter(|_| is_meant(value))).map(DataType::dtype)
        };
        Ok(ports.iter().map(of_port).collect())
    }
}

pub(super) fn resolve(model: &Model, source: &Source, options: &CompileOptions) -> Result<tenon_quantize::PortTypes> {
    let graph = &model.graph;
    let (inputs, outputs): (Vec<_>, Vec<_>) = (model.named_inputs().collect(), model.named_outputs().collect());
    let is_real = |value| graph.dtype(value).is_float() || graph.ty(value).is_quantized();
    let is_image = |value| image_channel_axis(graph, value).is_some();
    let has_scales = options.quantize.as_ref().is_some_and(|asked| asked.mode.inner().activations().is_some())
        || graph.values().any(|value| graph.ty(value).is_quantized() && graph.as_constant(value).is_none());
    // Without a scale, a byte can stand only for a pixel.
    let images_only = options.input_types.all == Some(DataType::UInt8) && !has_scales && inputs.len() > 1;
    let input_types =
        options.input_types.resolve("input", &inputs, |input| is_real(input) && (!images_only || is_image(input)))?;
    ensure!(
        !images_only || input_types.iter().any(Option::is_some),
        "none of the inputs is an image, so name the one that is to be uint8, as in --input-type NAME=uint8"
    );
    let preprocessed = source.preprocessing.iter().map(|step| step.position(model)).collect::<Result<Vec<_>>>()?;
    Ok(tenon_quantize::PortTypes {
        pixels: preprocessed
            .into_iter()
            .filter(|&position| input_types[position] == Some(DType::U8) && is_image(inputs[position].1))
            .collect(),
        inputs: input_types,
        outputs: options.output_types.resolve("output", &outputs, is_real)?,
    })
}
