// Compares 32 uniforms with 32 thresholds at once, one bit of each at a time. A class is the
// chains that share a threshold. Unless they are TABLED the thresholds are constants, and most of
// this folds away.
//
// Twin of src/spaces/spins/sweep/rule.rs.
// Takes from kernel/batch.wgsl: tables.
// Takes from Rust: BITS, CLASSES, CLASS_KIND, CLASS_OWN, CLASS_THRESHOLD, CLASS_UPS, KINDS_AT,
//     TABLED.
// Defines: spin_threshold, compare.

fn digit_is(digit: u32, wanted: u32) -> u32 {
    return select(~digit, digit, (wanted & 1u) == 1u);
}

// The threshold below which a site becomes +, from its own bit and its links that favour +.
fn spin_threshold(kind: u32, own: u32, ups: u32) -> u32 {
    return tables[KINDS_AT + 16u * kind + 8u * own + ups];
}

// The chains whose uniform is below their threshold, and those where 12 bits cannot tell.
fn compare(own: u32, ups: vec3<u32>, kind: u32, random: array<u32, BITS>) -> vec2<u32> {
    var below = 0u;
    var tied = 0u;
    var planes = array<u32, BITS>();
    for (var index = 0u; index < CLASSES; index++) { // unrolled
        const UP = CLASS_UPS[index];
        var threshold = CLASS_THRESHOLD[index];
        if TABLED {
            threshold = spin_threshold(kind, CLASS_OWN[index] % 2u, UP);
        }
        var chains = digit_is(ups.x, UP) & digit_is(ups.y, UP >> 1u) & digit_is(ups.z, UP >> 2u);
        chains &= select(digit_is(own, CLASS_OWN[index]), ~0u, CLASS_OWN[index] == 2u);
        chains = select(0u, chains, TABLED || kind == CLASS_KIND[index]);
        below |= select(0u, chains, threshold == 0x80000000u);
        tied |= select(chains, 0u, threshold == 0x80000000u);
        for (var bit = 0u; bit < BITS; bit++) { // unrolled
            planes[bit] |= select(0u, chains, (threshold & (1u << (30u - bit))) != 0u);
        }
    }
    // From the last bit to the first, each line is one three-input logic instruction.
    var less = 0u;
    for (var back = 0u; back < BITS; back++) { // unrolled
        const BIT = BITS - 1u - back;
        less = (planes[BIT] & ~random[BIT]) | (less & (planes[BIT] | ~random[BIT]));
        tied &= ~(planes[BIT] ^ random[BIT]);
    }
    return vec2(below | less, tied);
}
