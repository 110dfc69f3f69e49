//! `goldcrest compare`.

use crate::Desk;

/// The tensors of ABS, NEG and FLOOR.
fn saved() -> Desk {
    let desk = Desk::with("three_layers");
    let tensors = [[-1.5f32, 2.0, 0.25], [1.5, 2.0, 0.25], [-1.5, -2.0, -0.25], [-2.0, -2.0, -1.0]];
    for (index, values) in tensors.iter().enumerate() {
        desk.array(&format!("tensor_{index}.npy"), "<f4", "3,", values);
    }
    desk
}

#[test]
fn the_first_layer_that_differs_is_named() {
    let desk = saved();
    assert!(desk.succeeds("compare m.tflite .").stdout.contains("No layer differs, in 3 tensors"));
    desk.array("tensor_2.npy", "<f4", "3,", &[-1.5f32, -2.5, -0.25]);
    desk.array("tensor_3.npy", "<f4", "3,", &[-2f32, -3.0, -1.0]);
    desk.fails("compare m.tflite .", &["operator 1 (NEG)", "element [1] is -2.0 here and -2.5"]);
    desk.fails("compare m.tflite . --atol 0.5", &["operator 2 (FLOOR)"]);
    desk.array("tensor_1.npy", "<f4", "3,", &[f32::NAN; 3]);
    desk.fails("compare m.tflite . --atol 9", &["operator 0 (ABS)"]);
}

#[test]
fn tensors_that_cannot_be_compared_are_not_a_pass() {
    let desk = saved();
    std::fs::create_dir(desk.path("empty")).unwrap();
    desk.fails("compare m.tflite empty --input tensor_0.npy", &["holds no tensor_"]);
    desk.array("tensor_1.npy", "<f4", "2,", &[0f32; 2]);
    desk.fails("compare m.tflite .", &["tensor_1.npy", "[2]", "[3]"]);
}
