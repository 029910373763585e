//! Finding a mode without derivatives, by Hooke and Jeeves's pattern search.

/// The fewest and the most sweeps over the axes that a climb is allowed.
pub const LEAST_SWEEPS: usize = 30;
const MOST_SWEEPS: usize = 2000;

/// Climbs from `point` to a local maximum of `level`, in steps that are powers of two and at least
/// `finest`. Whole coordinates therefore stay whole when that is 1. It makes about `evaluations` calls.
pub fn climb(
    level: impl Fn(&[f64]) -> f64,
    mut point: Vec<f64>,
    finest: f64,
    evaluations: usize,
) -> Vec<f64> {
    let (mut best, mut steps) = (level(&point), vec![1.0f64; point.len()]);
    for _ in 0..(evaluations / (2 * point.len())).clamp(LEAST_SWEEPS, MOST_SWEEPS) {
        let (before, was_finest) = (point.clone(), steps.iter().all(|step| step.abs() == finest));
        for (axis, step) in steps.iter_mut().enumerate() {
            let from = point[axis];
            let gain = [*step, -*step].into_iter().find_map(|step| {
                point[axis] = from + step;
                Some((step, level(&point))).filter(|tried| tried.1 > best)
            });
            match gain {
                Some((taken, higher)) => (*step, best) = ((2.0 * taken).clamp(-1e9, 1e9), higher),
                None => (point[axis], *step) = (from, (step.abs() / 2.0).max(finest)),
            }
        }
        if point == before && was_finest {
            break;
        }
        // Repeating the whole sweep's move, ever farther, follows a ridge that no axis does.
        for _ in 0..30 {
            let farther: Vec<_> =
                point.iter().zip(&before).map(|(now, before)| 2.0 * now - before).collect();
            match level(&farther) {
                higher if higher > best => (point, best) = (farther, higher),
                _ => break,
            }
        }
    }
    point
}

#[cfg(test)]
mod tests {
    #[test]
    fn follows_a_ridge_to_a_far_mode() {
        let level = |x: &[f64]| -(x[0] - x[1]).powi(2) - 1e-3 * (x[0] + x[1] - 2e4).powi(2);
        let top = super::climb(level, vec![0.0, 0.0], 1.0 / 1024.0, 8000);
        assert!(top.iter().all(|x| (x - 1e4).abs() < 1.0), "{top:?}");
    }
}
