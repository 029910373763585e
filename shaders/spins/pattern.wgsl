// The pattern that both lattice kernels count overlaps with.
//
// Twin of the pattern in src/spaces/spins/readout.rs.
// Takes from kernel/batch.wgsl: tables.
// Takes from Rust: PATTERN_AT.
// Defines: pattern_bit.

fn pattern_bit(site: u32) -> u32 {
    return (tables[PATTERN_AT + site / 32u] >> (site % 32u)) & 1u;
}
