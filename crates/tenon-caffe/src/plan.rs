//! Which layers are needed, and how they are joined once in-place layers have a blob for each value.

use std::collections::{BTreeMap, HashMap, HashSet};

use tenon_import::{Session, unknown_name};
use tenon_ir::{Result, Shape, ensure, error};

use crate::layers;
use crate::net::{Definition, Net};

/// One value of a named blob.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Blob(usize);

pub(crate) struct Step<'a> {
    pub definition: &'a Definition,
    pub bottoms: Vec<Blob>,
    pub tops: Vec<Blob>,
}

#[derive(Default)]
pub(crate) struct ImportOrder<'a> {
    pub inputs: Vec<(String, Blob)>,
    pub outputs: Vec<(String, Blob)>,
    pub steps: Vec<Step<'a>>,
    /// The last value of each name. Caffe, too, lists its outputs by name.
    latest: BTreeMap<&'a str, Blob>,
    blobs: usize,
    declared: HashMap<Blob, Shape>,
    /// The tops of data layers, which may transform what they read.
    fed: HashMap<Blob, &'a Definition>,
}

impl<'a> ImportOrder<'a> {
    pub(crate) fn new(session: &mut Session, net: &'a Net) -> Result<Self> {
        let mut plan = Self::default();
        plan.add_sources(net)?;
        for definition in net.layers.iter().filter(|layer| layer.is_in_test_phase && !layer.is_source()) {
            let find = |name: &String| plan.latest.get(name.as_str()).copied().ok_or_else(|| plan.unknown(name));
            let bottoms = definition.bottoms.iter().map(find).collect::<Result<_>>();
            let bottoms = bottoms.map_err(|error| error.at(definition.label()))?;
            let tops = definition.tops.iter().map(|name| plan.define(name)).collect();
            plan.steps.push(Step { definition, bottoms, tops });
        }

        let named = |names: &[String]| names.iter().map(|name| Ok((name.clone(), plan.find(name)?))).collect();
        let (inputs, outputs): (Result<Vec<_>>, Result<Vec<_>>) =
            (named(&session.options.input_names), named(&session.options.output_names));
        let (inputs, outputs) = (inputs?, outputs?);
        plan.outputs = if outputs.is_empty() { plan.own_outputs(session) } else { outputs };
        ensure!(!plan.outputs.is_empty(), "the network has no outputs in its test phase");
        plan.keep_needed(inputs)?;
        plan.refuse_unsupported(session)?;
        Ok(plan)
    }

    fn define(&mut self, name: &'a str) -> Blob {
        self.blobs += 1;
        self.latest.insert(name, Blob(self.blobs));
        Blob(self.blobs)
    }

    /// A snapshot has only the data layers of training, so those stand in where the test phase has none.
    fn add_sources(&mut self, net: &'a Net) -> Result<()> {
        let mut sources: Vec<&Definition> = net.layers.iter().filter(|layer| layer.is_source()).collect();
        sources.sort_by_key(|layer| !layer.is_in_test_phase);
        let mut tops: Vec<_> = net.inputs.iter().map(|(name, shape)| (name, shape.clone(), None)).collect();
        for layer in sources {
            for (position, name) in layer.tops.iter().enumerate() {
                let shape = layer.declared_shape(position).map_err(|error| error.at(layer.label()))?;
                tops.push((name, shape, Some(layer).filter(|layer| layer.kind != "Input")));
            }
        }
        for (name, shape, data_layer) in tops {
            if !self.latest.contains_key(name.as_str()) {
                let blob = self.define(name);
                self.inputs.push((name.clone(), blob));
                self.declared.extend(shape.map(|shape| (blob, shape)));
                self.fed.extend(data_layer.map(|layer| (blob, layer)));
            }
        }
        Ok(())
    }

    /// A blob's name means its value after the whole network has run. A layer's name means its first top.
    fn find(&self, name: &str) -> Result<Blob> {
        let of_layer = || self.steps.iter().find(|step| step.definition.name == name)?.tops.first();
        self.latest.get(name).or_else(of_layer).copied().ok_or_else(|| self.unknown(name))
    }

    fn unknown(&self, name: &str) -> tenon_ir::Error {
        unknown_name("blob", name, self.latest.keys())
    }

    /// The blobs that no layer reads, once the layers for training are gone.
    fn own_outputs(&self, session: &mut Session) -> Vec<(String, Blob)> {
        let (mut used, mut measured) = (HashSet::<Blob>::new(), HashSet::<Blob>::new());
        for Step { definition, bottoms, tops } in self.steps.iter().rev() {
            // Snapshots spell out the splits that hand one blob to a loss and to an accuracy.
            let only_feeds_training = definition.kind == "Split" && tops.iter().any(|top| measured.contains(top));
            if definition.is_for_training() {
                session.warn(format!("the {:?} layer {:?} is left out", definition.kind, definition.label()));
                measured.extend(bottoms);
                used.extend(tops);
            } else if only_feeds_training {
                measured.extend(bottoms);
                if tops.iter().any(|top| used.contains(top)) {
                    used.extend(bottoms);
                }
                used.extend(tops);
            } else {
                used.extend(bottoms);
            }
        }
        used.extend(self.inputs.iter().map(|(_, blob)| blob));
        self.latest
            .iter()
            .filter(|(_, blob)| !used.contains(blob))
            .map(|(name, &blob)| (name.to_string(), blob))
            .collect()
    }

    /// `chosen` are the inputs that the user names, if any.
    fn keep_needed(&mut self, chosen: Vec<(String, Blob)>) -> Result<()> {
        let is_chosen = |blob: &Blob| chosen.iter().any(|(_, own)| own == blob);
        let mut wanted: HashSet<Blob> = self.outputs.iter().map(|&(_, blob)| blob).collect();
        for step in self.steps.iter().rev() {
            if step.tops.iter().any(|top| wanted.contains(top) && !is_chosen(top)) {
                wanted.extend(&step.bottoms);
            }
        }
        self.steps.retain(|step| step.tops.iter().any(|top| wanted.contains(top) && !is_chosen(top)));
        if chosen.is_empty() {
            self.inputs.retain(|(_, blob)| wanted.contains(blob) || !self.fed.contains_key(blob));
        } else if let Some((name, _)) = self.inputs.iter().find(|(_, blob)| wanted.contains(blob) && !is_chosen(blob)) {
            return Err(error!("the outputs also depend on the input {name:?}").with_help("add it with --input-name"));
        } else {
            self.inputs = chosen;
        }
        Ok(())
    }

    fn refuse_unsupported(&self, session: &mut Session) -> Result<()> {
        for Step { definition, .. } in self.steps.iter().filter(|step| layers::find(&step.definition.kind).is_none()) {
            session.note_unsupported(&definition.kind, definition.label());
        }
        session.refuse_unsupported()
    }

    /// Any shape may be given for an input, since Caffe reshapes a network to what it is fed.
    pub(crate) fn input_shapes(&self, session: &mut Session) -> Result<Vec<Shape>> {
        let mut declared = Vec::new();
        for (name, blob) in &self.inputs {
            if let Some(layer) = self.fed.get(blob).map(|layer| layer.label()) {
                session.warn(format!("the input {name:?} replaces the data layer {layer:?}, its mean and scale too"));
            }
            let is_given = session.options.input_shapes.iter().any(|(given, _)| given == name);
            if !is_given && !self.declared.contains_key(blob) {
                let error = error!("the network does not say what shape its input {name:?} has");
                return Err(error.with_help(format!("give it, as in --input-shape {name}=1x3x224x224")));
            }
            declared.push((name.as_str(), self.declared.get(blob).filter(|_| !is_given).cloned()));
        }
        session.input_shapes(&declared)
    }
}
