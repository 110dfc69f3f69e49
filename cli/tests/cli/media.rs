//! Images and recordings.

use crate::Desk;

fn grey(desk: &Desk, name: &str, width: u32, levels: &[u8]) {
    let image = image::GrayImage::from_raw(width, levels.len() as u32 / width, levels.to_vec());
    image.unwrap().save(desk.path(name)).unwrap();
}

#[test]
fn each_pixel_scaling_is_as_stated() {
    let (float, quantised) = (Desk::with("float32"), Desk::with("int8"));
    for desk in [&float, &quantised] {
        grey(desk, "a.png", 3, &[0, 51, 255, 0, 0, 0]);
        grey(desk, "a.BMP", 3, &[0, 51, 255, 0, 0, 0]);
    }
    for (desk, options, expected) in [
        (&float, "", [0.0, 0.2, 1.0]),
        (&float, "--pixels symmetric", [-1.0, -0.6, 1.0]),
        (&float, "--pixels levels", [0.0, 51.0, 255.0]),
        (&quantised, "", [-63.5, -38.0, 64.0]),
        (&quantised, "--pixels unit", [0.0, 0.0, 1.0]),
        (&quantised, "--pixels bytes", [0.5, 26.0, 0.0]),
    ] {
        let runs = desk.values(&format!("a.png a.BMP {options}"));
        assert_eq!([&runs[0][..3], &runs[1][..3]], [expected; 2], "{options}");
    }
    assert!(float.succeeds("run m.tflite --input a.png").stderr.contains("--pixels unit"));
    float.refuses("a.png --pixels bytes", &["int8 or uint8"]);
}

#[test]
fn an_image_takes_the_inputs_channels_and_on_request_its_size() {
    let desk = Desk::with("colour");
    let levels: Vec<u8> = (0..12).collect();
    image::RgbImage::from_raw(2, 2, levels.clone()).unwrap().save(desk.path("rgb.png")).unwrap();
    assert_eq!(desk.values("rgb.png"), [levels.into_iter().map(f64::from).collect::<Vec<_>>()]);
    grey(&desk, "big.jpg", 16, &[128; 128]);
    desk.refuses("big.jpg", &["[8, 16, 1]", "[1, 2, 2, 3]", "--resize"]);
    assert_eq!(desk.values("big.jpg --resize"), [[128.0; 12]]);
    desk.write("a.png", "not an image").refuses("a.png", &["not a PNG"]);
}

fn record(desk: &Desk, channels: u16, samples: &[i16]) {
    let spec = hound::WavSpec {
        channels,
        sample_rate: 16_000,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut file = hound::WavWriter::create(desk.path("a.wav"), spec).unwrap();
    samples.iter().for_each(|&sample| file.write_sample(sample).unwrap());
    file.finalize().unwrap();
}

#[test]
fn a_recording_is_cut_into_runs() {
    let desk = Desk::with("int16");
    record(&desk, 1, &[1, 2, 3, 4, 5, 6, -32768]);
    assert_eq!(desk.values("a.wav --hop 3"), [[1.0, 2.0, 3.0, 4.0], [4.0, 5.0, 6.0, -32768.0]]);
    assert!(desk.succeeds("run m.tflite --input a.wav").stderr.contains("leaves 3 values over"));
    record(&desk, 2, &[0, 2, 1, 3, 2, 4, 3, 5]);
    assert_eq!(desk.values("a.wav"), [[1.0, 2.0, 3.0, 4.0]]);
    record(&desk, 1, &[1, 2, 3]);
    desk.refuses("a.wav", &["[3, 1]", "[1, 4]"]);
}

#[test]
fn samples_for_a_float_input_run_from_minus_one_to_one() {
    let desk = Desk::with("float32");
    record(&desk, 3, &[-32768, 16384, 0, 8192, 0, 0]);
    assert_eq!(desk.values("a.wav"), [[-1.0, 0.5, 0.0, 0.25, 0.0, 0.0]]);
}
