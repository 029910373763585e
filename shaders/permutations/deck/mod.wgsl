// Random swaps in a deck, an item a word. The tables begin with a threshold for each rise in distance.
// The shader of the proposal follows this one, and defines `draw` and `couple`.

struct Move {
    first: u32,
    second: u32,
    coin: u32,
}

fn begin(copy: u32) {}

fn end(copy: u32) {}

// A swap within a cycle splits it, and any other joins two. Only a coin in doubt needs to know which.
fn cayley_rise(copy: u32, drawn: Move, item: u32) -> i32 {
    if drawn.coin < tables[2u] || drawn.coin >= tables[0u] {
        return 1;
    }
    var at = item;
    while at != drawn.first && at != drawn.second {
        at = load(copy, at);
    }
    return select(1, -1, at == drawn.second);
}

// The pair itself changes order, and so does each with any item between them in place and in value.
fn kendall_rise(copy: u32, drawn: Move, a: u32, b: u32) -> i32 {
    var between = 0;
    for (var at = min(drawn.first, drawn.second) + 1u; at < max(drawn.first, drawn.second); at++) {
        let item = load(copy, at);
        between += i32(item > min(a, b) && item < max(a, b));
    }
    return select(-1, 1, (a < b) == (drawn.first < drawn.second)) * (2 * between + 1);
}

fn rise(copy: u32, drawn: Move, a: u32, b: u32) -> i32 {
    if REACH == 0u {
        return 0;
    }
    if METRIC == CAYLEY {
        return cayley_rise(copy, drawn, a);
    }
    if METRIC == KENDALL {
        return kendall_rise(copy, drawn, a, b);
    }
    return term(METRIC, drawn.first, b) + term(METRIC, drawn.second, a)
        - term(METRIC, drawn.first, a) - term(METRIC, drawn.second, b);
}

fn apply(copy: u32, drawn: Move) -> bool {
    let a = load(copy, drawn.first);
    let b = load(copy, drawn.second);
    let accepted = drawn.coin < tables[u32(rise(copy, drawn, a, b) + i32(REACH))];
    if !IN_STORAGE || accepted {
        store(copy, drawn.first, select(a, b, accepted));
        store(copy, drawn.second, select(b, a, accepted));
    }
    return accepted && a != b;
}

// An item, or if `relative` the position that it started in.
fn item_at(position: u32, relative: bool) -> u32 {
    let item = stored(position);
    return select(item, tables[HOMES_AT + item], relative);
}

fn observe(which: u32) -> u32 {
    switch which {
        case DISTANCE: {
            return distance_from_identity();
        }
        case FIXED_POINTS, OVERLAP: {
            return ITEMS - sum_of_terms(HAMMING, which == OVERLAP);
        }
        case CYCLE_TYPE, RELATIVE_TYPE: {
            return cycles(which == RELATIVE_TYPE).y;
        }
        case DISPLACEMENT, TRAVEL: {
            return sum_of_terms(SPEARMAN, which == TRAVEL);
        }
        default: {
            return rank();
        }
    }
}
