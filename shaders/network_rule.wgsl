// How a site of a network decides. Its + neighbours add up to a key, which leads to a threshold.

struct Site {
    first: u32,
    end: u32,
    base: i32,
}

struct Link {
    site: u32,
    stride: i32,
}

fn site_at(index: u32) -> Site {
    let at = SITES_AT + 3u * index;
    return Site(tables[at], tables[at + 1u], bitcast<i32>(tables[at + 2u]));
}

fn link_at(index: u32) -> Link {
    return Link(tables[LINKS_AT + 2u * index], bitcast<i32>(tables[LINKS_AT + 2u * index + 1u]));
}

// 1 if the site becomes +.
fn decide(key: i32, own: u32, coin: u32) -> u32 {
    if FRACTION_BITS == 0u {
        return u32(coin < tables[THRESHOLDS_AT + 2u * u32(key) + own]);
    }
    let near = u32(clamp(key, 0, i32(LAST_KEY)));
    let place = THRESHOLDS_AT + 2u * (near >> FRACTION_BITS) + own;
    let low = tables[place];
    // The division keeps the product within 32 bits.
    let rise = bitcast<i32>(tables[place + 2u] - low) / 128 * i32(near & ((1u << FRACTION_BITS) - 1u));
    return u32(coin < low + bitcast<u32>(rise >> (max(FRACTION_BITS, 7u) - 7u)));
}
