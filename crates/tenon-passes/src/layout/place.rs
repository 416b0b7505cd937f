//! Chooses the order in which one op runs: the one that leaves the fewest elements to be moved.

use tenon_ir::{Builder, Site, Type, Value, permutation};

use super::arrangement::{Arrangement, arranged_operands};
use super::demands::Demands;
use super::shuffle::Shuffle;
use crate::rules::{Match, Miss, require, volume};
use crate::target::{Support, Target};

/// A wide concatenation takes its candidates from its first operands, to stay linear.
const MAX_SOURCES: usize = 4;

pub(super) fn cheapest(b: &mut Builder, site: Site, demands: &Demands, target: &dyn Target) -> Match<Vec<Value>> {
    let operands = arranged_operands(b, site.op, site.inputs);
    let computed: Vec<Value> = operands.iter().copied().filter(|&operand| !b.is_weights(operand)).collect();
    let plain = Arrangement::transposed((0..b.rank(*computed.first().ok_or(Miss)?)).collect());

    // Each order comes with whether it wins a tie. At no cost either way a transpose goes on, so that the op meets
    // its producer and may fuse with it. At an input there is none, so there the op meets its consumer. And a shuffle
    // inside one axis is parted from the transpose around it.
    let sources = || computed.iter().copied().take(MAX_SOURCES);
    let at_input = sources().all(|operand| b.producer(Shuffle::of(b, operand).source).is_none());
    let passes_freely = site.types.len() == 1 && !at_input && sources().any(|operand| b.uses(operand) == 1);
    let given = sources().filter_map(|x| Some((Arrangement::of(b, x).ok()?, passes_freely)));
    let coarse = sources().filter_map(|x| Some((Arrangement::coarse(b, x).ok()?, true)));
    let needed = demands.orders(site.old_outputs[0]).filter(|perm| !permutation::is_identity(perm));
    let needed = needed.map(|perm| (Arrangement::transposed(perm.to_vec()), at_input));

    let ahead = |order: &Arrangement| site.old_outputs.iter().map(|&out| demands.cost(out, order.as_transpose())).sum();
    let behind = |order: &Arrangement| computed.iter().map(|&x| Ok(moved(b, x, &order.shuffle(b, x)?))).sum();
    let staying: f64 = ahead(&plain) + computed.iter().map(|&x| moved(b, x, &Shuffle::of(b, x))).sum::<f64>();
    let mut worthwhile = Vec::new();
    for (order, wins_ties) in given.chain(coarse).chain(needed) {
        let (Ok(behind), ahead): (Match<f64>, f64) = (behind(&order), ahead(&order)) else { continue };
        // A tie must not turn one transpose into two.
        if behind + ahead < staying || (behind + ahead == staying && wins_ties && behind.min(ahead) == 0.0) {
            worthwhile.push((behind + ahead, order));
        }
    }
    worthwhile.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    worthwhile.iter().find_map(|(_, order)| run_in(b, site, order, target).ok()).ok_or(Miss)
}

fn moved(b: &Builder, value: Value, shuffle: &Shuffle) -> f64 {
    if shuffle.moves() { volume(b.shape(value)) } else { 0.0 }
}

fn run_in(b: &mut Builder, site: Site, order: &Arrangement, target: &dyn Target) -> Match<Vec<Value>> {
    let op = order.op(site.op, b.shape(site.inputs[0]))?;
    let mut operands = site.inputs.to_vec();
    for operand in &mut operands[..arranged_operands(b, site.op, site.inputs).len()] {
        *operand = order.enter(b, *operand)?;
    }
    let results = b.emit_like(op.clone(), &operands, site.types)?;
    let types: Vec<Type> = b.types(&results).into_iter().cloned().collect();
    let support = target.support(b, &op, &operands, &types);
    require(support == Support::Kernel || support == target.support(b, site.op, site.inputs, site.types))?;
    let results = results.iter().zip(site.types).map(|(&result, ty)| order.leave(b, result, &ty.shape));
    let results: Vec<Value> = results.collect::<Match<_>>()?;
    require(b.types(&results).into_iter().eq(site.types))?;
    Ok(results)
}
