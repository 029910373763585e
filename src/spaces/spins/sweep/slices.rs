//! Between 32 states of a bit a site and their bit-sliced form, a word a site.

use crate::kernel::{GROUP, States};

/// Turns 32 states into a word for each site, written to every `stride`th place of `sliced`.
pub fn slice_bits(states: States, sliced: &mut [u32], stride: usize) {
    for (word, run) in sliced.chunks_mut(32 * stride).enumerate() {
        let square = transposed(std::array::from_fn(|chain| states.get(chain)[word]));
        run.iter_mut().step_by(stride).zip(square).for_each(|(slot, site)| *slot = site);
    }
}

/// The inverse of [`slice_bits`].
pub fn gather_bits(sliced: &[u32], stride: usize, states: &mut [u32]) {
    let words = states.len() / GROUP;
    for (word, run) in sliced.chunks(32 * stride).enumerate() {
        let square =
            transposed(std::array::from_fn(|site| run.get(site * stride).copied().unwrap_or(0)));
        states[word..].iter_mut().step_by(words).zip(square).for_each(|(slot, bits)| *slot = bits);
    }
}

/// The transpose of a 32×32 matrix of bits, by exchanging ever smaller blocks.
fn transposed(mut rows: [u32; 32]) -> [u32; 32] {
    for (gap, mask) in
        [(16, 0xffff), (8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)]
    {
        for pair in rows.chunks_exact_mut(2 * gap) {
            let (upper, lower) = pair.split_at_mut(gap);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let exchanged = (*upper >> gap ^ *lower) & mask;
                *upper ^= exchanged << gap;
                *lower ^= exchanged;
            }
        }
    }
    rows
}
