//! The members of the families of ops.

use crate::keywords::keywords;

keywords! {
    /// A function of one element. `Abs`, `Neg`, `Sign` and `Square` also take integers; `Not` takes only booleans.
    pub enum Unary {
        Abs = "abs",
        Neg = "neg",
        Sign = "sign",
        Square = "square",
        Floor = "floor",
        Ceil = "ceil",
        /// To the nearest whole number, and halves to the even one.
        Round = "round",
        Exp = "exp",
        Log = "log",
        Sqrt = "sqrt",
        Rsqrt = "rsqrt",
        Sin = "sin",
        Cos = "cos",
        Tanh = "tanh",
        Sigmoid = "sigmoid",
        Erf = "erf",
        /// `x * (1 + erf(x / sqrt(2))) / 2`
        Gelu = "gelu",
        /// `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2`
        GeluTanh = "gelu_tanh",
        /// `x * clamp(x + 3, 0, 6) / 6`
        HardSwish = "hard_swish",
        /// `x * sigmoid(x)`
        Silu = "silu",
        /// `x` if it is positive, else `exp(x) - 1`.
        Elu = "elu",
        /// `log(1 + exp(x))`
        Softplus = "softplus",
        Not = "not",
    }

    /// A function of two elements of one type. Integers wrap on overflow.
    pub enum Binary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// Integers round towards zero.
        Div = "div",
        FloorDiv = "floor_div",
        /// The remainder that has the divisor's sign.
        FloorMod = "floor_mod",
        Pow = "pow",
        Min = "min",
        Max = "max",
        SquaredDifference = "squared_difference",
        /// The angle of the point `(x, y)`, with `y` as the first operand.
        Atan2 = "atan2",
        /// The first operand if it is not negative, else the product.
        PRelu = "prelu",
        /// Logical on booleans and bitwise on integers, as are `Or` and `Xor`.
        And = "and",
        Or = "or",
        Xor = "xor",
        ShiftLeft = "shift_left",
        /// Keeps the sign of a signed integer.
        ShiftRight = "shift_right",
    }

    /// A comparison. With a NaN, only `NotEqual` is true.
    pub enum Compare {
        Equal = "equal",
        NotEqual = "not_equal",
        Less = "less",
        LessEqual = "less_equal",
        Greater = "greater",
        GreaterEqual = "greater_equal",
    }

    /// How many elements become one. No elements give the identity, such as -inf for `Max`.
    pub enum Reduce {
        Sum = "sum",
        Mean = "mean",
        Prod = "prod",
        Min = "min",
        Max = "max",
        Any = "any",
        All = "all",
    }

    pub enum Extreme {
        Min = "min",
        Max = "max",
    }

    /// How a scatter joins an update with what is there.
    pub enum Combine {
        /// Which of several updates of one element stays is not specified.
        Replace = "replace",
        Add = "add",
        Mul = "mul",
        Min = "min",
        Max = "max",
    }

    pub enum PadMode {
        Constant = "constant",
        /// Mirrored about the edge element: `c b | a b c`. At most one less than the axis on each side.
        Reflect = "reflect",
        /// Mirrored with the edge element: `b a | a b c`. At most the axis on each side.
        Symmetric = "symmetric",
    }

    pub enum Pool {
        Max = "max",
        Average = "average",
        /// The root of the average of the squares.
        L2 = "l2",
    }

    pub enum Norm {
        /// `(x - mean) / sqrt(variance + epsilon)`
        Standardize = "standardize",
        /// `x / sqrt(mean(x^2) + epsilon)`
        Rms = "rms",
        /// `x / max(sqrt(sum(x^2)), epsilon)`
        L2 = "l2",
    }

    pub enum Interpolation {
        Nearest = "nearest",
        Linear = "linear",
    }

    /// Where output position `i` of `m` lies among `n` input positions, as in TensorFlow.
    pub enum Coordinates {
        /// `i * n / m`. Nearest rounds down.
        Asymmetric = "asymmetric",
        /// `i * (n - 1) / (m - 1)`, or 0 if `m` is 1. Nearest rounds halves up.
        AlignCorners = "align_corners",
        /// `(i + 0.5) * n / m - 0.5`. Nearest rounds halves up.
        HalfPixel = "half_pixel",
    }

    pub enum Distribution {
        /// From 0 up to, and without, 1.
        Uniform = "uniform",
        /// With mean 0 and variance 1.
        Normal = "normal",
    }
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | Min | Max | SquaredDifference | And | Or | Xor)
    }
}
