// The frame for kernels that give each chain an invocation of its own. Such a kernel defines
//   Move, draw() -> Move             the randomness of a step, whatever the state
//   begin(copy), end(copy)           around the steps of a dispatch; either may be left out
//   apply(copy, Move) -> bool        makes the move, and says whether the state changed
//   couple(Move) -> Move             the second copy's move in a tailored pair
//   bound(Move) -> bool              moves a bounding pair; only if shared moves would not do
//   observe(reading) -> u32          a reading of the first copy
// It reaches the state through `load` and `store` while stepping, and `stored` while observing.
// Its derived words, if any, follow the state in storage and are reached by `derived_at`.
//
// Twin of src/kernel/lanes.rs.
// Takes from kernel/batch.wgsl: job, states, streams, PAIRED, add_wide, invocation_number, is_live,
//     finish.
// Takes from kernel/random.wgsl: stream, hash.
// Takes from kernel/memory_*.wgsl: fetch, flush.
// Takes from the kernel: the functions above.
// Takes from Rust: BOUNDING, BURST, COPIES, HELD, STATE_WORDS, TAILORED, UNMET, WORDS, WORKGROUP.
// Defines: local_lane, stored, put, derived_at, seed_stream, advance, reading.

// Where this chain's words begin. A group is laid out as [word][chain], so that access coalesces.
var<private> column: u32;
// This invocation's place in its workgroup.
var<private> local_lane: u32;

fn attach(chain: u32) {
    column = (chain / 32u) * 32u * HELD + chain % 32u;
}

fn stored(index: u32) -> u32 {
    return states[column + 32u * index];
}

fn put(index: u32, value: u32) {
    states[column + 32u * index] = value;
}

// The index, for `stored` and `put`, of a copy's first derived word.
fn derived_at(copy: u32) -> u32 {
    return copy * WORDS + STATE_WORDS;
}

fn seed_stream(chain: u32) -> vec4<u32> {
    return hash(0u, add_wide(job.first_chain, chain), vec2(0u));
}

fn make_move(drawn: Move) -> u32 {
    if BOUNDING {
        return u32(bound(drawn));
    }
    var second = drawn;
    if TAILORED {
        second = couple(drawn);
    }
    let moved = apply(0u, drawn);
    if PAIRED {
        apply(COPIES - 1u, second);
    }
    return u32(moved);
}

@compute @workgroup_size(WORKGROUP)
fn advance(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let chain = invocation_number(id, WORKGROUP);
    if chain >= job.groups * 32u {
        return;
    }
    attach(chain);
    local_lane = lane;
    stream = streams[chain];
    fetch();
    for (var copy = 0u; copy < COPIES; copy++) { // unrolled
        begin(copy);
    }
    var moves = 0u;
    var done = 0u;
    // Draws do not wait for the state, so a burst of them fills the time that its loads take.
    for (; BURST > 1u && done + BURST <= job.count; done += BURST) {
        var drawn: array<Move, BURST>;
        for (var index = 0u; index < BURST; index++) { // unrolled
            drawn[index] = draw();
        }
        for (var index = 0u; index < BURST; index++) { // unrolled
            moves += make_move(drawn[index]);
        }
    }
    for (; done < job.count; done++) {
        moves += make_move(draw());
    }
    for (var copy = 0u; copy < COPIES; copy++) { // unrolled
        end(copy);
    }
    flush();
    streams[chain] = stream;
    finish(chain, done, select(0u, moves, is_live(chain)));
}

fn reading(chain: u32, which: u32) -> u32 {
    attach(chain);
    if PAIRED && which == UNMET {
        for (var index = 0u; index < STATE_WORDS; index++) {
            if stored(index) != stored(WORDS + index) {
                return 1u;
            }
        }
        return 0u;
    }
    return observe(which);
}
