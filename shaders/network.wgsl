// Spins joined by any bonds, a bit a spin. A sweep has a phase for each site, and its order comes
// first in the tables.

// Where in the order a sweep's next move is.
var<private> turn: u32;

fn begin(copy: u32) {
    turn = job.phase;
    load_totals(copy);
}

fn end(copy: u32) {
    store_totals(copy);
}

fn draw() -> Move {
    var site: u32;
    if SWEEP {
        site = tables[turn];
        turn = select(turn + 1u, 0u, turn + 1u == SITES);
    } else {
        site = below(SITES);
    }
    return Move(site, uniform31());
}

fn spin(copy: u32, site: u32) -> u32 {
    return (load(copy, site / 32u) >> (site % 32u)) & 1u;
}

struct Around {
    key: i32,
    paired: u32,
}

// A site's key, with the neighbours that lower it read from copy `lowering`, and its pair gains.
fn around(copy: u32, lowering: u32, index: u32) -> Around {
    let site = site_at(index);
    var sums = Around(site.base, 0u);
    for (var quad = site.first; quad < site.end; quad++) {
        for (var slot = 0u; slot < QUAD; slot++) { // unrolled
            let link = link_at(QUAD * quad + slot);
            let near = spin(copy, link.site);
            var heeded = near;
            if BOUNDING && link.stride < 0 {
                heeded = spin(lowering, link.site);
            }
            sums.key += link.stride * i32(heeded);
            sums.paired += near * pair_gain(QUAD * quad + slot);
        }
    }
    return sums;
}

fn set_spin(copy: u32, site: u32, own: u32, next: u32, paired: u32) {
    if own != next {
        store(copy, site / 32u, load(copy, site / 32u) ^ (1u << (site % 32u)));
        add_gains(copy, site, next - own, paired);
    }
}

fn apply(copy: u32, drawn: Move) -> bool {
    let own = spin(copy, drawn.site);
    let sums = around(copy, copy, drawn.site);
    let next = decide(sums.key, own, drawn.coin);
    set_spin(copy, drawn.site, own, next, sums.paired);
    return own != next;
}

// The upper copy's site becomes + if that of any state between the two could, and the lower copy's if
// all must.
fn bound(drawn: Move) -> bool {
    let last = COPIES - 1u;
    let upper = spin(0u, drawn.site);
    let lower = spin(last, drawn.site);
    let greatest = around(0u, last, drawn.site);
    let least = around(last, 0u, drawn.site);
    let could = decide(greatest.key, upper, drawn.coin) | decide(greatest.key, lower, drawn.coin);
    let must = decide(least.key, upper, drawn.coin) & decide(least.key, lower, drawn.coin);
    set_spin(0u, drawn.site, upper, could, greatest.paired);
    set_spin(last, drawn.site, lower, must, least.paired);
    return upper != could;
}
