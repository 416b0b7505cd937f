//! JPEG and PNG images as a model's input.

mod axes;
mod decode;
mod files;

use std::path::{Path, PathBuf};

use image::imageops::{self, FilterType};
use image::{DynamicImage, Rgba, RgbaImage};
use tenon_import::Session;
use tenon_ir::{DType, Model, Result, Tensor, Type, ensure, error};

pub(crate) use axes::{channel_axis, image_channel_axis};
pub(crate) use files::{is_image_name, list_files};

use crate::Array;
use crate::feed;

/// The grey that detectors of the YOLO family are trained to see round an image.
const LETTERBOX_FILL: Rgba<u8> = Rgba([114, 114, 114, 255]);

/// How an image is brought to the size of a model's input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resize {
    /// All of it, out of proportion.
    #[default]
    Stretch,
    /// Its middle, in proportion.
    Crop,
    /// All of it, in proportion, in the middle of a grey ground.
    Letterbox,
}

/// The input of a model that takes images.
pub(crate) struct ImageInput {
    pub(crate) name: String,
    ty: Type,
    channel_axis: usize,
    resize: Resize,
}

impl ImageInput {
    /// The only one among the inputs that are not `given` otherwise.
    pub(crate) fn of(model: &Model, given: &[(String, Array)], resize: Resize) -> Result<Self> {
        let open: Vec<_> =
            model.named_inputs().filter(|(name, _)| given.iter().all(|(given, _)| given != name)).collect();
        let &[(name, value)] = open.as_slice() else {
            let names: Vec<&str> = open.iter().map(|&(name, _)| name).collect();
            let error = error!("images fill one input, and the model needs {}: {names:?}", names.len());
            return Err(error.with_help("save an array for each input in an .npz file"));
        };
        let ty = model.graph.ty(value).clone();
        let channel_axis = image_channel_axis(&model.graph, value).ok_or_else(|| {
            error!("the input {name:?} has the shape {}, which is not that of an image", ty.shape)
                .with_help("give it arrays in an .npz file, or fix its shape with --input-shape")
        })?;
        Ok(Self { name: name.to_owned(), ty, channel_axis, resize })
    }

    /// The image as pixels from 0 to 255, in the order red, green, blue, and as often as a fixed batch needs.
    pub(crate) fn read(&self, path: &Path) -> Result<Tensor> {
        let image =
            decode::decode(path).map_err(|cause| error!("cannot read the image {}: {cause}", path.display()))?;
        let rank = self.ty.rank();
        let is_last = self.channel_axis == rank - 1;
        let [rows, columns] = if is_last { [rank - 3, rank - 2] } else { [rank - 2, rank - 1] };
        let size = |axis: usize, own: u32| self.ty.shape[axis].size().unwrap_or(own as usize);
        let mut shape: Vec<usize> = (0..rank).map(|axis| size(axis, 1)).collect();
        (shape[rows], shape[columns]) = (size(rows, image.height()), size(columns, image.width()));
        self.ty.with_shape(shape.as_slice()).check()?;
        ensure!(!shape.contains(&0), "the input {:?} has no room for an image", self.name);
        let fitted = fit(image, shape[columns] as u32, shape[rows] as u32, self.resize);

        let (pixels, channels) = (fitted.as_raw().as_chunks::<4>().0, shape[self.channel_axis]);
        // A signed byte holds a pixel less 128, as in every int8 model that takes images.
        let offset = if self.ty.dtype == DType::I8 { 128 } else { 0 };
        let element = |index: usize| {
            let (pixel, channel) =
                if is_last { (index / channels, index % channels) } else { (index, index / pixels.len() % channels) };
            let pixel = pixels[pixel % pixels.len()];
            (if channels == 1 { luma(pixel) } else { pixel[channel].into() }) - offset
        };
        Ok(Tensor::from_i64s(self.ty.dtype, shape.as_slice(), (0..shape.iter().product()).map(element)))
    }
}

/// The arrays for each call of a model: each sample in `arrays`, or those with each image in or under `paths`.
pub(crate) fn calls<'a>(
    model: &Model,
    arrays: &'a [(String, Array)],
    paths: &[PathBuf],
    resize: Resize,
    session: &mut Session,
) -> Result<impl ExactSizeIterator<Item = Result<Vec<(String, Array)>>> + use<'a>> {
    let input = (!paths.is_empty()).then(|| ImageInput::of(model, arrays, resize)).transpose()?;
    let files = list_files(paths, "a JPEG or PNG image", |_| false, session)?;
    let samples = if input.is_some() { Vec::new() } else { feed::calls(model, arrays)? };
    let count = files.len().max(samples.len());
    let with_image = move |call: usize| {
        let image = input.as_ref().map(|input| Ok((input.name.clone(), Array(input.read(&files[call])?))));
        samples.get(call).map_or(arrays, Vec::as_slice).iter().cloned().map(Ok).chain(image).collect()
    };
    Ok((0..count).map(with_image))
}

fn fit(image: DynamicImage, width: u32, height: u32, resize: Resize) -> RgbaImage {
    let filter = FilterType::Triangle;
    match resize {
        _ if (image.width(), image.height()) == (width, height) => image.into_rgba8(),
        Resize::Stretch => image.resize_exact(width, height, filter).into_rgba8(),
        Resize::Crop => {
            // Cutting first keeps a long strip from growing beyond memory.
            let [own, wanted] = [[image.width(), image.height()], [width, height]].map(|size| size.map(f64::from));
            let scale = (own[0] / wanted[0]).min(own[1] / wanted[1]);
            let [columns, rows] = wanted.map(|size| ((size * scale).round() as u32).max(1));
            let middle = image.crop_imm((image.width() - columns) / 2, (image.height() - rows) / 2, columns, rows);
            middle.resize_exact(width, height, filter).into_rgba8()
        }
        Resize::Letterbox => {
            let inner = image.resize(width, height, filter).into_rgba8();
            let mut ground = RgbaImage::from_pixel(width, height, LETTERBOX_FILL);
            let margin = |outer: u32, inner: u32| (i64::from(outer) - i64::from(inner)) / 2;
            imageops::replace(&mut ground, &inner, margin(width, inner.width()), margin(height, inner.height()));
            ground
        }
    }
}

/// By the weights of ITU-R BT.601, with which OpenCV and Pillow make the grey images that models are trained on.
fn luma([red, green, blue, _]: [u8; 4]) -> i64 {
    (299 * i64::from(red) + 587 * i64::from(green) + 114 * i64::from(blue) + 500) / 1000
}
