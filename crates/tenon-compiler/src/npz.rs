//! NumPy's `.npy` and `.npz` files.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use npyz::{Endianness, NpyHeader, Order, WriterBuilder};
use tenon_ir::{DType, Op, Tensor, Type, error};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::format::extension;
use crate::output::Staged;
use crate::{Array, DataType, Result};

/// The arrays of an `.npz` file with their names, or the one array of an `.npy` file under the file's stem.
///
/// `float64` is narrowed to `float32`.
pub fn load_arrays(path: impl AsRef<Path>) -> Result<Vec<(String, Array)>> {
    let path = path.as_ref();
    let file = File::open(path).map_err(|cause| error!("cannot read {}: {cause}", path.display()))?;
    let arrays = match extension(path).as_str() {
        "npy" => {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            read_npy(BufReader::new(file)).map(|array| vec![(name, array)])
        }
        _ => read_npz(BufReader::new(file)),
    };
    Ok(arrays.map_err(|cause| unreadable(path, &cause))?)
}

pub(crate) fn unreadable(path: &Path, cause: &io::Error) -> tenon_ir::Error {
    let error = error!("cannot read {} as NumPy arrays: {cause}", path.display());
    error.with_help("save them with numpy.savez(path, name=array), or one with numpy.save")
}

/// The name of the array in an archive's entry.
pub(crate) fn array_name(entry: &str) -> &str {
    entry.strip_suffix(".npy").unwrap_or(entry)
}

/// Writes an `.npz` file, or an `.npy` file of one array. An earlier file stays whole until the new one is.
pub fn save_arrays(path: impl AsRef<Path>, arrays: &[(String, Array)]) -> Result<()> {
    let path = path.as_ref();
    let mut file = Staged::create(path)?;
    let written = match (extension(path).as_str(), arrays) {
        ("npy", [(_, array)]) => write_npy(&mut file, array),
        ("npy", _) => Err(io::Error::other(format!("it holds one array, not {}; name it .npz", arrays.len()))),
        _ => write_npz(&mut file, arrays),
    };
    written.map_err(|cause| error!("cannot write {}: {cause}", path.display()))?;
    Ok(file.commit()?)
}

fn read_npz(file: impl Read + Seek) -> io::Result<Vec<(String, Array)>> {
    let mut archive = ZipArchive::new(file)?;
    let count = archive.len();
    let read_entry = |position| {
        let entry = archive.by_index(position)?;
        let name = array_name(&entry.name()?).to_owned();
        let array = read_npy(entry).map_err(|cause| io::Error::other(format!("{name:?}: {cause}")))?;
        Ok((name, array))
    };
    (0..count).map(read_entry).collect()
}

fn read_npy(mut file: impl Read) -> io::Result<Array> {
    Header::read(&mut file)?.read_array(file)
}

/// What an `.npy` stream says of the elements that follow.
pub(crate) struct Header {
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) is_row_major: bool,
    is_double: bool,
    is_big_endian: bool,
}

impl Header {
    /// Of an array's own bytes.
    pub(crate) fn of(array: &Array) -> Self {
        let (dtype, shape) = (array.0.dtype(), array.shape().to_vec());
        Self { dtype, shape, is_row_major: true, is_double: false, is_big_endian: false }
    }

    pub(crate) fn read(file: &mut impl Read) -> io::Result<Self> {
        let header = NpyHeader::from_reader(file)?;
        let unsupported = || io::Error::other(format!("no model takes the type {}", header.dtype().descr()));
        let npyz::DType::Plain(stored) = header.dtype() else { return Err(unsupported()) };
        let code = format!("{}{}", stored.type_char().to_str(), stored.size_field());
        let is_double = code == "f8";
        let dtype = DataType::ALL.iter().map(|data_type| data_type.dtype()).find(|&dtype| type_code(dtype) == code);
        Ok(Self {
            dtype: dtype.or(is_double.then_some(DType::F32)).ok_or_else(unsupported)?,
            shape: header.shape().iter().map(|&size| size as usize).collect(),
            is_row_major: header.order() == Order::C,
            is_double,
            is_big_endian: stored.endianness() == Endianness::Big,
        })
    }

    /// All the elements.
    pub(crate) fn read_array(&self, mut file: impl Read) -> io::Result<Array> {
        if self.is_row_major {
            return self.read_elements(&mut file, &self.shape).map(Array);
        }
        let reversed = self.read_elements(&mut file, &self.shape.iter().rev().copied().collect::<Vec<_>>())?;
        let reverse_axes = Op::Transpose((0..self.shape.len()).rev().collect());
        let ty = Type::new(self.dtype, self.shape.as_slice());
        Ok(Array(tenon_eval::evaluate(&reverse_axes, &[&reversed], &[ty]).map_err(io::Error::other)?.remove(0)))
    }

    /// The next elements, as many as fill `shape`.
    pub(crate) fn read_elements(&self, file: &mut impl Read, shape: &[usize]) -> io::Result<Tensor> {
        Type::new(self.dtype, shape).check().map_err(io::Error::other)?;
        let width = if self.is_double { size_of::<f64>() } else { self.dtype.size() };
        let mut bytes = Vec::new();
        file.take((shape.iter().product::<usize>() * width) as u64).read_to_end(&mut bytes)?;
        if self.is_big_endian {
            bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
        }
        if self.is_double {
            let narrowed =
                bytes.as_chunks().0.iter().flat_map(|&double| (f64::from_le_bytes(double) as f32).to_le_bytes());
            bytes = narrowed.collect();
        }
        Tensor::from_bytes(self.dtype, shape, bytes.into()).map_err(io::Error::other)
    }
}

fn write_npz(file: impl Write, arrays: &[(String, Array)]) -> io::Result<()> {
    let mut archive = ZipWriter::new_stream(file);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (position, (name, array)) in arrays.iter().enumerate() {
        // A model may list one output twice, and an archive holds each name once.
        if !arrays[..position].iter().any(|(earlier, same)| earlier == name && same == array) {
            archive.start_file(format!("{name}.npy"), options)?;
            write_npy(&mut archive, array)?;
        }
    }
    archive.finish()?;
    Ok(())
}

fn write_npy(file: impl Write, array: &Array) -> io::Result<()> {
    let stored = format!("<{}", type_code(array.0.dtype())).parse().map_err(io::Error::other)?;
    let shape: Vec<u64> = array.shape().iter().map(|&size| size as u64).collect();
    let header = npyz::WriteOptions::new_header_only().dtype(npyz::DType::Plain(stored)).shape(&shape);
    header.writer(file).write_header_only()?.write_all(array.as_bytes())
}

/// NumPy's letter for the kind of number, and its size.
fn type_code(dtype: DType) -> String {
    format!("{}{}", &dtype.numpy_name()[..1], dtype.size())
}
