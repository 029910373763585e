// Bit-sliced sweeps of a lattice: a word holds one site of 32 chains, and an invocation is a strip.
// The lattice stays in workgroup memory for the whole dispatch if it fits, and otherwise in storage.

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
    let group = id.x / INVOCATIONS;
    let strip = id.x % INVOCATIONS;
    // Invocations past the last group still have to reach the barriers.
    let present = group < job.groups;
    let live = chains_before(job.live_to, group) & ~chains_before(job.live_from, group);
    base = select(group, lane / INVOCATIONS, IN_WORKGROUP) * GROUP_SIZE;
    first_chain = add_wide(job.first_chain, 32u * group);
    sweep = job.step;
    if present {
        stream = streams[id.x];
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
        streams[id.x] = stream;
        finish(id.x, done, flips);
    }
}

// Updates the site in a slot, if there is one, and returns the first copy's flips.
fn visit(phase: u32, slot: u32) -> u32 {
    var at: vec3<u32>;
    if SEQUENTIAL {
        at = coordinates(phase * SLOTS + slot);
        if at.z >= SIDES[2] {
            return 0u;
        }
    } else {
        const ROW_SLOTS = (SIDES[0] + 1u) / 2u;
        let row = slot / ROW_SLOTS;
        let y = select(row % SIDES[1], row, DIM < 3u);
        let z = select(row / SIDES[1], 0u, DIM < 3u);
        at = vec3(2u * (slot % ROW_SLOTS) + ((y + z + phase) & 1u), y, z);
        if SIDES[0] % 2u == 1u && at.x == SIDES[0] {
            return 0u;
        }
    }
    var random: array<u32, BITS>;
    for (var bit = 0u; bit < BITS; bit++) { // unrolled
        random[bit] = word();
    }
    if PAIRED {
        update(SITES, at, random);
    }
    return update(0u, at, random);
}

// Updates one site of every chain in the copy that begins at `offset`, and returns the flips.
fn update(offset: u32, at: vec3<u32>, random: array<u32, BITS>) -> u32 {
    let site = at.x + STRIDES[1] * at.y + STRIDES[2] * at.z;
    // The binary digits of the number of + neighbours. Absent ones count as − and + in turn.
    var ups = vec3(0u);
    var odd = 0u;
    for (var axis = 0u; axis < DIM; axis++) { // unrolled
        let near = neighbours(site, at[axis], SIDES[axis], STRIDES[axis], WRAPS[axis]);
        let before = spins_at(offset, near.x, WRAPS[axis], &odd);
        let after = spins_at(offset, near.y, WRAPS[axis], &odd);
        let either = before ^ after;
        let carry = (before & after) | (either & ups.x);
        ups = vec3(ups.x ^ either, ups.y ^ carry, ups.z | (ups.y & carry));
    }
    let own = load(offset + site);
    let compared = compare(own, ups, odd, random);
    var plus = compared.x;
    if compared.y != 0u {
        plus |= break_ties(site, compared.y, own, ups, odd);
    }
    store(offset + site, plus);
    return plus ^ own;
}

fn spins_at(offset: u32, site: u32, inside: bool, odd: ptr<function, u32>) -> u32 {
    if inside || site != SITES {
        return load(offset + site);
    }
    let filled = OUTSIDE + *odd;
    *odd = filled & 1u;
    return 0u - (filled >> 1u);
}

// The threshold below which a site becomes +, from its own spin plus one and the sum over its
// neighbours of their spin plus one.
fn spin_threshold(own: u32, around: u32) -> u32 {
    return tables[8u * own + around];
}

// Those of the tied chains that become +.
fn break_ties(site: u32, tied: u32, own: u32, ups: vec3<u32>, odd: u32) -> u32 {
    var plus = 0u;
    for (var left = tied; left != 0u; left &= left - 1u) {
        let bit = firstTrailingBit(left);
        let digits = (ups >> vec3(bit)) & vec3(1u);
        let around = 2u * (digits.x + 2u * digits.y + 4u * digits.z) + odd;
        let threshold = spin_threshold(2u * ((own >> bit) & 1u), around);
        let rest = hash(1u + site, vec2(first_chain.x + bit, first_chain.y), sweep).x >> (BITS + 1u);
        plus |= u32(rest < (threshold & (~0u >> (BITS + 1u)))) << bit;
    }
    return plus;
}
