//! A graph as the boxes and edges that the page shows. Weights are no boxes: they belong to the nodes that read them.

use serde::Serialize;
use tenon_ir::{Node, Op, Result, Value};

use crate::Costs;
use crate::layout::{Point, lay_out};

#[derive(Serialize)]
pub(crate) struct Drawing {
    title: String,
    items: Vec<Item>,
    edges: Vec<Edge>,
}

#[derive(Serialize, Default)]
struct Item {
    op: String,
    /// The source's names for it.
    names: Vec<String>,
    attributes: String,
    operands: Vec<Operand>,
    results: Vec<String>,
    macs: Option<u64>,
    weight_bytes: u64,
    live_bytes: Option<u64>,
    /// The positions of the drawings of its own graphs.
    nested: Vec<usize>,
    centre: Point,
}

#[derive(Serialize)]
struct Operand {
    #[serde(rename = "type")]
    ty: String,
    /// The item that computes it. A weight has none.
    from: Option<usize>,
}

#[derive(Serialize)]
struct Edge {
    ends: [usize; 2],
    route: Vec<Point>,
}

/// The names of a graph's ends. A nested graph has none.
#[derive(Default)]
pub(crate) struct Ends<'a> {
    pub(crate) inputs: Vec<&'a str>,
    pub(crate) outputs: Vec<&'a str>,
}

/// Appends the drawings of a graph's nested graphs and then its own, and gives the position of that.
pub(crate) fn draw(title: String, costs: &Costs, ends: &Ends, drawings: &mut Vec<Drawing>) -> Result<usize> {
    let graph = costs.graph();
    let mut sheet = Sheet { costs, items: Vec::new(), item_of: vec![None; graph.value_count()] };
    let end = |op: &str, names: &[&str], position: usize| Item {
        op: op.to_owned(),
        names: names.get(position).into_iter().map(|&name| name.to_owned()).collect(),
        ..Item::default()
    };
    for (position, &input) in graph.inputs().iter().enumerate() {
        sheet.add(end("input", &ends.inputs, position), &[], &[input]);
    }
    let live = costs.live_bytes();
    for (position, node) in graph.nodes().iter().enumerate() {
        if !node.outputs.first().is_some_and(|&output| costs.is_weight(output)) {
            let live_bytes = live.as_ref().map(|live| live[position]);
            sheet.add(Item { live_bytes, ..item(costs, node, drawings)? }, &node.inputs, &node.outputs);
        }
    }
    for (position, &output) in graph.outputs().iter().enumerate() {
        sheet.add(end("output", &ends.outputs, position), &[output], &[]);
    }
    drawings.push(sheet.laid_out(title)?);
    Ok(drawings.len() - 1)
}

fn item(costs: &Costs, node: &Node, drawings: &mut Vec<Drawing>) -> Result<Item> {
    let roles = if matches!(node.op, Op::If { .. }) { ["then", "else"] } else { ["condition", "body"] };
    let draw_nested = |(role, graph)| {
        let title = format!("{role} of {}", node.origin.name().unwrap_or(node.op.name()));
        draw(title, &costs.nested(graph), &Ends::default(), drawings)
    };
    let nested: Vec<usize> = roles.into_iter().zip(node.op.graphs()).map(draw_nested).collect::<Result<_>>()?;
    Ok(Item {
        op: if let Op::Opaque(custom) = &node.op { custom.name.clone() } else { node.op.name().to_owned() },
        names: node.origin.names().map(str::to_owned).collect(),
        attributes: if nested.is_empty() { node.op.attributes() } else { String::new() },
        macs: costs.macs(node),
        nested,
        ..Item::default()
    })
}

struct Sheet<'a> {
    costs: &'a Costs<'a>,
    items: Vec<Item>,
    item_of: Vec<Option<usize>>,
}

impl Sheet<'_> {
    fn add(&mut self, item: Item, operands: &[Value], results: &[Value]) {
        let ty = |&value: &Value| self.costs.graph().ty(value).to_string();
        results.iter().for_each(|result| self.item_of[result.index()] = Some(self.items.len()));
        self.items.push(Item {
            operands: operands
                .iter()
                .map(|value| Operand { ty: ty(value), from: self.item_of[value.index()] })
                .collect(),
            results: results.iter().map(ty).collect(),
            weight_bytes: operands.iter().map(|&operand| self.costs.weight_bytes(operand)).sum(),
            ..item
        });
    }

    fn laid_out(mut self, title: String) -> Result<Drawing> {
        let mut ends = Vec::new();
        for (to, item) in self.items.iter().enumerate() {
            ends.extend(item.operands.iter().filter_map(|operand| Some([operand.from?, to])));
        }
        ends.sort_unstable_by_key(|&[from, to]| (to, from));
        ends.dedup();
        let layout = lay_out(self.items.len(), &ends)?;
        self.items.iter_mut().zip(layout.centres).for_each(|(item, centre)| item.centre = centre);
        let edges = ends.into_iter().zip(layout.routes).map(|(ends, route)| Edge { ends, route }).collect();
        Ok(Drawing { title, items: self.items, edges })
    }
}
