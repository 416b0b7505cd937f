//! One row for each op: its name, its attributes and its properties.
//!
//! The opcodes, the text form and the list of an op's dims all follow from it.

use super::Op;
use super::attributes::HoldsDims;
use crate::Dim;

/// Gives the rows to a macro. The families `Unary`, `Binary` and `Compare` take their names from their members.
macro_rules! for_each_op {
    ($apply:ident) => {
        $apply! {
            "constant" => Constant(tensor) [],
            "dims" => Dims { dtype, shape, values } [],
            "bind" => Bind(symbol) [],
            "iota" => Iota { dtype, len } [],
            "random" => Random { distribution, shape, seed } [],
            "select" => Select [Elementwise, Requantizes],
            "clamp" => Clamp { min, max } [Elementwise, Requantizes],
            "leaky_relu" => LeakyRelu { alpha } [Elementwise, Requantizes],
            "cast" => Cast(dtype) [Elementwise],
            "reshape" => Reshape(shape) [Movement],
            "transpose" => Transpose(perm) [Movement],
            "broadcast" => Broadcast(shape) [Movement],
            "slice" => Slice(spans) [Movement],
            "concat" => Concat { axis } [Requantizes],
            "split" => Split { axis, sizes } [Movement],
            "pad" => Pad { mode, widths } [],
            "tile" => Tile(counts) [Movement],
            "space_to_depth" => SpaceToDepth { block } [Movement],
            "depth_to_space" => DepthToSpace { block } [Movement],
            "gather" => Gather { axis, batch_dims } [Movement],
            "gather_nd" => GatherNd [Movement],
            "lookup" => Lookup [],
            "scatter_nd" => ScatterNd(combine) [],
            "update_slice" => UpdateSlice { starts } [],
            "reduce" => Reduce { kind, axes } [Requantizes],
            "arg_reduce" => ArgReduce { kind, axis, dtype } [],
            "cumsum" => CumSum { axis, exclusive, reverse } [Requantizes],
            "top_k" => TopK { k } [],
            "non_zero" => NonZero [],
            "non_max_suppression" => NonMaxSuppression { max } [],
            "conv" => Conv { window, groups } [Weighted, Requantizes],
            "conv_transpose" => ConvTranspose { window, groups } [Weighted, Requantizes],
            "pool" => Pool { kind, window } [Requantizes],
            "fully_connected" => FullyConnected { asymmetric } [Weighted, Requantizes],
            "matmul" => MatMul { transpose_a, transpose_b } [Requantizes],
            "attention" => Attention { start, window, scale } [],
            "softmax" => Softmax { axis, beta } [Requantizes],
            "log_softmax" => LogSoftmax { axis } [Requantizes],
            "normalize" => Normalize { kind, axes, epsilon } [Requantizes],
            "lrn" => Lrn { radius, bias, alpha, beta } [Requantizes],
            "resize" => Resize { interpolation, coordinates, size } [Requantizes],
            "lstm" => Lstm(lstm) [Requantizes],
            "quantize" => Quantize(element) [Conversion],
            "dequantize" => Dequantize [Conversion],
            "retype" => Retype(element) [Conversion],
            "densify" => Densify(sparsity) [],
            "if" => If { then, otherwise } [],
            "while" => While { condition, body } [],
            "require" => Require { message } [],
            "opaque" => Opaque(opaque) [],
        }
    };
}

pub(crate) use for_each_op;

#[derive(Clone, Copy, PartialEq)]
enum Property {
    Elementwise,
    Conversion,
    Movement,
    Weighted,
    Requantizes,
}

macro_rules! define {
    ($($name:literal => $variant:ident $(($only:ident))? $({ $($field:ident),+ })? [$($property:ident),*],)+) => {
        /// An op without its attributes.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Opcode {
            Unary,
            Binary,
            Compare,
            $($variant,)+
        }

        impl Opcode {
            pub const ALL: &[Self] = &[Self::Unary, Self::Binary, Self::Compare, $(Self::$variant),+];

            fn properties(self) -> &'static [Property] {
                match self {
                    Self::Unary | Self::Binary => &[Property::Elementwise, Property::Requantizes],
                    Self::Compare => &[Property::Elementwise],
                    $(Self::$variant => &[$(Property::$property),*],)+
                }
            }
        }

        impl Op {
            pub fn opcode(&self) -> Opcode {
                match self {
                    Self::Unary(_) => Opcode::Unary,
                    Self::Binary(_) => Opcode::Binary,
                    Self::Compare(_) => Opcode::Compare,
                    $(Self::$variant { .. } => Opcode::$variant,)+
                }
            }

            /// The op's name in messages and in the text form.
            pub fn name(&self) -> &'static str {
                match self {
                    Self::Unary(kind) => kind.name(),
                    Self::Binary(kind) => kind.name(),
                    Self::Compare(kind) => kind.name(),
                    $(Self::$variant { .. } => $name,)+
                }
            }

            /// The dims among the op's own attributes, without those in its graphs.
            pub fn dims(&self) -> Vec<&Dim> {
                let mut dims = Vec::new();
                match self {
                    Self::Unary(_) | Self::Binary(_) | Self::Compare(_) => {}
                    $(Self::$variant $(($only))? $({ $($field),+ })? => {
                        $($only.list_dims(&mut dims);)?
                        $($($field.list_dims(&mut dims);)+)?
                    })+
                }
                dims
            }

            /// As [`Op::dims`].
            pub fn dims_mut(&mut self) -> Vec<&mut Dim> {
                let mut dims = Vec::new();
                match self {
                    Self::Unary(_) | Self::Binary(_) | Self::Compare(_) => {}
                    $(Self::$variant $(($only))? $({ $($field),+ })? => {
                        $($only.list_dims_mut(&mut dims);)?
                        $($($field.list_dims_mut(&mut dims);)+)?
                    })+
                }
                dims
            }
        }
    };
}

for_each_op!(define);

impl Op {
    /// Whether each element of the result depends only on the operands' elements at the same position.
    pub fn is_elementwise(&self) -> bool {
        self.has(Property::Elementwise)
    }

    /// Whether the op only changes how each element of its operand is encoded.
    pub fn is_conversion(&self) -> bool {
        self.has(Property::Conversion)
    }

    /// Whether the results hold only elements of the first operand, unchanged.
    pub fn is_movement(&self) -> bool {
        self.has(Property::Movement)
    }

    /// Whether the op is a layer whose operands are an input, weights with a row for each output channel, and perhaps a bias.
    pub fn is_weighted(&self) -> bool {
        self.has(Property::Weighted)
    }

    /// Whether the op is a weighted layer or a product of matrices.
    pub fn is_product(&self) -> bool {
        self.is_weighted() || self.opcode() == Opcode::MatMul
    }

    /// Whether, on quantized operands, the first result may have an element of its own.
    pub fn requantizes(&self) -> bool {
        self.has(Property::Requantizes)
    }

    fn has(&self, property: Property) -> bool {
        self.opcode().properties().contains(&property)
    }
}
