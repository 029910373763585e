// The readings of a point: its coordinates, their sum, and then each generated `observable`.
//
// Twin of src/spaces/points/observables.rs.
// Takes from kernel/lanes.wgsl: stored.
// Takes from Rust: DIM, observable.
// Defines: Point, point, observe.

alias Point = array<f32, DIM>;

// Where generated formulas are evaluated.
var<private> point: Point;

fn is_at(other: Point) -> u32 {
    var same = true;
    for (var axis = 0u; axis < DIM; axis++) { // unrolled
        same &= point[axis] == other[axis];
    }
    return u32(same);
}

fn observe(which: u32) -> u32 {
    if which < DIM {
        return stored(which);
    }
    var sum = 0.0;
    for (var axis = 0u; axis < DIM; axis++) { // unrolled
        point[axis] = bitcast<f32>(stored(axis));
        sum += point[axis];
    }
    if which == DIM {
        return bitcast<u32>(sum);
    }
    return observable(which - DIM - 1u);
}
