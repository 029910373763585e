//! Exact draws from π(σ) ∝ θ^d(σ, identity).

use std::sync::OnceLock;

use crate::backend::Origin;
use crate::kernel::random::Stream;
use crate::model::family::Categorical;
use crate::spaces::permutations::permutation::Metric;

/// No way is known for Spearman's metric.
pub fn direct(metric: Metric, items: usize, theta: f64) -> Option<Origin> {
    let log_theta = libm::log(theta);
    Some(match metric {
        _ if theta == 1.0 => Origin::drawn(|stream, deck| cayley(1.0, stream, deck)),
        Metric::Cayley => Origin::drawn(move |stream, deck| cayley(theta, stream, deck)),
        Metric::Kendall => Origin::drawn(move |stream, deck| kendall(log_theta, stream, deck)),
        Metric::Hamming => {
            // θ^−fixed is the sum over sets S of fixed points of (1/θ − 1)^|S|.
            let log_odds = libm::log1p(-theta) - log_theta;
            let log_weight = |size: usize| size as f64 * log_odds - libm::lgamma(size as f64 + 1.0);
            let pinned = Categorical::new(&(0..=items).map(log_weight).collect::<Vec<_>>());
            Origin::drawn(move |stream, deck| hamming(pinned.draw(stream), stream, deck))
        }
        Metric::Footrule => {
            let paths = OnceLock::new();
            Origin::drawn(move |stream, deck| {
                footrule(paths.get_or_init(|| path_chances(items, log_theta)), stream, deck);
            })
        }
        Metric::Spearman => return None,
    })
}

/// The Chinese restaurant: each item opens a cycle, or with weight θ follows any earlier item.
fn cayley(theta: f64, stream: &mut Stream, deck: &mut [u32]) {
    for item in 0..deck.len() {
        deck[item] = item as u32;
        if stream.fraction() * (1.0 + theta * item as f64) > 1.0 {
            deck.swap(item, stream.below(item as u32) as usize);
        }
    }
}

/// Each item is inserted before a truncated geometric number of the smaller ones.
fn kendall(log_theta: f64, stream: &mut Stream, deck: &mut [u32]) {
    for item in 0..deck.len() {
        let level = stream.fraction() * libm::expm1(log_theta * (item + 1) as f64);
        let passed = ((libm::log1p(level) / log_theta) as usize).min(item);
        deck[item] = item as u32;
        deck[item - passed..=item].rotate_right(1);
    }
}

/// Leaves so many random items in place, and shuffles the rest.
fn hamming(pinned: usize, stream: &mut Stream, deck: &mut [u32]) {
    let (mut order, mut shuffle) = (vec![0; deck.len()], vec![0; deck.len() - pinned]);
    cayley(1.0, stream, &mut order);
    cayley(1.0, stream, &mut shuffle);
    for (index, &position) in order.iter().enumerate() {
        deck[position as usize] = shuffle.get(index).map_or(position, |&to| order[to as usize]);
    }
}

/// After each position some number of items wait for a later one, and the footrule is twice the sum
/// of those heights. From height h the path falls in h² ways, stays in 2h + 1 and rises in one.
/// This gives the chances of falling and of staying, for each position and height.
fn path_chances(items: usize, log_theta: f64) -> Vec<Vec<[f64; 2]>> {
    // The log-weight of all ways to finish from each height.
    let mut to_finish = vec![0.0];
    let mut chances = vec![Vec::new(); items];
    for position in (0..items).rev() {
        let onward = |height: usize, ways: usize| {
            to_finish.get(height).map_or(f64::NEG_INFINITY, |rest| {
                libm::log(ways as f64) + 2.0 * height as f64 * log_theta + rest
            })
        };
        let from = |h: usize| {
            let logs = [onward(h.wrapping_sub(1), h * h), onward(h, 2 * h + 1), onward(h + 1, 1)];
            let most = logs.into_iter().fold(f64::NEG_INFINITY, f64::max);
            let [fall, stay, rise] = logs.map(|log| libm::exp(log - most));
            let total = fall + stay + rise;
            ([fall / total, stay / total], most + libm::log(total))
        };
        (chances[position], to_finish) = (0..=position.min(items - position)).map(from).unzip();
    }
    chances
}

fn footrule(chances: &[Vec<[f64; 2]>], stream: &mut Stream, deck: &mut [u32]) {
    // The items that wait for a position, and the positions that wait for an item.
    let (mut items, mut positions) = (Vec::<u32>::new(), Vec::<u32>::new());
    for (here, chances) in (0..).zip(chances) {
        let height = items.len() as u32;
        let ([fall, stay], level) = (chances[height as usize], stream.fraction());
        let (takes_earlier, goes_earlier) = if level < fall {
            (true, true)
        } else if level < fall + stay {
            let way = stream.below(2 * height + 1);
            if way == 2 * height {
                deck[here as usize] = here;
                continue;
            }
            (way < height, way >= height)
        } else {
            (false, false)
        };
        if takes_earlier {
            deck[here as usize] = items.swap_remove(stream.below(height) as usize);
        }
        if goes_earlier {
            deck[positions.swap_remove(stream.below(height) as usize) as usize] = here;
        }
        positions.extend((!takes_earlier).then_some(here));
        items.extend((!goes_earlier).then_some(here));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::random::StreamKey;
    use crate::model::family::normalised;
    use crate::spaces::permutations::permutation::{rank, unrank};

    #[test]
    fn draws_have_the_law_of_the_definition() {
        const DRAWS: u64 = 200_000;
        use Metric::*;
        let cases =
            [(Cayley, 0.6), (Kendall, 0.7), (Hamming, 0.6), (Footrule, 0.8), (Spearman, 1.)];
        for (metric, theta) in cases {
            let Some(Origin::Drawn(draw)) = direct(metric, 5, theta) else { panic!() };
            let (mut deck, mut counts) = ([0; 5], [0.0; 120]);
            for chain in 0..DRAWS {
                draw(&mut Stream::new(StreamKey::new(1), chain), &mut deck);
                counts[rank(&deck) as usize] += 1.0 / DRAWS as f64;
            }
            let log_weight = |number| {
                unrank(number, &mut deck);
                f64::from(metric.distance(&deck)) * f64::ln(theta)
            };
            let pi = normalised(&(0..120).map(log_weight).collect::<Vec<_>>());
            let chi_square: f64 =
                counts.iter().zip(pi).map(|(p, pi)| DRAWS as f64 * (p - pi).powi(2) / pi).sum();
            assert!(chi_square < 185.0, "{metric:?}: {chi_square} on 119 degrees of freedom");
        }
    }
}
