//! The words for the values of options, which the command line and Python share.

use tenon_ir::error;

use crate::{Encoding, Error, Format, Layout, Optimize, Profile, QuantizeMode, Resize, Result};

/// An enum whose values each have a word.
pub(crate) trait Words: Copy + Send + Sync + 'static {
    const WORDS: &[(&str, Self)];

    fn from_word(word: &str) -> Result<Self> {
        let found = Self::WORDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(word.trim()));
        let known = || Self::WORDS.iter().map(|&(known, _)| known).collect::<Vec<_>>().join(", ");
        found.map(|&(_, value)| value).ok_or_else(|| error!("{word:?} is none of {}", known()).into())
    }
}

macro_rules! words {
    ($($enum:ident { $($word:literal => $variant:ident),+ $(,)? })+) => {$(
        impl Words for $enum {
            const WORDS: &[(&str, Self)] = &[$(($word, Self::$variant)),+];
        }

        impl std::str::FromStr for $enum {
            type Err = Error;

            /// Takes the command line's word, in any letter case.
            fn from_str(word: &str) -> Result<Self> {
                Self::from_word(word)
            }
        }
    )+};
}

words! {
    Encoding { "binary" => Binary, "text" => Text }
    Format {
        "onnx" => Onnx, "tensorflow" => TensorFlow, "tflite" => TfLite, "circle" => Circle, "caffe" => Caffe, "c" => C,
        "huggingface" => HuggingFace, "litertlm" => LiteRtLm,
    }
    Layout { "channels-last" => ChannelsLast, "source" => Source }
    Optimize { "speed" => Speed, "size" => Size, "off" => Off }
    Profile { "cpu" => Cpu, "gpu" => Gpu, "micro" => Micro, "ethos-u" => EthosU }
    QuantizeMode { "int8" => Int8, "int16x8" => Int16x8, "dynamic-range" => DynamicRange, "float16" => Float16, "int4" => Int4 }
    Resize { "stretch" => Stretch, "crop" => Crop, "letterbox" => Letterbox }
}
