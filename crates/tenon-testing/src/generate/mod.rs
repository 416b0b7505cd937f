//! Seeded random graphs, for the interpreter, the passes and every target.

mod ops;
mod values;

use fastrand::Rng;
use tenon_ir::op::Opcode;
use tenon_ir::{Builder, DType, Element, Graph, Model, Quant, Result, Tensor, Value};

/// What networks are made of, as often as each is listed. None of them turns a rounding error into a large one.
#[rustfmt::skip]
const LAYERS: &[Opcode] = {
    use Opcode::*;
    &[
        Transpose, Transpose, Transpose, Transpose, Reshape, Reshape, Reshape, Binary, Binary, Binary, Binary, Binary,
        Binary, Unary, Clamp, Softmax, Normalize, Reduce, Slice, Concat, Split, Pad, Tile, FullyConnected, MatMul, Conv,
        Conv, Conv, Conv, ConvTranspose, Pool, Resize, CumSum,
    ]
};

/// The same for a network that can run in bands of rows.
const TALL_LAYERS: &[Opcode] = {
    use Opcode::*;
    &[Conv, Conv, Conv, Conv, Conv, Pool, Binary, Binary, Concat, Pad, FullyConnected, Softmax]
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// One op, over all types, ranks and attributes that have a defined result.
    Fixed,
    /// The same, with the inputs' sizes left for run time in some of the graphs.
    Dynamic,
    /// One op on quantized values or weights in any encoding, with scales that may lie far apart.
    Rescaled,
    /// One op on empty tensors, absurd scales, NaNs and indices out of range.
    Hostile,
    /// Up to twenty float ops that feed each other.
    Network,
    /// A convolutional network on a tall image or a long signal, of floats or of quantized `i8`.
    Tall(DType),
}

/// A model, and inputs for it.
pub struct Case {
    pub model: Model,
    pub inputs: Vec<Tensor>,
}

impl Case {
    /// `None` where the dice gave an op that is not valid.
    pub fn draw(style: Style, seed: u64) -> Option<Self> {
        let mut random = Rng::with_seed(seed);
        let style = if style == Style::Dynamic && random.u8(..4) > 0 { Style::Fixed } else { style };
        let mut generator =
            Generator { b: tenon_eval::builder(), random, style, inputs: Vec::new(), values: Vec::new() };
        let outputs = match style {
            Style::Network => generator.small_network(),
            Style::Tall(dtype) => generator.tall_network(dtype),
            _ => generator.single_op(),
        };
        Some(Self { model: model_of(generator.b.finish(&outputs.ok()?).ok()?), inputs: generator.inputs })
    }
}

/// A model with the inputs `x0, x1, ..` and the outputs `y0, y1, ..`.
pub fn model_of(graph: Graph) -> Model {
    let names = |stem: &'static str, count: usize| (0..count).map(move |position| format!("{stem}{position}"));
    let inputs = names("x", graph.inputs().len());
    let outputs = names("y", graph.outputs().len());
    Model::new(graph, inputs, outputs)
}

struct Generator {
    b: Builder,
    random: Rng,
    style: Style,
    /// A tensor for each input of the graph.
    inputs: Vec<Tensor>,
    /// What a network has computed so far.
    values: Vec<Value>,
}

impl Generator {
    fn single_op(&mut self) -> Result<Vec<Value>> {
        // A family has many members, and a window many attributes.
        let varied = [Opcode::Unary, Opcode::Binary, Opcode::Binary, Opcode::Reduce, Opcode::Slice, Opcode::Conv];
        let opcode = if self.one_in(3) { self.pick(&varied) } else { self.pick(Opcode::ALL) };
        let x = self.first_operand(opcode)?;
        self.apply(opcode, x)
    }

    fn is_network(&self) -> bool {
        matches!(self.style, Style::Network | Style::Tall(_))
    }

    fn small_network(&mut self) -> Result<Vec<Value>> {
        // Equal dims and dims of 1 are where layouts get confused.
        let sizes: Vec<usize> = (0..4).map(|_| self.pick(&[1, 2, 2, 3, 4, 4, 6])).collect();
        self.network(&DType::F32.into(), &sizes, |sizes| {
            !sizes.is_empty() && (1..2000usize).contains(&sizes.iter().product())
        })
    }

    fn tall_network(&mut self, dtype: DType) -> Result<Vec<Value>> {
        let element = Element { dtype, quant: dtype.is_integer().then(|| Quant::per_tensor(0.05, -7)) };
        let [height, width, channels] = [40..120, 5..12, 1..5].map(|range| self.random.usize(range));
        let sizes = if self.one_in(5) { vec![1, height * width, channels] } else { vec![1, height, width, channels] };
        self.network(&element, &sizes, |sizes| {
            sizes[0] == 1 && sizes[1] > 12 && (1..40_000usize).contains(&sizes.iter().product())
        })
    }

    /// It goes on only from results whose sizes `suit` it.
    fn network(&mut self, element: &Element, sizes: &[usize], suit: fn(&[usize]) -> bool) -> Result<Vec<Value>> {
        let mut last = self.input(element, sizes, 0)?;
        self.values.push(last);
        for _ in 0..self.random.usize(4..24) {
            let x = if self.one_in(5) { self.earlier_value() } else { last };
            for y in self.layer(x).unwrap_or_default() {
                if suit(&self.sizes_of(y)) {
                    self.values.push(y);
                    last = y;
                }
            }
        }
        Ok([last, self.earlier_value()][..self.random.usize(1..=2)].to_vec())
    }

    /// Half of the ops on images lie between transposes, as an importer of a channels-first format leaves them.
    fn layer(&mut self, x: Value) -> Result<Vec<Value>> {
        let opcode = self.pick(if self.style == Style::Network { LAYERS } else { TALL_LAYERS });
        let is_on_images = matches!(opcode, Opcode::Conv | Opcode::ConvTranspose | Opcode::Pool | Opcode::Resize);
        if !is_on_images || self.style != Style::Network || self.b.rank(x) < 3 || self.one_in(2) {
            return self.apply(opcode, x);
        }
        let x = self.b.channels_last(x)?;
        let y = self.apply(opcode, x)?[0];
        Ok(vec![self.b.channels_first(y)?])
    }

    fn earlier_value(&mut self) -> Value {
        self.values[self.random.usize(..self.values.len())]
    }
}
