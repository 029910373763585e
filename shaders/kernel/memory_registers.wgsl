// A state that is only ever indexed by constants lives in registers during a dispatch.
//
// It has no twin; src/kernel/lanes.rs chooses one of the three memory_*.wgsl.
// Takes from kernel/lanes.wgsl: stored, put.
// Takes from Rust: HELD, WORDS.
// Defines: load, store, fetch, flush.

var<private> held: array<u32, HELD>;

fn load(copy: u32, index: u32) -> u32 {
    return held[copy * WORDS + index];
}

fn store(copy: u32, index: u32, value: u32) {
    held[copy * WORDS + index] = value;
}

fn fetch() {
    for (var index = 0u; index < HELD; index++) { // unrolled
        held[index] = stored(index);
    }
}

fn flush() {
    for (var index = 0u; index < HELD; index++) { // unrolled
        put(index, held[index]);
    }
}
