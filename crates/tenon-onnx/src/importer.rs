//! Walks graphs and functions, and keeps what their names stand for.

use std::collections::HashMap;

use tenon_import::Session;
use tenon_ir::limits::{MAX_NESTING, MAX_NODES};
use tenon_ir::{Builder, DType, Op, Origin, Result, Tensor, bail, ensure, error, limit};

use crate::element::ElementType;
use crate::external::ExternalFiles;
use crate::node::{Attribute, Entry, Node, entries, unsupported};
use crate::ops::{self, Translate};
use crate::proto::{
    EXTERNAL, FunctionProto, GraphProto, NodeProto, OpsetProto, SparseTensorProto, TensorProto, canonical_domain,
};
use crate::schedule::Schedule;
use crate::squeezed::OpenSqueeze;
use crate::survey::{Functions, schedule_of};
use crate::tensor;

/// The newest version of the standard operators. A later one may change what an operator means.
const LAST_OPSET: i64 = 29;

/// `float16` weights with more elements keep that encoding. Smaller ones, and vectors, are scales, biases and bounds,
/// which operators and passes need to see.
const MAX_WIDENED_ELEMENTS: usize = 1024;

pub(crate) type Scope<'m> = HashMap<&'m str, Entry>;

/// What the model, or one call of a function, can see.
struct Frame<'m> {
    /// The names of each graph being translated, outermost first.
    scopes: Vec<Scope<'m>>,
    opsets: &'m [OpsetProto],
    arguments: Vec<Attribute<'m>>,
    /// The calls that led here, which go in front of a node's name.
    path: String,
}

pub(crate) struct Importer<'m> {
    pub b: Builder,
    pub session: &'m mut Session,
    pub open_squeezes: Vec<OpenSqueeze>,
    functions: Functions<'m>,
    files: ExternalFiles,
    frame: Frame<'m>,
    depth: usize,
    /// Loops translate their bodies more than once, so this is not bounded by the size of the file.
    translated: usize,
}

impl AsMut<Builder> for Importer<'_> {
    fn as_mut(&mut self) -> &mut Builder {
        &mut self.b
    }
}

impl<'m> Importer<'m> {
    pub(crate) fn new(session: &'m mut Session, functions: Functions<'m>, opsets: &'m [OpsetProto]) -> Self {
        let frame = Frame { scopes: Vec::new(), opsets, arguments: Vec::new(), path: String::new() };
        let b = tenon_eval::builder();
        let files = ExternalFiles::default();
        Self { b, session, open_squeezes: Vec::new(), functions, files, frame, depth: 0, translated: 0 }
    }

    /// Translates a nested graph in place, on these arguments.
    pub(crate) fn subgraph(&mut self, graph: &'m GraphProto, arguments: Vec<Entry>) -> Result<Vec<Entry>> {
        let (declared, given) = (graph.input.len(), arguments.len());
        let defaulted = |name: &str| graph.constant_names().any(|constant| constant == name);
        let fits = declared >= given && graph.input[given..].iter().all(|info| defaulted(&info.name));
        ensure!(fits, "a nested graph has {declared} inputs, and is given {given}");
        let scope = graph.input.iter().map(|info| info.name.as_str()).zip(arguments).collect();
        self.graph(graph, &Schedule::of_graph(graph)?, scope, &graph.output_names())
    }

    /// Translates the scheduled part of a graph, whose inputs are in `scope`.
    pub(crate) fn graph(
        &mut self,
        graph: &'m GraphProto,
        schedule: &Schedule<'m>,
        mut scope: Scope<'m>,
        outputs: &[&str],
    ) -> Result<Vec<Entry>> {
        let dense = graph.initializer.iter().map(|dense| (dense, None));
        let sparse = graph.sparse_initializer.iter().filter_map(|it| Some((it.values.as_ref()?, Some(it))));
        for (values, sparse) in dense.chain(sparse) {
            let name = values.name.as_str();
            if schedule.sources.contains(name) && !scope.contains_key(name) {
                let outer = self.b.set_origin(Origin::new(name));
                let entry = self.constant(values, sparse);
                self.b.set_origin(outer);
                scope.insert(name, entry.map_err(|error| error.context(format_args!("the tensor {name:?}")))?);
            }
        }
        self.block(schedule, scope, outputs)
    }

    /// A stored tensor as a constant. With `sparse`, `values` are its elements that are not zero.
    pub(crate) fn constant(&mut self, values: &TensorProto, sparse: Option<&SparseTensorProto>) -> Result<Entry> {
        let (mut tensor, element) = self.stored(values)?;
        if let Some(sparse) = sparse {
            let indices = sparse.indices.as_ref().ok_or_else(|| error!("a sparse tensor has no indices"))?;
            tensor = tensor::densify(&tensor, &self.stored(indices)?.0, &sparse.dims)?;
        }
        if tensor.dtype() == DType::F16 && (tensor.len() <= MAX_WIDENED_ELEMENTS || tensor.shape().len() == 1) {
            tensor = Tensor::new(tensor.shape(), tensor.to_f32s());
        }
        let value = self.b.constant(tensor);
        Ok(match self.b.dtype(value) {
            DType::F16 => Entry::Tensor(self.b.emit(Op::Dequantize, &[value])?),
            _ if element.packed_range().is_some() => Entry::Packed(value, element),
            _ => Entry::Tensor(value),
        })
    }

    fn stored(&mut self, proto: &TensorProto) -> Result<(Tensor, ElementType)> {
        let element = ElementType::from_number(proto.data_type)?;
        let sizes = tensor::sizes(&proto.dims, element.held_as()?)?;
        element.warning().into_iter().for_each(|warning| self.session.warn(warning));
        let data = match proto.data_location {
            EXTERNAL => self.files.read(self.session, &proto.external_data, tensor::stored_length(element, &sizes))?,
            _ => tensor::inline_bytes(proto, element),
        };
        Ok((tensor::decode(element, sizes, data)?, element))
    }

    fn block(&mut self, schedule: &Schedule<'m>, scope: Scope<'m>, outputs: &[&str]) -> Result<Vec<Entry>> {
        limit!(self.depth <= MAX_NESTING, "graphs and functions are nested deeper than the limit of {MAX_NESTING}");
        let origin = self.b.origin().clone();
        self.frame.scopes.push(scope);
        self.depth += 1;
        let most = self.session.options.max_detections;
        let are_proposals = most.map(|_| ops::lead_to_suppression(&schedule.nodes, &self.functions));
        let translated = schedule.nodes.iter().enumerate().try_for_each(|(at, node)| {
            self.session.options.max_detections = most.filter(|_| are_proposals.as_ref().is_some_and(|are| !are[at]));
            self.node(node)
        });
        self.session.options.max_detections = most;
        let results = translated.and_then(|()| outputs.iter().map(|name| self.look_up(name)).collect());
        self.depth -= 1;
        self.frame.scopes.pop();
        self.b.set_origin(origin);
        results
    }

    fn look_up(&self, name: &str) -> Result<Entry> {
        match self.frame.scopes.iter().rev().find_map(|scope| scope.get(name)) {
            _ if name.is_empty() => Ok(Entry::Absent),
            Some(entry) => Ok(entry.clone()),
            None => Err(error!("nothing gives the tensor {name:?}")
                .with_help("if it is meant as an input, name it with --input-name; else export the model again")),
        }
    }

    fn node(&mut self, proto: &'m NodeProto) -> Result<()> {
        let name = format!("{}{}", self.frame.path, proto.label());
        self.b.set_origin(Origin::new(&name));
        let results = self.results(proto, &name).map_err(|error| match error.node() {
            Some(inner) if inner != name => error,
            _ => error.context(proto.op_type.escape_debug()).at(name),
        })?;
        if let Some(scope) = self.frame.scopes.last_mut() {
            for (name, result) in proto.output.iter().zip(results) {
                // A tensor that the user made an input stays one.
                scope.entry(name).or_insert(result);
            }
        }
        Ok(())
    }

    fn results(&mut self, proto: &'m NodeProto, name: &str) -> Result<Vec<Entry>> {
        self.translated += 1;
        limit!(self.translated <= MAX_NODES, "the model's loops expand to more than the limit of {MAX_NODES} nodes");
        let inputs = proto.input.iter().map(|name| self.look_up(name)).collect::<Result<_>>()?;
        let attributes = self.attributes(proto)?;
        let results = match (self.functions.called_by(proto), ops::find(proto)) {
            (Some(function), _) => self.call(function, name, inputs, attributes)?,
            (None, Some(translate)) => {
                let node = Node::new(proto, self.opset(proto)?, inputs, attributes);
                let results = match translate {
                    Translate::One(translate) => entries([translate(&mut self.b, &node)?]),
                    Translate::Many(translate) => entries(translate(&mut self.b, &node)?),
                    Translate::General(translate) => translate(self, &node)?,
                };
                node.finish()?.into_iter().for_each(|warning| self.session.warn(warning));
                results
            }
            (None, None) => return Err(unsupported("the operator")),
        };
        match proto.output.iter().skip(results.len()).find(|name| !name.is_empty()) {
            Some(name) => Err(unsupported(format_args!("the output {name:?}"))),
            None => Ok(results),
        }
    }

    /// A node's attributes, with references to those of the enclosing call followed.
    fn attributes(&self, proto: &'m NodeProto) -> Result<Vec<Attribute<'m>>> {
        let mut attributes = Vec::new();
        for attribute in &proto.attribute {
            let reference = attribute.ref_attr_name.as_str();
            let value = match self.frame.arguments.iter().find(|(name, _)| *name == reference) {
                _ if reference.is_empty() => attribute,
                Some((_, value)) if value.g.is_some() => return Err(unsupported("a graph as a function's attribute")),
                Some((_, value)) => value,
                None => continue,
            };
            attributes.push((attribute.name.as_str(), value));
        }
        Ok(attributes)
    }

    fn opset(&self, proto: &NodeProto) -> Result<i64> {
        let domain = canonical_domain(&proto.domain);
        let versions = self.frame.opsets.iter().filter(|opset| canonical_domain(&opset.domain) == domain);
        let Some(version) = versions.map(|opset| opset.version).max() else {
            bail!("the model does not say which opset of the domain {domain:?} it uses")
        };
        if domain.is_empty() && !(1..=LAST_OPSET).contains(&version) {
            let error = error!("the model uses opset {version}, and tenon knows those up to {LAST_OPSET}");
            return Err(error.with_help(format!("export it with an opset from 7 to {LAST_OPSET}")));
        }
        Ok(version)
    }

    fn call(
        &mut self,
        function: &'m FunctionProto,
        name: &str,
        inputs: Vec<Entry>,
        mut arguments: Vec<Attribute<'m>>,
    ) -> Result<Vec<Entry>> {
        ensure!(inputs.len() <= function.input.len(), "the function takes only {} inputs", function.input.len());
        arguments.extend(function.attribute_proto.iter().map(|default| (default.name.as_str(), default)));
        let inputs = inputs.into_iter().chain(std::iter::repeat(Entry::Absent));
        let scope = function.input.iter().map(String::as_str).zip(inputs).collect();
        let (schedule, outputs) = (schedule_of(function)?, Vec::from_iter(function.output.iter().map(String::as_str)));
        let frame = Frame { scopes: Vec::new(), opsets: &function.opset_import, arguments, path: format!("{name}/") };
        let caller = std::mem::replace(&mut self.frame, frame);
        let results = self.block(&schedule, scope, &outputs);
        self.frame = caller;
        results
    }
}
