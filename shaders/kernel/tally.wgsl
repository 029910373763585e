// Turns readings into histograms and exact sums. A workgroup counts one axis of some chains in
// workgroup memory, since at step 0 every chain hits the same bin, and then adds that to `counts`.
// A checkpoint's counters are the two halves' bins, then each bucket's limbs as 64-bit sums.
//
// Twin of src/kernel/tally.rs.
// Takes from kernel/batch.wgsl: job, is_live, finish.
// Takes from kernel/random.wgsl: scale.
// Takes from the frame, kernel/lanes.wgsl or spins/sweep/mod.wgsl: reading.
// Takes from Rust: BUCKETS, LIMBS, SERVICE_WORKGROUP.
// Defines: tally.

struct Axis {
    reading: u32,
    bins: u32,
    offset: u32,
    real: u32,
    low: u32,
    // A shift for integers, and bins to a unit for floats.
    width: u32,
}

@group(0) @binding(6) var<storage, read> axes: array<Axis>;
@group(0) @binding(7) var<storage, read_write> counts: array<atomic<u32>>;

const LOCAL_BINS = 1024u;

var<workgroup> histogram: array<atomic<u32>, 2u * LOCAL_BINS>;
var<workgroup> limbs: array<atomic<u32>, BUCKETS * LIMBS>;

// A count, a sum in two limbs and a sum of squares in four. Limbs of 16 bits cannot overflow.
var<private> pending: array<u32, LIMBS>;
var<private> pending_bucket: u32;

fn bin_of(axis: Axis, value: u32) -> u32 {
    if axis.real == 1u {
        let position = (bitcast<f32>(value) - bitcast<f32>(axis.low)) * bitcast<f32>(axis.width);
        return u32(clamp(position, 0.0, f32(axis.bins - 1u)));
    }
    let above = bitcast<u32>(max(bitcast<i32>(value), bitcast<i32>(axis.low))) - axis.low;
    return min(above >> axis.width, axis.bins - 1u);
}

// A reading's bucket, and its size in that bucket's units.
fn split_reading(value: u32, real: bool) -> vec2<u32> {
    if !real {
        return vec2((value >> 26u) & 32u, bitcast<u32>(abs(bitcast<i32>(value))));
    }
    let exponent = (value >> 23u) & 255u;
    let mantissa = (value & 0x7fffffu) | 0x800000u;
    return select(vec2(value >> 26u, mantissa << (exponent & 7u)), vec2(0u), exponent == 0u);
}

fn flush_pending() {
    for (var limb = 0u; limb < LIMBS; limb++) { // unrolled
        if pending[limb] != 0u {
            atomicAdd(&limbs[pending_bucket * LIMBS + limb], pending[limb]);
        }
        pending[limb] = 0u;
    }
}

fn add_moments(value: u32, real: bool) {
    let parts = split_reading(value, real);
    if parts.x != pending_bucket {
        flush_pending();
        pending_bucket = parts.x;
    }
    let whole = vec3(parts.y, parts.y * parts.y, scale(parts.y, parts.y));
    let low = whole & vec3(0xffffu);
    let high = whole >> vec3(16u);
    let added = array(1u, low.x, high.x, low.y, high.y, low.z, high.z);
    for (var limb = 0u; limb < LIMBS; limb++) { // unrolled
        pending[limb] += added[limb];
    }
}

// Each invocation counts `job.count` chains.
@compute @workgroup_size(SERVICE_WORKGROUP)
fn tally(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let workgroup = job.first_workgroup + id.x;
    let axis = axes[id.y];
    let local = axis.bins <= LOCAL_BINS;
    let summed = id.y == 0u && job.with_moments == 1u;
    let first = job.counters + axis.offset;
    for (var round = 0u; round < job.count; round++) {
        let chain = (workgroup * job.count + round) * SERVICE_WORKGROUP + lane;
        if is_live(chain) {
            let value = reading(chain, axis.reading);
            let bin = bin_of(axis, value);
            if local {
                atomicAdd(&histogram[2u * bin + (chain & 1u)], 1u);
            } else {
                atomicAdd(&counts[first + (chain & 1u) * job.half_bins + bin], 1u);
            }
            if summed {
                add_moments(value, axis.real == 1u);
            }
        }
    }
    flush_pending();
    workgroupBarrier();

    for (var index = lane; local && index < 2u * axis.bins; index += SERVICE_WORKGROUP) {
        let count = atomicLoad(&histogram[index]);
        if count != 0u {
            atomicAdd(&counts[first + (index & 1u) * job.half_bins + index / 2u], count);
        }
    }
    for (var index = lane; summed && index < BUCKETS * LIMBS; index += SERVICE_WORKGROUP) {
        let sum = atomicLoad(&limbs[index]);
        let wide = job.counters + 2u * (job.half_bins + index);
        if sum != 0u && atomicAdd(&counts[wide], sum) > ~sum {
            atomicAdd(&counts[wide + 1u], 1u);
        }
    }
    finish(workgroup * SERVICE_WORKGROUP + lane, 1u, 0u);
}
