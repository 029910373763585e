// Random-scan updates of a lattice, a bit a spin. Three running totals follow the spins.
//
// Twin of src/spaces/spins/random_scan/mod.rs.
// Takes from kernel/batch.wgsl: tables.
// Takes from kernel/random.wgsl: below, uniform31.
// Takes from kernel/lanes.wgsl: stored, put, derived_at.
// Takes from kernel/memory_*.wgsl: IN_STORAGE, load, store.
// Takes from spins/lattice.wgsl: SITES, STRIDES, coordinates, neighbours.
// Takes from spins/pattern.wgsl: pattern_bit.
// Takes from spins/readout.wgsl: Totals, read_totals.
// Takes from Rust: COPIES, DIM, FLIPS_ABOVE, HAS_PATTERN, LEVELS, LEVELS_AT, LEVEL_SITUATIONS,
//     OUTSIDE, SIDES, STATE_WORDS, WRAPS.
// Defines: begin, end, Move, move_at, draw, apply, observe.

// Each copy's + spins, broken bonds and sites off the pattern.
var<private> running: array<vec3<u32>, COPIES>;

// Read from the tables once for a dispatch. An array may not be empty, so this has a spare entry.
var<private> level_thresholds: array<u32, LEVELS + 1u>;

fn begin(copy: u32) {
    for (var level = 0u; level < LEVELS; level++) { // unrolled
        level_thresholds[level] = tables[LEVELS_AT + level];
    }
    let at = derived_at(copy);
    running[copy] = vec3(stored(at), stored(at + 1u), stored(at + 2u));
}

fn end(copy: u32) {
    let at = derived_at(copy);
    put(at, running[copy].x);
    put(at + 1u, running[copy].y);
    put(at + 2u, running[copy].z);
}

struct Move {
    site: u32,
    coin: u32,
}

fn move_at(site: u32, coin: u32) -> Move {
    return Move(site, coin);
}

// The move holds the situations in which its coin flips the site, so no look-up waits for the spins.
fn draw() -> Move {
    let site = below(SITES);
    let coin = uniform31();
    var flips_in = FLIPS_ABOVE;
    for (var level = 0u; level < LEVELS; level++) { // unrolled
        flips_in ^= select(0u, LEVEL_SITUATIONS[level], coin < level_thresholds[level]);
    }
    return Move(site, flips_in);
}

// A site's spin plus one. For the outside it reads the last word, and ignores it.
fn cell(copy: u32, site: u32, place: u32, inside: bool) -> u32 {
    let index = select(min(site / 32u, STATE_WORDS - 1u), site / 32u, inside);
    let spin = 2u * ((load(copy, index) >> (place % 32u)) & 1u);
    return select(OUTSIDE, spin, inside || site != SITES);
}

fn apply(copy: u32, drawn: Move) -> bool {
    let site = drawn.site;
    let at = coordinates(site);
    var around = 0u;
    for (var axis = 0u; axis < DIM; axis++) { // unrolled
        let near = neighbours(site, at[axis], SIDES[axis], STRIDES[axis], WRAPS[axis]);
        // Neighbours a whole number of words away have the site's own place in theirs.
        let places = select(near, vec2(site), STRIDES[axis] % 32u == 0u);
        around += cell(copy, near.x, places.x, WRAPS[axis]);
        around += cell(copy, near.y, places.y, WRAPS[axis]);
    }
    let spins = load(copy, site / 32u);
    let own = (spins >> (site % 32u)) & 1u;
    let flips = (drawn.coin << (16u * own + around)) >> 31u;
    if !IN_STORAGE || flips == 1u {
        store(copy, site / 32u, spins ^ (flips << (site % 32u)));
    }

    let rise = (own ^ flips) - own;
    var off_pattern = 0u;
    if HAS_PATTERN {
        off_pattern = rise * (1u - 2u * pattern_bit(site));
    }
    running[copy] += vec3(rise, rise * (2u * DIM - around), off_pattern);
    return flips == 1u;
}

fn observe(which: u32) -> u32 {
    let counted = Totals(stored(STATE_WORDS), stored(STATE_WORDS + 1u), stored(STATE_WORDS + 2u), 0u, stored(0u));
    return read_totals(counted, which);
}
