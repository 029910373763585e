// Compares 32 uniforms with 32 thresholds at once, one bit of each at a time. A class is the
// chains that share a threshold. The classes are constants, so most of this folds away.

fn digit_is(digit: u32, wanted: u32) -> u32 {
    return select(~digit, digit, (wanted & 1u) == 1u);
}

// The chains whose uniform is below their threshold, and those where 12 bits cannot tell.
fn compare(own: u32, ups: vec3<u32>, odd: u32, random: array<u32, BITS>) -> vec2<u32> {
    var below = 0u;
    var tied = 0u;
    var planes = array<u32, BITS>();
    for (var index = 0u; index < CLASSES; index++) { // unrolled
        const UP = CLASS_UPS[index];
        const THRESHOLD = CLASS_THRESHOLD[index];
        var chains = digit_is(ups.x, UP) & digit_is(ups.y, UP >> 1u) & digit_is(ups.z, UP >> 2u);
        chains &= select(digit_is(own, CLASS_OWN[index]), ~0u, CLASS_OWN[index] == 2u);
        chains = select(0u, chains, odd == CLASS_ODD[index]);
        if THRESHOLD == 0x80000000u {
            below |= chains;
        } else {
            tied |= chains;
        }
        for (var bit = 0u; bit < BITS; bit++) { // unrolled
            if ((THRESHOLD >> (30u - bit)) & 1u) == 1u {
                planes[bit] |= chains;
            }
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
