//! The options of builtin operators. Tables without fields are not declared: runtimes do not look for them.

use bytes::Bytes;

use super::TensorType;
use super::declare::{enums, tables, unions};

enums! {
    Padding { Same = 0, Valid = 1 }
    Activation { None = 0, Relu = 1, ReluN1To1 = 2, Relu6 = 3, Tanh = 4, SignBit = 5 }
    WeightsFormat { Plain = 0, Shuffled4x16Int8 = 1, Shuffled16x1Float32 = 127 }
    LstmKernel { Full = 0, Basic = 1 }
    MirrorMode { Reflect = 0, Symmetric = 1 }
}

unions! {
    Options {
        1 Conv2d(Conv2dOptions), 2 Depthwise(DepthwiseOptions), 5 Pool(PoolOptions), 6 Svdf(SvdfOptions),
        7 Rnn(RnnOptions), 8 FullyConnected(FullyConnectedOptions), 9 Softmax(SoftmaxOptions),
        10 Concatenation(ConcatenationOptions), 11 Add(AddOptions), 12 L2Norm(L2NormOptions), 13 Lrn(LrnOptions),
        14 Lstm(LstmOptions), 15 ResizeBilinear(ResizeBilinearOptions), 17 Reshape(ReshapeOptions),
        19 SpaceToDepth(SpaceToDepthOptions), 21 Mul(MulOptions), 23 Gather(GatherOptions),
        27 Reducer(ReducerOptions), 28 Sub(SubOptions), 29 Div(DivOptions), 30 Squeeze(SqueezeOptions),
        31 SequenceRnn(SequenceRnnOptions), 32 StridedSlice(StridedSliceOptions), 35 Split(SplitOptions),
        37 Cast(CastOptions), 40 ArgMax(ArgMaxOptions), 49 TransposeConv(TransposeConvOptions),
        50 SparseToDense(SparseToDenseOptions), 55 Shape(ShapeOptions), 57 ArgMin(ArgMinOptions),
        58 FakeQuant(FakeQuantOptions), 59 Pack(PackOptions), 61 OneHot(OneHotOptions), 64 Unpack(UnpackOptions),
        69 BidirectionalLstm(BidirectionalLstmOptions), 71 SequenceLstm(SequenceLstmOptions),
        74 ResizeNearest(ResizeNearestOptions), 75 LeakyRelu(LeakyReluOptions), 77 MirrorPad(MirrorPadOptions),
        79 SplitV(SplitVOptions), 87 ReverseSequence(ReverseSequenceOptions), 92 If(IfOptions),
        93 While(WhileOptions), 94 DepthToSpace(DepthToSpaceOptions), 101 BatchMatMul(BatchMatMulOptions),
        102 Cumsum(CumsumOptions), 103 CallOnce(CallOnceOptions), 106 Conv3d(Conv3dOptions),
        111 VarHandle(VarHandleOptions), 114 Random(RandomOptions), 115 Bucketize(BucketizeOptions),
        116 Gelu(GeluOptions),
        250 RmsNorm(RmsNormOptions), 254 InstanceNorm(InstanceNormOptions),
    }
    /// The options of the operators that came after the first union was full.
    SecondOptions {
        7 ScatterWindows(ScatterWindowsOptions), 13 ReduceWindow(ReduceWindowOptions),
        16 GatherWindows(GatherWindowsOptions), 21 Composite(CompositeOptions),
    }
}

tables! {
    AddOptions { 0 activation: Activation, 1 power_of_two_scales: bool = true }
    SubOptions { 0 activation: Activation, 1 power_of_two_scales: bool = true }
    MulOptions { 0 activation: Activation }
    DivOptions { 0 activation: Activation }
    LeakyReluOptions { 0 alpha: f32 }
    GeluOptions { 0 approximate: bool }
    CastOptions { 0 from: TensorType, 1 to: TensorType }
    FakeQuantOptions { 0 min: f32, 1 max: f32, 2 bits: i32, 3 narrow_range: bool }
    BucketizeOptions { 0 boundaries: Vec<f32> }
    RandomOptions { 0 seed: i64, 1 seed2: i64 }

    Conv2dOptions {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 activation: Activation,
        4 dilation_w: i32 = 1, 5 dilation_h: i32 = 1, 6 bias_type: TensorType,
    }
    DepthwiseOptions {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 multiplier: i32, 4 activation: Activation,
        5 dilation_w: i32 = 1, 6 dilation_h: i32 = 1,
    }
    Conv3dOptions {
        0 padding: Padding, 1 stride_d: i32, 2 stride_w: i32, 3 stride_h: i32, 4 activation: Activation,
        5 dilation_d: i32 = 1, 6 dilation_w: i32 = 1, 7 dilation_h: i32 = 1,
    }
    TransposeConvOptions {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 activation: Activation, 4 bias_type: TensorType,
    }
    PoolOptions {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 width: i32, 4 height: i32, 5 activation: Activation,
    }
    FullyConnectedOptions {
        0 activation: Activation, 1 weights_format: WeightsFormat, 2 keep_dims: bool, 3 asymmetric: bool,
        4 bias_type: TensorType,
    }
    BatchMatMulOptions { 0 transpose_a: bool, 1 transpose_b: bool, 2 asymmetric: bool }
    ResizeBilinearOptions { 2 align_corners: bool, 3 half_pixel_centers: bool }
    ResizeNearestOptions { 0 align_corners: bool, 1 half_pixel_centers: bool }

    SoftmaxOptions { 0 beta: f32 }
    L2NormOptions { 0 activation: Activation }
    LrnOptions { 0 radius: i32, 1 bias: f32, 2 alpha: f32, 3 beta: f32 }
    InstanceNormOptions { 0 epsilon: f32, 1 activation: Activation }
    RmsNormOptions { 0 epsilon: f32 }
    ReducerOptions { 0 keep_dims: bool }
    ArgMaxOptions { 0 dtype: TensorType }
    ArgMinOptions { 0 dtype: TensorType }
    CumsumOptions { 0 exclusive: bool, 1 reverse: bool }

    ConcatenationOptions { 0 axis: i32, 1 activation: Activation }
    ReshapeOptions { 0 shape: Vec<i32> }
    SqueezeOptions { 0 axes: Vec<i32> }
    ShapeOptions { 0 dtype: TensorType }
    SplitOptions { 0 parts: i32 }
    SplitVOptions { 0 parts: i32 }
    PackOptions { 0 count: i32, 1 axis: i32 }
    UnpackOptions { 0 count: i32, 1 axis: i32 }
    StridedSliceOptions {
        0 begin_mask: i32, 1 end_mask: i32, 2 ellipsis_mask: i32, 3 new_axis_mask: i32, 4 shrink_axis_mask: i32,
        /// The ends are counted from the beginnings.
        5 offset: bool,
    }
    MirrorPadOptions { 0 mode: MirrorMode }
    SpaceToDepthOptions { 0 block: i32 }
    DepthToSpaceOptions { 0 block: i32 }
    GatherOptions { 0 axis: i32, 1 batch_dims: i32 }
    OneHotOptions { 0 axis: i32 }
    SparseToDenseOptions { 0 validate_indices: bool }
    ReverseSequenceOptions { 0 sequence_axis: i32, 1 batch_axis: i32 }

    SvdfOptions { 0 rank: i32, 1 activation: Activation, 2 asymmetric: bool }
    RnnOptions { 0 activation: Activation, 1 asymmetric: bool }
    SequenceRnnOptions { 0 time_major: bool, 1 activation: Activation, 2 asymmetric: bool }
    LstmOptions {
        0 activation: Activation, 1 cell_clip: f32, 2 projection_clip: f32, 3 kernel: LstmKernel, 4 asymmetric: bool,
    }
    SequenceLstmOptions {
        0 activation: Activation, 1 cell_clip: f32, 2 projection_clip: f32, 3 time_major: bool, 4 asymmetric: bool,
        5 diagonal_recurrence: bool,
    }
    BidirectionalLstmOptions {
        0 activation: Activation, 1 cell_clip: f32, 2 projection_clip: f32, 3 merge_outputs: bool,
        4 time_major: bool = true, 5 asymmetric: bool,
    }

    IfOptions { 0 then_subgraph: i32, 1 else_subgraph: i32 }
    WhileOptions { 0 condition_subgraph: i32, 1 body_subgraph: i32 }
    CallOnceOptions { 0 subgraph: i32 }
    VarHandleOptions { 0 container: String, 1 shared_name: String }
    CompositeOptions { 0 name: String, 1 subgraph: i32, 2 attributes: Bytes, 3 attributes_format: i8, 4 version: i32 }

    GatherWindowsOptions {
        0 window_axes: Vec<i64>, 1 collapsed: Vec<i64>, 2 indexed: Vec<i64>, 3 coordinate_axis: i64, 4 sizes: Vec<i64>,
    }
    ScatterWindowsOptions {
        1 window_axes: Vec<i64>, 2 collapsed: Vec<i64>, 3 indexed: Vec<i64>, 4 coordinate_axis: i64, 6 subgraph: i32,
    }
    ReduceWindowOptions {
        0 sizes: Vec<i64>, 1 strides: Vec<i64>, 2 spreads: Vec<i64>, 3 dilations: Vec<i64>, 4 padding: Vec<i64>,
        5 subgraph: i32,
    }
}
