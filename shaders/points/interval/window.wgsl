// The uniform law on 0..PLACES, proposing any of the places within RADIUS, the present one too.
//
// Twin of src/spaces/points/interval/window.rs.
// Takes from kernel/random.wgsl: below, uniform31.
// Takes from kernel/memory_*.wgsl: load, store.
// Takes from Rust: COPIES, PLACES, RADIUS, THRESHOLD.
// Defines: Move, draw, apply, couple.

struct Move {
    // In two's complement.
    offset: u32,
    coin: u32,
}

fn draw() -> Move {
    let offset = below(2u * RADIUS + 1u) - RADIUS;
    return Move(offset, uniform31());
}

fn apply(copy: u32, drawn: Move) -> bool {
    let at = load(copy, 0u);
    let offset = select(0u, drawn.offset, (at + drawn.offset < PLACES) & (drawn.coin < THRESHOLD));
    store(copy, 0u, at + offset);
    return offset != 0u;
}

// The second copy proposes the first's place if it can reach it, and otherwise steps the other way.
fn couple(drawn: Move) -> Move {
    let joining = load(0u, 0u) + drawn.offset - load(COPIES - 1u, 0u);
    return Move(select(0u - drawn.offset, joining, joining + RADIUS <= 2u * RADIUS), drawn.coin);
}
