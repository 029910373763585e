// The acceptance rule in floats, for kernels that cannot tabulate it.
//
// Twin of the acceptance step of the kernels that add it by `ShaderText::acceptance`.
// Takes from Rust: ACCEPTANCE_OFFSET, acceptance.
// Defines: accepts.

// The input of the generated `acceptance`.
var<private> log_ratio: f32;

fn accepts(rise: f32, coin: f32) -> bool {
    log_ratio = rise;
    return coin <= acceptance() + ACCEPTANCE_OFFSET;
}
