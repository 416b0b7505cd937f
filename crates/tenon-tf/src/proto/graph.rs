//! Graphs, functions, attributes and tensors.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use tenon_prototext::text_fields;

use super::DataType;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct GraphDef {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<NodeDef>,
    #[prost(message, optional, tag = "2")]
    pub library: Option<FunctionLibrary>,
    #[prost(message, optional, tag = "4")]
    pub versions: Option<Versions>,
}
text_fields!(GraphDef { node, library, versions; ignored: version, debug_info });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Versions {
    #[prost(int32, tag = "1")]
    pub producer: i32,
}
text_fields!(Versions { producer; ignored: min_consumer, bad_consumers });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct NodeDef {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub op: String,
    #[prost(string, repeated, tag = "3")]
    pub input: Vec<String>,
    #[prost(btree_map = "string, message", tag = "5")]
    pub attr: BTreeMap<String, Attribute>,
}
text_fields!(NodeDef { name, op, input, attr; ignored: device, experimental_debug_info, experimental_type });

impl NodeDef {
    /// The attribute with this name, if it is a type.
    pub(crate) fn data_type(&self, name: &str) -> Option<DataType> {
        self.attr.get(name)?.data_type.map(DataType::new)
    }

    /// The type of the first result, where an attribute tells it.
    pub(crate) fn result_type(&self) -> Option<DataType> {
        let compares = ["Equal", "NotEqual", "Less", "Greater", "Is"].iter().any(|op| self.op.starts_with(op));
        let names = ["DstT", "out_type", "output_type", "dtype", "Tparams", "T"];
        if compares { Some(DataType::BOOL) } else { names.iter().find_map(|name| self.data_type(name)) }
    }
}

/// One of these fields is set.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Attribute {
    #[prost(message, optional, boxed, tag = "1")]
    pub list: Option<Box<AttributeList>>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub s: Option<Bytes>,
    #[prost(int64, optional, tag = "3")]
    pub i: Option<i64>,
    #[prost(float, optional, tag = "4")]
    pub f: Option<f32>,
    #[prost(bool, optional, tag = "5")]
    pub b: Option<bool>,
    #[prost(int32, optional, tag = "6")]
    pub data_type: Option<i32>,
    #[prost(message, optional, tag = "7")]
    pub shape: Option<TensorShape>,
    #[prost(message, optional, boxed, tag = "8")]
    pub tensor: Option<Box<TensorProto>>,
    #[prost(message, optional, tag = "10")]
    pub func: Option<FunctionName>,
}
text_fields!(Attribute {
    list, s, i, f, b, data_type = "type" in DataType::NAMES, shape, tensor, func; ignored: placeholder
});

#[derive(Clone, PartialEq, Message)]
pub(crate) struct AttributeList {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub s: Vec<Bytes>,
    #[prost(int64, repeated, tag = "3")]
    pub i: Vec<i64>,
    #[prost(float, repeated, tag = "4")]
    pub f: Vec<f32>,
    #[prost(message, repeated, tag = "7")]
    pub shape: Vec<TensorShape>,
    #[prost(message, repeated, tag = "9")]
    pub func: Vec<FunctionName>,
}
text_fields!(AttributeList { s, i, f, shape, func; ignored: b, type, tensor });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct FunctionName {
    #[prost(string, tag = "1")]
    pub name: String,
}
text_fields!(FunctionName { name; ignored: attr });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TensorShape {
    #[prost(message, repeated, tag = "2")]
    pub dim: Vec<ShapeDim>,
    #[prost(bool, tag = "3")]
    pub unknown_rank: bool,
}
text_fields!(TensorShape { dim, unknown_rank });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ShapeDim {
    /// Negative if it is not known.
    #[prost(int64, tag = "1")]
    pub size: i64,
}
text_fields!(ShapeDim { size; ignored: name });

/// The elements are in `tensor_content`, or else in the list for their type.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct TensorProto {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, optional, tag = "2")]
    pub tensor_shape: Option<TensorShape>,
    #[prost(bytes = "bytes", tag = "4")]
    pub tensor_content: Bytes,
    #[prost(float, repeated, tag = "5")]
    pub float_val: Vec<f32>,
    #[prost(double, repeated, tag = "6")]
    pub double_val: Vec<f64>,
    #[prost(int32, repeated, tag = "7")]
    pub int_val: Vec<i32>,
    #[prost(bytes = "bytes", repeated, tag = "8")]
    pub string_val: Vec<Bytes>,
    /// A real and an imaginary part for each number.
    #[prost(float, repeated, tag = "9")]
    pub scomplex_val: Vec<f32>,
    #[prost(double, repeated, tag = "12")]
    pub dcomplex_val: Vec<f64>,
    #[prost(int64, repeated, tag = "10")]
    pub int64_val: Vec<i64>,
    #[prost(bool, repeated, tag = "11")]
    pub bool_val: Vec<bool>,
    /// The bits of each number.
    #[prost(int32, repeated, tag = "13")]
    pub half_val: Vec<i32>,
    #[prost(uint32, repeated, tag = "16")]
    pub uint32_val: Vec<u32>,
}
text_fields!(TensorProto {
    dtype in DataType::NAMES, tensor_shape, tensor_content, float_val, double_val, int_val, string_val, int64_val,
    bool_val, half_val, uint32_val, scomplex_val, dcomplex_val;
    ignored: version_number, resource_handle_val, variant_val, uint64_val, float8_val
});

#[derive(Clone, PartialEq, Message)]
pub(crate) struct FunctionLibrary {
    #[prost(message, repeated, tag = "1")]
    pub function: Vec<FunctionDef>,
}
text_fields!(FunctionLibrary { function; ignored: gradient, registered_gradients });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct FunctionDef {
    #[prost(message, required, tag = "1")]
    pub signature: FunctionSignature,
    #[prost(message, repeated, tag = "3")]
    pub node_def: Vec<NodeDef>,
    /// The tensor behind each result.
    #[prost(btree_map = "string, string", tag = "4")]
    pub ret: BTreeMap<String, String>,
    /// The nodes that run for their effects.
    #[prost(btree_map = "string, string", tag = "6")]
    pub control_ret: BTreeMap<String, String>,
}
text_fields!(FunctionDef { signature, node_def, ret, control_ret; ignored: attr, arg_attr, resource_arg_unique_id });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct FunctionSignature {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub input_arg: Vec<Argument>,
    #[prost(message, repeated, tag = "3")]
    pub output_arg: Vec<Argument>,
}
text_fields!(FunctionSignature {
    name, input_arg, output_arg;
    ignored: control_output, attr, deprecation, summary, description, is_commutative, is_aggregate, is_stateful,
        allows_uninitialized_input, is_distributed_communication
});

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Argument {
    #[prost(string, tag = "1")]
    pub name: String,
}
text_fields!(Argument {
    name;
    ignored: description, type, type_attr, number_attr, type_list_attr, handle_data, is_ref, experimental_full_type
});
