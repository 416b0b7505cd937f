//! Finding a layer's weights, and reading them.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use tenon_import::Session;
use tenon_ir::{DType, Dim, Result, Shape, Tensor, Type, bail, ensure, error};
use tenon_prototext::FromText;

use crate::message::{Key, Message};
use crate::net::{Definition, Net, dims};

/// The weights of a network. Their file is opened only once a layer needs it.
pub(crate) struct Store<'a> {
    net: &'a Net,
    trained: Option<Option<(PathBuf, Net)>>,
}

impl<'a> Store<'a> {
    pub(crate) fn new(net: &'a Net) -> Self {
        Self { net, trained: None }
    }

    /// The layer's blobs, or none if nothing has any for it.
    pub(crate) fn blobs(&mut self, session: &mut Session, layer: &Definition) -> Result<Vec<Message>> {
        if !layer.blobs.is_empty() && session.options.weights.is_none() {
            return Ok(layer.blobs.clone());
        }
        if self.trained.is_none() {
            self.trained = Some(open(session)?);
        }
        let Some(Some((path, trained))) = &self.trained else { return Ok(Vec::new()) };
        let named = |name: &str| -> Result<&[Message]> {
            let mut found = trained.layers.iter().filter(|other| other.name == name && !other.blobs.is_empty());
            let first = found.next();
            ensure!(found.next().is_none(), "{} has weights for several layers named {name:?}", path.display());
            Ok(first.map_or(&[], |layer| &layer.blobs))
        };
        let shares =
            |other: &&Definition| other.shared_as == layer.shared_as && !layer.shared_as.contains(&String::new());
        let twins = self.net.layers.iter().filter(|_| !layer.shared_as.is_empty()).filter(shares);
        for candidate in [layer].into_iter().chain(twins) {
            if let blobs @ [_, ..] = named(&candidate.name)? {
                return Ok(blobs.to_vec());
            }
        }
        Ok(layer.blobs.clone())
    }

    /// The refusal of a layer for which [`Store::blobs`] found none.
    pub(crate) fn missing(&self) -> tenon_ir::Error {
        let error = match &self.trained {
            Some(Some((path, _))) => error!("{} has no weights for a layer of this name", path.display()),
            _ => error!("it needs weights, and there is no .caffemodel that has them beside the network"),
        };
        error.with_help("name the .caffemodel that was trained for this network with --weights")
    }
}

fn open(session: &mut Session) -> Result<Option<(PathBuf, Net)>> {
    let Some(path) = session.options.weights.clone().or_else(|| beside(session)) else { return Ok(None) };
    let net = Net::parse(session.read(&path)?, false).map_err(|error| {
        let error =
            error.context(format_args!("{} is not a .caffemodel, or it is cut short or damaged", path.display()));
        error.with_help("download it again, or name the right file with --weights")
    })?;
    Ok(Some((path, net)))
}

/// The `.caffemodel` of the same name as the `.prototxt`, or else the only one in its folder.
fn beside(session: &mut Session) -> Option<PathBuf> {
    let own = Some(session.path().to_owned()).filter(|path| session.is_text() && path.is_file())?;
    let folder = own.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let is_weights = |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("caffemodel"));
    let found: Vec<PathBuf> = folder.read_dir().ok()?.flatten().map(|entry| entry.path()).filter(is_weights).collect();
    if let Some(namesake) = found.iter().find(|path| path.file_stem() == own.file_stem()) {
        return Some(namesake.clone());
    }
    let [only] = <[PathBuf; 1]>::try_from(found).ok()?;
    session.warn(format!("the weights are taken from {}; name another file with --weights", only.display()));
    Some(only)
}

/// A blob's data, with the shape that the layer expects.
pub(crate) fn tensor(blob: &Message, what: &str, expected: &Shape) -> Result<Tensor> {
    let legacy = [(1, "num"), (2, "channels"), (3, "height"), (4, "width")].map(|key| blob.get::<i64>(key));
    let legacy = legacy.into_iter().collect::<Result<Vec<_>>>()?;
    let stored = match legacy.iter().any(Option::is_some) {
        true => legacy.into_iter().map(Option::unwrap_or_default).collect(),
        false => dims(&blob.nested((7, "shape"))?)?,
    };
    let stored = Shape::from(stored);
    Type::new(DType::F32, &stored).check()?;

    // Old files pad every shape to four axes.
    let core = |shape: &Shape| {
        let is_long = |dim: &Dim| *dim != 1;
        let ends = shape.iter().position(is_long).zip(shape.iter().rposition(is_long));
        ends.map_or(Shape::SCALAR, |(first, last)| shape[first..=last].into())
    };
    let shape = match expected.sizes() {
        Some(sizes) if core(expected) == core(&stored) => Some(sizes),
        None if expected.may_equal(&stored) => stored.sizes(),
        _ => None,
    };
    let Some(shape) = shape else {
        let error = error!("the shape of its {what} must be {expected}, and is {stored} in the weights");
        return Err(
            error.with_help("check that the weights belong to this network, and that its input has the right size")
        );
    };
    Tensor::from_bytes(DType::F32, shape, floats(blob)?).map_err(|error| error.context(format_args!("its {what}")))
}

/// The data as `f32`. As Caffe writes it, in one packed run, it is not copied.
fn floats(blob: &Message) -> Result<Bytes> {
    let singles: Vec<_> = blob.entries((5, "data")).collect();
    if let [only] = singles[..]
        && let Some(packed) = only.packed()
    {
        return Ok(packed.clone());
    }
    let mut bytes = Vec::new();
    for (entry, is_double) in
        singles.into_iter().map(|it| (it, false)).chain(blob.entries((8, "double_data")).map(|it| (it, true)))
    {
        match entry.packed() {
            Some(packed) if is_double => {
                bytes.extend(packed.as_chunks().0.iter().flat_map(|&it| (f64::from_le_bytes(it) as f32).to_le_bytes()));
            }
            Some(packed) => bytes.extend_from_slice(packed),
            None => bytes.extend(f32::from_field(&entry.field).map_err(|cause| error!("{cause}"))?.to_le_bytes()),
        }
    }
    Ok(bytes.into())
}

/// The weights that Caffe leaves in a layer that was never trained, if `filler` spells them out and they are not random.
pub(crate) fn filled(params: &Message, filler: Key, shape: &Shape) -> Result<Option<Tensor>> {
    /// Such weights are upsampling filters and scales, and a line of text must not take gigabytes.
    const MAX_ELEMENTS: usize = 1 << 24;

    let is_small = |_: &Vec<usize>| shape.elements().size().is_some_and(|count| count <= MAX_ELEMENTS);
    let (Some(sizes), Some(_)) = (shape.sizes().filter(is_small), params.entries(filler).next()) else {
        return Ok(None);
    };
    let (filler, count) = (params.nested(filler)?, sizes.iter().product());
    let values = match filler.or((1, "type"), String::from("constant"))?.as_str() {
        "constant" => vec![filler.or((2, "value"), 0.0)?; count],
        "bilinear" => {
            let [_, _, side, width] = sizes[..] else { bail!("a bilinear filler needs a filter of two axes") };
            ensure!(side == width, "a bilinear filler needs a square filter");
            let (reach, center) = (side.div_ceil(2) as f32, (side as f32 - 1.0) / 2.0);
            let tent = |at: usize| 1.0 - ((at % side) as f32 - center).abs() / reach;
            (0..count).map(|at| tent(at) * tent(at / side)).collect()
        }
        _ => return Ok(None),
    };
    Tensor::try_new::<f32>(sizes, values).map(Some)
}
