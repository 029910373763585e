// A box of sites, numbered along x first. SITES also stands for any place outside the box, whose
// spin plus one is OUTSIDE.
//
// Twin of src/spaces/spins/lattice.rs.
// Takes from Rust: SIDES.
// Defines: SITES, STRIDES, coordinates, neighbours.

const SITES = SIDES[0] * SIDES[1] * SIDES[2];
const STRIDES = array(1u, SIDES[0], SIDES[0] * SIDES[1]);

fn coordinates(site: u32) -> vec3<u32> {
    let row = site / SIDES[0];
    return vec3(site % SIDES[0], row % SIDES[1], row / SIDES[1]);
}

// The sites before and after `site` on an axis, along which it has coordinate `at`.
fn neighbours(site: u32, at: u32, side: u32, stride: u32, wraps: bool) -> vec2<u32> {
    let span = (side - 1u) * stride;
    if wraps && ((side * stride) & (side * stride - 1u)) == 0u {
        // The coordinate is a field of bits, and wraps by itself.
        return vec2(site & ~span) | (vec2(site - stride, site + stride) & vec2(span));
    }
    return vec2(
        select(site - stride, select(SITES, site + span, wraps), at == 0u),
        select(site + stride, select(SITES, site - span, wraps), at == side - 1u),
    );
}
