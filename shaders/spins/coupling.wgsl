// The coupling of kernels that hold a bit a spin. They define `move_at(site, coin)`.
//
// Twin of the couplings in src/spaces/spins/random_scan/mod.rs and network/mod.rs.
// Takes from kernel/memory_*.wgsl: load.
// Takes from the kernel: Move, move_at.
// Takes from Rust: COPIES, STATE_WORDS.
// Defines: couple.

fn disagreements(index: u32) -> u32 {
    return load(0u, index) ^ load(COPIES - 1u, index);
}

// Where the copies disagree at the drawn site, the second updates the next such site in cyclic order.
fn couple(drawn: Move) -> Move {
    var index = drawn.site / 32u;
    var apart = disagreements(index);
    let own = 1u << (drawn.site % 32u);
    if (apart & own) == 0u {
        return drawn;
    }
    apart &= ~(own | (own - 1u));
    while apart == 0u {
        index = select(index + 1u, 0u, index + 1u == STATE_WORDS);
        apart = disagreements(index);
    }
    return move_at(32u * index + firstTrailingBit(apart), drawn.coin);
}
