//! A SavedModel, and the records of its checkpoint.

use std::collections::BTreeMap;

use prost::Message;
use tenon_prototext::text_fields;

use super::{DataType, GraphDef, TensorShape};

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SavedModel {
    #[prost(message, repeated, tag = "2")]
    pub meta_graphs: Vec<MetaGraph>,
}
text_fields!(SavedModel { meta_graphs; ignored: saved_model_schema_version });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct MetaGraph {
    #[prost(message, required, tag = "1")]
    pub meta_info_def: MetaInfo,
    #[prost(message, required, tag = "2")]
    pub graph_def: GraphDef,
    #[prost(message, required, tag = "3")]
    pub saver_def: Saver,
    #[prost(btree_map = "string, message", tag = "4")]
    pub collection_def: BTreeMap<String, Collection>,
    #[prost(btree_map = "string, message", tag = "5")]
    pub signature_def: BTreeMap<String, Signature>,
}
text_fields!(MetaGraph {
    meta_info_def, graph_def, saver_def, collection_def, signature_def; ignored: asset_file_def, object_graph_def
});

#[derive(Clone, PartialEq, Message)]
pub(crate) struct MetaInfo {
    #[prost(string, repeated, tag = "4")]
    pub tags: Vec<String>,
}
text_fields!(MetaInfo {
    tags;
    ignored: meta_graph_version, stripped_op_list, any_info, tensorflow_version, tensorflow_git_version,
        stripped_default_attrs, function_aliases
});

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Saver {
    #[prost(string, tag = "3")]
    pub restore_op_name: String,
}
text_fields!(Saver {
    restore_op_name;
    ignored: filename_tensor_name, save_tensor_name, max_to_keep, sharded, keep_checkpoint_every_n_hours, version
});

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Collection {
    #[prost(message, required, tag = "1")]
    pub node_list: NodeList,
}
text_fields!(Collection { node_list; ignored: bytes_list, int64_list, float_list, any_list });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct NodeList {
    #[prost(string, repeated, tag = "1")]
    pub value: Vec<String>,
}
text_fields!(NodeList { value });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Signature {
    #[prost(btree_map = "string, message", tag = "1")]
    pub inputs: BTreeMap<String, TensorInfo>,
    #[prost(btree_map = "string, message", tag = "2")]
    pub outputs: BTreeMap<String, TensorInfo>,
}
text_fields!(Signature { inputs, outputs; ignored: method_name, defaults });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TensorInfo {
    /// Empty for a sparse or ragged tensor.
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int32, tag = "2")]
    pub dtype: i32,
    #[prost(message, optional, tag = "3")]
    pub tensor_shape: Option<TensorShape>,
}
text_fields!(TensorInfo { name, dtype in DataType::NAMES, tensor_shape; ignored: coo_sparse, composite_tensor });

#[derive(Clone, PartialEq, Message)]
pub(crate) struct BundleHeader {
    #[prost(int32, tag = "1")]
    pub num_shards: i32,
    #[prost(bool, tag = "2")]
    pub big_endian: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct BundleEntry {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, required, tag = "2")]
    pub shape: TensorShape,
    #[prost(uint32, tag = "3")]
    pub shard_id: u32,
    #[prost(uint64, tag = "4")]
    pub offset: u64,
    #[prost(uint64, tag = "5")]
    pub size: u64,
    #[prost(fixed32, tag = "6")]
    pub crc32c: u32,
    /// The parts of a tensor that is stored in several, which have entries of their own.
    #[prost(message, repeated, tag = "7")]
    pub slices: Vec<TensorSlice>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TensorSlice {
    #[prost(message, repeated, tag = "1")]
    pub extent: Vec<Extent>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Extent {
    #[prost(int64, tag = "1")]
    pub start: i64,
    /// `None` for the whole axis.
    #[prost(int64, optional, tag = "2")]
    pub length: Option<i64>,
}
