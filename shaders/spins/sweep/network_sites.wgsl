// The sites of a network whose bonds are alike in size, for sweeps. The tables begin with a column for
// each word of a neighbourhood, so that neighbouring strips read neighbouring words.
//
// Twin of src/spaces/spins/sweep/network_sites.rs.
// Takes from kernel/batch.wgsl: job, states, tables, invocation_number, finish.
// Takes from spins/sweep/mod.wgsl: Around, add_links, GROUP_SIZE, load, APART, add_total, total.
// Takes from spins/network/rule.wgsl: site_at, quad_at.
// Takes from spins/network/totals.wgsl: pair_gains, gains, read_network.
// Takes from Rust: BOUNDING, COPIES, DEGREE, KINDS, LINK_PAIRS, OBSERVERS, ORIGIN, PHASES,
//     SERVICE_WORKGROUP, SITES, SLICE, SLOTS.
// Defines: HAS_EMPTY_SLOTS, Neighbourhood, neighbourhood_at, surround, observe, read_chain.

const HAS_EMPTY_SLOTS = true;

struct Neighbourhood {
    site: u32,
    kind: u32,
    // Twice the far end, plus 1 if its − spin favours +.
    links: array<u32, DEGREE>,
}

fn neighbourhood_at(phase: u32, slot: u32) -> Neighbourhood {
    const NEIGHBOURHOODS = PHASES * SLOTS;
    let index = phase * SLOTS + slot;
    var neighbourhood: Neighbourhood;
    neighbourhood.site = tables[index];
    neighbourhood.kind = select(tables[NEIGHBOURHOODS + index], 0u, KINDS == 1u);
    for (var link = 0u; link < DEGREE; link++) { // unrolled
        neighbourhood.links[link] = tables[(2u + link) * NEIGHBOURHOODS + index];
    }
    return neighbourhood;
}

// The chains where a link favours +.
fn favouring(copy: u32, link: u32) -> u32 {
    let opposed = link & 1u;
    return load((copy ^ select(0u, opposed, BOUNDING)) * SITES + (link >> 1u)) ^ (0u - opposed);
}

fn surround(copy: u32, neighbourhood: Neighbourhood) -> Around {
    var ups = vec3(0u);
    for (var pair = 0u; pair < LINK_PAIRS; pair++) { // unrolled
        ups = add_links(ups, favouring(copy, neighbourhood.links[2u * pair]), favouring(copy, neighbourhood.links[2u * pair + 1u]));
    }
    return Around(ups, neighbourhood.kind);
}

// An invocation adds one slice of one chain's sites to its `totals`.
@compute @workgroup_size(SERVICE_WORKGROUP)
fn observe(@builtin(global_invocation_id) id: vec3<u32>) {
    let invocation = invocation_number(id, SERVICE_WORKGROUP);
    let group = invocation / OBSERVERS;
    if group >= job.groups {
        return;
    }
    let words = group * GROUP_SIZE;
    let bit = invocation % 32u;
    let first = invocation % OBSERVERS / 32u * SLICE;
    var sums = vec4(0u);
    var apart = 0u;
    for (var site = first; site < min(first + SLICE, SITES); site++) {
        let own = states[words + site];
        let listed = site_at(site);
        var paired = 0u;
        for (var quad = listed.first; quad < listed.end; quad++) {
            let others = quad_at(quad).sites;
            let at = words + others;
            let spins = vec4(states[at.x], states[at.y], states[at.z], states[at.w]);
            paired += pair_gains(quad, (spins >> vec4(bit)) & vec4<u32>(others < vec4(site)));
        }
        sums += ((own >> bit) & 1u) * gains(site, paired);
        apart |= own ^ states[words + (COPIES - 1u) * SITES + site];
    }
    let chain = 32u * group + bit;
    for (var which = 0u; which < 4u; which++) {
        add_total(chain, which, sums[which]);
    }
    add_total(chain, APART, (apart >> bit) & 1u);
    finish(invocation, 1u, 0u);
}

fn read_chain(chain: u32, number: u32, which: u32) -> u32 {
    let sums = vec4(total(chain, 0u), total(chain, 1u), total(chain, 2u), total(chain, 3u));
    return read_network(sums + vec4(ORIGIN[0], ORIGIN[1], ORIGIN[2], ORIGIN[3]), number, which);
}
