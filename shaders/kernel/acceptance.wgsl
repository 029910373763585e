// The acceptance rule in floats, for kernels that cannot tabulate it.

// The input of the generated `acceptance`.
var<private> log_ratio: f32;

fn accepts(rise: f32, coin: f32) -> bool {
    log_ratio = rise;
    return coin <= acceptance() + ACCEPTANCE_OFFSET;
}
