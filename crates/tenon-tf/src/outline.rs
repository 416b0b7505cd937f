//! The file's graph as it is written, with the functions that it calls.

use std::collections::{BTreeSet, HashMap};

use tenon_import::outline::{Outline, SourceGraph, SourceNode, listed, quoted};

use crate::graph::{Body, Endpoint, Program, callees};
use crate::proto::{Attribute, AttributeList, DataType, NodeDef, TensorShape};
use crate::source::Source;

pub(crate) fn of(source: &Source) -> Outline {
    let (program, main) = (&source.program, &source.program.main);
    let outputs = source.signatures.values().flat_map(|signature| signature.outputs.values());
    let outputs: Vec<Endpoint> = outputs.filter_map(|output| main.endpoint(&output.name)).collect();
    // What a SavedModel's signatures do not need saves and restores its variables.
    let needed = match outputs.is_empty() {
        true => (0..main.nodes.len()).collect(),
        false => main.ancestors(outputs.iter().map(|output| output.node)).into_iter().collect(),
    };
    let mut outliner = Outliner { program, called: Vec::new(), positions: HashMap::new() };
    let mut graphs = vec![outliner.graph("main graph".into(), main, needed, &outputs)];
    while let Some(&name) = outliner.called.get(graphs.len() - 1) {
        let function = &program.functions[name];
        let nodes = (0..function.body.nodes.len()).collect();
        graphs.push(outliner.graph(format!("function {name}"), &function.body, nodes, &function.results));
    }
    Outline { graphs }
}

struct Outliner<'a> {
    program: &'a Program,
    /// The functions so far, whose graphs follow the main one in this order.
    called: Vec<&'a str>,
    positions: HashMap<&'a str, usize>,
}

impl<'a> Outliner<'a> {
    fn graph(&mut self, name: String, body: &'a Body, nodes: BTreeSet<usize>, results: &[Endpoint]) -> SourceGraph {
        let mut graph = SourceGraph::new(name);
        // A node does not list its results, so they are the first and those that are read.
        let read = nodes.iter().flat_map(|&node| &body[node].inputs).chain(results);
        let tensors: BTreeSet<_> = read.map(|it| (it.node, it.index)).chain(nodes.iter().map(|&it| (it, 0))).collect();
        for node in nodes {
            let def = &body[node].def;
            let own = tensors.range((node, 0)..(node + 1, 0));
            let outputs = own.map(|&(node, index)| graph.tensor(&body.name_of(Endpoint { node, index }))).collect();
            let first = graph.declare(&def.name, declared_type(def), def.op == "Const");
            match def.op.as_str() {
                "Const" => {}
                // A function's parameters have no op.
                "Placeholder" | "" => graph.inputs.push(first),
                op => {
                    let inputs = body[node].inputs.iter().map(|&input| graph.tensor(&body.name_of(input))).collect();
                    let graphs = callees(&body[node]).filter_map(|name| self.position_of(name)).collect();
                    let shown = def.attr.iter().filter(|(name, _)| !name.starts_with('_'));
                    let attributes = shown.filter_map(|(name, it)| Some(format!("{name} = {}", value(it)?))).collect();
                    let (name, op) = (def.name.clone(), op.to_owned());
                    graph.nodes.push(SourceNode { name, op, attributes, inputs, outputs, graphs });
                }
            }
        }
        graph.outputs = results.iter().map(|&result| graph.tensor(&body.name_of(result))).collect();
        graph
    }

    fn position_of(&mut self, function: &'a str) -> Option<usize> {
        self.program.functions.get(function)?;
        Some(*self.positions.entry(function).or_insert_with(|| {
            self.called.push(function);
            self.called.len()
        }))
    }
}

fn declared_type(def: &NodeDef) -> String {
    let stored = def.attr.get("value").and_then(|value| value.tensor.as_ref()?.tensor_shape.as_ref());
    let fed = def.attr.get("shape").and_then(|shape| shape.shape.as_ref()).filter(|_| def.op == "Placeholder");
    let inferred = def.attr.get("_output_shapes").and_then(|shapes| shapes.list.as_ref()?.shape.first());
    let element = def.result_type().map(|element| element.to_string().trim_start_matches("DT_").to_lowercase());
    element.unwrap_or_default() + &stored.or(fed).or(inferred).map(dims).unwrap_or_default()
}

fn dims(shape: &TensorShape) -> String {
    let dims = shape.dim.iter().map(|dim| if dim.size < 0 { "?".to_owned() } else { dim.size.to_string() });
    if shape.unknown_rank { String::new() } else { listed(dims) }
}

fn value(attribute: &Attribute) -> Option<String> {
    let Attribute { list, s, i, f, b, data_type, shape, tensor: _, func } = attribute;
    let spellings = [
        list.as_deref().and_then(list_value),
        s.as_deref().map(quoted),
        i.map(|number| number.to_string()),
        f.map(|number| format!("{number:?}")),
        b.map(|flag| flag.to_string()),
        data_type.map(|number| DataType::new(number).to_string()),
        shape.as_ref().map(dims),
        func.as_ref().map(|function| function.name.clone()),
    ];
    spellings.into_iter().flatten().next()
}

fn list_value(AttributeList { s, i, f, shape, func }: &AttributeList) -> Option<String> {
    let spellings = [
        listed(s.iter().map(|string| quoted(string))),
        listed(i),
        listed(f),
        listed(shape.iter().map(dims)),
        listed(func.iter().map(|function| &function.name)),
    ];
    spellings.into_iter().find(|list| list != "[]")
}
