// What every module has: the buffers of a batch of chains, their seeding, and the ledger in which
// each invocation reports the work that it really finished.

struct Job {
    seed: vec2<u32>,
    first_chain: vec2<u32>,
    // The step under way when the dispatch begins, and its phase.
    step: vec2<u32>,
    phase: u32,
    // Phases to run.
    count: u32,
    purpose: u32,
    groups: u32,
    // Chains outside this range are padding.
    live_from: u32,
    live_to: u32,
    // Where this checkpoint's counters begin in `counts`, and the bins in each half of them.
    counters: u32,
    half_bins: u32,
    with_moments: u32,
    // The number 2, hidden from the compiler.
    two: u32,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read_write> states: array<u32>;
@group(0) @binding(2) var<storage, read_write> streams: array<vec4<u32>>;
@group(0) @binding(3) var<storage, read> tables: array<u32>;
// The same buffer, four words at a time.
@group(0) @binding(8) var<storage, read> table_fours: array<vec4<u32>>;
@group(0) @binding(4) var<storage, read_write> ledger: array<atomic<u32>>;
@group(0) @binding(5) var<storage, read_write> totals: array<atomic<u32>>;

const PAIRED = COPIES == 2u;

fn add_wide(wide: vec2<u32>, narrow: u32) -> vec2<u32> {
    let low = wide.x + narrow;
    return vec2(low, wide.y + u32(low < narrow));
}

fn is_live(chain: u32) -> bool {
    return chain >= job.live_from && chain < job.live_to;
}

// A ledger entry holds the work finished, then the moves made as a 64-bit count.
fn finish(invocation: u32, work: u32, moves: u32) {
    // Some drivers silently end every loop after so many passes. This one shows if that happened.
    var passes = 0u;
    while passes < job.two {
        passes++;
    }
    let entry = 3u * (invocation % LEDGER_ENTRIES);
    if passes == 2u {
        atomicAdd(&ledger[entry], work);
    }
    if moves != 0u && atomicAdd(&ledger[entry + 1u], moves) > ~moves {
        atomicAdd(&ledger[entry + 2u], 1u);
    }
}

// Gives each invocation of `advance` its stream.
@compute @workgroup_size(SERVICE_WORKGROUP)
fn seed(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= job.groups * INVOCATIONS {
        return;
    }
    streams[id.x] = seed_stream(id.x);
    finish(id.x, 1u, 0u);
}

// Copies the first group's states to all others, `job.count` words to an invocation.
@compute @workgroup_size(SERVICE_WORKGROUP)
fn spread(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    const SIZE = GROUP_WORDS * COPIES;
    for (var round = 0u; round < job.count; round++) {
        let index = (workgroup.x * job.count + round) * SERVICE_WORKGROUP + lane;
        if index >= SIZE && index < job.groups * SIZE {
            states[index] = states[index % SIZE];
        }
    }
    finish(workgroup.x * SERVICE_WORKGROUP + lane, 1u, 0u);
}
