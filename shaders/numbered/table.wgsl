// Any chain whose moves can be listed. Each state has a row of equally likely slots, and a slot
// is a threshold and two next states.
//
// Twin of src/spaces/numbered/table.rs.
// Takes from kernel/batch.wgsl: tables.
// Takes from kernel/random.wgsl: scale, unbiased, uniform31.
// Takes from kernel/memory_*.wgsl: load, store.
// Takes from Rust: CHOICES, SLOTS_AT.
// Defines: Move, draw, apply, couple.

struct Move {
    pick: u32,
    coin: u32,
}

fn draw() -> Move {
    let pick = unbiased(CHOICES);
    return Move(pick, uniform31());
}

fn apply(copy: u32, drawn: Move) -> bool {
    let at = load(copy, 0u);
    var slot = at * CHOICES + scale(drawn.pick, CHOICES);
    if CHOICES == 1u {
        slot = tables[at] + scale(drawn.pick, tables[at + 1u] - tables[at]);
    }
    let entry = SLOTS_AT + 3u * slot;
    let next = tables[entry + select(2u, 1u, drawn.coin < tables[entry])];
    store(copy, 0u, next);
    return next != at;
}

fn couple(drawn: Move) -> Move {
    return drawn;
}
