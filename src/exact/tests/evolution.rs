use super::*;

#[test]
fn a_path_follows_an_independent_program() {
    let operator = path(100, |x| x * 0.5_f64.ln());
    let mut evolution = evolved(&operator, 99, 0);
    for (step, tv) in
        [(0, 1.0), (274, 0.948422323116), (388, 0.397968834431), (554, 0.00993531754554)]
    {
        evolution.advance_to(step);
        assert_near(evolution.distance(Distance::Tv), tv, 1e-11);
    }
    let linear = path(100, |x| (x + 1.0).ln());
    assert_near(evolved(&linear, 0, 6475).distance(Distance::Tv), 0.00999628305199, 1e-11);
}

fn assert_follows(operator: &Operator, matrix: &Matrix, start: usize) {
    let mut law = point_mass(matrix.len(), start);
    for step in 0..12 {
        assert_all_near(evolved(operator, start, step).law(), &law, 1e-14);
        law = times(&law, matrix);
    }
}

#[test]
fn every_layout_multiplies_as_its_matrix_does() {
    let scattered = |x: usize, y: usize| ((x * 31 + y * 17) % 101) as f64;
    let banded =
        matrix(
            53,
            |x, y| if [1, 2].contains(&x.abs_diff(y)) { scattered(x, y) / 400.0 } else { 0.0 },
        );
    let few_values = matrix(70, |x, y| if scattered(x, y) < 20.0 { 0.01 } else { 0.0 });
    let many_values = matrix(140, |x, y| 1.0 / (200 + 140 * x + y) as f64);
    for matrix in [banded, few_values, many_values] {
        assert_follows(&Operator::from_transitions(transitions(&matrix)).unwrap(), &matrix, 40);
    }
    for (states, radius) in [(23, 5), (20, 5), (4, 9), (9, 1)] {
        let chance = 1.0 / (2 * radius + 1) as f64;
        let operator = Operator::reversible(
            vec![0.0; states],
            Transitions::window(states, radius, chance).unwrap(),
        );
        assert_follows(
            &operator,
            &matrix(states, |x, y| if x.abs_diff(y) <= radius { chance } else { 0.0 }),
            2,
        );
    }
}

#[test]
fn the_independence_sampler_multiplies_as_its_matrix_does() {
    let (target, proposal) =
        ([3.0, 0.0, 1.0, 2.0, 5.0, 2.0, 1.0], [0.1, 0.2, 0.05, 0.1, 0.05, 0.1, 0.0]);
    let dense = matrix(7, |x, y| match target[y] * proposal[y] > 0.0 {
        true => proposal[y] * f64::min(1.0, target[y] * proposal[x] / (target[x] * proposal[y])),
        false => 0.0,
    });
    let weights = target.map(f64::ln).to_vec();
    let step = Transitions::independence(&weights, proposal.to_vec()).unwrap();
    let operator = Operator::reversible(weights, step);
    (0..7).for_each(|start| assert_follows(&operator, &dense, start));
    let Some(Obstacle::Reducible { floor }) = operator.obstacle(&point_mass(7, 0)) else {
        panic!()
    };
    assert_near(floor, 1.0 / 14.0, 1e-14);
}

#[test]
fn a_trillion_steps_keep_a_rare_crossing_accurate() {
    let rate = 1e-12;
    let operator = Operator::reversible(vec![0.0; 2], transitions(&matrix(2, |_, _| rate)));
    assert_near(
        evolved(&operator, 0, 1_000_000_000_000).distance(Distance::Tv),
        0.5 * (-2.0_f64).exp(),
        1e-12,
    );
}

#[test]
fn large_chains_stop_once_settled_and_keep_their_phase() {
    let mixing = random_scan(ising(12, 1, 0.2), barker);
    assert!(evolved(&mixing, 0, u64::MAX).distance(Distance::Separation) < 1e-9);
    let periodic = random_scan(ising(12, 1, 0.0), metropolis);
    assert_all_near(&evolved(&periodic, 0, u64::MAX).law()[..2], &[0.0, 2.0 / 4096.0], 1e-14);
}

#[test]
fn threads_do_not_change_a_law() {
    let operator = random_scan(ising(4, 4, 0.4), metropolis);
    let with = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    assert_eq!(
        with(1).install(|| evolved(&operator, 5, 20).law().to_vec()),
        with(3).install(|| evolved(&operator, 5, 20).law().to_vec())
    );
}

#[test]
fn distances_to_an_underflowing_target_count_its_tails() {
    // Going down is certain to be accepted and going up all but never is, so Pₜ(top) = 2⁻ᵗ.
    let operator = path(3, |x| -800.0 * x);
    assert_near(
        evolved(&operator, 2, 1000).distance(Distance::L2).ln(),
        800.0 - 1000.0 * 2.0_f64.ln(),
        1e-9,
    );
    // By reversibility Pₜ(0, 2)/π(2) = Pₜ(2, 0)/π(0): two heads in t tosses.
    assert_near(evolved(&operator, 0, 10).distance(Distance::Separation), 11.0 / 1024.0, 1e-12);
    assert_eq!(crossing(&operator, 0, Distance::Separation, 0.01), Crossing::At(11));
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn distances_match_their_definitions((weights, matrix) in reversible_chains(), steps in 0..3000_u64) {
        let total: f64 = weights.iter().map(|weight| weight.exp()).sum();
        let law = (0..steps * steps / 3000).fold(point_mass(matrix.len(), 0), |law, _| times(&law, &matrix));
        let pairs = || law.iter().zip(&weights).map(|(p, weight)| (p * total / weight.exp(), weight.exp() / total));
        let operator = Operator::reversible(weights.clone(), transitions(&matrix));
        let evolution = evolved(&operator, 0, steps * steps / 3000);
        assert_near(evolution.distance(Distance::Tv), pairs().map(|(h, pi)| pi * (h - 1.0).max(0.0)).sum(), 1e-9);
        assert_near(evolution.distance(Distance::L2), pairs().map(|(h, pi)| pi * (h - 1.0).powi(2)).sum::<f64>().sqrt(), 1e-9);
        assert_near(evolution.distance(Distance::Separation), pairs().map(|(h, _)| 1.0 - h).fold(0.0, f64::max), 1e-9);
    }
}
