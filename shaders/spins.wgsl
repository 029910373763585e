// What the two lattice kernels share: the update rule as a table, and the pattern.

// The threshold below which a site becomes +, from its own spin plus one and the sum over its
// neighbours of their spin plus one.
fn spin_threshold(own: u32, around: u32) -> u32 {
    return tables[8u * own + around];
}

fn pattern_bit(site: u32) -> u32 {
    return (tables[PATTERN_AT + site / 32u] >> (site % 32u)) & 1u;
}
