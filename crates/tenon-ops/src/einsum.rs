//! Einsum, as transposes, sums and one matrix product for each further operand.

use tenon_ir::op::Reduce;
use tenon_ir::{Builder, DType, Dim, Result, Value, ensure, error};

use crate::{Shorthands, product};

/// In the order of a result whose labels the equation does not give.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// An axis under the ellipsis, counted from the end and negated.
    Broadcast(isize),
    Letter(char),
}

struct Term {
    value: Value,
    labels: Vec<Label>,
}

/// The sums of products that an equation in NumPy's notation describes.
pub fn einsum(b: &mut Builder, equation: &str, operands: &[Value]) -> Result<Value> {
    let equation: String = equation.split_whitespace().collect();
    let (inputs, output) = equation.split_once("->").map_or((equation.as_str(), None), |(ins, out)| (ins, Some(out)));
    let written: Vec<&str> = inputs.split(',').collect();
    ensure!(written.len() == operands.len(), "{equation:?} does not have {} operands", operands.len());
    let mut terms = Vec::new();
    for (text, &value) in written.into_iter().zip(operands) {
        let labels = parse(text, b.rank(value).saturating_sub(text.replace("...", "").len()))?;
        ensure!(labels.len() == b.rank(value), "{text:?} does not fit an operand of shape {}", b.shape(value));
        terms.push(Term { value, labels });
    }
    let wanted = result_labels(&terms, output)?;

    let mut total: Option<Term> = None;
    while !terms.is_empty() {
        let term = terms.remove(0).diagonal(b)?;
        let needed: Vec<Label> = terms.iter().flat_map(|later| &later.labels).chain(&wanted).copied().collect();
        total = Some(match total {
            Some(left) => contract(b, left, term, &needed)?,
            None => term,
        });
    }
    total
        .ok_or_else(|| error!("there are no operands"))?
        .summed(b, |label| wanted.contains(label))?
        .arranged(b, &wanted)
}

/// The labels of one term, with `unnamed` axes under its ellipsis.
fn parse(text: &str, unnamed: usize) -> Result<Vec<Label>> {
    let (before, after, unnamed) =
        text.split_once("...").map_or((text, "", 0), |(before, after)| (before, after, unnamed));
    ensure!(before.chars().chain(after.chars()).all(|c| c.is_ascii_alphabetic()), "{text:?} is not a list of labels");
    let middle = (-(unnamed as isize)..0).map(Label::Broadcast);
    Ok(before.chars().map(Label::Letter).chain(middle).chain(after.chars().map(Label::Letter)).collect())
}

fn result_labels(terms: &[Term], output: Option<&str>) -> Result<Vec<Label>> {
    let all: Vec<Label> = terms.iter().flat_map(|term| &term.labels).copied().collect();
    let count = |among: &[Label], label: &Label| among.iter().filter(|other| *other == label).count();
    let mut implied = all.clone();
    implied.sort_unstable();
    implied.dedup();
    implied.retain(|label| matches!(label, Label::Broadcast(_)) || count(&all, label) == 1);
    let Some(output) = output else { return Ok(implied) };
    let labels = parse(output, implied.iter().filter(|label| matches!(label, Label::Broadcast(_))).count())?;
    let valid = labels.iter().all(|label| all.contains(label) && count(&labels, label) == 1);
    ensure!(valid, "the result {output:?} repeats a label, or has one that no operand has");
    Ok(labels)
}

impl Term {
    fn axis(&self, label: &Label) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }

    fn size(&self, b: &Builder, label: &Label) -> Dim {
        self.axis(label).map_or(Dim::ONE, |axis| b.shape(self.value)[axis].clone())
    }

    fn arranged(&self, b: &mut Builder, order: &[Label]) -> Result<Value> {
        b.transpose(self.value, &Vec::from_iter(order.iter().filter_map(|label| self.axis(label))))
    }

    /// Keeps the elements whose positions agree on the axes that share a label.
    fn diagonal(mut self, b: &mut Builder) -> Result<Self> {
        let repeated = |term: &Self| {
            let mut axes = term.labels.iter().enumerate();
            axes.find_map(|(axis, label)| term.axis(label).filter(|&first| first < axis).map(|first| (first, axis)))
        };
        while let Some((first, second)) = repeated(&self) {
            let size = b.dim(self.value, first)?;
            ensure!(size.may_equal(b.dim(self.value, second)?), "two axes share a label and differ in size");
            let pair = b.move_axis(self.value, second, first + 1).and_then(|it| b.merge_axes(it, first..first + 2))?;
            let (positions, stride) = (b.iota(DType::I32, &size)?, b.dim_scalar(DType::I32, size + 1)?);
            self.value = b.mul(positions, stride).and_then(|diagonal| b.gather(pair, diagonal, first))?;
            self.labels.remove(second);
        }
        Ok(self)
    }

    fn summed(mut self, b: &mut Builder, keeps: impl Fn(&Label) -> bool) -> Result<Self> {
        let axes = Vec::from_iter((0..self.labels.len()).filter(|&axis| !keeps(&self.labels[axis])));
        self.labels.retain(keeps);
        Ok(Self { value: b.reduce(Reduce::Sum, self.value, &axes, false)?, ..self })
    }

    /// The axes of the `batch` labels, and then one axis for each of the two other lists.
    fn as_matrices(&self, b: &mut Builder, batch: &[Label], rows: &[Label], columns: &[Label]) -> Result<Value> {
        let arranged = self.arranged(b, &[batch, rows, columns].concat())?;
        let sizes = [rows, columns].map(|labels| labels.iter().map(|label| self.size(b, label)).product());
        b.replace_axes(arranged, batch.len()..self.labels.len(), &sizes)
    }
}

/// The product of two terms, summed over the labels that are not `needed` later.
fn contract(b: &mut Builder, left: Term, right: Term, needed: &[Label]) -> Result<Term> {
    // An axis that the other side lacks, or has only to broadcast, is summed by itself.
    let shared: Vec<Label> = left.labels.iter().copied().filter(|label| right.axis(label).is_some()).collect();
    let is_paired = |label: &&Label| (left.size(b, label) == 1) == (right.size(b, label) == 1);
    let (batch, inner): (Vec<Label>, Vec<Label>) = shared
        .iter()
        .filter(|label| needed.contains(label) || is_paired(label))
        .partition(|label| needed.contains(label));
    let keeps = |label: &Label| needed.contains(label) || inner.contains(label);
    let (left, right) = (left.summed(b, keeps)?, right.summed(b, keeps)?);
    let own = |term: &Term| Vec::from_iter(term.labels.iter().copied().filter(|label| !shared.contains(label)));
    let (rows, columns) = (own(&left), own(&right));

    let pair = [left.as_matrices(b, &batch, &rows, &inner)?, right.as_matrices(b, &batch, &inner, &columns)?];
    let matrices = if inner.is_empty() { b.mul(pair[0], pair[1])? } else { product(b, pair, [false; 2])? };
    let sizes = rows.iter().map(|label| left.size(b, label)).chain(columns.iter().map(|label| right.size(b, label)));
    let value = b.replace_axes(matrices, batch.len()..batch.len() + 2, &Vec::from_iter(sizes))?;
    Ok(Term { value, labels: [batch, rows, columns].concat() })
}
