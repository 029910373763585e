use super::*;

/// The variance plus twice the covariances at the lags up to `lags`.
fn by_summing(pi: &[f64], matrix: &Matrix, statistic: &[f64], lags: usize) -> f64 {
    let inner = |masses: &[f64]| {
        masses.iter().zip(statistic).map(|(mass, value)| mass * value).sum::<f64>()
    };
    let first: Vec<f64> =
        pi.iter().zip(statistic).map(|(p, value)| p * (value - inner(pi))).collect();
    let later = std::iter::successors(Some(first.clone()), |masses| Some(times(masses, matrix)));
    2.0 * later.take(lags).map(|masses| inner(&masses)).sum::<f64>() - inner(&first)
}

fn ones(states: usize) -> Vec<f64> {
    (0..states).map(|state| f64::from(state.count_ones())).collect()
}

#[test]
fn sweeps_and_scans_match_the_sum_of_covariances() {
    for operator in [sweep(ising(5, 1, 0.4), barker), random_scan(ising(5, 1, 0.4), metropolis)] {
        let matrix: Matrix =
            (0..32).map(|state| evolved(&operator, state, 1).law().to_vec()).collect();
        let expected = by_summing(operator.pi(), &matrix, &ones(32), 2000);
        assert_near(precision(&operator, &ones(32)).unwrap().asymptotic_variance, expected, 1e-9);
    }
}

#[test]
fn independent_spins_have_known_autocorrelation_times() {
    // The sum is an eigenfunction, so τ = (1 + β)/(1 − β), even when the chain is periodic.
    for (accept, expected) in [(barker as fn(f64) -> f64, 27.0), (metropolis, 13.0)] {
        let found = precision(&random_scan(ising(14, 1, 0.0), accept), &ones(1 << 14)).unwrap();
        assert_all_near(
            &[found.mean, found.variance, found.autocorrelation_time().unwrap()],
            &[7.0, 3.5, expected],
            1e-9,
        );
    }
}

#[test]
fn barriers_and_steep_tails_cost_no_accuracy() {
    let wells =
        precision(&path(3, |x| if x == 1.0 { -100.0 } else { 0.0 }), &[-1.0, 0.0, 1.0]).unwrap();
    assert_near(wells.asymptotic_variance / (4.0 * 100.0_f64.exp()), 1.0, 1e-12);
    let position = |states| {
        precision(&path(states, |x| -x * x), &(0..states).map(|x| x as f64).collect::<Vec<_>>())
    };
    assert_near(
        position(2000).unwrap().asymptotic_variance,
        position(9).unwrap().asymptotic_variance,
        1e-12,
    );
}

#[test]
fn constants_have_no_time_and_split_chains_no_variance() {
    assert_eq!(
        precision(&sweep(ising(5, 1, 0.4), barker), &[0.1; 32]).unwrap().autocorrelation_time(),
        None
    );
    assert!(
        precision(&path(3, |x| if x == 1.0 { f64::NEG_INFINITY } else { 0.0 }), &[0.0, 1.0, 2.0])
            .is_err()
    );
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn metropolis_is_never_less_precise_than_barker(
        weights in prop::collection::vec(-3.0..3.0_f64, 16),
        statistic in prop::collection::vec(-1.0..1.0_f64, 16),
    ) {
        let with = |accept| precision(&random_scan(weights.clone(), accept), &statistic).unwrap().asymptotic_variance;
        assert!(with(metropolis) <= with(barker));
    }
}
