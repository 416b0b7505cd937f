//! One layer, as the function that builds it sees it.

use tenon_import::Session;
use tenon_ir::{Builder, DType, Dim, Result, Shape, State, Tensor, Value, bail, ensure, error, resolve_axis};

use crate::layers::{self, Build, Kind};
use crate::message::{Key, Message, TEXT_ONLY};
use crate::net::Definition;
use crate::weights::{self, Store};

/// The `filler` of weights that have none.
pub(crate) const NO_FILLER: Key = (TEXT_ONLY, "");

pub(crate) struct Layer<'a, 'net> {
    /// The block of parameters of its type, such as `convolution_param`.
    pub params: Message,
    pub bottoms: Vec<Value>,
    pub definition: &'a Definition,
    session: &'a mut Session,
    store: &'a mut Store<'net>,
    /// The model's states so far, each with its value at the end of a call.
    states: &'a mut Vec<(State, Value)>,
    blobs: Option<Vec<Message>>,
    blobs_taken: usize,
}

impl<'a, 'net> Layer<'a, 'net> {
    /// The layer's tops. Fails unless it has used all of its parameters and weights.
    pub(crate) fn build(
        b: &mut Builder,
        definition: &'a Definition,
        bottoms: Vec<Value>,
        session: &'a mut Session,
        store: &'a mut Store<'net>,
        states: &'a mut Vec<(State, Value)>,
    ) -> Result<Vec<Value>> {
        let Some(kind) = layers::find(&definition.kind) else { bail!("its type is not supported") };
        let params = own_params(definition, kind)?;
        let mut layer = Self { params, bottoms, definition, session, store, states, blobs: None, blobs_taken: 0 };
        let tops = match kind.build {
            Build::Each(build) => {
                let [x] = layer.bottoms[..] else { bail!("it must have one bottom, and has {}", layer.bottoms.len()) };
                vec![build(b, &mut layer, x)?]
            }
            Build::Join(build) => vec![build(b, &mut layer)?],
            Build::Many(build) => build(b, &mut layer)?,
        };
        layer.params.ignore(&[(TEXT_ONLY, "engine")]);
        layer.params.refuse_unread()?;
        let (taken, stored) = (layer.blobs_taken, layer.blobs.as_ref().map_or(0, Vec::len));
        ensure!(stored <= taken, "the weights have {stored} blobs for it, and it takes {taken}");
        ensure!(tops.len() == definition.tops.len(), "it gives {} tops, not {}", tops.len(), definition.tops.len());
        Ok(tops)
    }

    pub(crate) fn bottoms<const N: usize>(&self) -> Result<[Value; N]> {
        self.bottoms[..].try_into().map_err(|_| error!("it must have {N} bottoms, and has {}", self.bottoms.len()))
    }

    pub(crate) fn first_bottom(&self) -> Result<Value> {
        self.bottoms.first().copied().ok_or_else(|| error!("it has no bottom"))
    }

    /// A parameter that is an axis of the first bottom, and may count from the end.
    pub(crate) fn axis(&self, b: &Builder, key: Key, default: i32) -> Result<usize> {
        resolve_axis(self.params.or(key, default)?.into(), b.rank(self.first_bottom()?))
    }

    /// A parameter that must be given, and be positive.
    pub(crate) fn count(&self, key: Key) -> Result<usize> {
        let count: i32 = self.params.required(key)?;
        ensure!(count > 0, "`{}` must be positive", key.1);
        Ok(count as usize)
    }

    /// The layer's next blob, which must have this shape. `what` names it in messages.
    pub(crate) fn tensor(&mut self, what: &str, filler: Key, shape: impl Into<Shape>) -> Result<Tensor> {
        if self.blobs.is_none() {
            self.blobs = Some(self.store.blobs(self.session, self.definition)?);
        }
        let (blobs, shape) = (self.blobs.as_deref().unwrap_or_default(), shape.into());
        self.params.ignore(&[filler]);
        self.blobs_taken += 1;
        if let Some(blob) = blobs.get(self.blobs_taken - 1) {
            return weights::tensor(blob, what, &shape);
        }
        ensure!(
            blobs.is_empty(),
            "the weights have only {} blobs for it, and none for its {what} {shape}",
            blobs.len()
        );
        let filled = weights::filled(&self.params, filler, &shape)?.ok_or_else(|| self.store.missing())?;
        self.warn("has no trained weights, and takes those of its filler");
        Ok(filled)
    }

    /// As [`Layer::tensor`], as a constant.
    pub(crate) fn weights(
        &mut self,
        b: &mut Builder,
        what: &str,
        filler: Key,
        shape: impl Into<Shape>,
    ) -> Result<Value> {
        Ok(b.constant(self.tensor(what, filler, shape)?))
    }

    /// The next blob, if the parameter `bias_term` with the number `term` asks for one.
    pub(crate) fn bias(&mut self, b: &mut Builder, term: u32, filler: u32, len: usize) -> Result<Option<Value>> {
        let filler = (filler, "bias_filler");
        self.params.ignore(&[filler]);
        self.params.or((term, "bias_term"), true)?.then(|| self.weights(b, "bias", filler, [len])).transpose()
    }

    /// Adds states that start as zeros. `advance` gives a result, and their values at the end of the call.
    pub(crate) fn with_states(
        &mut self,
        b: &mut Builder,
        names: &[&str],
        shape: [Dim; 2],
        advance: impl FnOnce(&mut Builder, &[Value]) -> Result<(Value, Vec<Value>)>,
    ) -> Result<Value> {
        let sizes = Shape::from(shape).sizes().ok_or_else(|| error!("the size of its state must be known"))?;
        let initial = Tensor::zeros(DType::F32, sizes)?;
        let before = names.iter().map(|_| b.input(initial.ty())).collect::<Result<Vec<_>>>()?;
        let (result, after) = advance(b, &before)?;
        let state = |name| State { name: format!("{}/{name}", self.definition.label()), initial: initial.clone() };
        self.states.extend(names.iter().map(state).zip(after));
        Ok(result)
    }

    pub(crate) fn warn(&mut self, predicate: &str) {
        self.session.warn(format!("the layer {:?} {predicate}", self.definition.label()));
    }
}

/// Caffe shows a layer only its own block, so those of other types are harmless. Any other field may not be.
fn own_params(definition: &Definition, kind: &Kind) -> Result<Message> {
    let fields = &definition.fields;
    // Each fork has its own number for its block.
    let forked = fields.unread().find(|entry| kind.number == TEXT_ONLY && entry.packed().is_some());
    let params = match forked.inspect(|entry| entry.mark_read()) {
        Some(entry) => entry.message()?,
        None => fields.nested(kind.key(definition.is_v1))?,
    };
    layers::KINDS.iter().for_each(|other| fields.ignore(&[other.key(definition.is_v1)]));
    fields
        .unread()
        .filter(|entry| entry.field.message().is_ok_and(|it| it.fields.is_empty()))
        .for_each(|it| it.mark_read());
    fields.refuse_unread().map(|()| params)
}
