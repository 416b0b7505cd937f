//! Places the boxes of a drawing, top to bottom.
//!
//! A layered layout takes more than linear time, and a helper node for each row that an edge passes. So the graph is
//! cut into pieces where it is narrow, the pieces are laid out apart and stacked, and long edges run in lanes beside
//! them.

mod lanes;
mod piece;

use std::cmp::Reverse;
use std::collections::HashMap;

use piece::Piece;

pub(crate) const BOX: Point = [250, 44];
const ROW_GAP: i32 = 26;

/// A piece has at least half as many boxes, unless it is the last.
const MAX_PIECE_BOXES: usize = 160;
/// Longer edges, such as from a mask to every layer, take a lane.
const MAX_ROUTED_ROWS: usize = 24;

pub(crate) type Point = [i32; 2];
pub(crate) type Edge = [usize; 2];

pub(crate) struct Layout {
    pub(crate) centres: Vec<Point>,
    /// The corners of each edge.
    pub(crate) routes: Vec<Vec<Point>>,
}

/// Edges are sorted by where they end. One that leads to an earlier box closes a cycle.
pub(crate) fn lay_out(boxes: usize, edges: &[Edge]) -> Layout {
    // Each box is as low as its readers allow.
    let mut rows_below = vec![0; boxes];
    for &[from, to] in edges.iter().rev().filter(|[from, to]| from < to) {
        rows_below[from] = usize::max(rows_below[from], rows_below[to] + 1);
    }
    let mut order: Vec<usize> = (0..boxes).collect();
    order.sort_by_key(|&it| Reverse(rows_below[it]));
    let mut place = vec![0; boxes];
    order.iter().enumerate().for_each(|(position, &it)| place[it] = position);

    let is_short = |&[from, to]: &Edge| from < to && rows_below[from] - rows_below[to] <= MAX_ROUTED_ROWS;
    let (mut edges_into, mut crossings) = (vec![Vec::new(); boxes], vec![0i64; boxes + 1]);
    for (position, &[from, to]) in edges.iter().enumerate().filter(|(_, edge)| is_short(edge)) {
        edges_into[to].push(position);
        crossings[place[from] + 1] += 1;
        crossings[place[to] + 1] -= 1;
    }
    (1..=boxes).for_each(|cut| crossings[cut] += crossings[cut - 1]);

    let mut layout = Layout { centres: vec![[0, 0]; boxes], routes: vec![Vec::new(); edges.len()] };
    // Large models repeat their blocks.
    let mut laid_out = HashMap::new();
    let (mut start, mut top) = (0, 0);
    while start < boxes {
        let splits_a_row = |cut: usize| rows_below[order[cut - 1]] == rows_below[order[cut]];
        let cuts = (start + MAX_PIECE_BOXES / 2..=start + MAX_PIECE_BOXES).rev();
        let best_cut = || cuts.min_by_key(|&cut| (splits_a_row(cut), crossings[cut]));
        let end = (start + MAX_PIECE_BOXES < boxes).then(best_cut).flatten().unwrap_or(boxes);

        let piece = &order[start..end];
        let into_piece = piece.iter().flat_map(|&it| &edges_into[it]).map(|&position| (position, edges[position]));
        let (inner, entering): (Vec<_>, Vec<_>) = into_piece.partition(|(_, [from, _])| place[*from] >= start);
        let own_edges = inner.iter().map(|(_, ends)| ends.map(|end| place[end] - start)).collect();
        let alone = laid_out.entry(Piece { boxes: piece.len(), edges: own_edges }).or_insert_with_key(Piece::lay_out);
        piece.iter().zip(&alone.centres).for_each(|(&it, &centre)| layout.centres[it] = centre);
        inner.iter().zip(&alone.routes).for_each(|(&(edge, _), route)| layout.routes[edge].clone_from(route));
        layout.move_below(top, piece, &inner, &entering);
        top = piece.iter().map(|&it| layout.centres[it][1]).max().unwrap_or(top) + BOX[1] + ROW_GAP;
        start = end;
    }
    lanes::route(edges, &mut layout);
    layout
}

impl Layout {
    /// Moves a piece so that its first row is at `top`, under the boxes that lead into it. An edge from the row above
    /// then needs no lane.
    fn move_below(&mut self, top: i32, piece: &[usize], inner: &[(usize, Edge)], entering: &[(usize, Edge)]) {
        let slants = entering.iter().map(|&(_, [from, to])| i64::from(self.centres[from][0] - self.centres[to][0]));
        let right = (slants.sum::<i64>() / entering.len().max(1) as i64) as i32;
        let down = top - piece.iter().map(|&it| self.centres[it][1]).min().unwrap_or(top);
        let shift = |[x, y]: &mut Point| (*x, *y) = (*x + right, *y + down);
        piece.iter().for_each(|&it| shift(&mut self.centres[it]));
        inner.iter().for_each(|&(edge, _)| self.routes[edge].iter_mut().for_each(shift));
        for &(edge, ends) in entering {
            let [[from_x, from_y], [to_x, to_y]] = ends.map(|end| self.centres[end]);
            if to_y - from_y == BOX[1] + ROW_GAP {
                self.routes[edge] = vec![[from_x, from_y + BOX[1] / 2], [to_x, to_y - BOX[1] / 2]];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A chain of many pieces with residual edges, a mask for every layer, and a cycle.
    #[test]
    fn boxes_do_not_overlap_and_every_edge_joins_its_own() {
        let boxes = 3 * MAX_PIECE_BOXES;
        let sources = |to: usize| {
            [Some(to - 1), to.checked_sub(4).filter(|_| to.is_multiple_of(4)), Some(0).filter(|_| to % 50 == 49)]
        };
        let mut edges: Vec<Edge> =
            (1..boxes).flat_map(|to| sources(to).into_iter().flatten().map(move |it| [it, to])).collect();
        edges.push([boxes - 1, 7]);
        edges.sort_by_key(|&[from, to]| (to, from));
        let Layout { centres, routes } = lay_out(boxes, &edges);

        assert!(centres.is_sorted_by(|above, below| below[1] - above[1] > BOX[1]));
        let touches =
            |point: &Point, it: usize| (0..2).all(|axis| (point[axis] - centres[it][axis]).abs() <= BOX[axis] / 2);
        for (&[from, to], route) in edges.iter().zip(&routes) {
            assert!(touches(&route[0], from) && touches(route.last().unwrap(), to), "{from} to {to}: {route:?}");
        }
    }
}
