//! The layered layout of one piece.

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, Ranker};

use super::{BOX, Edge, Layout, ROW_GAP};

/// The number of boxes, and the edges between them.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Piece {
    pub(super) boxes: usize,
    pub(super) edges: Vec<Edge>,
}

impl Piece {
    pub(super) fn lay_out(&self) -> Layout {
        let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
        for it in 0..self.boxes {
            let label = NodeLabel { width: BOX[0].into(), height: BOX[1].into(), ..Default::default() };
            graph.set_node(it.to_string(), Some(label));
        }
        for [from, to] in &self.edges {
            graph.set_edge(from.to_string(), to.to_string(), Some(EdgeLabel::default()), None);
        }
        let (ranksep, ranker) = (ROW_GAP.into(), Ranker::LongestPath);
        let options = LayoutOptions { nodesep: 24.0, edgesep: 14.0, ranksep, ranker, ..Default::default() };
        dagre::layout(&mut graph, Some(options));

        let point = |x: f64, y: f64| [x.round() as i32, y.round() as i32];
        let centre = |it: usize| graph.node(&it.to_string()).and_then(|node| Some(point(node.x?, node.y?)));
        let route = |[from, to]: &Edge| {
            let corners =
                graph.edge(&from.to_string(), &to.to_string(), None).into_iter().flat_map(|edge| &edge.points);
            corners.map(|corner| point(corner.x, corner.y)).collect()
        };
        let centres = (0..self.boxes).map(|it| centre(it).unwrap_or_default()).collect();
        Layout { centres, routes: self.edges.iter().map(route).collect() }
    }
}
