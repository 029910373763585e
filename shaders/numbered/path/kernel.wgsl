// A walk on 0..n. One word makes a step: its top bit is the direction, the rest a uniform.
//
// Twin of src/spaces/numbered/path/kernel.rs.
// Takes from kernel/batch.wgsl: tables.
// Takes from kernel/random.wgsl: word.
// Takes from kernel/memory_*.wgsl: load, store.
// Takes from Rust: COPIES.
// Defines: Move, draw, apply, couple.

alias Move = u32;

const UP = 0x80000000u;

fn draw() -> Move {
    return word();
}

fn apply(copy: u32, drawn: Move) -> bool {
    let at = load(copy, 0u);
    let up = drawn >> 31u;
    let accepted = (drawn & ~UP) < tables[2u * at + up];
    store(copy, 0u, select(at, at + 2u * up - 1u, accepted));
    return accepted;
}

// Copies that are apart step in opposite directions.
fn couple(drawn: Move) -> Move {
    return select(drawn ^ UP, drawn, load(0u, 0u) == load(COPIES - 1u, 0u));
}
