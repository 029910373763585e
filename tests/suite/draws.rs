//! Other samplers' draws.

use mixtime::{DrawsOptions, ReferenceKind, Tv, Verdict};
use ndarray::{Array2, Array3, Axis};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

struct Normals(TestRng);

impl Normals {
    fn new(seed: u8) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::XorShift, &[seed + 1; 16]))
    }

    fn draw(&mut self) -> f64 {
        let (radius, turn): (f64, f64) = (self.0.random(), self.0.random());
        (-2.0 * (1.0 - radius).ln()).sqrt() * (std::f64::consts::TAU * turn).cos()
    }

    fn table(&mut self, rows: usize, columns: usize) -> Array2<f64> {
        Array2::from_shape_simple_fn((rows, columns), || self.draw())
    }

    /// Gaussian AR(1) chains that keep N(0, I), from `start` in every coordinate.
    fn chains(&mut self, shape: (usize, usize, usize), start: f64, memory: f64) -> Array3<f64> {
        let mut draws = Array3::from_elem(shape, start);
        for (chain, step, axis) in ndarray::indices(shape).into_iter().filter(|index| index.1 > 0) {
            let noise = (1.0 - memory * memory).sqrt() * self.draw();
            draws[(chain, step, axis)] = memory * draws[(chain, step - 1, axis)] + noise;
        }
        draws
    }
}

fn compared(draws: &Array3<f64>, reference: &Array2<f64>) -> mixtime::Result<Tv> {
    let reference = Some(reference.view().into_dyn());
    mixtime::tv_from_draws(draws.view().into_dyn(), reference, &DrawsOptions::default())
}

#[test]
fn a_shift_that_is_spread_over_many_coordinates_is_seen() {
    let mut normals = Normals::new(0);
    let result =
        compared(&normals.chains((2000, 75, 50), 5.0, 0.93), &normals.table(4000, 50)).unwrap();
    // The mean is 5√50 · 0.93^t from 0, which is a distance of ¼ at step 56. One coordinate's is at 29.
    let time = result.mixing_time;
    assert!(
        (53..=58).contains(&time.estimate.unwrap()) && (45..=56).contains(&time.lower),
        "{time:?}"
    );
    assert_eq!((result.verdict, result.reference), (Verdict::LooksMixed, ReferenceKind::Given));
    assert!(!mixtime::report::Report::text(&result).contains("certified draws"));
}

#[test]
fn a_wrong_spread_or_correlation_is_seen() {
    let mut normals = Normals::new(1);
    let reference = normals.table(4000, 50);
    // The χ² laws of the squared length are 0.40 apart, and a coordinate's laws 0.05.
    let narrow = normals.table(2000, 50) * 0.9;
    // Two coordinates are nearly equal, and each is still N(0, 1).
    let mut tied = normals.table(2000, 50);
    let mixture = &tied.column(0) * 0.96 + &tied.column(1) * 0.28;
    tied.column_mut(1).assign(&mixture);
    for sample in [narrow, tied] {
        let result = compared(&sample.insert_axis(Axis(1)), &reference).unwrap();
        assert_eq!(result.verdict, Verdict::NotMixed, "{:?}", result.curve);
    }
}

#[test]
fn discriminants_find_nothing_in_draws_from_the_target() {
    for (seed, chains, dim) in [(2, 40, 30), (3, 70, 300), (4, 400, 130), (5, 1000, 3)] {
        let mut normals = Normals::new(seed);
        let draws = Array3::from_shape_simple_fn((chains, 5, dim), || normals.draw());
        let result = compared(&draws, &normals.table(2 * chains, dim)).unwrap();
        assert!(result.curve.iter().all(|point| point.lower == 0.0), "{:?}", result.curve);
    }
}

#[test]
fn swapped_axes_are_refused() {
    let mut normals = Normals::new(6);
    let reference = normals.table(4000, 1);
    for (steps, memory) in [(90, 0.93), (20, 0.93), (500, 0.2)] {
        let mut draws = normals.chains((2000, steps, 1), 5.0, memory);
        compared(&draws, &reference).unwrap();
        draws.swap_axes(0, 1);
        let message = compared(&draws, &reference).unwrap_err().to_string();
        assert!(message.contains("swap the first two axes"), "{message}");
    }
}
