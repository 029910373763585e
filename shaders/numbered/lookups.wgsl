// Readings of a state that is one number: the number itself, or an entry in a table of states.
//
// Twin of src/spaces/numbered/lookups.rs.
// Takes from kernel/batch.wgsl: tables.
// Takes from kernel/lanes.wgsl: stored.
// Takes from Rust: LOOKUPS_AT, LOOKUP_LENGTH.
// Defines: observe.

fn observe(which: u32) -> u32 {
    if which == 0u {
        return stored(0u);
    }
    return tables[LOOKUPS_AT + (which - 1u) * LOOKUP_LENGTH + stored(0u)];
}
