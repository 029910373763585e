// Proposes any two positions. It defines `draw` and `couple` for the `Move` of deck/mod.wgsl, and takes
// `ITEMS` from Rust, `unbiased`, `scale` and `uniform31` from random.wgsl, and `load` from the frame.

fn draw() -> Move {
    let bits = unbiased(ITEMS * ITEMS);
    return Move(scale(bits, ITEMS), scale(bits * ITEMS, ITEMS), uniform31());
}

// The second copy proposes to move the same item to the same position.
fn couple(drawn: Move) -> Move {
    let item = load(0u, drawn.first);
    var position = drawn.first;
    while load(COPIES - 1u, position) != item {
        position = select(position + 1u, 0u, position + 1u == ITEMS);
    }
    return Move(position, drawn.second, drawn.coin);
}
