// Counts each chain's spins and broken bonds in a bit-sliced lattice, with bit-sliced counters.
// An invocation counts one slice of one group's sites, and adds that to `totals`.
//
// Twin of src/spaces/spins/sweep/totals.rs.
// Takes from kernel/batch.wgsl: job, states, PAIRED, invocation_number, finish.
// Takes from spins/sweep/mod.wgsl: GROUP_SIZE, APART, add_total, total.
// Takes from spins/lattice.wgsl: SITES, STRIDES, coordinates, neighbours.
// Takes from spins/pattern.wgsl: pattern_bit.
// Takes from spins/readout.wgsl: Totals, read_totals.
// Takes from Rust: DIGITS, DIM, HAS_PATTERN, OBSERVERS, OUTSIDE, SERVICE_WORKGROUP, SIDES, WRAPS.
// Defines: observe, read_chain.

// A count for each bit of a word, held as one word for each binary digit.
alias Counter = array<u32, DIGITS>;

fn count_in(counter: ptr<function, Counter>, bits: u32) {
    var carry = bits;
    for (var place = 0u; place < DIGITS; place++) { // unrolled
        let digit = (*counter)[place];
        (*counter)[place] = digit ^ carry;
        carry &= digit;
    }
}

fn count_of(counter: Counter, bit: u32) -> u32 {
    var sum = 0u;
    for (var place = 0u; place < DIGITS; place++) { // unrolled
        sum |= ((counter[place] >> bit) & 1u) << place;
    }
    return sum;
}

@compute @workgroup_size(SERVICE_WORKGROUP)
fn observe(@builtin(global_invocation_id) id: vec3<u32>) {
    let invocation = invocation_number(id, SERVICE_WORKGROUP);
    let group = invocation / OBSERVERS;
    if group >= job.groups {
        return;
    }
    let words = group * GROUP_SIZE;
    var ups = Counter();
    var broken = Counter();
    var off_pattern = Counter();
    var odd_broken = Counter();
    var apart = 0u;
    for (var site = invocation % OBSERVERS; site < SITES; site += OBSERVERS) {
        let own = states[words + site];
        let at = coordinates(site);
        // Against no neighbour, a spin breaks no bond.
        let outside = select(select(0u, ~0u, OUTSIDE == 2u), own, OUTSIDE == 1u);
        count_in(&ups, own);
        if HAS_PATTERN {
            count_in(&off_pattern, own ^ (0u - pattern_bit(site)));
        }
        for (var axis = 0u; axis < DIM; axis++) { // unrolled
            let near = neighbours(site, at[axis], SIDES[axis], STRIDES[axis], WRAPS[axis]);
            if OUTSIDE != 1u && near.x == SITES {
                count_in(&broken, own ^ outside);
            }
            let after = select(states[words + min(near.y, SITES - 1u)], outside, near.y == SITES);
            count_in(&broken, own ^ after);
            if DIM == 1u && site % 2u == 1u {
                count_in(&odd_broken, own ^ after);
            }
        }
        if PAIRED {
            apart |= own ^ states[words + SITES + site];
        }
    }
    for (var turn = 0u; turn < 32u; turn++) {
        // Neighbouring invocations begin at different chains, so their atomics do not collide.
        let bit = (turn + invocation) % 32u;
        let chain = 32u * group + bit;
        add_total(chain, 0u, count_of(ups, bit));
        add_total(chain, 1u, count_of(broken, bit));
        add_total(chain, 2u, count_of(off_pattern, bit));
        add_total(chain, 3u, count_of(odd_broken, bit));
        add_total(chain, APART, (apart >> bit) & 1u);
    }
    finish(invocation, 1u, 0u);
}

fn read_chain(chain: u32, number: u32, which: u32) -> u32 {
    return read_totals(Totals(total(chain, 0u), total(chain, 1u), total(chain, 2u), total(chain, 3u), number), which);
}
