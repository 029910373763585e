//! Small chains, and plain dense arithmetic to check the real thing against.

mod bounds;
mod evolution;
mod mixing;
mod operator;
mod spectrum;
mod variance;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::operator::point_mass;
use super::*;

type Matrix = Vec<Vec<f64>>;

const PLENTY: u64 = 1 << 40;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "found {found}, expected {expected}");
}

#[track_caller]
fn assert_all_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    found
        .iter()
        .zip(expected)
        .for_each(|(&found, &expected)| assert_near(found, expected, tolerance));
}

fn transitions(matrix: &Matrix) -> Transitions {
    Transitions::from_moves(matrix.len(), |x, out| out.extend((0..).zip(matrix[x].iter().copied())))
        .unwrap()
}

fn times(law: &[f64], matrix: &Matrix) -> Vec<f64> {
    (0..law.len()).map(|y| (0..law.len()).map(|x| law[x] * matrix[x][y]).sum()).collect()
}

/// Fills in the diagonal around `moving(x, y)`.
fn matrix(states: usize, moving: impl Fn(usize, usize) -> f64) -> Matrix {
    let hold =
        |x| (1.0 - (0..states).filter(|&y| y != x).map(|y| moving(x, y)).sum::<f64>()).max(0.0);
    (0..states)
        .map(|x| (0..states).map(|y| if x == y { hold(x) } else { moving(x, y) }).collect())
        .collect()
}

fn metropolis(log_ratio: f64) -> f64 {
    log_ratio.min(0.0).exp()
}

fn barker(log_ratio: f64) -> f64 {
    1.0 / (1.0 + (-log_ratio).exp())
}

fn path(states: usize, log_weight: impl Fn(f64) -> f64) -> Operator {
    let weights: Vec<f64> = (0..states).map(|x| log_weight(x as f64)).collect();
    let step = Transitions::from_moves(states, |x, out| {
        let neighbours = [x.wrapping_sub(1), x + 1]
            .into_iter()
            .filter(|&y| y < states && weights[y].is_finite());
        out.extend(neighbours.map(|y| (y as u32, 0.5 * metropolis(weights[y] - weights[x]))));
    });
    Operator::reversible(weights.clone(), step.unwrap())
}

/// Flips one of `sites`, chosen uniformly.
fn flips(weights: &[f64], sites: &[usize], accept: fn(f64) -> f64) -> Transitions {
    let moves = |x: usize, out: &mut Vec<_>| {
        let targets = sites.iter().map(|site| x ^ (1 << site));
        out.extend(
            targets.map(|y| (y as u32, accept(weights[y] - weights[x]) / sites.len() as f64)),
        );
    };
    Transitions::from_moves(weights.len(), moves).unwrap()
}

/// The log-weights of a periodic Ising lattice.
fn ising(width: usize, height: usize, beta: f64) -> Vec<f64> {
    let bonds = |state: usize, site: usize| {
        let agree =
            |other: usize| if (state >> site ^ state >> other) & 1 == 0 { 1.0 } else { -1.0 };
        let below = if height > 1 { agree((site + width) % (width * height)) } else { 0.0 };
        agree(site / width * width + (site + 1) % width) + below
    };
    (0..1 << (width * height))
        .map(|state| beta * (0..width * height).map(|site| bonds(state, site)).sum::<f64>())
        .collect()
}

fn random_scan(weights: Vec<f64>, accept: fn(f64) -> f64) -> Operator {
    let step = flips(&weights, &(0..weights.len().ilog2() as usize).collect::<Vec<_>>(), accept);
    Operator::reversible(weights, step)
}

fn sweep(weights: Vec<f64>, accept: fn(f64) -> f64) -> Operator {
    let stages =
        (0..weights.len().ilog2() as usize).map(|site| flips(&weights, &[site], accept)).collect();
    Operator::composed(weights, stages)
}

/// The log-weights and matrix of a connected Metropolis chain, which may be sparse, steep or hardly hold.
fn reversible_chains() -> impl Strategy<Value = (Vec<f64>, Matrix)> {
    let numbers = |count| prop::collection::vec(0.0..1.0_f64, count);
    (2..12_usize, numbers(12), numbers(144), 0.0..1.0_f64, 0.0..4.0_f64).prop_map(
        |(states, heights, links, density, slope)| {
            let weights: Vec<f64> =
                heights[..states].iter().map(|height| height * slope * slope).collect();
            let link = |x: usize, y: usize| {
                let draw = links[12 * x.min(y) + x.max(y)];
                if x != y && (draw < density * density || x.abs_diff(y) == 1) {
                    0.1 + draw
                } else {
                    0.0
                }
            };
            let busiest = (0..states)
                .map(|x| (0..states).map(|y| link(x, y)).sum::<f64>())
                .fold(0.0, f64::max);
            let matrix = matrix(states, |x, y| {
                0.99 * link(x, y) / busiest * metropolis(weights[y] - weights[x])
            });
            (weights, matrix)
        },
    )
}

fn crossing(operator: &Operator, start: usize, kind: Distance, epsilon: f64) -> Crossing {
    Evolution::new(operator, point_mass(operator.states(), start)).run_until_mixed(
        kind,
        epsilon,
        PLENTY,
        &[],
        &mut |_, _| {},
    )
}

fn evolved(operator: &Operator, start: usize, step: u64) -> Evolution<'_> {
    let mut evolution = Evolution::new(operator, point_mass(operator.states(), start));
    evolution.advance_to(step);
    evolution
}
