// The readings of a network's state. Its four totals follow the spins, and are kept up as they flip.

var<private> running: array<vec4<u32>, COPIES>;

fn load_totals(copy: u32) {
    let at = STATE_WORDS;
    running[copy] = vec4(load(copy, at), load(copy, at + 1u), load(copy, at + 2u), load(copy, at + 3u));
}

fn store_totals(copy: u32) {
    store(copy, STATE_WORDS, running[copy].x);
    store(copy, STATE_WORDS + 1u, running[copy].y);
    store(copy, STATE_WORDS + 2u, running[copy].z);
    store(copy, STATE_WORDS + 3u, running[copy].w);
}

fn pair_gain(link: u32) -> u32 {
    return tables[PAIR_GAINS_AT + link];
}

// `rise` is the change in the site's bit, and `paired` the pair gains of its + neighbours.
fn add_gains(copy: u32, site: u32, rise: u32, paired: u32) {
    let at = GAINS_AT + 4u * site;
    running[copy] += rise * vec4(tables[at], tables[at + 1u] + paired, tables[at + 2u], tables[at + 3u]);
}

fn observe(which: u32) -> u32 {
    let projection = stored(STATE_WORDS + 3u);
    if which == PROJECTION {
        return projection;
    }
    if which == PROJECTION_SIDE {
        return u32(bitcast<i32>(projection) > 0);
    }
    let counted = Totals(stored(STATE_WORDS), stored(STATE_WORDS + 1u), stored(STATE_WORDS + 2u), 0u, stored(0u));
    return read_totals(counted, which);
}
