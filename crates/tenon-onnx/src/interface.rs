//! A model's inputs and outputs: its own, or those that the user names.

use std::collections::HashSet;

use tenon_import::{Options, Session, unknown_name};
use tenon_ir::{DType, Dim, Graph, Model, Origin, Result, Shape, Type, Value, ensure, error};

use crate::element::ElementType;
use crate::importer::{Importer, Scope};
use crate::namesakes;
use crate::node::Entry;
use crate::proto::{DimProto, GraphProto, ModelProto, ValueInfoProto};
use crate::schedule::Schedule;
use crate::squeezed::{self, OpenSqueeze};
use crate::survey::{self, Functions};

/// What exporters write for a dim that has no name. Two of these need not be equal.
const PLACEHOLDER_DIMS: &[&str] = &["", "?", "*", "-1", "none", "unk", "unknown", "dynamic"];

pub(crate) fn translate(model: &ModelProto, session: &mut Session) -> Result<Model> {
    let graph = model.graph.as_ref().ok_or_else(|| session.malformed("an ONNX model", "it holds no graph"))?;
    let input_names =
        chosen(graph, &session.options.input_names)?.unwrap_or_else(|| own_inputs(graph, &session.options));
    let output_names = chosen(graph, &session.options.output_names)?.unwrap_or_else(|| graph.output_names());
    if output_names.is_empty() {
        return Err(error!("the model has no outputs").with_help("name the tensors to compute with --output-name"));
    }
    let mut seen = HashSet::new();
    if let Some(name) = input_names.iter().find(|name| !seen.insert(**name)) {
        return Err(error!("there are two inputs named {name:?}"));
    }

    let schedule = Schedule::new(&graph.node, &input_names, &output_names)?;
    survey::check(&schedule, &Functions::new(model), session)?;
    let declared: Vec<_> = input_names.iter().map(|&name| (name, declared_shape(graph, name))).collect();
    let shapes = session.input_shapes(&declared)?;

    let part = Part { model, graph, schedule, inputs: &input_names, outputs: &output_names };
    let translation = namesakes::translate(&part, shapes, session);
    let translated = squeezed::settle(&part, translation, session)?;
    let metadata = model.metadata_props.iter().map(|entry| (entry.key.clone(), entry.value.clone())).collect();
    Ok(Model { metadata, ..Model::new(translated, session.remaining_inputs(input_names), output_names) })
}

/// What lies between the chosen inputs and outputs.
pub(crate) struct Part<'m> {
    model: &'m ModelProto,
    graph: &'m GraphProto,
    schedule: Schedule<'m>,
    inputs: &'m [&'m str],
    pub outputs: &'m [&'m str],
}

/// What a [`Part`] becomes when its inputs have these shapes.
pub(crate) struct Translation {
    pub shapes: Vec<Shape>,
    pub graph: Result<Graph>,
    pub open_squeezes: Vec<OpenSqueeze>,
}

impl Part<'_> {
    pub(crate) fn translate(&self, shapes: Vec<Shape>, session: &mut Session) -> Translation {
        let mut importer = Importer::new(session, Functions::new(self.model), &self.model.opset_import);
        let outputs = self.results(&mut importer, &shapes);
        let Importer { b, open_squeezes, .. } = importer;
        Translation { shapes, graph: outputs.and_then(|outputs| b.finish(&outputs)), open_squeezes }
    }

    fn results<'m>(&'m self, importer: &mut Importer<'m>, shapes: &[Shape]) -> Result<Vec<Value>> {
        let mut scope = Scope::new();
        for (&name, shape) in self.inputs.iter().zip(shapes) {
            let value = input(importer, self.graph, name, shape.clone());
            let value = value.map_err(|error| error.context(format_args!("the input {name:?}")))?;
            scope.insert(name, Entry::Tensor(value));
        }
        let results = importer.graph(self.graph, &self.schedule, scope, self.outputs)?;
        let finished = |(name, result): (&&str, &Entry)| {
            output(importer, self.graph, name, result)
                .map_err(|error| error.context(format_args!("the output {name:?}")))
        };
        self.outputs.iter().zip(&results).map(finished).collect()
    }

    pub(crate) fn declared_rank(&self, name: &str) -> Option<usize> {
        declared_shape(self.graph, name).map(|shape| shape.len())
    }
}

/// Older files list their weights among the inputs too. Those count only if the user gives them another value.
fn own_inputs<'m>(graph: &'m GraphProto, options: &Options) -> Vec<&'m str> {
    let constants: HashSet<&str> = graph.constant_names().filter(|name| options.value_of(name).is_none()).collect();
    graph.input.iter().map(|info| info.name.as_str()).filter(|name| !constants.contains(name)).collect()
}

/// The tensors that the user names, if any.
fn chosen<'m>(graph: &'m GraphProto, names: &[String]) -> Result<Option<Vec<&'m str>>> {
    let known = || {
        let of_nodes = graph.node.iter().flat_map(|node| node.output.iter().chain(&node.input)).map(String::as_str);
        let inputs = graph.input.iter().map(|info| info.name.as_str());
        let mut seen = HashSet::new();
        inputs.chain(of_nodes).chain(graph.constant_names()).filter(move |name| !name.is_empty() && seen.insert(*name))
    };
    let find = |name: &String| known().find(|known| known == name).ok_or_else(|| unknown_name("tensor", name, known()));
    (!names.is_empty()).then(|| names.iter().map(find).collect()).transpose()
}

fn declaration<'m>(graph: &'m GraphProto, name: &str) -> Option<&'m ValueInfoProto> {
    let mut declarations = graph.input.iter().chain(&graph.output).chain(&graph.value_info);
    declarations.find(|info| info.name == name && info.ty.is_some())
}

fn declared_shape(graph: &GraphProto, name: &str) -> Option<Shape> {
    let dim = |dim: &DimProto| match dim.dim_value {
        Some(size @ 0..) => size.into(),
        _ if PLACEHOLDER_DIMS.contains(&dim.dim_param.to_lowercase().as_str()) => Dim::fresh(),
        _ => Dim::named(&dim.dim_param),
    };
    Some(declaration(graph, name)?.tensor_type()?.shape.as_ref()?.dim.iter().map(dim).collect())
}

fn input(importer: &mut Importer, graph: &GraphProto, name: &str, shape: Shape) -> Result<Value> {
    let element = match declaration(graph, name).map(ValueInfoProto::tensor_type) {
        Some(Some(ty)) => ElementType::from_number(ty.elem_type)?,
        Some(None) => return Err(error!("it is not a tensor").with_help("export the model with tensors as inputs")),
        None => {
            importer.session.warn(format!("the model does not give the type of {name:?}, so it is taken as float32"));
            ElementType::Float
        }
    };
    element.warning().into_iter().for_each(|warning| importer.session.warn(warning));
    let computed = element.computed_as()?;
    let ty = Type::new(if element == ElementType::Float16 { DType::F16 } else { computed }, shape);
    let value = importer.session.input(&mut importer.b, name, ty)?;
    importer.b.cast(value, computed)
}

fn output(importer: &mut Importer, graph: &GraphProto, name: &str, result: &Entry) -> Result<Value> {
    if let Entry::ClassPositions(positions) = result {
        return Ok(*positions);
    }
    let value = result.tensor()?;
    let declared = declaration(graph, name).and_then(ValueInfoProto::tensor_type).filter(|ty| ty.elem_type != 0);
    let Some(declared) = declared else { return Ok(value) };
    let (element, computed) = (ElementType::from_number(declared.elem_type)?, importer.b.dtype(value));
    ensure!(element.computed_as()? == computed, "it is declared as {element}, and is {}", computed.numpy_name());
    importer.b.set_origin(Origin::new(name));
    if element == ElementType::Float16 { importer.b.cast(value, DType::F16) } else { Ok(value) }
}
