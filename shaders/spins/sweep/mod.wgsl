// Bit-sliced sweeps: a word holds one site of 32 chains, and an invocation is a strip. The spins stay
// in workgroup memory for the whole dispatch if they fit, and otherwise in storage. The sites define
//   Neighbourhood { site, .. }, neighbourhood_at(phase, slot) -> Neighbourhood   whose site is SITES in an empty slot
//   surround(copy, Neighbourhood) -> Around
//   observe, read_chain(chain, number, reading)        which fill `totals`, and read them
//
// Twin of src/spaces/spins/sweep/block.rs, and assembled by mod.rs beside it.
// Takes from kernel/batch.wgsl: job, states, streams, totals, PAIRED, add_wide, invocation_number,
//     finish.
// Takes from kernel/random.wgsl: stream, hash, word.
// Takes from spins/sweep/rule.wgsl: spin_threshold, compare.
// Takes from the sites: HAS_EMPTY_SLOTS, and the functions above.
// Takes from spins/lattice.wgsl, or for a network from Rust: SITES.
// Takes from Rust: BITS, COPIES, COUNTERS, HELD, INVOCATIONS, IN_WORKGROUP, NUMBERED_SITES, PHASES,
//     SLOTS, UNMET, WORKGROUP.
// Defines: Around, add_links, GROUP_SIZE, load, store, seed_stream, advance, APART, add_total,
//     total, reading.

// The binary digits of the number of links that favour +, and the kind of site.
struct Around {
    ups: vec3<u32>,
    kind: u32,
}

fn add_links(ups: vec3<u32>, first: u32, second: u32) -> vec3<u32> {
    let either = first ^ second;
    let carry = (first & second) | (either & ups.x);
    return vec3(ups.x ^ either, ups.y ^ carry, ups.z | (ups.y & carry));
}

const GROUP_SIZE = SITES * COPIES;

var<workgroup> held: array<u32, HELD>;
// Where this group's words begin, in whichever memory holds them.
var<private> base: u32;
var<private> first_chain: vec2<u32>;
var<private> sweep: vec2<u32>;

fn load(index: u32) -> u32 {
    if IN_WORKGROUP {
        return held[base + index];
    }
    return states[base + index];
}

fn store(index: u32, value: u32) {
    if IN_WORKGROUP {
        held[base + index] = value;
    } else {
        states[base + index] = value;
    }
}

fn seed_stream(invocation: u32) -> vec4<u32> {
    let chain = add_wide(job.first_chain, 32u * (invocation / INVOCATIONS));
    return hash(0u, chain, vec2(invocation % INVOCATIONS, 0u));
}

// The bits of a group's chains that come before chain `end` of the batch.
fn chains_before(end: u32, group: u32) -> u32 {
    let count = max(end, 32u * group) - 32u * group;
    return select((1u << (count % 32u)) - 1u, ~0u, count >= 32u);
}

@compute @workgroup_size(WORKGROUP)
fn advance(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let invocation = invocation_number(id, WORKGROUP);
    let group = invocation / INVOCATIONS;
    let strip = invocation % INVOCATIONS;
    // Invocations past the last group still have to reach the barriers.
    let present = group < job.groups;
    let live = chains_before(job.live_to, group) & ~chains_before(job.live_from, group);
    base = select(group, lane / INVOCATIONS, IN_WORKGROUP) * GROUP_SIZE;
    first_chain = add_wide(job.first_chain, 32u * group);
    sweep = job.step;
    if present {
        stream = streams[invocation];
        for (var index = strip; IN_WORKGROUP && index < GROUP_SIZE; index += INVOCATIONS) {
            held[base + index] = states[group * GROUP_SIZE + index];
        }
    }
    workgroupBarrier();

    var phase = job.phase;
    var flips = 0u;
    var done = 0u;
    for (; done < job.count; done++) {
        for (var slot = strip; present && slot < SLOTS; slot += INVOCATIONS) {
            flips += countOneBits(visit(phase, slot) & live);
        }
        if IN_WORKGROUP {
            workgroupBarrier();
        } else {
            storageBarrier();
        }
        phase++;
        if phase == PHASES {
            phase = 0u;
            sweep = add_wide(sweep, 1u);
        }
    }

    if present {
        for (var index = strip; IN_WORKGROUP && index < GROUP_SIZE; index += INVOCATIONS) {
            states[group * GROUP_SIZE + index] = held[base + index];
        }
        streams[invocation] = stream;
        finish(invocation, done, flips);
    }
}

// Updates the site in a slot, if there is one, and returns the first copy's flips.
fn visit(phase: u32, slot: u32) -> u32 {
    let neighbourhood = neighbourhood_at(phase, slot);
    if HAS_EMPTY_SLOTS && neighbourhood.site == SITES {
        return 0u;
    }
    var random: array<u32, BITS>;
    for (var bit = 0u; bit < BITS; bit++) { // unrolled
        random[bit] = word();
    }
    // A bounding pair reads both copies, so neither is written until both have decided.
    let own = load(neighbourhood.site);
    let next = next_spins(0u, neighbourhood, own, random);
    if PAIRED {
        store(SITES + neighbourhood.site, next_spins(1u, neighbourhood, load(SITES + neighbourhood.site), random));
    }
    store(neighbourhood.site, next);
    return own ^ next;
}

// The new spins of one site, in every chain of a copy.
fn next_spins(copy: u32, neighbourhood: Neighbourhood, own: u32, random: array<u32, BITS>) -> u32 {
    let around = surround(copy, neighbourhood);
    let compared = compare(own, around.ups, around.kind, random);
    var plus = compared.x;
    if compared.y != 0u {
        plus |= break_ties(neighbourhood.site, compared.y, own, around);
    }
    return plus;
}

// Those of the tied chains that become +.
fn break_ties(site: u32, tied: u32, own: u32, around: Around) -> u32 {
    var plus = 0u;
    for (var left = tied; left != 0u; left &= left - 1u) {
        let bit = firstTrailingBit(left);
        let digits = (around.ups >> vec3(bit)) & vec3(1u);
        let threshold = spin_threshold(around.kind, (own >> bit) & 1u, digits.x + 2u * digits.y + 4u * digits.z);
        let rest = hash(1u + site, vec2(first_chain.x + bit, first_chain.y), sweep).x >> (BITS + 1u);
        plus |= u32(rest < (threshold & (~0u >> (BITS + 1u)))) << bit;
    }
    return plus;
}

// The last of a chain's totals is not 0 if its copies differ.
const APART = COUNTERS - 1u;

fn add_total(chain: u32, which: u32, count: u32) {
    if count != 0u {
        atomicAdd(&totals[chain * COUNTERS + which], count);
    }
}

fn total(chain: u32, which: u32) -> u32 {
    return atomicLoad(&totals[chain * COUNTERS + which]);
}

fn reading(chain: u32, which: u32) -> u32 {
    if which == UNMET {
        return min(total(chain, APART), 1u);
    }
    var number = 0u;
    for (var site = 0u; SITES <= NUMBERED_SITES && site < SITES; site++) {
        number |= ((states[(chain / 32u) * GROUP_SIZE + site] >> (chain % 32u)) & 1u) << site;
    }
    return read_chain(chain, number, which);
}
