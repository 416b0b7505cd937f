//! Dims of the inputs that share a name.
//!
//! ONNX says that they are equal, and ONNX Runtime does not check it. So exporters reuse names, as in `[1,3,s,s]` for
//! any image. They are one symbol only where the model lines them up, as it does the tokens and their mask. That keeps
//! shape arithmetic short, and a compiled model fails if they then differ. Other namesakes become `s#2`, `s#3`, ….

use std::collections::HashMap;

use tenon_import::Session;
use tenon_ir::{Dim, Graph, Node, Op, Shape, Symbol};

use crate::interface::{Part, Translation};

pub(crate) fn translate(part: &Part, declared: Vec<Shape>, session: &mut Session) -> Translation {
    let separate = numbered(&declared, |position| position);
    if separate == declared {
        return part.translate(declared, session);
    }
    let trial = part.translate(separate, session);
    let Ok(graph) = &trial.graph else { return part.translate(declared, session) };
    let classes = Classes::of(graph);
    let dims: Vec<&Dim> = trial.shapes.iter().flatten().collect();
    let shapes = numbered(&declared, |position| dims[position].as_symbol().map(|symbol| classes.root(symbol)));
    if shapes == trial.shapes { trial } else { part.translate(shapes, session) }
}

/// Gives the dims of one name a symbol for each `class`, which is asked by a dim's position among all.
fn numbered<T: PartialEq>(shapes: &[Shape], class: impl Fn(usize) -> T) -> Vec<Shape> {
    let (mut shapes, mut seen) = (shapes.to_vec(), HashMap::<_, Vec<T>>::new());
    for (position, dim) in shapes.iter_mut().flat_map(|shape| shape.iter_mut()).enumerate() {
        let Some(Symbol::Named(name)) = dim.as_symbol() else { continue };
        let (classes, class) = (seen.entry(name.clone()).or_default(), class(position));
        let number = classes.iter().position(|earlier| *earlier == class).unwrap_or(classes.len());
        if number == classes.len() {
            classes.push(class);
        }
        if number > 0 {
            *dim = Dim::named(&format!("{name}#{}", number + 1));
        }
    }
    shapes
}

/// A disjoint-set forest of the symbols that some node lines up. A symbol without a parent is a root.
#[derive(Default)]
struct Classes {
    parents: HashMap<Symbol, Symbol>,
}

impl Classes {
    fn of(graph: &Graph) -> Self {
        let mut classes = Self::default();
        for graph in graph.with_nested() {
            for dims in graph.nodes().iter().flat_map(|node| lined_up(graph, node)) {
                let roots: Vec<Symbol> =
                    dims.iter().flat_map(|dim| dim.symbols()).map(|it| classes.root(&it)).collect();
                let joined = roots.iter().filter(|&root| *root != roots[0]);
                classes.parents.extend(joined.map(|root| (root.clone(), roots[0].clone())));
            }
        }
        classes
    }

    fn root<'a>(&'a self, mut symbol: &'a Symbol) -> Symbol {
        while let Some(parent) = self.parents.get(symbol) {
            symbol = parent;
        }
        symbol.clone()
    }
}

/// The sets of different dims that a node's operands must agree on, or broadcast along.
fn lined_up<'a>(graph: &'a Graph, node: &Node) -> Vec<Vec<&'a Dim>> {
    let shapes: Vec<&Shape> = node.inputs.iter().map(|&operand| graph.shape(operand)).collect();
    let rank = shapes.first().map_or(0, |shape| shape.len());
    let along = |axis: usize| shapes.iter().map(|shape| &shape[axis]).collect::<Vec<_>>();
    let mut sets: Vec<Vec<&Dim>> = match node.op {
        Op::Concat { axis } => (0..rank).filter(|&other| other != axis).map(along).collect(),
        Op::MatMul { transpose_a, transpose_b } => {
            let summed = [rank - 1 - usize::from(transpose_a), rank - 2 + usize::from(transpose_b)];
            (0..rank - 2).map(along).chain([vec![&shapes[0][summed[0]], &shapes[1][summed[1]]]]).collect()
        }
        ref op if op.is_elementwise() => (0..rank).map(along).collect(),
        _ => Vec::new(),
    };
    sets.iter_mut().for_each(|dims| dims.retain(|dim| dim.known().is_none()));
    sets.retain(|dims| dims.iter().any(|dim| *dim != dims[0]));
    sets
}
