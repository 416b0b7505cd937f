//! Routes long edges to the right of whatever they pass. Those from one box share a lane, and shorter lanes lie inside.

use std::collections::BTreeMap;

use super::{BOX, Edge, Layout, ROW_GAP};

const LANE_GAP: i32 = 14;
/// A lane leaves and enters a box near its right end, clear of the other edges.
const PORT: i32 = BOX[0] / 2 - 2 * LANE_GAP;

/// How far right the drawing reaches, from each height to the next.
struct Skyline(BTreeMap<i32, i32>);

impl Skyline {
    fn of(layout: &Layout) -> Self {
        let mut reach = BTreeMap::new();
        let corners = layout.centres.iter().map(|&[x, y]| [x + BOX[0] / 2, y]);
        for [x, y] in corners.chain(layout.routes.iter().flatten().copied()) {
            reach.entry(y).and_modify(|right| *right = x.max(*right)).or_insert(x);
        }
        Self(reach)
    }

    /// Takes the first free lane between two heights.
    fn take_lane(&mut self, top: i32, bottom: i32) -> i32 {
        for y in [top, bottom + 1] {
            let right = self.0.range(..=y).next_back().map_or(i32::MIN, |(_, &right)| right);
            self.0.insert(y, right);
        }
        let passed = self.0.extract_if(top..=bottom, |_, _| true).map(|(_, right)| right);
        let lane = passed.max().unwrap_or(0) + LANE_GAP;
        self.0.insert(top, lane);
        lane
    }
}

/// Routes the edges that have no route yet.
pub(super) fn route(edges: &[Edge], layout: &mut Layout) {
    let mut by_source = BTreeMap::<usize, Vec<usize>>::new();
    for (position, [from, _]) in edges.iter().enumerate().filter(|&(position, _)| layout.routes[position].is_empty()) {
        by_source.entry(*from).or_default().push(position);
    }
    let (half, centres) = (BOX[1] / 2, &layout.centres);
    let span = |bundle: &[usize]| {
        let heights = || bundle.iter().flat_map(|&edge| edges[edge]).map(|end| centres[end][1]);
        [heights().min().unwrap_or(0), heights().max().unwrap_or(0)]
    };
    let mut bundles: Vec<_> = by_source.into_values().map(|bundle| (span(&bundle), bundle)).collect();
    bundles.sort_by_key(|([top, bottom], _)| bottom - top);

    let mut skyline = Skyline::of(layout);
    for ([top, bottom], bundle) in bundles {
        let lane = skyline.take_lane(top, bottom);
        for edge in bundle {
            let [[from_x, from_y], [to_x, to_y]] = edges[edge].map(|end| layout.centres[end]);
            let (leave, below) = (from_x + PORT, from_y + half + ROW_GAP / 3);
            let (enter, above) = (to_x + PORT, to_y - half - ROW_GAP / 3);
            layout.routes[edge] = vec![
                [leave, from_y + half],
                [leave, below],
                [lane, below],
                [lane, above],
                [enter, above],
                [enter, to_y - half],
            ];
        }
    }
}
