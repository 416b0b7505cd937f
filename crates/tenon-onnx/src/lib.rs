//! tenon's ONNX importer.
//!
//! An operator is one function and one row in the `OPERATORS` table of its file under `ops/`. An attribute or an
//! input that the function does not read is a refusal, so nothing in a model is ignored by accident.
//!
//! Floats of every width are computed as `f32`. `float16` remains at the model's interface and in its stored weights.

mod dynamic_range;
mod element;
mod external;
mod importer;
mod interface;
mod namesakes;
mod node;
mod ops;
mod outline;
mod proto;
mod schedule;
mod squeezed;
mod survey;
mod tensor;

use prost::Message;
use tenon_import::Session;
use tenon_import::outline::Outline;
use tenon_ir::{Model, Result};

pub use ops::operators;
use proto::ModelProto;

/// Reads the session's model, from protobuf's binary or text form.
pub fn import(session: &mut Session) -> Result<Model> {
    let mut model = parse(session)?;
    // A model that is cut at quantized values has no float input to go back to.
    if session.options.input_names.is_empty() {
        dynamic_range::fuse(&mut model);
    }
    interface::translate(&model, session)
}

/// The session's model as its file has it.
pub fn outline(session: &mut Session) -> Result<Outline> {
    Ok(outline::of(&parse(session)?))
}

fn parse(session: &mut Session) -> Result<ModelProto> {
    let contents = session.read_model()?;
    let model = match session.is_text() {
        true => tenon_prototext::from_text(&contents).map_err(|cause| cause.to_string()),
        false => ModelProto::decode(contents).map_err(|cause| wire_fault(&cause)),
    };
    model.map_err(|cause| session.malformed("an ONNX model", cause))
}

/// What is wrong with the bytes, without the list of every message around the fault.
fn wire_fault(error: &prost::DecodeError) -> String {
    let text = error.to_string();
    text.split(": ").skip(1).filter(|part| !part.contains('.')).collect::<Vec<_>>().join(": ")
}
