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

#[test]
fn the_slowest_start_may_be_transient_and_epsilon_large() {
    let slowest = |matrix: Matrix, epsilon| {
        let operator = Operator::from_transitions(transitions(&matrix)).unwrap();
        slowest_of_all(&operator, Distance::Tv, epsilon, PLENTY)
    };
    let absorbing = vec![vec![1.0, 0.0, 0.0], vec![0.5, 0.5, 0.0], vec![0.0, 0.01, 0.99]];
    assert_eq!(slowest(absorbing, 0.25), Some(2));
    // Every state is within ε at step 0, and the lighter is the farther.
    assert_eq!(slowest(vec![vec![0.6, 0.4], vec![0.6, 0.4]], 0.9), Some(1));

    // States 0 and 1 alternate. State 2 enters them out of step with itself, and state 3 in step.
    let rows =
        [[0.0, 1.0, 0.0, 0.0], [1.0, 0.0, 0.0, 0.0], [0.01, 0.0, 0.99, 0.0], [1.0, 0.0, 0.0, 0.0]];
    let cycle = Operator::from_transitions(transitions(&rows.map(Vec::from).into())).unwrap();
    assert_eq!(slowest_start(&cycle, &[2, 3], 0.25, PLENTY), Some(1));
    assert_eq!(slowest_start(&cycle, &[0, 3, 2], 0.6, PLENTY), Some(2));
}

/// A chain that mixes in a few steps on `CORE` states without being reversible, and whose further
/// states make the `moves` given.
fn core_with(further: usize, moves: impl Fn(usize) -> Vec<(usize, f64)> + Sync) -> Operator {
    let step = Transitions::from_moves(CORE + further, |x, out| {
        let own = moves(x);
        let rest = 1.0 - own.iter().map(|entry| entry.1).sum::<f64>();
        let scattered = (0..3).filter(|_| x < CORE).map(|k| ((37 * x + k) % CORE, rest / 3.0));
        out.extend(own.into_iter().chain(scattered).map(|(y, chance)| (y as u32, chance)));
    });
    Operator::from_transitions(step.unwrap()).unwrap()
}

const CORE: usize = 5003;

#[test]
fn slow_states_include_a_hidden_trap_and_the_slowest_transient_states() {
    // No state of the trap holds, and none is lighter than the core's.
    let trapped = core_with(3, |x| match x.checked_sub(CORE) {
        Some(place) => {
            vec![(CORE + (place + 1) % 3, 0.499), (CORE + (place + 2) % 3, 0.499), (7, 0.002)]
        }
        None if x == 7 => vec![(CORE, 0.1)],
        None => Vec::new(),
    });
    assert!(slow_states(&trapped, 1 << 24).iter().any(|&state| state >= CORE));
    assert!(slow_states(&trapped, 1000).is_empty());

    // One transient state is sticky, and 900 others form a queue that is longer than a short search.
    let draining = core_with(901, |x| match x.checked_sub(CORE) {
        Some(0) => vec![(0, 0.001)],
        Some(900) => vec![(0, 1.0)],
        Some(_) => vec![(x + 1, 1.0)],
        None => Vec::new(),
    });
    assert!(slow_states(&draining, 1 << 24).contains(&(CORE + 1)));
    // The sticky one stands out once the search has outlasted the queue.
    let found = slow_states(&draining, 1 << 27);
    assert!(found.contains(&CORE) && found.contains(&(CORE + 1)), "{found:?}");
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

#[test]
fn the_slowest_law_may_be_a_mixture_or_never_mix() {
    let operator = path(100, |x| x * 0.5_f64.ln());
    let far_or_near = |share: f64| [vec![1.0 - share], vec![0.0; 98], vec![share]].concat();
    let laws = [point_mass(100, 20), far_or_near(0.1), far_or_near(0.6)];
    assert_eq!(slowest_law(&operator, &laws[..2], 0.25, PLENTY), Some(0));
    assert_eq!(slowest_law(&operator, &laws, 0.25, PLENTY), Some(2));
    assert_eq!(slowest_law(&operator, &laws, 0.25, 100), None);

    let frozen = Operator::reversible(vec![0.0; 4], transitions(&matrix(4, |_, _| 0.0)));
    let laws = [vec![0.25; 4], vec![0.5, 0.5, 0.0, 0.0], point_mass(4, 3)];
    assert_eq!(slowest_law(&frozen, &laws, 0.25, 0), Some(2));
}
