//! Moves blocks of space to the batch, and back.

use tenon_ir::{Builder, Dim, Result, Value, ensure, permutation};

/// How the axes after the batch are cut into blocks.
pub struct Blocks {
    pub sizes: Vec<usize>,
    /// The padding or the cropping, before and after each of those axes.
    pub margins: Vec<[Dim; 2]>,
}

impl Blocks {
    /// For a tensor of `rank` axes.
    pub fn new(sizes: Vec<i64>, margins: Vec<[Dim; 2]>, rank: usize) -> Result<Self> {
        let fits = sizes.len() == margins.len() && sizes.len() < rank && sizes.iter().all(|&size| size > 0);
        ensure!(fits, "blocks of {sizes:?} with {} margins do not fit an input of rank {rank}", margins.len());
        Ok(Self { sizes: sizes.into_iter().map(|size| size as usize).collect(), margins })
    }

    pub fn pad(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let mut widths = vec![[Dim::ZERO, Dim::ZERO]; b.rank(x)];
        widths[1..=self.margins.len()].clone_from_slice(&self.margins);
        b.pad(x, widths)
    }

    pub fn space_to_batch(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let x = self.pad(b, x)?;
        let (shape, sizes) = (b.shape(x).clone(), self.dims());
        let rest = &shape[sizes.len() + 1..];
        let counts: Vec<Dim> = shape[1..].iter().zip(&sizes).map(|(dim, size)| dim.floor_div(size)).collect();
        let tiled: Vec<Dim> =
            counts.iter().zip(&sizes).flat_map(|(count, size)| [count.clone(), size.clone()]).collect();
        let x = b.reshape(x, [&shape[..1], &tiled, rest].concat())?;
        let x = b.transpose(x, &self.order(shape.len()))?;
        b.reshape(x, [&[sizes.iter().product::<Dim>() * &shape[0]], counts.as_slice(), rest].concat())
    }

    pub fn batch_to_space(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let (shape, sizes) = (b.shape(x).clone(), self.dims());
        let batch = [shape[0].floor_div(sizes.iter().product::<Dim>())];
        let x = b.reshape(x, [&sizes[..], &batch, &shape[1..]].concat())?;
        let x = b.transpose(x, &permutation::inverse(&self.order(shape.len())))?;
        let spatial: Vec<Dim> = shape[1..].iter().zip(&sizes).map(|(count, size)| count * size).collect();
        let x = b.reshape(x, [&batch, spatial.as_slice(), &shape[sizes.len() + 1..]].concat())?;
        let mut crops = (1..).zip(spatial.iter().zip(&self.margins));
        crops.try_fold(x, |x, (axis, (size, [before, after]))| b.slice_axis(x, axis, before, size - before - after))
    }

    /// From `[batch, count, block, count, block, .., rest]` to `[block.., batch, count.., rest]`.
    fn order(&self, rank: usize) -> Vec<usize> {
        let axes = self.sizes.len();
        let (counts, blocks) = ((0..axes).map(|axis| 2 * axis + 1), (0..axes).map(|axis| 2 * axis + 2));
        blocks.chain([0]).chain(counts).chain(2 * axes + 1..rank + axes).collect()
    }

    fn dims(&self) -> Vec<Dim> {
        self.sizes.iter().map(|&size| size.into()).collect()
    }
}
