// The generator: xoshiro128++ streams, seeded by Threefry4x32-20.
//
// Twin of src/kernel/random.rs.
// Takes from kernel/batch.wgsl: job.
// Defines: stream, hash, word, scale, unbiased, below, uniform31, chance, fraction.

var<private> stream: vec4<u32>;

fn rotated(x: u32, by: u32) -> u32 {
    return (x << by) | (x >> (32u - by));
}

// Threefry's output for a chain. Domain 0 seeds streams, and the others break a sweep's ties.
fn hash(domain: u32, chain: vec2<u32>, position: vec2<u32>) -> vec4<u32> {
    return threefry(vec4(chain, position), vec4(job.seed, job.purpose, domain));
}

fn threefry(counter: vec4<u32>, key: vec4<u32>) -> vec4<u32> {
    let extra = 0x1BD11BDAu ^ key.x ^ key.y ^ key.z ^ key.w;
    var x = inject(counter, key, 0u);
    x = inject(early_rounds(x), vec4(key.yzw, extra), 1u);
    x = inject(late_rounds(x), vec4(key.zw, extra, key.x), 2u);
    x = inject(early_rounds(x), vec4(key.w, extra, key.xy), 3u);
    x = inject(late_rounds(x), vec4(extra, key.xyz), 4u);
    return inject(early_rounds(x), key, 5u);
}

fn inject(x: vec4<u32>, key: vec4<u32>, count: u32) -> vec4<u32> {
    return x + key + vec4(0u, 0u, 0u, count);
}

fn early_rounds(x: vec4<u32>) -> vec4<u32> {
    return mix_round(mix_round(mix_round(mix_round(x, 10u, 26u), 11u, 21u), 13u, 27u), 23u, 5u);
}

fn late_rounds(x: vec4<u32>) -> vec4<u32> {
    return mix_round(mix_round(mix_round(mix_round(x, 6u, 20u), 17u, 11u), 25u, 10u), 18u, 20u);
}

// Mixes two pairs of words, then exchanges their second members.
fn mix_round(x: vec4<u32>, first: u32, second: u32) -> vec4<u32> {
    let a = x.x + x.y;
    let c = x.z + x.w;
    return vec4(a, rotated(x.w, second) ^ c, c, rotated(x.y, first) ^ a);
}

// 32 random bits.
fn word() -> u32 {
    let s = stream;
    let ac = s.x ^ s.z;
    let bd = s.y ^ s.w;
    stream = vec4(s.x ^ bd, s.y ^ ac, ac ^ (s.y << 9u), rotated(bd, 11u));
    return rotated(s.x + s.w, 7u) + s.x;
}

// The top half of a product. With a constant count most of it folds away.
fn scale(bits: u32, count: u32) -> u32 {
    if count > 1u && (count & (count - 1u)) == 0u {
        return bits >> (32u - firstTrailingBit(count));
    }
    let low = (bits & 0xffffu) * (count & 0xffffu);
    let middle = (bits >> 16u) * (count & 0xffffu) + (low >> 16u);
    let other = (bits & 0xffffu) * (count >> 16u) + (middle & 0xffffu);
    return (bits >> 16u) * (count >> 16u) + (middle >> 16u) + (other >> 16u);
}

// A word that `scale` turns into an exactly uniform choice.
fn unbiased(count: u32) -> u32 {
    let refused = (0u - count) % count;
    var bits = word();
    if bits * count < refused {
        loop {
            bits = word();
            if bits * count >= refused {
                break;
            }
        }
    }
    return bits;
}

fn below(count: u32) -> u32 {
    return scale(unbiased(count), count);
}

// A 31-bit uniform, to compare with a threshold.
fn uniform31() -> u32 {
    return word() >> 1u;
}

fn chance(threshold: u32) -> bool {
    return uniform31() < threshold;
}

// A uniform float in (0, 1].
fn fraction() -> f32 {
    return (f32(uniform31()) + 0.5) / 2147483648.0;
}
