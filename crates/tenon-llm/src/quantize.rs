//! Gives a decoder's matrices the form that they are written in.

use rayon::prelude::*;
use tenon_import::unknown_name;
use tenon_ir::{DType, Node, Op, Origin, Result, Tensor, Values, ensure, f16};
use tenon_quantize::blocks::{Bits, InputMoments, InputScales, Packed, layers_to_widen};
use tenon_quantize::{Exception, LayerLoss, Progress, Report};

use crate::LanguageModel;
use crate::decoder::Decoder;
use crate::linear::{Form, Linear};

/// The sequences that are sampled for 4 bits, and their length. A batch shares each pass over the weights.
const SAMPLES: [usize; 2] = [64, 64];

/// What the weights become.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Float32,
    Float16,
    Integer(Bits, InputScales),
}

impl LanguageModel {
    /// The decoder at `precision`, but for the layers that `keep_float` names.
    pub fn at_precision(&self, precision: Precision, keep_float: &[String], progress: Progress) -> Result<Decoder> {
        let names = || self.decoder.linears().into_iter().flat_map(|linear| linear.origin.names());
        if let Some(unknown) = keep_float.iter().find(|kept| names().all(|name| name != *kept)) {
            return Err(unknown_name("layer", unknown, names()).context("--keep-float"));
        }
        let mut decoder = self.converted(precision, progress)?;
        for linear in decoder.linears_mut() {
            if linear.origin.names().any(|name| keep_float.iter().any(|kept| kept == name)) {
                linear.form = Form::Float(linear.widened()?);
            }
        }
        Ok(decoder)
    }

    /// The embedding and the head keep 8 bits, since their errors reach the logits whole.
    fn converted(&self, precision: Precision, progress: Progress) -> Result<Decoder> {
        let source = &self.decoder;
        let (bits, scales) = match precision {
            Precision::Float32 => return source.with_forms(progress, |linear| linear.widened().map(Form::Float)),
            Precision::Float16 => {
                return source.with_forms(progress, |linear| halved(&linear.widened()?).map(Form::Float));
            }
            Precision::Integer(bits, scales) => (bits, scales),
        };
        if bits == Bits::Eight {
            // Outliers show in any text.
            let (decoder, stream) = source.calibrated(self.passage_tensor(), bits, scales, progress)?;
            _ = self.passage_stream.set(stream);
            return Ok(decoder);
        }
        let writer = source.with_forms(progress, |linear| pack(linear, Bits::Eight, InputScales::ByBlock, None))?;
        let tokens = writer.sample(SAMPLES, self.text.opening(), progress)?;
        Ok(source.calibrated(tokens, bits, scales, progress)?.0)
    }
}

impl Decoder {
    fn with_forms(&self, progress: Progress, form: impl Fn(&Linear) -> Result<Form>) -> Result<Self> {
        let mut decoder = self.clone();
        let count = self.linears().len();
        for (done, linear) in decoder.linears_mut().into_iter().enumerate() {
            linear.form = form(linear).map_err(|error| linear.origin.blame(error))?;
            progress("reading weights", done + 1, count)?;
        }
        Ok(decoder)
    }

    /// Also gives the float residual stream that the tokens end with.
    fn calibrated(
        &self,
        tokens: Tensor,
        bits: Bits,
        scales: InputScales,
        progress: Progress,
    ) -> Result<(Self, Tensor)> {
        let mut decoder = self.clone();
        let mut linears = decoder.linears_mut();
        // What 8 bits need to know, for the matrices that turn out to need them.
        let mut outlines = vec![None; linears.len()];
        let observer = &mut |origin: &Origin, inputs: &Tensor| {
            let Some(position) = linears.iter().position(|linear| linear.origin == *origin) else { return Ok(()) };
            let linear = &mut linears[position];
            let bits = if *origin == self.head().origin { Bits::Eight } else { bits };
            let mut moments = InputMoments::new(linear.width(), bits);
            moments.add(&inputs.values());
            linear.form = pack(linear, bits, scales, Some(&moments))?;
            outlines[position] = Some(moments.without_products());
            Ok(())
        };
        let stream = self.observe(tokens, observer, progress)?;

        for linear in linears.iter_mut().filter(|linear| linear.packed().is_none()) {
            linear.form = pack(linear, Bits::Eight, scales, None)?;
        }
        for position in layers_to_widen(linears.iter().filter_map(|linear| linear.packed())) {
            linears[position].form = pack(linears[position], Bits::Eight, scales, outlines[position].as_ref())?;
        }
        Ok((decoder, stream))
    }

    /// What rounding to `asked` bits cost each matrix, and which have more.
    pub fn report(&self, asked: Bits) -> Report {
        let (mut layers, mut exceptions) = (Vec::new(), Vec::new());
        for linear in self.linears() {
            let (op, origin) = (Op::FULLY_CONNECTED, linear.origin.clone());
            let node = Node { op, inputs: Values::new(), outputs: Values::new(), origin };
            let Some(packed) = linear.packed() else {
                exceptions.push(Exception::new(&node, DType::F32, "--keep-float names it"));
                continue;
            };
            layers.push(LayerLoss::new(&node, packed.noise));
            if packed.bits() != asked {
                exceptions.push(Exception::new(&node, DType::I8, self.reason_for_8_bits(linear)));
            }
        }
        Report::new(layers, exceptions)
    }

    fn reason_for_8_bits(&self, linear: &Linear) -> &'static str {
        if [&self.embedding.origin, &self.head().origin].contains(&&linear.origin) {
            "its errors reach the logits whole"
        } else if Packed::has_blocks(linear.width()) {
            "4 bits cost it far more than the other layers"
        } else {
            "its rows are not whole blocks"
        }
    }
}

fn pack(linear: &Linear, bits: Bits, scales: InputScales, inputs: Option<&InputMoments>) -> Result<Form> {
    Packed::new(&linear.widened()?, bits, scales, inputs).map(Form::Packed).map_err(|error| linear.origin.blame(error))
}

fn halved(weights: &Tensor) -> Result<Tensor> {
    let halves: Vec<f16> = weights.values::<f32>().par_iter().map(|&weight| f16::from_f32(weight)).collect();
    ensure!(halves.iter().all(|half| half.is_finite()), "a weight is too large for float16");
    Tensor::try_new(weights.shape(), halves)
}
