// The independence sampler on too many states to tabulate every pair. The tables hold the
// proposal's alias slots, and then each state's log(π/p) as the sum of two floats.
//
// Twin of src/spaces/numbered/independence/kernel.rs.
// Takes from kernel/batch.wgsl: tables.
// Takes from kernel/random.wgsl: word, scale, chance, fraction.
// Takes from kernel/memory_*.wgsl: load, store.
// Takes from kernel/acceptance.wgsl: accepts.
// Takes from Rust: SLOTS, VOID.
// Defines: Move, draw, apply, couple.

struct Move {
    proposed: u32,
    coin: f32,
}

fn draw() -> Move {
    let slot = 3u * scale(word(), SLOTS);
    let proposed = tables[slot + select(2u, 1u, chance(tables[slot]))];
    return Move(proposed, fraction());
}

fn level_of(state: u32) -> vec2<f32> {
    let entry = 3u * SLOTS + 2u * state;
    return vec2(bitcast<f32>(tables[entry]), bitcast<f32>(tables[entry + 1u]));
}

fn apply(copy: u32, drawn: Move) -> bool {
    let at = load(copy, 0u);
    let parts = level_of(drawn.proposed) - level_of(at);
    let accepted = accepts(parts.x + parts.y, drawn.coin) & (parts.x > VOID / 2.0);
    store(copy, 0u, select(at, drawn.proposed, accepted));
    return accepted & (drawn.proposed != at);
}

fn couple(drawn: Move) -> Move {
    return drawn;
}
