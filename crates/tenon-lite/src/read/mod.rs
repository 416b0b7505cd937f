//! From a file to the IR.

mod importer;
mod interface;
mod node;
mod ops;
mod outline;
mod plan;
mod tensors;
#[cfg(test)]
mod tests;
mod variables;

use tenon_import::outline::Outline;
use tenon_import::{Session, Signature};
use tenon_ir::{Bytes, Model, Result, Value, error};

use crate::schema::{self, Builtin};
use crate::{Flavour, metadata};
use importer::{Importer, Slot};
use interface::Interface;
use plan::ImportOrder;

/// Reads the session's model, of either flavour.
pub fn import(session: &mut Session) -> Result<Model> {
    let bytes = crate::container::unwrap(session.read_model()?)?;
    let file = parse(session, &bytes)?;
    let interface = Interface::choose(session, &file)?;
    let plan = ImportOrder::new(&file, interface.subgraph, &interface.input_tensors(), &interface.output_tensors())?;
    plan.refuse_unsupported(session)?;

    let mut importer = Importer::new(&file);
    let mut inputs = Vec::new();
    for ((port, _), ty) in interface.inputs.iter().zip(interface.input_types(session)?) {
        inputs.push(Slot::Value(session.input(&mut importer.b, &port.name, ty)?));
    }
    let (variables, states) = importer.declare_states(&plan, session)?;
    let mut outputs: Vec<Value> = importer.follow(&plan, &inputs)?.iter().map(Slot::value).collect::<Result<_>>()?;
    for (variable, state) in variables.into_iter().zip(&states) {
        outputs.push(importer.final_value(variable, state)?);
    }

    let mut metadata = carried_metadata(&file)?;
    let is_dropped = !interface.is_whole() && metadata.extract_if(.., |(name, _)| name == metadata::ENTRY).count() > 0;
    if is_dropped && session.options.companions.is_empty() {
        session.warn("the model's TFLite metadata is left out, since it describes other inputs or outputs");
    }
    Ok(Model {
        graph: importer.b.finish(&outputs)?,
        inputs: session.remaining_inputs(interface.inputs.into_iter().map(|(port, _)| port)),
        outputs: interface.outputs.into_iter().map(|(port, _)| port).collect(),
        states,
        signature: interface.signature,
        metadata,
        appended: metadata::appended_archive(&bytes)?,
    })
}

/// The session's model as its file has it.
pub fn outline(session: &mut Session) -> Result<Outline> {
    let bytes = crate::container::unwrap(session.read_model()?)?;
    outline::of(&parse(session, &bytes)?)
}

/// The signatures of the session's model.
pub fn signatures(session: &mut Session) -> Result<Vec<Signature>> {
    let bytes = crate::container::unwrap(session.read_model()?)?;
    let file = parse(session, &bytes)?;
    let describe = |signature: &schema::Signature| {
        let graph = file.subgraph(signature.subgraph as i32)?;
        let mut input_names: Vec<String> = signature.inputs.iter().map(|key| key.name.clone()).collect();
        for &input in &graph.inputs {
            input_names.push(graph.tensor(input)?.name.clone());
        }
        Ok(Signature { key: signature.key.clone(), input_names })
    };
    file.signatures.iter().map(describe).collect()
}

/// The builtin operators that can be read.
pub fn operators() -> Vec<String> {
    let known = Builtin::ALL.iter().filter(|&&builtin| builtin != Builtin::CUSTOM && ops::handler(builtin).is_some());
    let mut names: Vec<String> = known.map(|builtin| builtin.name().into()).collect();
    names.sort();
    names
}

fn parse(session: &Session, bytes: &Bytes) -> Result<schema::Model> {
    const FORMAT: &str = "a TFLite or Circle model";
    let Some(flavour) = Flavour::of(bytes) else {
        return Err(session.malformed(FORMAT, "its identifier is neither TFL3 nor CIR0"));
    };
    let file = schema::Model::read(bytes).map_err(|error| session.malformed(FORMAT, error.cause()))?;
    if flavour == Flavour::Circle && file.subgraphs.iter().any(|graph| graph.circle_data_format != 0) {
        let error =
            error!("{} has the data format CHANNELS_FIRST, which Circle has withdrawn", session.path().display());
        return Err(error.with_help("compile the model that it was made from"));
    }
    Ok(file)
}

/// Leaves out the entries that describe the source's own tensors and operators, which ours are not.
fn carried_metadata(file: &schema::Model) -> Result<Vec<(String, Bytes)>> {
    const STALE: &[&str] = &[
        "min_runtime_version",
        "buffer_location",
        "debug_metadata",
        "model_control_dependencies",
        "OfflineMemoryAllocation",
        "ONE_source_table",
        "ONE_op_table",
        "ONE_execution_plan_table",
    ];
    let kept = file.metadata.iter().filter(|entry| !STALE.contains(&entry.name.as_str()));
    kept.map(|entry| Ok((entry.name.clone(), file.buffer(entry.buffer)?.clone()))).collect()
}
