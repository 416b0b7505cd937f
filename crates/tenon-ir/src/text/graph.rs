//! The lines of a graph.

use std::collections::HashMap;

use super::{Cursor, Printer, Text, ops};
use crate::{Graph, Origin, Result, Type, Value, ensure, error, infer};

pub(super) fn print(graph: &Graph, out: &mut Printer) {
    let indent = "  ".repeat(out.depth);
    let names = |values: &[Value]| values.iter().map(|value| format!(" %{}", value.index())).collect::<String>();
    for &input in graph.inputs() {
        out.put(format_args!("{indent}%{} = input ", input.index()));
        graph.ty(input).print(out);
        out.put('\n');
    }
    for node in graph.nodes() {
        let assignment = if node.outputs.is_empty() { "" } else { " = " };
        let results = names(&node.outputs);
        out.put(format_args!("{indent}{}{assignment}{}{}", results.trim_start(), node.op.name(), names(&node.inputs)));
        ops::print_attributes(&node.op, out);
        if !node.inputs.is_empty() {
            for (position, &output) in node.outputs.iter().enumerate() {
                out.put(if position == 0 { " : " } else { ", " });
                graph.ty(output).print(out);
            }
        }
        for (position, name) in node.origin.names().enumerate() {
            out.put(format_args!("{} {}", if position == 0 { " ;" } else { "," }, name.escape_debug()));
        }
        out.put('\n');
    }
    out.put(format_args!("{indent}return{}\n", names(graph.outputs())));
}

pub(super) fn parse(text: &mut Cursor) -> Result<Graph> {
    let (mut graph, mut values) = (Graph::default(), HashMap::new());
    loop {
        text.skip_lines();
        let results = names(text)?;
        if !results.is_empty() {
            text.expect("=")?;
        }
        let name = text.word()?;
        let look_up = |name| values.get(name).copied().ok_or_else(|| error!("%{name} is not defined"));
        let operands: Vec<Value> = names(text)?.into_iter().map(look_up).collect::<Result<_>>()?;
        let defined = match name {
            "return" => return Ok(Graph { outputs: operands, ..graph }),
            "input" => vec![graph.push_input(Type::parse(text)?)],
            _ => {
                let op = ops::parse(name, text)?;
                let mut types = infer(&op, &graph.types(&operands))?;
                for (position, ty) in types.iter_mut().enumerate() {
                    if text.eat(if position == 0 { ":" } else { "," }) {
                        *ty = Type::parse(text)?;
                    }
                }
                graph.push(op, &operands, types, Origin::default())
            }
        };
        ensure!(defined.len() == results.len(), "{name} has {} results", defined.len());
        values.extend(results.into_iter().zip(defined));
        text.expect("\n")?;
    }
}

fn names<'a>(text: &mut Cursor<'a>) -> Result<Vec<&'a str>> {
    std::iter::from_fn(|| text.eat("%").then(|| text.word())).collect()
}

impl Text for Box<Graph> {
    fn print(&self, out: &mut Printer) {
        out.put("{\n");
        out.depth += 1;
        print(self, out);
        out.depth -= 1;
        out.put(format_args!("{}}}", "  ".repeat(out.depth)));
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        text.expect("{")?;
        let graph = text.nested(parse)?;
        text.skip_lines();
        text.expect("}").map(|()| Box::new(graph))
    }
}
