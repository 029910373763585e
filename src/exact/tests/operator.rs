use super::*;

#[test]
fn rounding_does_not_hide_a_period() {
    for sites in [3, 7, 9, 10] {
        let obstacle =
            random_scan(ising(sites, 1, 0.0), metropolis).obstacle(&point_mass(1 << sites, 0));
        assert!(
            matches!(obstacle, Some(Obstacle::Periodic { period: 2, floor }) if (floor - 0.5).abs() < 1e-12)
        );
    }
    assert_eq!(random_scan(ising(3, 3, 0.0), metropolis).obstacle(&[1.0 / 512.0; 512]), None);
    assert_eq!(path(2000, |x| -x * x).obstacle(&point_mass(2000, 1999)), None);
}

#[test]
fn a_sweeps_floor_is_the_limit_of_its_distance() {
    // A Metropolis sweep of a ring moves its domain walls deterministically.
    for (beta, start) in [(0.0, 0), (0.5, 0), (0.5, 0b010101), (0.5, 0b000111)] {
        let operator = sweep(ising(6, 1, beta), metropolis);
        let Some(Obstacle::Reducible { floor }) = operator.obstacle(&point_mass(64, start)) else {
            panic!()
        };
        assert_near(floor, evolved(&operator, start, 5000).distance(Distance::Tv), 1e-10);
    }
    assert_eq!(sweep(ising(6, 1, 0.5), barker).obstacle(&point_mass(64, 0)), None);
}

#[test]
fn a_transient_start_can_lead_into_a_cycle() {
    let chain =
        vec![vec![0.0, 0.9, 0.1, 0.0], point_mass(4, 2), point_mass(4, 3), point_mass(4, 1)];
    let operator = Operator::from_transitions(transitions(&chain)).unwrap();
    assert_all_near(operator.pi(), &[0.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 3.0], 1e-15);
    let Some(Obstacle::Periodic { period: 3, floor }) = operator.obstacle(&point_mass(4, 0)) else {
        panic!()
    };
    assert_near(floor, 0.9 - 1.0 / 3.0, 1e-14);
}

#[test]
fn mistakes_and_excesses_are_refused() {
    let refusal = |result: crate::error::Result<Transitions>| result.err().unwrap().to_string();
    assert!(refusal(Transitions::from_moves(MAX_STATES + 1, |_, _| {})).contains("4194305 states"));
    assert!(refusal(Transitions::from_moves(2, |_, out| out.push((1, f64::NAN)))).contains("NaN"));
    assert!(
        refusal(Transitions::from_moves(2, |_, out| out.push((2, 0.5)))).contains("state 2 of 2")
    );
    assert!(
        refusal(Transitions::from_moves(2, |_, out| out.extend([(0, 0.6), (1, 0.6)])))
            .contains("1.2")
    );
    let wide =
        Transitions::from_moves(MAX_STATES, |_, out| out.extend((0..100).map(|y| (y, 0.01))));
    assert!(refusal(wide).contains("entries"));
    let two_traps = vec![point_mass(3, 0), vec![0.5, 0.0, 0.5], point_mass(3, 2)];
    assert!(
        Operator::from_transitions(transitions(&two_traps))
            .err()
            .unwrap()
            .to_string()
            .contains("more than one")
    );
}

#[test]
fn stationary_laws_of_large_one_way_chains_are_found() {
    // Slowing a doubly stochastic chain at x by the factor speed(x) makes π proportional to 1 / speed.
    const STATES: usize = 20_011;
    let speed = |x: usize| if x == 77 { 0.2 } else { 0.5 + (x % 5) as f64 / 10.0 };
    let (ring, expander) =
        (|x: usize| [x + 1, x + 2, x + 1], |x: usize| [x + 1, 3 * x + 5, 1234 * x + 7]);
    for targets in [ring as fn(usize) -> [usize; 3], expander] {
        let moves = |x, out: &mut Vec<_>| {
            out.extend(targets(x).map(|y| ((y % STATES) as u32, speed(x) / 3.0)))
        };
        let operator =
            Operator::from_transitions(Transitions::from_moves(STATES, moves).unwrap()).unwrap();
        assert!(!operator.is_reversible());
        (0..STATES).for_each(|x| {
            assert_near(operator.pi()[x] * speed(x) / (operator.pi()[0] * speed(0)), 1.0, 1e-10)
        });
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_matrix_gives_back_its_law_and_reversibility((weights, matrix) in reversible_chains()) {
        let found = Operator::from_transitions(transitions(&matrix)).unwrap();
        assert!(found.is_reversible());
        assert_all_near(found.log_pi(), Operator::reversible(weights, transitions(&matrix)).log_pi(), 1e-12);

        let turned: Matrix = matrix.iter().map(|row| (0..row.len()).map(|y| (row[y] + row[(y + 1) % row.len()]) / 2.0).collect()).collect();
        let found = Operator::from_transitions(transitions(&turned)).unwrap();
        assert_all_near(&times(found.pi(), &turned), found.pi(), 1e-14);
    }
}
