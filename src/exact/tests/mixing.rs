use super::*;

#[test]
fn mixing_times_match_an_independent_program() {
    assert_eq!(
        crossing(&path(100, |x| x * 0.5_f64.ln()), 99, Distance::Tv, 0.25),
        Crossing::At(418)
    );
    assert_eq!(
        crossing(&path(200, |x| x * x * 0.5_f64.ln()), 199, Distance::Tv, 0.25),
        Crossing::At(409)
    );
    assert_eq!(crossing(&path(100, |x| (x + 1.0).ln()), 0, Distance::Tv, 0.25), Crossing::At(1984));
}

#[test]
fn a_huge_mixing_time_is_found_to_the_step() {
    let rate = 1e-10_f64;
    let operator = Operator::reversible(vec![0.0; 2], transitions(&matrix(2, |_, _| rate)));
    let expected = (0.5_f64.ln() / (-2.0 * rate).ln_1p()).ceil() as u64;
    assert_eq!(crossing(&operator, 0, Distance::Tv, 0.25), Crossing::At(expected));
}

#[test]
fn checkpoints_are_visited_once_each_up_to_the_crossing() {
    let operator = path(100, |x| x * 0.5_f64.ln());
    let run = |work| {
        let mut seen = Vec::new();
        let mut visit = |step, tv| {
            assert_near(tv, evolved(&operator, 99, step).distance(Distance::Tv), 1e-13);
            seen.push(step);
        };
        let mut evolution = Evolution::new(&operator, point_mass(100, 99));
        (
            evolution.run_until_mixed(Distance::Tv, 0.25, work, &[0, 7, 417, 418, 419], &mut visit),
            seen,
        )
    };
    assert_eq!(run(PLENTY), (Crossing::At(418), vec![0, 7, 417, 418]));
    assert!(matches!(run(20_000).0, Crossing::Beyond(8..400)));
}

#[test]
fn an_obstacle_matters_only_above_epsilon() {
    let periodic = random_scan(ising(3, 3, 0.0), metropolis);
    assert_eq!(crossing(&periodic, 0, Distance::Tv, 0.25), Crossing::Never);
    assert!(matches!(crossing(&periodic, 0, Distance::Tv, 0.6), Crossing::At(_)));
    assert_eq!(crossing(&periodic, 0, Distance::Separation, 0.6), Crossing::Never);
    assert!(matches!(crossing(&path(3000, |x| -x), 0, Distance::Tv, 1e-300), Crossing::Beyond(_)));
}

#[test]
fn the_slowest_start_is_stuck_or_the_first_of_equals() {
    let split = path(10, |x| if x == 7.0 { f64::NEG_INFINITY } else { 0.0 });
    assert_eq!(slowest_start(&split, &[0, 3, 9, 8], 0.25, PLENTY), Some(2));
    let symmetric = path(151, |x| x % 2.0);
    assert_eq!(
        slowest_start(&symmetric, &(0..151).rev().collect::<Vec<_>>(), 0.25, PLENTY),
        Some(0)
    );
    assert_eq!(slowest_start(&symmetric, &[70, 150, 0], 0.25, PLENTY), Some(1));
    assert_eq!(slowest_start(&symmetric, &[70, 150, 0], 0.25, 100_000), None);
    assert_eq!(slowest_start(&path(3000, |x| -x), &[0, 2999, 1500], 0.25, PLENTY), Some(1));
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn crossings_are_first_and_the_slowest_start_has_the_last((weights, matrix) in reversible_chains()) {
        let operator = Operator::reversible(weights, transitions(&matrix));
        let time = |start, kind| {
            let Crossing::At(step) = crossing(&operator, start, kind, 0.1) else { panic!("no crossing") };
            assert!(evolved(&operator, start, step).distance(kind) <= 0.1);
            assert!(step == 0 || evolved(&operator, start, step - 1).distance(kind) > 0.1);
            step
        };
        assert!(time(0, Distance::L2).min(time(0, Distance::Separation)) >= time(0, Distance::Tv));
        let states: Vec<usize> = (0..matrix.len()).collect();
        let slowest = slowest_start(&operator, &states, 0.1, PLENTY).unwrap();
        assert_eq!(Some(time(slowest, Distance::Tv)), states.iter().map(|&x| time(x, Distance::Tv)).max());
    }
}
