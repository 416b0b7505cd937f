//! Places the boxes of a drawing, top to bottom.

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, Ranker};
use tenon_ir::{Result, error};

pub(crate) const BOX: [f64; 2] = [270.0, 44.0];

/// Routing an edge takes a helper node in each row that it passes. Longer ones, such as from a mask to every layer,
/// would make the work quadratic, and are drawn only for the selected node.
const MAX_ROUTED_ROWS: usize = 24;

/// The library recurses along paths.
const STACK_BYTES: usize = 256 << 20;

pub(crate) type Point = [i32; 2];

pub(crate) struct Layout {
    pub(crate) centres: Vec<Point>,
    /// The course of each edge. Empty for one that is not routed.
    pub(crate) routes: Vec<Vec<Point>>,
}

/// Each edge leads from a box to a later one, and edges are sorted by where they end.
pub(crate) fn lay_out(boxes: usize, edges: &[[usize; 2]]) -> Result<Layout> {
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || place(boxes, edges));
        let placed = worker.map_err(|cause| error!("cannot start to lay out the graph: {cause}"))?.join();
        Ok(placed.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn place(boxes: usize, edges: &[[usize; 2]]) -> Layout {
    let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    for position in 0..boxes {
        graph.set_node(position.to_string(), Some(NodeLabel { width: BOX[0], height: BOX[1], ..Default::default() }));
    }
    // Rows as the ranker will have them: each box as late as its readers allow.
    let mut rows_below = vec![0; boxes];
    for &[from, to] in edges.iter().rev() {
        rows_below[from] = usize::max(rows_below[from], rows_below[to] + 1);
    }
    for &[from, to] in edges.iter().filter(|&&[from, to]| rows_below[from] - rows_below[to] <= MAX_ROUTED_ROWS) {
        graph.set_edge(from.to_string(), to.to_string(), Some(EdgeLabel::default()), None);
    }
    let options = LayoutOptions {
        nodesep: 24.0,
        ranksep: 26.0,
        edgesep: 14.0,
        ranker: Ranker::LongestPath,
        ..Default::default()
    };
    dagre::layout(&mut graph, Some(options));

    let point = |x: f64, y: f64| [x.round() as i32, y.round() as i32];
    let centre = |position: usize| graph.node(&position.to_string()).and_then(|node| Some(point(node.x?, node.y?)));
    let route = |[from, to]: &[usize; 2]| {
        let points = graph.edge(&from.to_string(), &to.to_string(), None).into_iter().flat_map(|edge| &edge.points);
        points.map(|at| point(at.x, at.y)).collect()
    };
    let centres = (0..boxes).map(|position| centre(position).unwrap_or_default()).collect();
    Layout { centres, routes: edges.iter().map(route).collect() }
}
