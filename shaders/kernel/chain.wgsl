// The adapter for a chain's twin, which defines `step(copy) -> bool` and `statistic() -> f32`.
//
// Twin of src/kernel/chain.rs.
// Takes from kernel/batch.wgsl: tables.
// Takes from kernel/random.wgsl: stream, word.
// Takes from kernel/lanes.wgsl: stored.
// Takes from the user's twin: step, statistic.
// Takes from Rust: START_AT, STATE_WORDS, STATISTIC.
// Defines: Move, begin, end, draw, apply, couple, observe.

// The seed of a stream for this step alone, so that the copies of a pair stay in step.
alias Move = vec4<u32>;

// Defined here so that a function of the twin's with one of these names is never taken for them.
fn begin(copy: u32) {}

fn end(copy: u32) {}

fn draw() -> Move {
    return Move(word(), word(), word(), word());
}

fn apply(copy: u32, drawn: Move) -> bool {
    let own = stream;
    stream = drawn;
    let moved: bool = step(copy);
    stream = own;
    return moved;
}

fn couple(drawn: Move) -> Move {
    return drawn;
}

fn observe(which: u32) -> u32 {
    if which == STATISTIC {
        let value: f32 = statistic();
        return bitcast<u32>(value);
    }
    var changed = 0u;
    for (var index = 0u; index < STATE_WORDS; index++) {
        changed += countOneBits(stored(index) ^ tables[START_AT + index]);
    }
    return changed;
}
