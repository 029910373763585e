// A state lives in workgroup memory during a dispatch, as [word][lane], free of bank conflicts.
// Derived words stay in storage, so that 32 pairs of 64×64 lattices fit the 32 KiB of Metal and DX12.
//
// It has no twin; src/kernel/lanes.rs chooses one of the three memory_*.wgsl.
// Takes from kernel/lanes.wgsl: local_lane, stored, put.
// Takes from Rust: COPIES, STATE_WORDS, WORDS, WORKGROUP.
// Defines: IN_STORAGE, load, store, fetch, flush.

var<workgroup> held: array<u32, COPIES * STATE_WORDS * WORKGROUP>;

const IN_STORAGE = false;

fn load(copy: u32, index: u32) -> u32 {
    return held[(copy * STATE_WORDS + index) * WORKGROUP + local_lane];
}

fn store(copy: u32, index: u32, value: u32) {
    held[(copy * STATE_WORDS + index) * WORKGROUP + local_lane] = value;
}

fn fetch() {
    for (var index = 0u; index < STATE_WORDS; index++) {
        for (var copy = 0u; copy < COPIES; copy++) { // unrolled
            store(copy, index, stored(copy * WORDS + index));
        }
    }
}

fn flush() {
    for (var index = 0u; index < STATE_WORDS; index++) {
        for (var copy = 0u; copy < COPIES; copy++) { // unrolled
            put(copy * WORDS + index, load(copy, index));
        }
    }
}
