//! From a file to pixels.

use std::io::{self, Cursor};
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};

/// The image as it is shown: turned as its EXIF data says.
pub(super) fn decode(path: &Path) -> ImageResult<DynamicImage> {
    let file = std::fs::read(path)?;
    let reader = ImageReader::new(Cursor::new(&file)).with_guessed_format()?;
    // The decoder fills the missing part of such a file with grey.
    if reader.format() == Some(ImageFormat::Jpeg) && is_cut_short(&file) {
        return Err(io::Error::other("the file ends before the image does").into());
    }
    let mut decoder = reader.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// Whether a JPEG file lacks the marker that ends its image. Segments are skipped, since they may hold a thumbnail.
fn is_cut_short(mut rest: &[u8]) -> bool {
    loop {
        rest = match rest {
            [0xff, 0xd9, ..] => return false,
            // These markers have a length. The others are restarts, padding, or a byte of the data.
            [0xff, 0xc0..=0xcf | 0xda..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, after @ ..] => after,
            [] => return true,
        };
    }
}
