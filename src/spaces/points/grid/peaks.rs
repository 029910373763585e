//! The local maxima of a tabulated density, ranked by how far a chain must descend to leave each.

use super::{Grid, Tabulation};

/// The most peaks to offer as traps.
const MAX_PEAKS: usize = 6;
/// A dip in the log-weight of less than this holds no chain back.
const LEAST_DEPTH: f64 = 0.1;

impl Grid {
    /// The deepest local maxima other than the highest, in multiples of δ.
    pub(super) fn other_peaks(&self) -> Vec<Vec<f64>> {
        match &self.tables {
            Tabulation::Listed(listing) => {
                let peaks = peaks(&listing.log_weights, |at| listing.neighbours(at).flatten());
                peaks.into_iter().take(MAX_PEAKS).map(|peak| listing.multiples(peak)).collect()
            }
            // The axes of a product law move apart, so the slowest start has each in its own trap.
            Tabulation::Axes(axes) => {
                let deepest = |(axis, &mode): (&Vec<f64>, &f64)| {
                    let beside = |at: usize| {
                        [at.wrapping_sub(1), at + 1].into_iter().filter(|&next| next < axis.len())
                    };
                    let peak = peaks(axis, beside).first().copied();
                    peak.map_or(mode, |peak| self.mesh.ranges[0][0] + peak as f64)
                };
                let trap: Vec<_> = axes.iter().zip(&self.origin).map(deepest).collect();
                if trap == self.origin { Vec::new() } else { vec![trap] }
            }
            Tabulation::Nothing => Vec::new(),
        }
    }
}

/// The local maxima but the highest, deepest first. Points are added from the top down, and each
/// hill is as deep as its peak is above the pass at which it first joins a higher one.
fn peaks<Beside: Iterator<Item = usize>>(
    log_weights: &[f64],
    neighbours: impl Fn(usize) -> Beside,
) -> Vec<usize> {
    let higher_first =
        |a: &usize, b: &usize| log_weights[*b].total_cmp(&log_weights[*a]).then(a.cmp(b));
    let mut points: Vec<_> =
        (0..log_weights.len()).filter(|&point| log_weights[point].is_finite()).collect();
    points.sort_unstable_by(higher_first);
    // Following `uphill` from a point leads to the peak of its hill.
    let mut uphill: Vec<_> = (0..log_weights.len()).collect();
    let mut depths = vec![f64::INFINITY; log_weights.len()];
    for &point in &points {
        for neighbour in neighbours(point).filter(|next| higher_first(next, &point).is_lt()) {
            let mut tops = [point, neighbour].map(|from| top(&mut uphill, from));
            tops.sort_by(higher_first);
            let [higher, lower] = tops;
            if higher != lower {
                uphill[lower] = higher;
                depths[lower] = log_weights[lower] - log_weights[point];
            }
        }
    }
    let mut peaks: Vec<_> =
        points.into_iter().skip(1).filter(|&point| depths[point] >= LEAST_DEPTH).collect();
    peaks.sort_by(|&a, &b| depths[b].total_cmp(&depths[a]));
    peaks
}

/// The peak of a point's hill. The path there is halved on the way.
fn top(uphill: &mut [usize], mut point: usize) -> usize {
    while uphill[point] != point {
        uphill[point] = uphill[uphill[point]];
        point = uphill[point];
    }
    point
}

#[cfg(test)]
mod tests {
    #[test]
    fn peaks_are_ranked_by_depth_and_not_by_height() {
        let log_weights = [9.0, 7.0, 8.0, 8.0, -5.0, 1.0, f64::NEG_INFINITY, -20.0];
        let beside = |at: usize| [at.wrapping_sub(1), at + 1].into_iter().filter(|&next| next < 8);
        assert_eq!(super::peaks(&log_weights, beside), [7, 5, 2]);
    }
}
