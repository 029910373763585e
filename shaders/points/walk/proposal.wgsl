// The symmetric proposals of a walk through space, in units of the step length.
//
// Twin of src/spaces/points/walk/proposal.rs.
// Takes from kernel/batch.wgsl: tables.
// Takes from kernel/random.wgsl: word, below, fraction.
// Takes from points/observables.wgsl: Point.
// Takes from points/walk/mod.wgsl: position.
// Takes from Rust: COPIES, DIM, HIT_AND_RUN, IN_BALL, NEIGHBOUR, NORMAL_AXES, SHAPED_AXES,
//     SHAPED_ROWS, SHAPE_AT.
// Defines: Move, draw, couple.

// The proposed point is `keep` times the present one, plus `step`.
struct Move {
    step: Point,
    keep: f32,
    coin: f32,
    // The place on the chord, or the coupling's coin.
    spare: f32,
}

fn draw() -> Move {
    var step = Point();
    if NEIGHBOUR || HIT_AND_RUN {
        step = draw_direction();
    } else {
        step = draw_normals();
    }
    if IN_BALL {
        let factor = exp(log(fraction()) / f32(DIM)) * inverseSqrt(max(inner(step, step), 1e-30));
        for (var axis = 0u; axis < NORMAL_AXES; axis++) { // unrolled
            step[axis] *= factor;
        }
    }
    var drawn = Move(stretch(step), 1.0, fraction(), 0.0);
    if !NEIGHBOUR {
        drawn.spare = fraction();
    }
    return drawn;
}

fn draw_direction() -> Point {
    let direction = below(2u * DIM);
    let sign = select(-1.0, 1.0, (direction & 1u) == 1u);
    var step: Point;
    for (var axis = 0u; axis < DIM; axis++) { // unrolled
        step[axis] = select(0.0, sign, direction >> 1u == axis);
    }
    return step;
}

// Box and Muller's method, with the angle in [−π, π), where a GPU's sine is accurate.
fn draw_normals() -> Point {
    var normals = Point();
    var other = 0.0;
    for (var axis = 0u; axis < NORMAL_AXES; axis++) { // unrolled
        normals[axis] = other;
        if axis % 2u == 0u {
            let radius = -sqrt(max(-2.0 * log(fraction()), 0.0));
            let angle = (f32(word() >> 8u) / 16777216.0 - 0.5) * 6.283185307179586;
            normals[axis] = radius * cos(angle);
            other = radius * sin(angle);
        }
    }
    return normals;
}

fn shape_entry(row: u32, column: u32) -> f32 {
    return bitcast<f32>(tables[SHAPE_AT + row * DIM + column]);
}

// The part of a row of the shape before its diagonal, times a vector.
fn before_diagonal(row: u32, vector: Point) -> f32 {
    var sum = 0.0;
    for (var column = 0u; column < SHAPED_AXES; column++) { // unrolled
        sum += select(0.0, shape_entry(row, column) * vector[column], column < row);
    }
    return sum;
}

// Multiplies by the shape.
fn stretch(vector: Point) -> Point {
    var product = vector;
    for (var row = 0u; row < SHAPED_ROWS; row++) { // unrolled
        product[row] = before_diagonal(row, vector) + shape_entry(row, row) * vector[row];
    }
    return product;
}

// Divides by the shape.
fn unstretch(vector: Point) -> Point {
    var quotient = vector;
    for (var row = 0u; row < SHAPED_ROWS; row++) { // unrolled
        quotient[row] = (vector[row] - before_diagonal(row, quotient)) / shape_entry(row, row);
    }
    return quotient;
}

fn inner(ours: Point, theirs: Point) -> f32 {
    var sum = 0.0;
    for (var axis = 0u; axis < DIM; axis++) { // unrolled
        sum += ours[axis] * theirs[axis];
    }
    return sum;
}

// The reflection-maximal coupling. The second copy proposes the first's point as often as any
// coupling can, and otherwise takes the mirror-image step.
fn couple(drawn: Move) -> Move {
    if NEIGHBOUR || HIT_AND_RUN {
        return drawn;
    }
    let first = position(0u);
    var apart = position(COPIES - 1u);
    for (var axis = 0u; axis < NORMAL_AXES; axis++) { // unrolled
        apart[axis] = first[axis] - apart[axis];
    }
    let gap = unstretch(apart);
    let noise = unstretch(drawn.step);
    let distance = inner(gap, gap);
    let toward = inner(gap, noise);
    let allowed = select(-2.0 * log(drawn.spare), 1.0 - inner(noise, noise), IN_BALL);
    let joined = 2.0 * toward + distance <= allowed || distance == 0.0;
    let mirror = 2.0 * toward / max(distance, 1e-30);
    // FXC cannot assign by a run-time index to an array inside a struct.
    var step = drawn.step;
    for (var axis = 0u; axis < NORMAL_AXES; axis++) { // unrolled
        step[axis] = select(step[axis] - mirror * apart[axis], first[axis] + step[axis], joined);
    }
    return Move(step, f32(!joined), drawn.coin, drawn.spare);
}
