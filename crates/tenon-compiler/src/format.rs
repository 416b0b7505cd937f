//! The formats, and how a file's name tells them.

use std::fmt;
use std::path::Path;

use serde::Serialize;
use tenon_ir::{Result, error};

const PYTHON_ROUTE: &str = "run the same command as `python -m tenon`, with tenon's Python package installed beside";

/// A format of models.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// `.onnx`, or `.textproto` as text. Read only.
    Onnx,
    /// A GraphDef (`.pb`, `.pbtxt`) or a SavedModel's folder. Read only.
    TensorFlow,
    /// `.tflite`
    TfLite,
    /// `.circle`
    Circle,
    /// `.prototxt` and `.caffemodel`. Read only.
    Caffe,
    /// `.c`, with its header. Written only.
    C,
    /// A language model's folder, with `config.json` and safetensors. Read only.
    HuggingFace,
    /// `.litertlm`, LiteRT-LM's container. Reading one gives the TFLite model in it.
    LiteRtLm,
}

impl Format {
    /// The formats that any model can be written in.
    pub(crate) const WRITTEN: [Self; 3] = [Self::TfLite, Self::Circle, Self::C];

    pub(crate) fn of_source(path: &Path) -> Result<Self> {
        let name = path.display();
        let metadata = path.metadata().map_err(|cause| error!("cannot read {name}: {cause}"))?;
        match metadata.is_dir() {
            true if tenon_llm::is_model_folder(path) => Ok(Self::HuggingFace),
            true if path.join("snapshots").is_dir() && path.join("blobs").is_dir() => {
                Err(error!("{name} is a model's place in the Hugging Face cache, and may hold several revisions")
                    .with_help(format!("give one of the folders in {}", path.join("snapshots").display())))
            }
            true => Ok(Self::TensorFlow),
            false => Self::of_source_name(path),
        }
    }

    pub(crate) fn of_source_name(path: &Path) -> Result<Self> {
        let name = path.display();
        Ok(match extension(path).as_str() {
            "onnx" | "textproto" => Self::Onnx,
            "pb" | "pbtxt" => Self::TensorFlow,
            "tflite" | "lite" | "litertlm" => Self::TfLite,
            "circle" => Self::Circle,
            "prototxt" | "caffemodel" => Self::Caffe,
            "c" | "h" => {
                return Err(error!("{name} is C, which tenon writes and does not read")
                    .with_help("to check it, add --verify to the command that compiles it"));
            }
            "keras" | "h5" | "hdf5" => {
                return Err(error!("{name} is a Keras file, which only Keras can turn into a graph")
                    .with_help(format!("{PYTHON_ROUTE} keras and tensorflow")));
            }
            "safetensors" => {
                return Err(error!("{name} holds weights, and no graph")
                    .with_help("for a language model, give its folder; export any other with torch.onnx.export"));
            }
            "json" => {
                return Err(error!("{name} holds no graph").with_help("for a language model, give its folder"));
            }
            "pt2" => {
                return Err(error!("{name} is a PyTorch program, which only PyTorch can read")
                    .with_help(format!("{PYTHON_ROUTE} torch and onnxscript")));
            }
            "pt" | "pth" => {
                return Err(error!("{name} is a PyTorch file, which only PyTorch can turn into a graph")
                    .with_help("export it with torch.onnx.export(model, example_inputs, \"model.onnx\")"));
            }
            _ => {
                return Err(error!("the name {name} does not tell which format the model is in")
                    .with_help("name it with --from onnx, tensorflow, tflite, circle or caffe"));
            }
        })
    }

    pub(crate) fn of_output(path: &Path) -> Result<Self> {
        match extension(path).as_str() {
            "tflite" | "lite" => Ok(Self::TfLite),
            "circle" => Ok(Self::Circle),
            "c" => Ok(Self::C),
            "litertlm" => Ok(Self::LiteRtLm),
            _ => Err(error!("the name {} does not tell which format to write", path.display())
                .with_help("end it in .tflite, .circle or .c, or add --to tflite, circle or c")),
        }
    }

    /// Whether models of this format were already made for a device.
    pub(crate) fn is_deployed(self) -> bool {
        matches!(self, Self::TfLite | Self::Circle | Self::LiteRtLm)
    }

    /// Whether the format's images are NCHW by convention.
    pub(crate) fn is_channels_first(self) -> bool {
        matches!(self, Self::Onnx | Self::Caffe)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Onnx => "ONNX",
            Self::TensorFlow => "TensorFlow",
            Self::TfLite => "TFLite",
            Self::Circle => "Circle",
            Self::Caffe => "Caffe",
            Self::C => "C",
            Self::HuggingFace => "Hugging Face",
            Self::LiteRtLm => "LiteRT-LM",
        })
    }
}

/// In lower case, and empty if there is none.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
