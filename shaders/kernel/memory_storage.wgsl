// A state too big for workgroup memory stays where it is stored.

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
