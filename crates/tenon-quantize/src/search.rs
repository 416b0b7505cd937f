//! Finds few and cheap layers whose higher precision brings every output to a signal-to-noise ratio.

use tenon_ir::{Graph, Result, error};

use crate::measure::{Reference, operations};
use crate::report::decibels;
use crate::samples::Progress;
use crate::scheme::{NodeSet, Scheme};

/// Ranking takes one run for each layer, so it looks at this fraction of the samples.
const RANKING_SHARE: usize = 8;

pub(crate) fn layers_to_raise(
    scheme: &dyn Scheme,
    graph: &Graph,
    reference: &Reference,
    wanted: f64,
    progress: Progress,
) -> Result<NodeSet> {
    let worst_noise = |raised: &NodeSet, samples| {
        let noises = reference.noise(&scheme.build(raised)?, samples)?.into_iter().flatten();
        noises.reduce(f64::max).ok_or_else(|| {
            error!("--min-sqnr needs an output of real numbers whose size stays the same")
                .with_help("use --keep-float, or end the model earlier with --output-name")
        })
    };
    let reached = |raised: &NodeSet| worst_noise(raised, reference.len()).map(decibels);
    if reached(&NodeSet::new())? >= wanted {
        return Ok(NodeSet::new());
    }
    let all = scheme.layers();
    let best = reached(&all)?;
    if best < wanted {
        let error = error!(
            "{wanted} dB cannot be reached: with every layer at higher precision, the worst output has {best:.1} dB"
        );
        return Err(error.with_help("lower --min-sqnr, or leave out --integer-only, --input-type and --output-type"));
    }

    // A layer costs its share of the work, and as much again as an average one for the conversions round it.
    let work = |layer: usize| operations(graph, &graph.nodes()[layer]);
    let average_work = all.iter().map(|&layer| work(layer)).sum::<f64>() / all.len() as f64;
    let mut ranked = Vec::new();
    for (done, &layer) in all.iter().enumerate() {
        let others = all.iter().copied().filter(|&other| other != layer).collect();
        let noise = worst_noise(&others, reference.len().div_ceil(RANKING_SHARE))?;
        ranked.push((layer, noise / (work(layer) + average_work)));
        progress("ranking layers", done + 1, all.len())?;
    }
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let first = |count: usize| ranked[..count].iter().map(|&(layer, _)| layer).collect::<NodeSet>();

    let (mut too_few, mut enough) = (0, ranked.len());
    while enough - too_few > 1 {
        let middle = (too_few + enough) / 2;
        *if reached(&first(middle))? >= wanted { &mut enough } else { &mut too_few } = middle;
    }

    // The last layer may have overshot, so that some of those before it are no longer needed.
    let mut raised = first(enough);
    for (done, (layer, _)) in ranked[..too_few].iter().rev().enumerate() {
        raised.remove(layer);
        if reached(&raised)? < wanted {
            raised.insert(*layer);
        }
        progress("choosing layers", done + 1, too_few)?;
    }
    Ok(raised)
}
