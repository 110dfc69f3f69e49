//! .npy files and raw bytes.

use crate::{Desk, ONE_TO_SIX};

#[test]
fn a_case_gives_its_stored_outputs_with_their_axis_of_runs() {
    let desk = Desk::with("models/digits");
    desk.succeeds("run m.tflite --input input_0.npy --out carried");
    assert_eq!(desk.read_array("carried/output_0.npy"), desk.read_array("output_0.npy"));
    desk.succeeds("run m.tflite --input input_0.npy --reset --out reset");
    assert_eq!(desk.read_array("reset/output_0.npy").2, desk.read_array("after_reset.npy").2);
}

#[test]
fn the_axis_of_runs_is_written_only_if_it_was_read() {
    let desk = Desk::with("float32");
    for (shape, written) in
        [("1,2,3", &[1, 2, 3][..]), ("2,3", &[1, 2, 3]), ("1,1,2,3", &[1, 1, 2, 3])]
    {
        desk.array("a.npy", "<f8", shape, &ONE_TO_SIX)
            .succeeds("run m.tflite --input a.npy --out o");
        assert_eq!(desk.read_array("o/output_0.npy").1, written);
    }
    desk.succeeds("run m.tflite --input a.npy --input a.npy --out o");
    assert_eq!(desk.read_array("o/output_0.npy").1, [2, 1, 2, 3]);
}

#[test]
fn type_byte_order_and_memory_order_make_no_difference() {
    let desk = Desk::with("float32");
    desk.array("double.npy", "<f8", "1,2,3", &ONE_TO_SIX);
    desk.array("big.npy", ">i2", "1,2,3", &[1i16, 2, 3, 4, 5, 6].map(i16::swap_bytes));
    desk.array("fortran.npy", "<f4 F", "1,2,3", &[1f32, 4.0, 2.0, 5.0, 3.0, 6.0]);
    desk.array("half.npy", "<f2", "1,2,3", &ONE_TO_SIX.map(goldcrest::f16::from_f64));
    desk.write("raw.bin", bytemuck::bytes_of(&ONE_TO_SIX.map(|x| x as f32)));
    assert_eq!(desk.values("double.npy big.npy fortran.npy half.npy raw.bin"), [ONE_TO_SIX; 5]);
}

#[test]
fn floats_are_quantised_and_integers_are_stored_values() {
    let desk = Desk::with("int8");
    desk.array("real.npy", "<f4", "2,3", &[0.25f32, -0.25, 0.2, 1.0, 1e9, -1e9]);
    assert_eq!(desk.values("real.npy"), [[0.5, -0.5, 0.0, 1.0, 64.0, -63.5]]);
    assert!(desk.succeeds("run m.tflite --input real.npy").stderr.contains("clamped 2 values"));
    desk.array("own.npy", "|i1", "2,3", &[1i8, 3, 5, 7, 9, 11]);
    desk.array("wide.npy", "<i8", "2,3", &[1i64, 3, 5, 7, 9, 11]);
    assert_eq!(desk.values("own.npy wide.npy"), [ONE_TO_SIX; 2]);
    assert_eq!(desk.values("own.npy --values real"), [[1.0, 3.0, 5.0, 7.0, 9.0, 11.0]]);
    desk.array("a.npy", "|u1", "2,3", &[0u8, 0, 200, 0, 0, 0])
        .refuses("a.npy", &["element 2", "200"]);
    desk.array("a.npy", "<f4", "2,3", &[f32::NAN; 6]).refuses("a.npy", &["NaN"]);
}

#[test]
fn bfloat16_is_read_and_written_as_its_bits() {
    let desk = Desk::with("bfloat16");
    desk.array("bits.npy", "<u2", "2,", &[0x3f80u16, 0xc000]).array(
        "real.npy",
        "<f4",
        "2,",
        &[1f32, -2.0],
    );
    assert_eq!(desk.values("bits.npy real.npy"), [[1.0, -2.0]; 2]);
    desk.succeeds("run m.tflite --input real.npy --out o");
    assert_eq!(desk.read_array("o/output_0.npy"), desk.read_array("bits.npy"));
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let desk = Desk::with("float32");
    desk.array("a.npy", "<f8", "3,2", &ONE_TO_SIX)
        .refuses("a.npy", &["a.npy", "[3, 2]", "[1, 2, 3]"]);
    desk.array("a.npy", "<f8", "2,2,3", &ONE_TO_SIX).refuses("a.npy", &["cut short"]);
    desk.array("a.npy", "<f8", "0,2,3", &[0u8; 0]).refuses("a.npy", &["no runs"]);
    desk.array("a.npy", "<c8", "2,3", &ONE_TO_SIX).refuses("a.npy", &["complex64"]);
    desk.array("a.npy", "<U2", "2,3", &ONE_TO_SIX).refuses("a.npy", &["<U2"]);
    desk.write("a.npy", "1,2,3").refuses("a.npy", &["not a .npy file"]);
    desk.write("a.bin", [0; 25]).refuses("a.bin", &["25 bytes", "24"]);
    desk.write("a.mp3", [0; 24]).refuses("a.mp3", &["format is unknown"]);
    desk.refuses("absent.npy", &["absent.npy"]);
}

#[test]
fn several_inputs_must_agree() {
    let desk = Desk::with("runtime/tests/models/gather");
    desk.refuses("input_0.npy", &["2 inputs", "1 file", "int32 [3]"]);
    desk.array("a.npy", "<i4", "99,3", &[0i32; 297])
        .refuses("input_0.npy a.npy", &["a.npy holds 99"]);
    desk.array("a.npy", "<f8", "3,", &[0.0, 1.5, 0.0])
        .refuses("input_0.npy a.npy", &["1.5 is not a whole"]);
    desk.array("a.npy", "<i4", "3,", &[0i32, 77, 0])
        .refuses("input_0.npy a.npy --out o", &["GATHER", "77"]);
    assert!(!desk.path("o/output_0.npy").exists());
}
