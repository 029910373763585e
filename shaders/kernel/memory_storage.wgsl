// A state too big for workgroup memory stays where it is stored.
//
// It has no twin; src/kernel/lanes.rs chooses one of the three memory_*.wgsl.
// Takes from kernel/lanes.wgsl: stored, put.
// Takes from Rust: WORDS.
// Defines: IN_STORAGE, load, store, fetch, flush.

// A store here costs more than the branch that avoids it.
const IN_STORAGE = true;

fn load(copy: u32, index: u32) -> u32 {
    return stored(copy * WORDS + index);
}

fn store(copy: u32, index: u32, value: u32) {
    put(copy * WORDS + index, value);
}

fn fetch() {}

fn flush() {}
