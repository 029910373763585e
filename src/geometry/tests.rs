use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn polytope(rows: &[Vec<f64>]) -> crate::error::Result<Body> {
    Body::new(rows[0].len() - 1, None, None, rows)
}

/// The points with every x_i ≥ `corner` and Σ (x_i − corner) ≤ `size`.
fn simplex(dim: usize, corner: f64, size: f64) -> Vec<Vec<f64>> {
    let mut rows: Vec<_> = (0..dim).map(|i| [axis(dim, i, -1.0), vec![-corner]].concat()).collect();
    rows.push([vec![1.0; dim], vec![size + corner * dim as f64]].concat());
    rows
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
}

#[test]
fn a_simplex_has_its_known_centre_at_any_place_and_size() {
    for (dim, corner, size) in
        [(1, 0.0, 1.0), (10, 0.0, 1.0), (5, 1e6, 1.0), (3, 0.0, 1e-9), (3, -1e9, 1e10)]
    {
        let body = polytope(&simplex(dim, corner, size)).unwrap();
        let inradius = size / (dim as f64 + (dim as f64).sqrt());
        assert_near(body.inradius(), inradius, 1e-8 * size);
        for (&x, &(lo, hi)) in body.centre().iter().zip(body.bounds()) {
            assert_near(x, corner + inradius, 1e-8 * size);
            assert_near(lo, corner, 1e-8 * size);
            assert_near(hi, corner + size, 1e-8 * size);
        }
        assert_eq!(body.far_points().len(), (dim + 1).min(8));
    }
}

#[test]
fn a_cross_polytope_is_measured_although_half_its_facets_meet_at_each_vertex() {
    for shift in [0.0, 1e6] {
        let row = |signs: u32| {
            let normal: Vec<f64> =
                (0..9).map(|i| if signs >> i & 1 == 0 { 1.0 } else { -1.0 }).collect();
            [&normal[..], &[1.0 + shift * normal.iter().sum::<f64>()]].concat()
        };
        let body = polytope(&(0..512).map(row).collect::<Vec<_>>()).unwrap();
        assert_near(body.inradius(), 1.0 / 3.0, 1e-8);
        for &(lo, hi) in body.bounds() {
            assert!(lo <= shift - 1.0 && shift + 1.0 <= hi && hi - lo < 2.0 + 1e-7, "{lo} {hi}");
        }
    }
}

#[test]
fn the_centre_of_a_long_slanted_strip_is_half_way_along() {
    let rows =
        [vec![1.0, -1.0, 1.0], vec![-1.0, 1.0, 1.0], vec![1.0, 0.0, 100.0], vec![-1.0, -1.0, 0.0]];
    let body = polytope(&rows).unwrap();
    assert_near(body.inradius(), 0.5f64.sqrt(), 1e-9);
    assert_near(body.centre()[0], 50.0, 1.0);
}

#[test]
fn a_ball_cut_by_a_plane_or_a_box() {
    let cap = Body::new(20, None, Some(1.0), &[[axis(20, 0, -1.0), vec![-0.5]].concat()]).unwrap();
    assert_near(cap.inradius(), 0.25, 1e-9);
    assert_near(cap.centre()[0], 0.75, 1e-9);
    let orthant = Body::new(9, Some((0.0, 5.0)), Some(1.0), &[]).unwrap();
    assert_near(orthant.inradius(), 0.25, 1e-9);
    assert_near(Body::new(3, Some((-5.0, 9.0)), Some(1.0), &[]).unwrap().inradius(), 1.0, 1e-9);
    assert_eq!(Body::new(4, Some((1.0, 2.0)), Some(2.0), &[]).unwrap().inradius(), 0.0);
}

#[test]
fn a_flat_body_has_no_inradius() {
    for corner in [0.0, 1e6] {
        let mut rows = simplex(4, corner, 1.0);
        rows.push(rows[4].iter().map(|a| -a).collect());
        let body = polytope(&rows).unwrap();
        assert_eq!(body.inradius(), 0.0);
        body.centre().iter().for_each(|&x| assert_near(x, corner + 0.25, 1e-2));
        assert!(body.contains(body.centre()));
        assert_eq!(body.far_points().len(), 4);
    }
    assert_eq!(polytope(&simplex(3, 0.1, 0.0)).unwrap().inradius(), 0.0);
}

#[test]
fn mistakes_name_their_key() {
    let cases = [
        (Body::new(2, Some((1.0, 0.0)), None, &[]), "box: [1, 0] is empty"),
        (Body::new(2, Some((0.0, f64::NAN)), None, &[]), "box: found"),
        (Body::new(2, None, Some(-1.0), &[]), "radius: found"),
        (Body::new(4, Some((1.0, 2.0)), Some(1.9), &[]), "radius: the body is empty"),
        (polytope(&simplex(3, 0.0, -1.0)), "polytope: the body is empty"),
        (polytope(&simplex(3, 0.0, 1.0)[..3]), "polytope: it is unbounded"),
        (polytope(&[vec![0.0, 1.0]]), "polytope: it is unbounded"),
        (
            polytope(&[vec![1.0, 0.0, 2.0], vec![-1.0, 0.0, -2.0]]),
            "polytope: it is unbounded in x2 and has no",
        ),
        (polytope(&[vec![0.0, 1.0, 2.0], vec![0.0, -1.0, -3.0]]), "polytope: the body is empty"),
        (polytope(&[vec![0.0, -1.0]]), "polytope: row 1 says"),
        (polytope(&[vec![1.0, 1.0], vec![1.0]]), "polytope: row 2 has 1"),
        (polytope(&[vec![1.0, f64::INFINITY]]), "polytope: row 1 holds"),
        (polytope(&vec![vec![1.0, 1.0]; 5000]), "polytope: 5000 facets"),
    ];
    for (body, start) in cases {
        let message = body.unwrap_err().to_string();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn rounding_loses_no_surface_point() {
    let count = |body: Body, first: i32| {
        let ticks = || (first..first + 41).map(|k| f64::from(k) * 0.1);
        ticks()
            .flat_map(|x| ticks().map(move |y| [x, y]))
            .filter(|point| body.contains(point))
            .count()
    };
    assert_eq!(count(Body::new(2, Some((-0.3, 0.7)), None, &[]).unwrap(), -20), 121);
    // Gauss's circle problem for a radius of 13.
    assert_eq!(count(Body::new(2, None, Some(1.3), &[]).unwrap(), -20), 529);
    assert_eq!(count(polytope(&simplex(2, 0.0, 0.7)).unwrap(), -20), 36);
    assert_eq!(count(polytope(&simplex(2, 1e6, 0.7)).unwrap(), 9_999_990), 36);
    let ball = Body::new(256, None, Some(1.6), &[]).unwrap();
    assert!(ball.contains(&[0.1; 256]) && !ball.contains(&[0.1 + 1e-12; 256]));
}

#[test]
fn far_points_of_a_box_come_in_order() {
    let points = Body::new(5, Some((0.1, 0.7)), None, &[]).unwrap().far_points();
    assert_eq!(
        points[..4],
        [[0.7; 5], [0.1; 5], [0.7, 0.1, 0.7, 0.1, 0.7], [0.1, 0.7, 0.1, 0.7, 0.1]]
    );
    assert_eq!(Body::new(1, None, Some(2.0), &[]).unwrap().far_points(), [[2.0], [-2.0]]);
    let space = Body::new(2, None, None, &[]).unwrap();
    assert!(space.is_everywhere() && space.far_points().is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn bounds_match_a_sparse_solver(normals in prop::collection::vec(prop::array::uniform6(-2..3), 1..30)) {
        // Small whole numbers give many ties, repeated rows and crowded vertices.
        let rows: Vec<Vec<f64>> = normals.iter().map(|a| a.iter().chain(&[1]).map(|&a| f64::from(a)).collect()).collect();
        let body = Body::new(6, Some((-3.0, 2.0)), None, &rows).unwrap();
        let mut problem = microlp::Problem::new(microlp::OptimizationDirection::Minimize);
        let x: Vec<_> = axis(6, 0, 1.0).iter().map(|&cost| problem.add_var(cost, (-3.0, 2.0))).collect();
        for row in &rows {
            let terms: Vec<_> = x.iter().copied().zip(row.iter().copied()).collect();
            problem.add_constraint(terms, microlp::ComparisonOp::Le, 1.0);
        }
        assert_near(body.bounds()[0].0, problem.solve().unwrap().into_solution().unwrap().objective(), 1e-8);
    }

    #[test]
    fn far_points_bounds_and_centre_agree_with_membership(
        normals in prop::collection::vec(prop::array::uniform3(-1.0..1.0), 0..8),
        inside in prop::array::uniform3(-1.0..1.0),
        direction in prop::array::uniform3(-1.0..1.0),
        radius in prop::option::of(2.0..4.0),
    ) {
        // Every surface is at least 0.25 from `inside`.
        let row = |a: &[f64; 3]| [&a[..], &[dot(a, &inside) + 0.25 * norm(a)]].concat();
        let body = Body::new(3, Some((-2.0, 3.0)), radius, &normals.iter().map(row).collect::<Vec<_>>()).unwrap();
        prop_assert!(body.inradius() > 0.25 - 1e-9);
        prop_assert!(body.contains(&advance(body.centre(), body.inradius() / norm(&direction), &direction)));
        for point in body.far_points() {
            prop_assert!(body.contains(&point));
            prop_assert!(point.iter().zip(body.bounds()).all(|(x, (lo, hi))| lo - 1e-9 <= *x && *x <= hi + 1e-9));
            prop_assert!(!body.contains(&advance(&point, 1e-6, &difference(&point, body.centre()))));
        }
    }
}
