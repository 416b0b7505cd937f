//! tenon's Caffe importer.
//!
//! Forks of Caffe add fields and number them as they like, so there is no schema here. The function that builds a
//! layer asks for each parameter by its number and its name, and one that nothing asked for is a refusal.

mod layer;
mod layers;
mod message;
mod net;
mod outline;
mod plan;
mod weights;

use std::collections::HashMap;

use tenon_import::Session;
use tenon_import::outline::Outline;
use tenon_ir::{DType, Model, Origin, Result, Type};

use layer::Layer;
use net::Net;
use plan::ImportOrder;
use weights::Store;

/// Reads the test phase of the session's model: a `.prototxt` with its weights, or a `.caffemodel` alone.
pub fn import(session: &mut Session) -> Result<Model> {
    let net = parse(session)?;
    let plan = ImportOrder::new(session, &net)?;
    let mut store = Store::new(&net);

    let mut b = tenon_eval::builder();
    let mut values = HashMap::new();
    for ((name, blob), shape) in plan.inputs.iter().zip(plan.input_shapes(session)?) {
        values.insert(*blob, session.input(&mut b, name, Type::new(DType::F32, shape))?);
    }
    let mut states = Vec::new();
    for step in &plan.steps {
        let origin = Origin::new(step.definition.label());
        b.set_origin(origin.clone());
        let bottoms = step.bottoms.iter().map(|blob| values[blob]).collect();
        let tops = Layer::build(&mut b, step.definition, bottoms, session, &mut store, &mut states);
        for (&blob, top) in step.tops.iter().zip(tops.map_err(|error| origin.blame(error))?) {
            values.entry(blob).or_insert(top);
        }
    }

    let (states, last_values): (Vec<_>, Vec<_>) = states.into_iter().unzip();
    let outputs: Vec<_> = plan.outputs.iter().map(|(_, blob)| values[blob]).chain(last_values).collect();
    let names = |ports: &[(String, _)]| ports.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
    Ok(Model {
        states,
        ..Model::new(b.finish(&outputs)?, session.remaining_inputs(names(&plan.inputs)), names(&plan.outputs))
    })
}

/// The session's model as its file has it.
pub fn outline(session: &mut Session) -> Result<Outline> {
    Ok(outline::of(&parse(session)?))
}

fn parse(session: &mut Session) -> Result<Net> {
    let (contents, is_text) = (session.read_model()?, session.is_text());
    Net::parse(contents, is_text).map_err(|error| session.malformed("a Caffe network", error.cause()))
}

/// The types of layer that can be read.
pub fn operators() -> Vec<String> {
    let mut names: Vec<String> = layers::KINDS.iter().map(|kind| kind.name.into()).chain(["Input".into()]).collect();
    names.sort();
    names
}
