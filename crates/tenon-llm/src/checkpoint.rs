//! The tensors in a folder's safetensors files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path};
use std::sync::Arc;

use rayon::prelude::*;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use tenon_ir::{Result, bail, ensure, error, f16};

use crate::folder::Folder;

const SINGLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
/// transformers applies the adapter that this file describes.
const ADAPTER: &str = "adapter_config.json";

/// A tensor in a file. It is read each time that it is needed, since pages of a mapping would stay in memory.
#[derive(Debug, Clone)]
pub(crate) struct Stored {
    dtype: Dtype,
    shape: Vec<usize>,
    file: Arc<Path>,
    start: usize,
}

impl Stored {
    pub(crate) fn rows(&self) -> usize {
        self.shape[0]
    }

    /// The elements, of which there are as many as `out` holds.
    pub(crate) fn widen_into(&self, out: &mut [f32]) -> Result<()> {
        const RUN: usize = 1 << 17;
        let read = |(run, out): (usize, &mut [f32])| -> io::Result<()> {
            let (mut file, mut data) = (File::open(&self.file)?, vec![0; out.len() * self.element_bytes()]);
            file.seek(SeekFrom::Start((self.start + run * RUN * self.element_bytes()) as u64))?;
            file.read_exact(&mut data)?;
            match self.dtype {
                Dtype::BF16 => convert(&data, out, |[low, high]| f32::from_le_bytes([0, 0, low, high])),
                Dtype::F16 => convert(&data, out, |bytes| f16::from_le_bytes(bytes).to_f32()),
                _ => convert(&data, out, f32::from_le_bytes),
            }
            Ok(())
        };
        let outcome = out.par_chunks_mut(RUN).enumerate().try_for_each(read);
        outcome.map_err(|cause| error!("cannot read {}: {cause}", self.file.display()))
    }

    pub(crate) fn widened(&self) -> Result<Vec<f32>> {
        let mut out = vec![0.0; self.shape.iter().product()];
        self.widen_into(&mut out).map(|()| out)
    }

    /// One row of a matrix that has it.
    pub(crate) fn row(&self, row: usize) -> Self {
        let start = self.start + row * self.shape[1] * self.element_bytes();
        Self { shape: self.shape[1..].to_vec(), start, ..self.clone() }
    }

    fn element_bytes(&self) -> usize {
        self.dtype.bitsize() / 8
    }
}

fn convert<const N: usize>(data: &[u8], out: &mut [f32], decode: impl Fn([u8; N]) -> f32) {
    out.iter_mut().zip(data.as_chunks().0).for_each(|(out, &bytes)| *out = decode(bytes));
}

/// The tensors that are not yet taken.
pub(crate) struct Checkpoint(BTreeMap<String, Stored>);

impl Checkpoint {
    pub(crate) fn read(folder: &mut Folder) -> Result<Self> {
        if folder.has(ADAPTER) {
            let error = error!("{} describes an adapter, which is not supported", folder.path(ADAPTER).display());
            return Err(error.with_help("merge it into the weights with PEFT's merge_and_unload, and save that model"));
        }
        let mut tensors = BTreeMap::new();
        for shard in shards(folder)? {
            let file: Arc<Path> = folder.path(&shard).into();
            let (header_bytes, header) = SafeTensors::read_metadata(&folder.read(&shard)?).map_err(|cause| {
                error!("{} is cut short or damaged: {cause}", file.display()).with_help("download it again")
            })?;
            for (name, tensor) in header.tensors() {
                let start = size_of::<u64>() + header_bytes + tensor.data_offsets.0;
                let stored = Stored { dtype: tensor.dtype, shape: tensor.shape.clone(), file: file.clone(), start };
                ensure!(tensors.insert(name.clone(), stored).is_none(), "the tensor {name:?} is in two files");
            }
        }
        Ok(Self(tensors))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn take(&mut self, name: &str, shape: &[usize]) -> Result<Stored> {
        let Some(stored) = self.0.remove(name) else { bail!("the weights lack the tensor {name:?}") };
        let is_float = matches!(stored.dtype, Dtype::BF16 | Dtype::F16 | Dtype::F32);
        ensure!(is_float, "the tensor {name:?} is {}, and must be bfloat16, float16 or float32", stored.dtype);
        ensure!(
            stored.shape == shape,
            "the tensor {name:?} is {:?}, and config.json calls for {shape:?}",
            stored.shape
        );
        Ok(stored)
    }

    /// Refuses a tensor that is left, since the model that it belongs to is another one.
    pub(crate) fn finish(self) -> Result<()> {
        // Early releases of transformers saved these, and all compute them anew.
        match self.0.keys().find(|name| !name.ends_with("rotary_emb.inv_freq")) {
            Some(name) => bail!("the weights hold the tensor {name:?}, for which config.json has no place"),
            None => Ok(()),
        }
    }
}

fn shards(folder: &mut Folder) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    if folder.has(SINGLE) {
        return Ok([SINGLE.into()].into());
    }
    if !folder.has(INDEX) {
        let error = error!("there is no {}, and no {INDEX}", folder.path(SINGLE).display());
        return Err(error.with_help("download the weights, or convert others with transformers' save_pretrained"));
    }
    let shards: BTreeSet<String> = folder.json::<Index>(INDEX)?.weight_map.into_values().collect();
    let is_inside = |name: &String| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    match shards.iter().find(|name| !is_inside(name)) {
        Some(name) => bail!("{INDEX} names the file {name:?}, which is outside the model's folder"),
        None => Ok(shards),
    }
}
