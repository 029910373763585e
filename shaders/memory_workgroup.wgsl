// A state lives in workgroup memory during a dispatch, as [word][lane], free of bank conflicts.

var<workgroup> held: array<u32, HELD * WORKGROUP>;

const IN_STORAGE = false;

fn load(copy: u32, index: u32) -> u32 {
    return held[(copy * WORDS + index) * WORKGROUP + seat];
}

fn store(copy: u32, index: u32, value: u32) {
    held[(copy * WORDS + index) * WORKGROUP + seat] = value;
}

// Several words are asked for at a time, since each takes long to come.
fn fetch() {
    for (var first = 0u; first < HELD; first += FETCHED) {
        var words: array<u32, FETCHED>;
        for (var index = 0u; index < FETCHED; index++) { // unrolled
            words[index] = stored(min(first + index, HELD - 1u));
        }
        for (var index = 0u; index < FETCHED; index++) { // unrolled
            store(0u, min(first + index, HELD - 1u), words[index]);
        }
    }
}

fn flush() {
    for (var index = 0u; index < HELD; index++) {
        put(index, load(0u, index));
    }
}
