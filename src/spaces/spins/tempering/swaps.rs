//! Which replicas of a ladder may exchange their states, and with what chance.

use crate::kernel::source::ShaderText;
use crate::kernel::{CERTAIN, threshold};

/// A difference of two energies is taken apart into this many bytes.
const BYTES: usize = 4;

/// A proposal to exchange two replicas, which Metropolis's rule decides.
pub struct Swap {
    /// That with the lower β, and that with the higher.
    pub replicas: [usize; 2],
    /// The chance is e^(−Δβ ΔE), which is a product with a factor for each byte of ΔE. These are the
    /// factors' thresholds, by the byte's place and value.
    factors: [[u32; 256]; BYTES],
}

/// A round's pairs of replicas, each with its lower β first. The rungs go by rising β, and a round is the
/// first and second, the third and fourth and so on, and then the pairs between those. A state that is
/// accepted every time thus keeps travelling one way, and does not wander.
pub fn round(betas: &[f64]) -> Vec<[usize; 2]> {
    let mut rungs: Vec<_> = (0..betas.len()).collect();
    rungs.sort_by(|&a, &b| betas[a].total_cmp(&betas[b]));
    [rungs.as_chunks().0, rungs[1..].as_chunks().0].concat()
}

impl Swap {
    /// `gap` is the difference in β, times the unit in which energies are counted.
    pub fn new(replicas: [usize; 2], gap: f64) -> Self {
        let factor = |place: usize, byte: usize| libm::exp(-gap * (byte << (8 * place)) as f64);
        let factors =
            std::array::from_fn(|place| std::array::from_fn(|byte| threshold(factor(place, byte))));
        Self { replicas, factors }
    }

    /// Decides the swap in each of up to 64 lanes, and exchanges the replicas' signed `energies` to match.
    /// It gives a bit for each lane in which it is accepted.
    pub fn decide<const N: usize>(&self, uniforms: &[u32; N], energies: &mut [[u32; N]]) -> u64 {
        let [lower, higher] = self.replicas;
        let mut accepted = 0;
        for (lane, &uniform) in uniforms.iter().enumerate() {
            let pair = [energies[lower][lane], energies[higher][lane]];
            let is_accepted = uniform < self.threshold(pair.map(u32::cast_signed));
            accepted |= u64::from(is_accepted) << lane;
            // A branch on this coin would often be mispredicted.
            let flips = (pair[0] ^ pair[1]) & u32::from(is_accepted).wrapping_neg();
            [energies[lower][lane], energies[higher][lane]] = pair.map(|energy| energy ^ flips);
        }
        accepted
    }

    /// The threshold below which replicas with these energies are exchanged. It is certain if that gives
    /// the higher β the lower energy.
    #[inline]
    fn threshold(&self, [at_lower, at_higher]: [i32; 2]) -> u32 {
        let rise = (at_lower - at_higher).max(0).to_le_bytes();
        let factors = self.factors.iter().zip(rise).map(|(of, byte)| of[usize::from(byte)]);
        factors.fold(CERTAIN, |product, factor| {
            (u64::from(product) * u64::from(factor) / u64::from(CERTAIN)) as u32
        })
    }
}

pub fn shader(swaps: &[Swap], source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
    let pairs_at = tables.len();
    tables.extend(swaps.iter().flat_map(|swap| swap.replicas.map(|replica| replica as u32)));
    let factors_at = tables.len();
    tables.extend(swaps.iter().flat_map(|swap| swap.factors.as_flattened()));
    source
        .count("SWAPS", swaps.len())
        .count("SWAP_PAIRS_AT", pairs_at)
        .count("SWAP_FACTORS_AT", factors_at)
        .count("BYTES", BYTES)
        .constant("CERTAIN", &CERTAIN)
        .code(include_str!("../../../../shaders/spins/tempering/swaps.wgsl"))
}
