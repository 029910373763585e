//! The update of a vector of words on the CPU, whether its lanes are groups of chains or sites.

use super::rule::{BITS, SlicedRule, Workspace};
use crate::kernel::random::{StreamKey, next};
use crate::kernel::word::{MAX_LANES, Word, set_bits};

/// What the updates of one sweep share.
#[derive(Clone, Copy)]
pub struct Sweep<'a> {
    pub key: StreamKey,
    pub step: u64,
    pub rules: &'a [SlicedRule],
    pub degree: usize,
    /// Whether links that favour unequal spins are read from the other copy, as bounds need.
    pub crosses: bool,
}

/// What the leading bits of their uniforms say of one copy's chains.
#[derive(Clone, Copy)]
pub struct Outcome<W> {
    pub flips: W,
    /// Those whose uniforms began as their thresholds do. They are not among the flips.
    pub tied: W,
}

/// The tied chains of one copy. Each array has a word a lane.
struct Ties {
    /// A bit for each lane with any.
    occupied: u32,
    chains: [u32; MAX_LANES],
    live: [u32; MAX_LANES],
    /// The binary digits of the number of links that favour the own spin.
    alike: [[u32; MAX_LANES]; 3],
}

impl Sweep<'_> {
    /// Draws for sites of one `kind` whose links have been counted in `rooms`. The streams in `stored` move on.
    #[inline(always)]
    pub fn compare<W: Word, const COPIES: usize>(
        &self,
        kind: u32,
        owns: [W; COPIES],
        rooms: &mut [Workspace<W>; COPIES],
        stored: &mut [u32],
    ) -> [Outcome<W>; COPIES] {
        let (rule, zero) = (&self.rules[kind as usize], owns[0].splat(0));
        // A chain that is sure to flip is settled from the start. The others are tied until a bit differs.
        let (mut planes, mut tied, mut minus) = ([&[0; BITS + 1]; COPIES], owns, owns);
        for copy in 0..COPIES {
            planes[copy] = rule.planes(owns[copy], &mut rooms[copy]);
            tied[copy] = rooms[copy].plane(planes[copy][BITS]) ^ owns[copy];
        }
        let mut stream = load_stream(zero, stored);
        #[expect(clippy::needless_range_loop, reason = "it indexes each copy's planes")]
        for bit in 0..BITS {
            let drawn = next(&mut stream);
            for copy in 0..COPIES {
                // A chain becomes − if the last bit that it drew while tied is a 1.
                minus[copy] = select(tied[copy], drawn, minus[copy]);
                tied[copy] = tied[copy] & !(drawn ^ rooms[copy].plane(planes[copy][bit]));
            }
        }
        for (part, word) in stream.iter().enumerate() {
            word.store(stored, part);
        }
        let mut outcomes = [Outcome { flips: zero, tied: zero }; COPIES];
        for (copy, outcome) in outcomes.iter_mut().enumerate() {
            *outcome =
                Outcome { flips: !(owns[copy] ^ minus[copy] | tied[copy]), tied: tied[copy] };
        }
        outcomes
    }

    /// Updates one copy's `tied` chains in `spins`, where the links have been counted in `room`, and
    /// counts the flips of `live` ones. `whose` gives a lane's site and the index of its first chain.
    #[inline(always)]
    pub fn break_ties<W: Word>(
        &self,
        kind: u32,
        [tied, live]: [W; 2],
        room: &Workspace<W>,
        spins: &mut [u32],
        whose: impl Fn(usize) -> (u32, u64),
    ) -> u64 {
        let [ones, twos, fours] = room.alike_digits();
        let ties = Ties {
            occupied: tied.occupied(),
            chains: tied.lanes(),
            live: live.lanes(),
            alike: [ones.lanes(), twos.lanes(), fours.lanes()],
        };
        self.break_each(&self.rules[kind as usize], &ties, spins, whose)
    }

    #[inline(never)]
    fn break_each(
        &self,
        rule: &SlicedRule,
        ties: &Ties,
        spins: &mut [u32],
        whose: impl Fn(usize) -> (u32, u64),
    ) -> u64 {
        let mut flips = 0;
        for lane in set_bits(ties.occupied) {
            let (site, first_chain) = whose(lane);
            for bit in set_bits(ties.chains[lane]) {
                let read = |words: &[u32]| (words[lane] >> bit & 1) as usize;
                let own = read(spins);
                let alike = ties.alike.iter().rfold(0, |high, digit| 2 * high + read(digit));
                let threshold = rule.thresholds[own][[self.degree - alike, alike][own]];
                let chain = first_chain.wrapping_add(bit as u64);
                let rest = self.key.hash(1 + site, chain, self.step)[0] >> (BITS + 1);
                let flip = own ^ usize::from(rest < tail(threshold, own));
                spins[lane] ^= (flip as u32) << bit;
                flips += (flip & read(&ties.live)) as u64;
            }
        }
        flips
    }
}

#[inline(always)]
pub fn select<W: Word>(mask: W, if_set: W, if_clear: W) -> W {
    if_clear ^ mask & (if_set ^ if_clear)
}

/// A vector of streams, from words laid out as `[part][lane]`.
#[inline(always)]
pub fn load_stream<W: Word>(zero: W, stored: &[u32]) -> [W; 4] {
    [zero.load(stored, 0), zero.load(stored, 1), zero.load(stored, 2), zero.load(stored, 3)]
}

/// Lends one lane's stream, from words laid out as `[part][lane]`.
pub fn lend_stream(stored: &mut [u32], lane: usize, visit: &mut dyn FnMut(&mut [u32; 4])) {
    let lanes = stored.len() / 4;
    let mut stream = std::array::from_fn(|part| stored[part * lanes + lane]);
    visit(&mut stream);
    stored[lane..].iter_mut().step_by(lanes).zip(stream).for_each(|(part, word)| *part = word);
}

/// What a tied uniform's other bits are compared with. A + spin's tie is between complements, which
/// puts a threshold whose other bits are all 0 at the top of the range.
fn tail(threshold: u32, own: usize) -> u32 {
    (threshold.wrapping_sub(own as u32) & u32::MAX >> (BITS + 1)) + own as u32
}
