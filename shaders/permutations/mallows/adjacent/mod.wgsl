// Proposes a position and the next. It defines `draw` and `couple` for the `Move` of deck/mod.wgsl, and
// takes `ITEMS` from Rust, and `unbiased`, `scale` and `uniform31` from random.wgsl.

fn draw() -> Move {
    let first = scale(unbiased(ITEMS - 1u), ITEMS - 1u);
    return Move(first, first + 1u, uniform31());
}

// There is no tailored coupling, so the second copy makes the same move.
fn couple(drawn: Move) -> Move {
    return drawn;
}
