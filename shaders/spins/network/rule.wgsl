// How a site of a network decides. Its + neighbours add up to a key, which leads to a threshold.
//
// Twin of src/spaces/spins/network/rule.rs.
// Takes from kernel/batch.wgsl: tables, table_fours.
// Takes from Rust: FRACTION_BITS, LAST_KEY, LINKS_AT, SITES_AT, THRESHOLDS_AT.
// Defines: Site, Quad, site_at, quad_at, decide.

struct Site {
    first: u32,
    end: u32,
    base: i32,
}

// Four links.
struct Quad {
    sites: vec4<u32>,
    strides: vec4<i32>,
}

fn site_at(index: u32) -> Site {
    let words = table_fours[SITES_AT / 4u + index];
    return Site(words.x, words.y, bitcast<i32>(words.z));
}

fn quad_at(index: u32) -> Quad {
    let first = table_fours[LINKS_AT / 4u + 2u * index];
    let second = table_fours[LINKS_AT / 4u + 2u * index + 1u];
    return Quad(vec4(first.xz, second.xz), bitcast<vec4<i32>>(vec4(first.yw, second.yw)));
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
