// The readings of a network's state, from four integer totals.
//
// Twin of src/spaces/spins/network/totals.rs.
// Takes from kernel/batch.wgsl: table_fours.
// Takes from spins/readout.wgsl: Totals, read_totals.
// Takes from Rust: GAINS_AT, PAIR_GAINS_AT, PROJECTION, PROJECTION_SIDE.
// Defines: pair_gains, gains, read_network.

// The pair gains of those of a quad's neighbours for which `plus` is 1.
fn pair_gains(quad: u32, plus: vec4<u32>) -> u32 {
    return dot(table_fours[PAIR_GAINS_AT / 4u + quad], plus);
}

// What a + spin adds to the totals, given the pair gains of its + neighbours.
fn gains(site: u32, paired: u32) -> vec4<u32> {
    return table_fours[GAINS_AT / 4u + site] + vec4(0u, paired, 0u, 0u);
}

// `number` is the state's first word.
fn read_network(sums: vec4<u32>, number: u32, which: u32) -> u32 {
    if which == PROJECTION {
        return sums.w;
    }
    if which == PROJECTION_SIDE {
        return u32(bitcast<i32>(sums.w) > 0);
    }
    return read_totals(Totals(sums.x, sums.y, sums.z, 0u, number), which);
}
