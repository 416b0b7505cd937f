//! How each builtin operator is built.

mod control;
mod convolution;
mod custom;
mod dense;
mod detection;
mod elementwise;
mod index;
mod lstm;
mod movement;
mod normalize;
mod recurrent;
mod search;
mod shapes;
mod slicing;
mod sources;
mod spatial;
mod spectral;
mod stablehlo;
mod svdf;

pub(super) use spectral::on_each_part;
use tenon_ir::op::{Binary, Combine, Compare, Distribution, Extreme, Pool, Reduce, Unary};
use tenon_ir::{Builder, Op, Result, Value};

use super::importer::{Importer, Slot};
use super::node::Node;
use crate::schema::Builtin;

type Build = fn(&mut Builder, &Node) -> Result<Value>;

pub(super) enum Handler {
    One(Build),
    Many(fn(&mut Builder, &Node) -> Result<Vec<Value>>),
    /// Only changes the shape of its first operand, which may therefore be complex.
    Reshaping(Build),
    /// For variables, subgraphs and complex results.
    General(fn(&mut Importer, &Node) -> Result<Vec<Slot>>),
}

pub(super) fn handler(builtin: Builtin) -> Option<Handler> {
    use Builtin::*;
    use Handler::*;
    use elementwise::{binary, clamp, compare, unary};
    use search::reduce;

    Some(match builtin {
        ABS => One(|b, node| unary(b, node, Unary::Abs)),
        CEIL => One(|b, node| unary(b, node, Unary::Ceil)),
        COS => One(|b, node| unary(b, node, Unary::Cos)),
        ELU => One(|b, node| unary(b, node, Unary::Elu)),
        EXP => One(|b, node| unary(b, node, Unary::Exp)),
        FLOOR => One(|b, node| unary(b, node, Unary::Floor)),
        HARD_SWISH => One(|b, node| unary(b, node, Unary::HardSwish)),
        LOG => One(|b, node| unary(b, node, Unary::Log)),
        LOGICAL_NOT => One(|b, node| unary(b, node, Unary::Not)),
        LOGISTIC => One(|b, node| unary(b, node, Unary::Sigmoid)),
        NEG => One(|b, node| unary(b, node, Unary::Neg)),
        ROUND => One(|b, node| unary(b, node, Unary::Round)),
        RSQRT => One(|b, node| unary(b, node, Unary::Rsqrt)),
        SIGN => One(|b, node| unary(b, node, Unary::Sign)),
        SIN => One(|b, node| unary(b, node, Unary::Sin)),
        SQRT => One(|b, node| unary(b, node, Unary::Sqrt)),
        SQUARE => One(|b, node| unary(b, node, Unary::Square)),
        TANH => One(|b, node| unary(b, node, Unary::Tanh)),
        GELU => One(elementwise::gelu),
        LEAKY_RELU => One(elementwise::leaky_relu),
        RELU => One(|b, node| clamp(b, node, 0.0, f32::INFINITY)),
        RELU6 => One(|b, node| clamp(b, node, 0.0, 6.0)),
        RELU_0_TO_1 => One(|b, node| clamp(b, node, 0.0, 1.0)),
        RELU_N1_TO_1 => One(|b, node| clamp(b, node, -1.0, 1.0)),

        ADD => One(elementwise::add),
        SUB => One(elementwise::sub),
        MUL => One(elementwise::mul),
        DIV => One(elementwise::div),
        ADD_N => One(elementwise::add_n),
        ATAN2 => One(|b, node| binary(b, node, Binary::Atan2)),
        BITWISE_XOR => One(|b, node| binary(b, node, Binary::Xor)),
        FLOOR_DIV => One(|b, node| binary(b, node, Binary::FloorDiv)),
        FLOOR_MOD => One(|b, node| binary(b, node, Binary::FloorMod)),
        LOGICAL_AND | STABLEHLO_AND => One(|b, node| binary(b, node, Binary::And)),
        LOGICAL_OR | STABLEHLO_OR => One(|b, node| binary(b, node, Binary::Or)),
        POW => One(|b, node| binary(b, node, Binary::Pow)),
        PRELU => One(|b, node| binary(b, node, Binary::PRelu)),
        RIGHT_SHIFT => One(|b, node| binary(b, node, Binary::ShiftRight)),
        STABLEHLO_SHIFT_LEFT => One(|b, node| binary(b, node, Binary::ShiftLeft)),
        SQUARED_DIFFERENCE => One(|b, node| binary(b, node, Binary::SquaredDifference)),
        MAXIMUM => One(|b, node| elementwise::extreme(b, node, Binary::Max)),
        MINIMUM => One(|b, node| elementwise::extreme(b, node, Binary::Min)),
        EQUAL => One(|b, node| compare(b, node, Compare::Equal)),
        NOT_EQUAL => One(|b, node| compare(b, node, Compare::NotEqual)),
        LESS => One(|b, node| compare(b, node, Compare::Less)),
        LESS_EQUAL => One(|b, node| compare(b, node, Compare::LessEqual)),
        GREATER => One(|b, node| compare(b, node, Compare::Greater)),
        GREATER_EQUAL => One(|b, node| compare(b, node, Compare::GreaterEqual)),
        SELECT => One(elementwise::select_rows),
        SELECT_V2 => One(|b, node| elementwise::select(b, node, node.input(0)?)),

        CAST => One(elementwise::cast),
        BITCAST => One(|b, node| b.emit(Op::Retype(node.element()?), &[node.input(0)?])),
        QUANTIZE => One(|b, node| b.emit(Op::Quantize(node.element()?), &[node.input(0)?])),
        DEQUANTIZE => One(|b, node| b.emit(Op::Dequantize, &[node.input(0)?])),
        FAKE_QUANT => One(elementwise::fake_quant),
        // A sparse tensor is read as its dense form already.
        DENSIFY => One(|_, node| node.input(0)),

        RESHAPE => Reshaping(shapes::reshape),
        SQUEEZE => Reshaping(shapes::squeeze),
        EXPAND_DIMS => Reshaping(shapes::expand_dims),
        SHAPE => One(shapes::shape),
        RANK => One(shapes::rank),
        BROADCAST_ARGS => One(shapes::broadcast_args),
        BROADCAST_TO => One(shapes::broadcast_to),
        FILL => One(sources::fill),
        ZEROS_LIKE => One(sources::zeros_like),
        RANGE => One(sources::range),
        RANDOM_UNIFORM => One(|b, node| sources::random(b, node, Distribution::Uniform)),
        RANDOM_STANDARD_NORMAL => One(|b, node| sources::random(b, node, Distribution::Normal)),

        TRANSPOSE => Reshaping(movement::transpose),
        CONCATENATION => One(movement::concatenation),
        PACK => One(movement::pack),
        UNPACK => Many(movement::unpack),
        SPLIT => Many(movement::split),
        SPLIT_V => Many(movement::split_v),
        TILE => One(movement::tile),
        PAD | PADV2 => One(movement::pad),
        MIRROR_PAD => One(movement::mirror_pad),
        SLICE => One(slicing::slice),
        STRIDED_SLICE => One(slicing::strided_slice),
        DYNAMIC_UPDATE_SLICE => One(slicing::dynamic_update_slice),
        REVERSE_V2 => One(slicing::reverse),

        GATHER => One(index::gather),
        GATHER_ND => One(index::gather_nd),
        EMBEDDING_LOOKUP => One(index::embedding_lookup),
        REVERSE_SEQUENCE => One(index::reverse_sequence),
        SCATTER_ND => One(index::scatter_nd),
        SPARSE_TO_DENSE => One(index::sparse_to_dense),
        SEGMENT_SUM => One(index::segment_sum),
        UNSORTED_SEGMENT_SUM => One(|b, node| index::unsorted_segment(b, node, Combine::Add)),
        UNSORTED_SEGMENT_PROD => One(|b, node| index::unsorted_segment(b, node, Combine::Mul)),
        UNSORTED_SEGMENT_MAX => One(|b, node| index::unsorted_segment(b, node, Combine::Max)),
        UNSORTED_SEGMENT_MIN => One(|b, node| index::unsorted_segment(b, node, Combine::Min)),
        ONE_HOT => One(index::one_hot),
        MATRIX_DIAG => One(index::matrix_diag),
        MATRIX_SET_DIAG => One(index::matrix_set_diag),

        SUM => One(|b, node| reduce(b, node, Reduce::Sum)),
        MEAN => One(|b, node| reduce(b, node, Reduce::Mean)),
        REDUCE_PROD => One(|b, node| reduce(b, node, Reduce::Prod)),
        REDUCE_MAX => One(|b, node| reduce(b, node, Reduce::Max)),
        REDUCE_MIN => One(|b, node| reduce(b, node, Reduce::Min)),
        REDUCE_ANY => One(|b, node| reduce(b, node, Reduce::Any)),
        REDUCE_ALL => One(|b, node| reduce(b, node, Reduce::All)),
        ARG_MAX => One(|b, node| search::arg_reduce(b, node, Extreme::Max)),
        ARG_MIN => One(|b, node| search::arg_reduce(b, node, Extreme::Min)),
        CUMSUM => One(search::cumsum),
        TOPK_V2 => Many(search::top_k),
        WHERE => One(search::non_zero),
        BUCKETIZE => One(search::bucketize),
        NON_MAX_SUPPRESSION_V4 => Many(search::non_max_suppression),
        NON_MAX_SUPPRESSION_V5 => Many(search::non_max_suppression_with_scores),

        CONV_2D => One(convolution::conv_2d),
        DEPTHWISE_CONV_2D => One(convolution::depthwise_conv_2d),
        TRANSPOSE_CONV => One(convolution::transpose_conv),
        CONV_3D => One(convolution::conv_3d),
        CONV_3D_TRANSPOSE => One(convolution::conv_3d_transpose),
        FULLY_CONNECTED => One(dense::fully_connected),
        BATCH_MATMUL => One(dense::batch_matmul),
        AVERAGE_POOL_2D => One(|b, node| spatial::pool(b, node, Pool::Average)),
        MAX_POOL_2D => One(|b, node| spatial::pool(b, node, Pool::Max)),
        L2_POOL_2D => One(|b, node| spatial::pool(b, node, Pool::L2)),
        RESIZE_BILINEAR => One(spatial::resize_bilinear),
        RESIZE_NEAREST_NEIGHBOR => One(spatial::resize_nearest),
        SPACE_TO_DEPTH => One(spatial::space_to_depth),
        DEPTH_TO_SPACE => One(spatial::depth_to_space),
        SPACE_TO_BATCH_ND => One(spatial::space_to_batch),
        BATCH_TO_SPACE_ND => One(spatial::batch_to_space),
        SOFTMAX => One(normalize::softmax),
        LOG_SOFTMAX => One(normalize::log_softmax),
        L2_NORMALIZATION => One(normalize::l2),
        LOCAL_RESPONSE_NORMALIZATION => One(normalize::local_response),
        INSTANCE_NORM => One(normalize::instance),
        RMS_NORM => One(normalize::rms),

        RFFT2D => General(spectral::rfft_2d),
        REAL => One(|_, node| Ok(spectral::parts(node)?[0])),
        IMAG => One(|_, node| Ok(spectral::parts(node)?[1])),
        COMPLEX_ABS => One(spectral::magnitude),

        LSTM => General(lstm::one_step),
        UNIDIRECTIONAL_SEQUENCE_LSTM => General(lstm::sequence),
        BIDIRECTIONAL_SEQUENCE_LSTM => General(lstm::bidirectional),
        RNN => General(recurrent::rnn),
        UNIDIRECTIONAL_SEQUENCE_RNN => General(recurrent::sequence_rnn),
        SVDF => General(svdf::svdf),

        IF => General(control::if_else),
        WHILE => General(control::while_loop),
        STABLEHLO_GATHER => One(stablehlo::gather),
        STABLEHLO_SCATTER => General(stablehlo::scatter),
        STABLEHLO_REDUCE_WINDOW => General(stablehlo::reduce_window),
        STABLEHLO_COMPOSITE => General(control::composite),
        // Its subgraph has given the variables their first values.
        CALL_ONCE => Many(|_, _| Ok(Vec::new())),
        VAR_HANDLE => General(control::var_handle),
        READ_VARIABLE => General(control::read_variable),
        ASSIGN_VARIABLE => General(control::assign_variable),
        CUSTOM => General(custom::custom),
        _ => return None,
    })
}
