//! Scaled dot-product attention, on tensors `[batch, heads, length, size]`.

use tenon_ir::op::{Compare, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, ensure};

use crate::{Activation, Shorthands, product};

/// How scores are made of a query and a key. Keys and values may have fewer heads, each shared by a group.
#[derive(Debug, Clone, Copy, Default)]
pub struct Attention {
    /// The default is one over the root of a head's size.
    pub scale: Option<f32>,
    /// Scores are squeezed between this and its negative, by a tanh.
    pub softcap: Option<f32>,
}

/// What is added to the scores: -inf where a query may not see a key.
#[derive(Debug, Clone, Copy)]
pub struct Bias {
    pub values: Value,
    /// Whether a query may see no key at all. It then gives zeros, where a plain softmax would give NaN.
    pub may_hide_all: bool,
}

/// The result of attention, and its stages `[batch, heads, queries, keys]`.
#[derive(Debug, Clone, Copy)]
pub struct Attended {
    pub scores: Value,
    pub capped: Value,
    pub biased: Value,
    pub weights: Value,
    pub output: Value,
}

impl Attention {
    pub fn apply(&self, b: &mut Builder, [query, key, value]: [Value; 3], bias: Option<Bias>) -> Result<Attended> {
        let scores = self.scores(b, query, key)?;
        let capped =
            self.softcap.map_or(Ok(scores), |cap| Activation::ScaledTanh(cap, cap.recip()).apply(b, scores))?;
        let biased = b.add_optional(capped, bias.map(|bias| bias.values))?;
        let weights = match bias {
            Some(Bias { values, may_hide_all: true }) => softmax_or_zeros(b, capped, values)?,
            _ => softmax(b, biased, 3)?,
        };
        Ok(Attended { scores, capped, biased, weights, output: grouped_product(b, weights, value, false)? })
    }

    /// `[batch, heads, queries, keys]`
    pub fn scores(&self, b: &mut Builder, query: Value, key: Value) -> Result<Value> {
        let query = self.scaled_query(b, query)?;
        grouped_product(b, query, key, true)
    }

    pub fn scaled_query(&self, b: &mut Builder, query: Value) -> Result<Value> {
        if let Some(scale) = self.scale {
            return b.scale(query, scale);
        }
        let size = b.dim_scalar(DType::F32, b.dim(query, 3)?)?;
        b.expr(query * tenon_ir::expr::rsqrt(size))
    }
}

/// Which keys each query sees, by position. The tensors are `i32`, and broadcast against `[batch, 1, 1, 1]`.
#[derive(Debug, Clone, Copy)]
pub struct Visibility {
    /// The position of the first query among the keys.
    pub offset: Value,
    /// How many keys after its own a query sees.
    pub ahead: Option<i64>,
    /// How many keys before its own a query sees.
    pub back: Option<i64>,
    /// How many of the keys are not padding.
    pub real_keys: Option<Value>,
}

impl Visibility {
    pub fn causal(offset: Value) -> Self {
        Self { offset, ahead: Some(0), back: None, real_keys: None }
    }

    /// `mask`, or else 0, where a query sees a key, and -inf elsewhere. `None` if that would be all zeros.
    pub fn bias(&self, b: &mut Builder, queries: &Dim, keys: &Dim, mask: Option<Value>) -> Result<Option<Value>> {
        let query = b.positions(DType::I32, queries, 2, 4)?;
        let key = b.iota(DType::I32, keys)?;
        let lead = b.expr(key - (query + self.offset))?;
        let conditions = [
            self.ahead.map(|ahead| b.compare(Compare::LessEqual, lead, ahead)),
            self.back.map(|back| b.compare(Compare::GreaterEqual, lead, -back)),
            self.real_keys.map(|real_keys| b.compare(Compare::Less, key, real_keys)),
        ];
        let conditions = conditions.into_iter().flatten().collect::<Result<Vec<_>>>()?;
        if conditions.is_empty() {
            return Ok(mask);
        }
        let visible = b.combine(&conditions, Builder::and)?;
        let zero = b.operand(DType::F32, 0.0);
        b.select(visible, mask.unwrap_or(zero), f32::NEG_INFINITY).map(Some)
    }
}

/// From `[batch, length, heads * size]`.
pub fn split_heads(b: &mut Builder, x: Value, heads: usize) -> Result<Value> {
    b.dims_of::<3>(x, "a tensor whose heads are packed")?;
    let split = b.split_axis(x, 2, heads)?;
    b.move_axis(split, 2, 1)
}

/// To `[batch, length, heads * size]`.
pub fn join_heads(b: &mut Builder, x: Value) -> Result<Value> {
    let by_position = b.move_axis(x, 1, 2)?;
    b.merge_axes(by_position, 2..4)
}

/// Multiplies each head of `x` by the head of `shared` that its group has in common, without repeating that.
pub fn grouped_product(b: &mut Builder, x: Value, shared: Value, transposed: bool) -> Result<Value> {
    let [_, heads, length, _] = b.dims_of(x, "the query")?;
    let [_, groups, _, _] = b.dims_of(shared, "a key or value")?;
    ensure!(groups != 0 && heads.floor_mod(&groups).may_equal(0), "{heads} heads do not form {groups} groups");
    let grouped = b.replace_axes(x, 1..3, &[groups.clone(), heads.floor_div(groups) * &length])?;
    let result = product(b, [grouped, shared], [false, transposed])?;
    b.replace_axes(result, 1..3, &[heads, length])
}

pub fn softmax(b: &mut Builder, x: Value, axis: usize) -> Result<Value> {
    b.emit(Op::Softmax { axis, beta: 1.0 }, &[x])
}

fn softmax_or_zeros(b: &mut Builder, scores: Value, bias: Value) -> Result<Value> {
    let largest = b.reduce(Reduce::Max, bias, &[3], true)?;
    let sees = b.compare(Compare::NotEqual, largest, f32::NEG_INFINITY)?;
    let finite = b.select(sees, bias, 0.0)?;
    let factor = b.cast(sees, DType::F32)?;
    let biased = b.add(scores, finite)?;
    let weights = softmax(b, biased, 3)?;
    b.mul(weights, factor)
}
