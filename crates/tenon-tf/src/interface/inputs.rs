//! Which tensors are the inputs, and what types they have.

use tenon_import::Options;
use tenon_ir::{DType, Dim, Result, Shape, Type, error};

use super::Place;
use crate::graph::Endpoint;
use crate::proto::{DataType, TensorInfo};
use crate::source::Source;
use crate::translate::Translator;

/// Up to this version, a placeholder of unknown shape was written as a scalar is.
const LAST_AMBIGUOUS_PRODUCER: i32 = 21;

pub(crate) struct Input<'a> {
    pub name: String,
    pub place: Place<'a>,
    pub dtype: DType,
    /// `None` if the model does not say even the rank.
    pub shape: Option<Shape>,
}

pub(super) fn find<'a>(source: &'a Source, options: &Options, roots: &[Endpoint]) -> Result<Vec<Input<'a>>> {
    let declared = source.signature.as_ref().map(|(_, signature)| &signature.inputs);
    let keys: Vec<&String> = declared.into_iter().flat_map(|inputs| inputs.keys()).collect();
    let named = |name: &String| match declared.and_then(|inputs| inputs.get(name)) {
        Some(info) => of_signature(source, name, info),
        None => match Place::named(&source.program, name, roots, &keys)? {
            place if place.def().op.starts_with("Placeholder") => of_placeholder(source, options, place),
            place if place.def().op == "DecodeWav" => Ok(of_wav_file(place)),
            place => of_inner_tensor(source, options, place, roots),
        },
    };
    let mut inputs: Vec<Input> = match options.input_names.as_slice() {
        [] => own(source, options, roots).into_iter().collect::<Result<_>>()?,
        names => names.iter().map(named).collect::<Result<_>>()?,
    };
    // Any tensor can be given a value, such as the rate of a WAV file.
    for (name, _) in &options.input_values {
        if inputs.iter().all(|input| input.name != *name) {
            inputs.push(Input { name: name.clone(), ..named(name)? });
        }
    }
    Ok(inputs)
}

/// The signature's inputs, or the placeholders that the outputs need or that the user gives a shape.
///
/// The samples of a WAV file take the place of the string that holds or names it.
fn own<'a>(source: &'a Source, options: &Options, roots: &[Endpoint]) -> Vec<Result<Input<'a>>> {
    let mut wav_files = Place::all_of_op(&source.program, "DecodeWav", roots).into_iter().map(of_wav_file);
    if let Some((_, signature)) = &source.signature {
        let is_string = |info: &TensorInfo| DataType::new(info.dtype) == DataType::STRING;
        let strings = signature.inputs.values().filter(|info| is_string(info)).count();
        let mut only_file = wav_files.next().filter(|_| strings == 1 && wav_files.next().is_none());
        let input = |(key, info): (&String, _)| match only_file.take_if(|_| is_string(info)) {
            Some(samples) => Ok(Input { name: key.clone(), ..samples }),
            None => of_signature(source, key, info),
        };
        return signature.inputs.iter().map(input).collect();
    }
    let main = &source.program.main;
    let needed = main.ancestors(roots.iter().map(|root| root.node));
    let inputs = main.nodes.iter().enumerate().filter(|(id, node)| {
        // One of strings is refused only if an output turns out to need it.
        let has_numbers = node.def.data_type("dtype").is_some_and(|dtype| dtype != DataType::STRING);
        let is_required = matches!(node.op(), "Placeholder" | "PlaceholderV2") && has_numbers && needed.contains(id);
        is_required || (node.op().starts_with("Placeholder") && options.describes(&node.def.name))
    });
    let placeholders = inputs.map(|(id, _)| of_placeholder(source, options, Place::new(main, Endpoint::first_of(id))));
    placeholders.chain(wav_files.map(Ok)).collect()
}

/// A result of `DecodeWav`: the samples `[samples, channels]`, or their rate.
fn of_wav_file(place: Place) -> Input {
    let desired = |name| place.def().attr.get(name).and_then(|attribute| attribute.i).filter(|&size| size >= 0);
    let sizes = ["desired_samples", "desired_channels"].map(|name| desired(name).map_or_else(Dim::fresh, Dim::Known));
    let (dtype, shape) =
        if place.endpoint.index == 0 { (DType::F32, sizes.into()) } else { (DType::I32, Shape::SCALAR) };
    Input { name: place.name(), place, dtype, shape: Some(shape) }
}

fn of_signature<'a>(source: &'a Source, key: &str, info: &TensorInfo) -> Result<Input<'a>> {
    Ok(Input {
        name: key.to_owned(),
        place: Place::of_signature(&source.program.main, key, info)?,
        dtype: DataType::new(info.dtype).at_interface().map_err(|error| error.at(key))?,
        shape: info.tensor_shape.as_ref().and_then(|shape| shape.declared()),
    })
}

fn of_placeholder<'a>(source: &Source, options: &Options, place: Place<'a>) -> Result<Input<'a>> {
    let name = place.name();
    let shape = place.def().attr.get("shape").and_then(|attribute| attribute.shape.as_ref()?.declared());
    let may_be_unknown = source.program.producer <= LAST_AMBIGUOUS_PRODUCER && options.describes(&name);
    let shape = shape.filter(|shape| !(shape.is_empty() && may_be_unknown));
    Ok(Input { dtype: declared_dtype(place)?, name, place, shape })
}

/// The type is what the part of the model before the cut computes or, failing that, what the node says of itself.
fn of_inner_tensor<'a>(
    source: &'a Source,
    options: &Options,
    place: Place<'a>,
    roots: &[Endpoint],
) -> Result<Input<'a>> {
    if let Some(ty) = computed_type(source, options, place, roots) {
        let shape = ty.shape.iter().map(|dim| dim.known().map_or_else(Dim::fresh, Dim::Known)).collect();
        return Ok(Input { name: place.name(), place, dtype: ty.dtype, shape: Some(shape) });
    }
    let shapes = place.def().attr.get("_output_shapes").and_then(|attribute| attribute.list.as_ref());
    let shape = shapes.and_then(|list| list.shape.get(place.endpoint.index)?.declared());
    Ok(Input { name: place.name(), place, dtype: declared_dtype(place)?, shape })
}

fn computed_type(source: &Source, options: &Options, place: Place, roots: &[Endpoint]) -> Option<Type> {
    let mut translator = Translator::new(source, &options.custom_ops).ok()?;
    for input in own(source, options, roots).into_iter().flatten() {
        if let Some(shape) = input.shape {
            let value = translator.b.input(Type::new(input.dtype, shape)).ok()?;
            translator.feed(input.place, value);
        }
    }
    let value = translator.fetch(&[place], roots).ok()?.pop()?.tensor().ok()?;
    Some(translator.b.ty(value).clone())
}

fn declared_dtype(place: Place) -> Result<DType> {
    let data_type = place.def().result_type().ok_or_else(|| {
        error!("the model does not say what type this tensor has").with_help("name the tensor after it as the input")
    });
    data_type.and_then(DataType::at_interface).map_err(|error| error.at(place.name()))
}
