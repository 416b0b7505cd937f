//! Images as inputs, and preprocessing inside the model.

use std::fs;

use image::codecs::png::PngEncoder;
use image::{GrayImage, ImageEncoder, Rgb, RgbImage, RgbaImage};

use crate::onnx::Onnx;
use crate::sandbox::Sandbox;

/// What a model with an input of this shape is given.
fn seen(sandbox: &Sandbox, shape: &str, flags: &str) -> Vec<f32> {
    sandbox.write("m.textproto", Onnx::default().input("x", shape).node("y", "Relu", &["x"], &[]).giving(&["y"]));
    sandbox.tenon(&format!("run m.textproto {flags} -o y.npy")).exits(0);
    sandbox.load("y.npy").remove(0).1
}

#[test]
fn grey_and_transparent_images_become_the_channels_that_the_model_takes() {
    let sandbox = Sandbox::new();
    RgbaImage::from_raw(2, 1, vec![10, 20, 30, 255, 200, 100, 0, 7]).unwrap().save(sandbox.path("rgba.PNG")).unwrap();
    GrayImage::from_raw(2, 1, vec![5, 250]).unwrap().save(sandbox.path("grey.png")).unwrap();
    let two_rows = |row: &[f32]| [row, row].concat();
    assert_eq!(seen(&sandbox, "1,2,2,3", "--inputs rgba.PNG"), two_rows(&[10., 20., 30., 200., 100., 0.]));
    assert_eq!(seen(&sandbox, "1,3,h,w", "--inputs rgba.PNG"), [10., 200., 20., 100., 30., 0.]);
    assert_eq!(seen(&sandbox, "1,3,h,w", "--inputs grey.png"), [5., 250., 5., 250., 5., 250.]);
    // As Pillow's convert("L") gives.
    assert_eq!(seen(&sandbox, "1,1,h,w", "--inputs rgba.PNG"), [18., 119.]);
}

#[test]
fn an_image_is_turned_as_its_exif_data_says() {
    let sandbox = Sandbox::new();
    let mut encoder = PngEncoder::new(fs::File::create(sandbox.path("turned.png")).unwrap());
    // One entry: the orientation is 6, a quarter turn clockwise.
    encoder.set_exif_metadata(b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0".to_vec()).unwrap();
    encoder.write_image(&[1, 2, 3, 4], 2, 2, image::ExtendedColorType::L8).unwrap();
    assert_eq!(seen(&sandbox, "1,1,2,2", "--inputs turned.png"), [3., 1., 4., 2.]);
}

#[test]
fn an_image_is_stretched_cropped_or_letterboxed() {
    let sandbox = Sandbox::new();
    GrayImage::from_fn(6, 2, |x, _| [[0, 0, 200, 200, 40, 40][x as usize]].into()).save(sandbox.path("p.png")).unwrap();
    let fitted = |shape, resize| seen(&sandbox, shape, &format!("--inputs p.png --resize {resize}"));
    assert_eq!(fitted("1,1,2,2", "crop"), [200.; 4]);
    assert_eq!(fitted("1,1,6,6", "stretch"), [0., 0., 200., 200., 40., 40.].repeat(6));
    assert_eq!(
        fitted("1,1,6,6", "letterbox"),
        [&[114.; 12][..], &[0., 0., 200., 200., 40., 40.].repeat(2), &[114.; 12]].concat()
    );
}

#[test]
fn a_folder_gives_one_call_for_each_image_and_a_warning_for_the_rest() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("photos/more")).unwrap();
    fs::copy(sandbox.path("triangle.png"), sandbox.path("photos/more/b.png")).unwrap();
    RgbImage::from_pixel(50, 40, Rgb([9, 9, 9])).save(sandbox.path("photos/a.jpg")).unwrap();
    sandbox.write("photos/._a.jpg", "not an image");
    let ran = sandbox.tenon("run shapes.onnx --std 255 --inputs photos -o y.npy").exits(0);
    assert!(ran.stderr.contains("._a.jpg is skipped"), "{}", ran.stderr);
    let (shape, scores) = sandbox.load("y.npy").remove(0);
    assert!(shape == [2, 4] && scores[6] > 0.9, "{scores:?}");
    sandbox.refuses("run shapes.onnx --inputs photos/._a.jpg -o z.npy", &["cannot read the image"]);
}

/// The convolution sums three pixels of a row, and its padding must stay a zero of the normalised image.
#[test]
fn preprocessing_is_exact_at_a_padded_border() {
    let sandbox = Sandbox::new();
    let model = Onnx::default().input("x", "1,3,1,2").weights(
        "w",
        &[1, 3, 1, 3],
        &[1., 1., 1., 10., 10., 10., 100., 100., 100.],
    );
    sandbox.write("m.textproto", model.node("y", "Conv", &["x", "w"], &[("pads", &[0, 1, 0, 1])]).giving(&["y"]));
    RgbImage::from_raw(2, 1, vec![38, 24, 12, 46, 28, 14]).unwrap().save(sandbox.path("p.png")).unwrap();
    // Swapped and normalised, the pixels are (1, 1, 1) and (2, 2, 2).
    for interface in ["", "--io-layout x=channels-last --input-type uint8"] {
        sandbox
            .tenon(&format!("compile m.textproto --swap-rb --mean 10,20,30 --std [2,4,8] {interface} -o m.tflite"))
            .exits(0);
        sandbox.tenon("run m.tflite --inputs p.png -o y.npy").exits(0);
        assert_eq!(sandbox.load("y.npy")[0].1, [333., 333.]);
    }
    sandbox.refuses("compile m.textproto --mean 1,2 -o n.tflite", &["--mean is for 2 channels, and there are 3"]);
    sandbox.refuses("compile m.textproto --std 0 -o n.tflite", &["cannot be 0"]);
    sandbox.refuses("compile m.textproto --mean z=1 -o n.tflite", &["\"z\""]);
}

#[test]
fn a_jpeg_that_is_cut_short_is_refused() {
    let sandbox = Sandbox::new();
    let noise = RgbImage::from_fn(64, 64, |x, y| Rgb([x * y, x * 7, y * y].map(|value| value as u8)));
    noise.save(sandbox.path("whole.jpg")).unwrap();
    let whole = sandbox.read("whole.jpg");
    // Phones append a video to the image.
    sandbox.write("motion.jpg", [&whole, &b"\xff\xda video"[..]].concat());
    assert_eq!(seen(&sandbox, "1,3,h,w", "--inputs motion.jpg"), seen(&sandbox, "1,3,h,w", "--inputs whole.jpg"));
    sandbox.write("cut.jpg", &whole[..whole.len() * 3 / 4]);
    let arguments = "compile shapes.onnx --quantize int8 --calibration cut.jpg -o m.tflite";
    sandbox.refuses(arguments, &["cut.jpg", "ends before the image does"]);
}
