use std::f64::consts::PI;

use super::*;

fn real_values(operator: &Operator, count: usize) -> Vec<f64> {
    spectrum(operator, count, &[]).unwrap().values.iter().map(|value| value.re).collect()
}

/// Checks M f = β f for the first `count` pairs, with M applied as the chain applies it, and that the
/// vectors of a reversible chain are orthonormal.
fn assert_eigenpairs(operator: &Operator, count: usize) {
    let found = spectrum(operator, count, &(0..count).collect::<Vec<_>>()).unwrap();
    let roots: Vec<f64> = operator.log_pi().iter().map(|log| (0.5 * log).exp()).collect();
    for state in operator.support().into_iter().step_by(operator.states() / 40 + 1) {
        let row = evolved(operator, state, 1);
        for (value, vector) in found.values.iter().zip(&found.vectors) {
            let terms = operator
                .support()
                .into_iter()
                .map(|y| vector[y] * row.law()[y] * roots[state] / roots[y]);
            assert_near((terms.sum::<Complex>() - value * vector[state]).norm(), 0.0, 1e-10);
        }
    }
    for (i, j) in
        (0..count).flat_map(|i| (0..=i).map(move |j| (i, j))).filter(|_| operator.is_reversible())
    {
        let product: Complex =
            found.vectors[i].iter().zip(&found.vectors[j]).map(|(a, b)| a * b).sum();
        assert_near(product.re, f64::from(i == j), 1e-10);
    }
}

#[test]
fn paths_match_an_independent_program_and_a_closed_form() {
    let expected =
        [1.0, 0.603704770249, 0.525081844696, 0.506221705751, 0.501552435373, 0.500387922756];
    assert_all_near(&real_values(&path(200, |x| x * x * 0.5_f64.ln()), 6), &expected, 1e-11);
    let gap = spectrum(&path(50_000, |x| x * 0.5_f64.ln()), 1, &[]).unwrap().gap.value;
    assert_near(gap, 0.75 - 0.5_f64.sqrt() * (PI / 50_000.0).cos(), 1e-11);
    let (slow, next) = ((PI / 50.0).cos(), (PI / 25.0).cos());
    assert_all_near(&real_values(&path(50, |_| 0.0), 5), &[1.0, slow, -slow, next, -next], 1e-14);
    assert_eigenpairs(
        &path(60, |x| if x == 20.0 || x == 41.0 { f64::NEG_INFINITY } else { 0.0 }),
        58,
    );
    assert_eigenpairs(&path(100, |x| -x), 100);
}

#[test]
fn a_tiny_gap_keeps_its_digits() {
    // The slow eigenfunction of two wells and a barrier is (1, 0, −1).
    let gap =
        spectrum(&path(3, |x| if x == 1.0 { -200.0 } else { 0.0 }), 2, &[]).unwrap().gap.value;
    assert_near(gap / (0.5 * (-200.0_f64).exp()), 1.0, 1e-12);
    let square = random_scan(vec![0.0, -36.0, -36.0, 0.0], metropolis);
    assert_near(spectrum(&square, 2, &[]).unwrap().gap.value / (-36.0_f64).exp(), 1.0, 1e-9);
}

#[test]
fn the_interval_matches_an_independent_program() {
    let operator =
        Operator::reversible(vec![0.0; 1601], Transitions::window(1601, 40, 1.0 / 81.0).unwrap());
    let values = real_values(&operator, 201);
    assert_all_near(&[values[1], values[16]], &[0.998947884673, 0.753161988055], 1e-11);
    assert_all_near(&[values[19], values[80], values[185]], &[0.664655, -0.214569, 0.067366], 1e-6);
}

#[test]
fn iteration_finds_every_copy_of_a_repeated_eigenvalue() {
    // Independent spins have the eigenvalue 1 − k/n (heat bath) or 1 − 2k/n (Metropolis) C(n, k) times.
    let heat_bath = random_scan(ising(13, 1, 0.0), barker);
    assert_all_near(
        &real_values(&heat_bath, 18),
        &[&[1.0][..], &[12.0 / 13.0; 13], &[11.0 / 13.0; 4]].concat(),
        1e-12,
    );
    let periodic = random_scan(ising(13, 1, 0.0), metropolis);
    assert_all_near(
        &real_values(&periodic, 6),
        &[&[1.0, -1.0][..], &[11.0 / 13.0; 4]].concat(),
        1e-12,
    );
    assert_near(spectrum(&periodic, 2, &[]).unwrap().gap.value, 2.0 / 13.0, 1e-12);
}

#[test]
fn iteration_agrees_with_the_whole_matrix() {
    for operator in [
        random_scan(ising(3, 3, 0.5), metropolis),
        sweep(ising(3, 3, 0.3), barker),
        sweep(ising(3, 3, 0.3), metropolis),
    ] {
        let (few, all) =
            (spectrum(&operator, 12, &[]).unwrap(), spectrum(&operator, 512, &[]).unwrap());
        few.values
            .iter()
            .zip(&all.values)
            .for_each(|(a, b)| assert_near((a - b).norm(), 0.0, 1e-9));
        assert_eigenpairs(&operator, 12);
    }
}

#[test]
fn every_copy_of_a_value_comes_before_its_negative() {
    // Twelve blocks, in each of which a stage remembers only the lowest bit, and flips it. Half the time
    // it forgets the block too, so ½ and −½ each come about twelve times.
    let moves = |x: usize, out: &mut Vec<(u32, f64)>| {
        out.extend((0..50).map(|y| ((x / 100 * 100 + 2 * y + 1 - x % 2) as u32, 0.01)));
        out.extend((0..1200).map(|y| (y, 0.5 / 1200.0)));
    };
    let stages = (0..3).map(|_| Transitions::from_moves(1200, moves).unwrap()).collect();
    let values = real_values(&Operator::composed(vec![0.0; 1200], stages), 8);
    assert_all_near(&values[1..], &[0.125; 7], 1e-10);
}

#[test]
fn classes_and_periods_give_the_unit_circle() {
    let cycles = matrix(5, |x, y| f64::from(y == [1, 2, 0, 4, 3][x]));
    let operator = Operator::composed(
        vec![0.0; 5],
        vec![transitions(&cycles), transitions(&matrix(5, |_, _| 0.0))],
    );
    assert_all_near(&real_values(&operator, 5), &[1.0, 1.0, -0.5, -0.5, -1.0], 1e-15);
    assert_eigenpairs(&operator, 5);
}

#[test]
fn a_one_way_ring_has_complex_eigenvalues() {
    let ring = Operator::from_transitions(transitions(&matrix(7, |x, y| {
        if y == (x + 1) % 7 { 0.5 } else { 0.0 }
    })))
    .unwrap();
    let (found, turn) =
        (spectrum(&ring, 3, &[]).unwrap(), Complex::from_polar(0.5, 2.0 * PI / 7.0) + 0.5);
    assert_near(
        (found.values[1] - turn).norm() + (found.values[2] - turn.conj()).norm(),
        0.0,
        1e-13,
    );
    assert_near(found.gap.value, 1.0 - turn.norm(), 1e-13);
    assert_eigenpairs(&ring, 7);
    assert!(spectrum(&ring, 3, &[7]).is_err());
}

#[test]
fn lius_formulas_give_eigenpairs() {
    let weights = [3.0, 0.0, 1.0, 2.0, 5.0, 2.0].map(f64::ln).to_vec();
    let step = Transitions::independence(&weights, vec![0.1, 0.2, 0.05, 0.1, 0.05, 0.1]).unwrap();
    let operator = Operator::reversible(weights, step);
    assert_eigenpairs(&operator, 5);
    assert_near(spectrum(&operator, 2, &[]).unwrap().gap.value, 0.05 * 13.0 / 5.0, 1e-15);
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn random_chains_have_their_eigenpairs((weights, matrix) in reversible_chains()) {
        let operator = Operator::reversible(weights, transitions(&matrix));
        assert_eigenpairs(&operator, matrix.len());
        let second = real_values(&operator, matrix.len())[1..].iter().copied().fold(-1.0, f64::max);
        assert_near(spectrum(&operator, 1, &[]).unwrap().gap.value, 1.0 - second, 1e-12);
    }
}
