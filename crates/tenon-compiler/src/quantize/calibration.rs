//! Streams calibration samples from arrays, images and folders.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use tenon_import::{Session, unknown_name};
use tenon_ir::{DType, Model, Result, Tensor, Type, ensure, error};
use tenon_quantize::{Sample, Samples};
use zip::ZipArchive;

use super::stack::{Stack, stacks};
use super::{Calibration, QuantizeOptions};
use crate::format::extension;
use crate::images::{ImageInput, is_image_name, list_files};
use crate::npz::{self, Header};
use crate::{Array, feed};

/// In one file. A header can claim any number, and calibration gains nothing from so many.
const MAX_SAMPLES: usize = 10_000_000;

/// All the calibration data of a model, checked against its inputs but not yet read.
pub(super) struct Data {
    parts: Vec<Part>,
    image_input: Option<ImageInput>,
    /// Whether bytes stand in for a float input.
    pub(super) holds_pixels: bool,
}

enum Part {
    Image(PathBuf),
    /// One column for each of the model's inputs.
    Arrays {
        name: String,
        count: usize,
        columns: Vec<Column>,
    },
}

/// The samples of one input.
struct Column {
    place: Place,
    sample: Vec<usize>,
    ty: Type,
}

#[derive(Clone)]
enum Place {
    Npy(PathBuf),
    /// An archive, and a position in it.
    Npz(PathBuf, usize),
    Memory(Array),
}

/// An array's name, where it is, and what it holds.
type Found = (String, (Place, Header));

impl Data {
    pub(super) fn open(model: &Model, options: &QuantizeOptions, session: &mut Session) -> Result<Self> {
        let mut data = Self { parts: Vec::new(), image_input: None, holds_pixels: false };
        // With several inputs, each `.npy` file holds one of them, and those in one folder go together.
        let mut loose: Vec<(PathBuf, Vec<Found>)> = Vec::new();
        for (position, calibration) in options.calibration.iter().enumerate() {
            let path = match calibration {
                Calibration::Path(path) => path,
                Calibration::Arrays(arrays) => {
                    let found = |(name, array): &(String, Array)| {
                        (name.clone(), (Place::Memory(array.clone()), Header::of(array)))
                    };
                    data.add(model, format!("calibration item {position}"), arrays.iter().map(found).collect())?;
                    continue;
                }
            };
            let is_array = |file: &Path| matches!(extension(file).as_str(), "npy" | "npz");
            for file in list_files(std::slice::from_ref(path), "an .npz, .npy, JPEG or PNG file", is_array, session)? {
                if is_image_name(&file) || (!is_array(&file) && file != *path) {
                    data.parts.push(Part::Image(file));
                    continue;
                }
                let mut found = headers(&file).map_err(|cause| npz::unreadable(&file, &cause))?;
                let folder = file.parent().unwrap_or(&file);
                match (extension(&file) == "npy", &model.inputs[..]) {
                    (true, [only]) => found[0].0.clone_from(&only.name),
                    (true, _) => {
                        match loose.iter_mut().find(|(known, _)| known == folder) {
                            Some((_, together)) => together.append(&mut found),
                            None => loose.push((folder.to_owned(), found)),
                        }
                        continue;
                    }
                    _ => {}
                }
                data.add(model, file.display().to_string(), found)?;
            }
        }
        for (folder, found) in loose {
            data.add(model, folder.join("*.npy").display().to_string(), found)?;
        }
        if data.parts.iter().any(|part| matches!(part, Part::Image(_))) {
            data.image_input = Some(ImageInput::of(model, &[], options.resize)?);
            data.holds_pixels = true;
        }
        Ok(data)
    }

    fn add(&mut self, model: &Model, name: String, found: Vec<Found>) -> Result<()> {
        let (count, columns) = columns(model, &found).map_err(|error| error.context(&name))?;
        let is_pixels = |(_, (_, header)): &Found| header.dtype == DType::U8;
        self.holds_pixels |= found.iter().any(is_pixels) && columns.iter().all(|column| column.ty.dtype != DType::U8);
        self.parts.push(Part::Arrays { name, count, columns });
        Ok(())
    }
}

/// The number of samples, and their arrays in the order of the inputs.
fn columns(model: &Model, found: &[Found]) -> Result<(usize, Vec<Column>)> {
    // Running takes a lone array of any name. Here that would let labels, or another model's data, set the scales.
    if let ([(name, _)], [only]) = (found, &model.inputs[..])
        && ![Some(only.name.as_str()), only.alias.as_deref(), Some("arr_0")].contains(&Some(name))
    {
        return Err(unknown_name("input", name, [&only.name]));
    }
    let mut arrays = Vec::new();
    for ((name, input), array) in model.named_inputs().zip(feed::by_port("input", &model.inputs, found)?) {
        let (place, header) = array.ok_or_else(|| error!("it holds no array for the input {name:?}"))?;
        arrays.push((name, model.graph.ty(input), place, header));
    }
    let shapes: Vec<_> = arrays.iter().map(|&(name, ty, _, header)| (name, &ty.shape, &header.shape[..])).collect();
    let stacks = stacks(&shapes)?;
    let count = stacks.first().map_or(0, |stack| stack.count);
    ensure!(count <= MAX_SAMPLES, "it has {count} samples, and the limit is {MAX_SAMPLES}");
    let column = |((_, ty, place, _), stack): ((_, &Type, &Place, _), Stack)| Column {
        place: place.clone(),
        sample: stack.sample,
        ty: ty.clone(),
    };
    Ok((count, arrays.into_iter().zip(stacks).map(column).collect()))
}

fn headers(path: &Path) -> io::Result<Vec<Found>> {
    let mut file = BufReader::new(File::open(path)?);
    if extension(path) == "npy" {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        return Ok(vec![(stem, (Place::Npy(path.to_owned()), Header::read(&mut file)?))]);
    }
    let mut archive = ZipArchive::new(file)?;
    let count = archive.len();
    let found = |position| {
        let mut entry = archive.by_index(position)?;
        let name = npz::array_name(&entry.name()?).to_owned();
        Ok((name, (Place::Npz(path.to_owned(), position), Header::read(&mut entry)?)))
    };
    (0..count).map(found).collect()
}

impl Samples for Data {
    fn count(&self) -> usize {
        self.parts.iter().map(Part::count).fold(0, usize::saturating_add)
    }

    fn read(&self, wanted: &dyn Fn(usize) -> bool, take: &mut dyn FnMut(Sample) -> Result<()>) -> Result<()> {
        let mut first = 0;
        for part in &self.parts {
            match (part, &self.image_input) {
                (Part::Image(path), Some(input)) if wanted(first) => {
                    take(Sample { name: path.display().to_string(), inputs: vec![input.read(path)?] })?;
                }
                (Part::Image(_), _) => {}
                (Part::Arrays { name, count, columns }, _) => {
                    read_arrays(name, *count, columns, &|row| wanted(first + row), take)?
                }
            }
            first += part.count();
        }
        Ok(())
    }
}

impl Part {
    fn count(&self) -> usize {
        match self {
            Self::Image(_) => 1,
            Self::Arrays { count, .. } => *count,
        }
    }
}

fn read_arrays(
    name: &str,
    count: usize,
    columns: &[Column],
    wanted: &dyn Fn(usize) -> bool,
    take: &mut dyn FnMut(Sample) -> Result<()>,
) -> Result<()> {
    let Some(last) = (0..count).rfind(|&row| wanted(row)) else { return Ok(()) };
    let unreadable = |cause: io::Error| error!("cannot read {name}: {cause}");
    // An archive lends out one entry at a time, so each column opens its own.
    let mut archives: Vec<_> = columns.iter().map(|_| None).collect();
    let open = |(column, archive)| Column::open(column, archive);
    let mut readers =
        columns.iter().zip(&mut archives).map(open).collect::<io::Result<Vec<_>>>().map_err(unreadable)?;
    for row in 0..=last {
        let name = format!("sample {row} of {name}");
        let read = |(column, (header, reader)): (&Column, &mut (Header, Box<dyn Read + '_>))| {
            column
                .converted(&header.read_elements(reader, &column.sample).map_err(unreadable)?)
                .map_err(|error| error.context(&name))
        };
        let inputs = columns.iter().zip(&mut readers).map(read).collect::<Result<_>>()?;
        if wanted(row) {
            take(Sample { name, inputs })?;
        }
    }
    Ok(())
}

impl Column {
    /// A reader of the elements, in row-major order.
    fn open<'a>(
        &'a self,
        archive: &'a mut Option<ZipArchive<BufReader<File>>>,
    ) -> io::Result<(Header, Box<dyn Read + 'a>)> {
        let mut reader: Box<dyn Read> = match &self.place {
            Place::Memory(array) => return Ok((Header::of(array), Box::new(array.as_bytes()))),
            Place::Npy(path) => Box::new(BufReader::new(File::open(path)?)),
            Place::Npz(path, position) => {
                Box::new(archive.insert(ZipArchive::new(BufReader::new(File::open(path)?))?).by_index(*position)?)
            }
        };
        let header = Header::read(&mut reader)?;
        if header.is_row_major {
            return Ok((header, reader));
        }
        // In column-major order, each sample is spread over the whole file.
        let whole = header.read_array(reader)?;
        Ok((Header::of(&whole), Box::new(io::Cursor::new(whole.0.bytes().clone()))))
    }

    fn converted(&self, sample: &Tensor) -> Result<Tensor> {
        match sample.dtype() == DType::U8 && self.ty.dtype.is_float() {
            true => Ok(Tensor::from_i64s(self.ty.dtype, sample.shape(), sample.to_i64s())),
            false => feed::converted(sample, &self.ty),
        }
    }
}
