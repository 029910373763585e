// A state lives in workgroup memory during a dispatch, as [word][lane], free of bank conflicts.

var<workgroup> held: array<u32, HELD * WORKGROUP>;

const IN_STORAGE = false;

fn load(copy: u32, index: u32) -> u32 {
    return held[(copy * WORDS + index) * WORKGROUP + seat];
}

fn store(copy: u32, index: u32, value: u32) {
    held[(copy * WORDS + index) * WORKGROUP + seat] = value;
}

fn fetch() {
    for (var index = 0u; index < HELD; index++) {
        store(0u, index, stored(index));
    }
}

fn flush() {
    for (var index = 0u; index < HELD; index++) {
        put(index, load(0u, index));
    }
}
