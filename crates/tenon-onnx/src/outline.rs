//! The file's graphs and functions as they are written.

use std::collections::HashMap;

use tenon_import::outline::{Outline, SourceGraph, SourceNode, listed, quoted};

use crate::element::ElementType;
use crate::ops;
use crate::proto::{
    ATTRIBUTE_TYPES, AttributeProto, DimProto, GraphProto, ModelProto, NodeProto, TensorProto, TensorTypeProto,
    canonical_domain,
};
use crate::schedule::reads;

pub(crate) fn of(model: &ModelProto) -> Outline {
    let Some(main) = &model.graph else { return Outline::default() };
    let signatures = model.functions.iter().map(|it| [canonical_domain(&it.domain), &it.name, &it.overload]);
    let graphs = vec![SourceGraph::default(); 1 + model.functions.len()];
    let mut outliner = Outliner { graphs, functions: signatures.zip(1..).collect() };
    outliner.graphs[0] = outliner.graph("main graph".into(), main);
    for (function, position) in model.functions.iter().zip(1..) {
        let mut graph = SourceGraph::new(format!("function {}", function.name));
        graph.inputs = function.input.iter().map(|name| graph.tensor(name)).collect();
        graph.outputs = function.output.iter().map(|name| graph.tensor(name)).collect();
        function.node.iter().for_each(|node| outliner.add(node, &mut graph));
        outliner.graphs[position] = graph;
    }
    Outline { graphs: outliner.graphs }
}

struct Outliner<'m> {
    graphs: Vec<SourceGraph>,
    /// The position of each function's graph, by its domain, name and overload.
    functions: HashMap<[&'m str; 3], usize>,
}

impl<'m> Outliner<'m> {
    fn graph(&mut self, name: String, proto: &'m GraphProto) -> SourceGraph {
        let mut graph = SourceGraph::new(name);
        for info in proto.value_info.iter().chain(&proto.output).chain(&proto.input) {
            graph.declare(&info.name, info.tensor_type().map(declared_type).unwrap_or_default(), false);
        }
        for name in proto.constant_names() {
            graph.declare(name, String::new(), true);
        }
        for tensor in &proto.initializer {
            graph.declare(&tensor.name, stored_type(tensor), true);
        }
        graph.inputs = proto.input.iter().map(|info| graph.tensor(&info.name)).collect();
        graph.outputs = proto.output.iter().map(|info| graph.tensor(&info.name)).collect();
        proto.node.iter().for_each(|node| self.add(node, &mut graph));
        graph
    }

    fn add(&mut self, node: &'m NodeProto, graph: &mut SourceGraph) {
        if let ("Constant", [name], [AttributeProto { t: Some(tensor), .. }]) =
            (node.op_type.as_str(), &node.output[..], &node.attribute[..])
        {
            graph.declare(name, stored_type(tensor), true);
            return;
        }
        let signature = [canonical_domain(&node.domain), &node.op_type, &node.overload];
        let mut graphs = Vec::from_iter(self.functions.get(&signature).copied());
        for (role, nested) in node.attribute.iter().filter_map(|it| Some((&it.name, it.g.as_deref()?))) {
            let nested = self.graph(format!("{role} of {}", node.label()), nested);
            graphs.push(self.graphs.len());
            self.graphs.push(nested);
        }
        let node = SourceNode {
            name: node.label().into(),
            op: ops::title(&node.domain, &node.op_type),
            attributes: node.attribute.iter().filter(|it| it.g.is_none()).map(attribute).collect(),
            inputs: reads(node).into_iter().map(|name| graph.tensor(name)).collect(),
            outputs: node.output.iter().filter(|name| !name.is_empty()).map(|name| graph.tensor(name)).collect(),
            graphs,
        };
        graph.nodes.push(node);
    }
}

fn attribute(proto: &AttributeProto) -> String {
    let kind = ATTRIBUTE_TYPES.iter().find(|&&(_, number)| number == proto.kind).map_or("", |(name, _)| name);
    let value = match (kind, &proto.t) {
        _ if !proto.ref_attr_name.is_empty() => format!("the call's {}", proto.ref_attr_name),
        (_, Some(tensor)) => stored_type(tensor),
        ("FLOAT", _) => format!("{:?}", proto.f),
        ("INT", _) => proto.i.to_string(),
        ("STRING", _) => quoted(&proto.s),
        ("FLOATS", _) => listed(&proto.floats),
        ("INTS", _) => listed(&proto.ints),
        ("STRINGS", _) => listed(proto.strings.iter().map(|string| quoted(string))),
        _ => "…".into(),
    };
    format!("{} = {value}", proto.name)
}

fn element(number: i32) -> String {
    ElementType::from_number(number).map(|element| element.to_string()).unwrap_or_default()
}

fn stored_type(tensor: &TensorProto) -> String {
    element(tensor.data_type) + &listed(&tensor.dims)
}

fn declared_type(ty: &TensorTypeProto) -> String {
    let dim = |dim: &DimProto| match dim.dim_value {
        Some(size) => size.to_string(),
        None if dim.dim_param.is_empty() => "?".into(),
        None => dim.dim_param.clone(),
    };
    element(ty.elem_type) + &ty.shape.as_ref().map(|shape| listed(shape.dim.iter().map(dim))).unwrap_or_default()
}
