// The pattern that both lattice kernels count overlaps with.

fn pattern_bit(site: u32) -> u32 {
    return (tables[PATTERN_AT + site / 32u] >> (site % 32u)) & 1u;
}
