// Readings of a state that is one number: the number itself, or an entry in a table of states.

fn observe(which: u32) -> u32 {
    if which == 0u {
        return stored(0u);
    }
    return tables[LOOKUPS_AT + (which - 1u) * LOOKUP_LENGTH + stored(0u)];
}
