// A convex body: a box, a ball and facets, any of which may be absent.
//
// Twin of src/spaces/points/walk/walls.rs.
// Takes from kernel/batch.wgsl: tables.
// Takes from points/observables.wgsl: Point.
// Takes from Rust: BALL_AXES, BALL_CENTRE, BALL_REACH, BALL_SQUARED_RADIUS, BOX_AXES, BOX_HIGH,
//     BOX_LOW, DIM, FACETS, FACETS_AT, FAR.
// Defines: is_inside, chord.

// A facet's normal times a vector.
fn along_normal(facet: u32, vector: Point) -> f32 {
    var sum = 0.0;
    for (var axis = 0u; axis < DIM; axis++) { // unrolled
        sum += bitcast<f32>(tables[FACETS_AT + facet * (DIM + 1u) + axis]) * vector[axis];
    }
    return sum;
}

fn facet_offset(facet: u32) -> f32 {
    return bitcast<f32>(tables[FACETS_AT + facet * (DIM + 1u) + DIM]);
}

fn is_inside(at: Point) -> bool {
    var inside = true;
    for (var axis = 0u; axis < BOX_AXES; axis++) { // unrolled
        inside &= (at[axis] >= BOX_LOW[axis]) & (at[axis] <= BOX_HIGH[axis]);
    }
    var squares = 0.0;
    for (var axis = 0u; axis < BALL_AXES; axis++) { // unrolled
        let gap = max(abs(at[axis] - BALL_CENTRE[axis]) - BALL_REACH, 0.0);
        squares += gap * gap;
    }
    inside &= squares <= BALL_SQUARED_RADIUS;
    for (var facet = 0u; facet < FACETS; facet++) {
        inside &= along_normal(facet, at) <= facet_offset(facet);
    }
    return inside;
}

// Shortens a chord to where t times `rate` is at most `room`.
fn cut(span: vec2<f32>, room: f32, rate: f32) -> vec2<f32> {
    let reach = max(room, 0.0) / max(abs(rate), 1e-20);
    return vec2(max(span.x, select(-FAR, -reach, rate < 0.0)), min(span.y, select(FAR, reach, rate > 0.0)));
}

// The least and the greatest t with `at` + t `direction` inside.
fn chord(at: Point, direction: Point) -> vec2<f32> {
    var span = vec2(-FAR, FAR);
    for (var axis = 0u; axis < BOX_AXES; axis++) { // unrolled
        span = cut(span, BOX_HIGH[axis] - at[axis], direction[axis]);
        span = cut(span, at[axis] - BOX_LOW[axis], -direction[axis]);
    }
    for (var facet = 0u; facet < FACETS; facet++) {
        span = cut(span, facet_offset(facet) - along_normal(facet, at), along_normal(facet, direction));
    }
    if BALL_AXES > 0u {
        var speed = 0.0;
        var outward = 0.0;
        var room = BALL_SQUARED_RADIUS;
        for (var axis = 0u; axis < BALL_AXES; axis++) { // unrolled
            let offset = at[axis] - BALL_CENTRE[axis];
            speed += direction[axis] * direction[axis];
            outward += direction[axis] * offset;
            room -= offset * offset;
        }
        let root = sqrt(outward * outward + speed * max(room, 0.0));
        span = vec2(max(span.x, (-outward - root) / speed), min(span.y, (root - outward) / speed));
    }
    return span;
}
