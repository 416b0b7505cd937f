//! The tables of TFLite metadata. All are declared, so that editing some loses none.

use bytes::Bytes;

use crate::schema::declare::{enums, tables, unions};

pub(super) const IDENTIFIER: &[u8; 4] = b"M001";

tables! {
    ModelMetadata {
        0 name: Option<String>, 1 description: Option<String>, 2 version: Option<String>,
        3 subgraphs: Vec<SubGraphMetadata>, 4 author: Option<String>, 5 license: Option<String>,
        6 files: Option<Vec<AssociatedFile>>, 7 min_parser_version: Option<String>,
    }
    SubGraphMetadata {
        0 name: Option<String>, 1 description: Option<String>,
        2 inputs: Vec<TensorMetadata>, 3 outputs: Vec<TensorMetadata>, 4 files: Option<Vec<AssociatedFile>>,
        5 input_steps: Option<Vec<ProcessUnit>>, 6 output_steps: Option<Vec<ProcessUnit>>,
        7 input_groups: Option<Vec<TensorGroup>>, 8 output_groups: Option<Vec<TensorGroup>>,
        9 custom: Option<Vec<CustomMetadata>>,
    }
    TensorMetadata {
        0 name: Option<String>, 1 description: Option<String>, 2 dimension_names: Option<Vec<String>>,
        3 content: Option<Content>, 4 steps: Option<Vec<ProcessUnit>>, 5 stats: Option<Stats>,
        6 files: Option<Vec<AssociatedFile>>,
    }
    TensorGroup { 0 name: Option<String>, 1 tensors: Vec<String> }
    CustomMetadata { 0 name: Option<String>, 1 data: Bytes }
    Stats { 0 max: Vec<f32>, 1 min: Vec<f32> }
    AssociatedFile {
        0 name: String, 1 description: Option<String>, 2 kind: FileKind, 3 locale: Option<String>,
        4 version: Option<String>,
    }

    Content { 0 properties: Properties, 2 axes: Option<ValueRange> }
    ValueRange { 0 min: i32, 1 max: i32 }
    FeatureProperties {}
    ImageProperties { 0 color_space: ColorSpace, 1 default_size: Option<ImageSize> }
    ImageSize { 0 width: u32, 1 height: u32 }
    BoxProperties { 0 order: Option<Vec<u32>>, 1 kind: i8, 2 coordinates: i8 }
    AudioProperties { 0 sample_rate: u32, 1 channels: u32 }

    ProcessUnit { 0 step: Step }
    Normalization { 0 mean: Vec<f32>, 1 std: Vec<f32> }
    ScoreCalibration { 0 transformation: i8, 1 default_score: f32 }
    ScoreThreshold { 0 threshold: f32 }
    BertTokenizer { 0 vocabulary: Option<Vec<AssociatedFile>> }
    SentencePieceTokenizer { 0 model: Option<Vec<AssociatedFile>>, 1 vocabulary: Option<Vec<AssociatedFile>> }
    RegexTokenizer { 0 delimiter: Option<String>, 1 vocabulary: Option<Vec<AssociatedFile>> }
}

unions! {
    Properties { 1 Feature(FeatureProperties), 2 Image(ImageProperties), 3 Box(BoxProperties), 4 Audio(AudioProperties) }
    Step {
        1 Normalize(Normalization), 2 Calibrate(ScoreCalibration), 3 Threshold(ScoreThreshold), 4 Bert(BertTokenizer),
        5 SentencePiece(SentencePieceTokenizer), 6 Regex(RegexTokenizer),
    }
}

enums! {
    ColorSpace { Unknown = 0, Rgb = 1, Grey = 2 }
    FileKind {
        Unknown = 0, Descriptions = 1, AxisLabels = 2, ValueLabels = 3, ScoreCalibration = 4, Vocabulary = 5,
        SearchIndex = 6,
    }
}
