//! Volumes of thin, turned and cut bodies, against closed forms.

use std::f64::consts::PI;

use mixtime::{Engine, Error, Volume, VolumeOptions};

use crate::common::{cpu, engines, model, try_model};

/// A body's keys, and its volume.
type Body = (String, f64);

fn volume(body: &str, options: &VolumeOptions, engine: &Engine) -> Volume {
    mixtime::volume(&model(&format!("model='ball'; step=1; {body}")), options, engine).unwrap()
}

fn covers(found: &Volume, truth: f64) -> bool {
    (found.log10[0]..=found.log10[2]).contains(&truth.log10())
}

/// A row of an orthogonal matrix with no zeros: that of the discrete cosine transform of type IV.
fn turned_axis(dim: usize, index: usize) -> Vec<f64> {
    let angle = |axis: usize| PI / dim as f64 * (axis as f64 + 0.5) * (index as f64 + 0.5);
    (0..dim).map(|axis| (2.0 / dim as f64).sqrt() * angle(axis).cos()).collect()
}

/// The row for `factor` × `normal`·x ≤ `offset`.
fn row(normal: &[f64], factor: f64, offset: f64) -> Vec<f64> {
    normal.iter().map(|entry| factor * entry).chain([offset]).collect()
}

/// Lengths that fall geometrically from 1 to `least`.
fn graded(dim: usize, least: f64) -> Vec<f64> {
    (0..dim).map(|axis| least.powf(axis as f64 / (dim - 1) as f64)).collect()
}

fn turned_box(dim: usize, least: f64) -> Body {
    let halves = graded(dim, least);
    let pair =
        |axis: usize| [1.0, -1.0].map(|sign| row(&turned_axis(dim, axis), sign, halves[axis]));
    let rows: Vec<_> = (0..dim).flat_map(pair).collect();
    (format!("polytope={rows:?}"), halves.iter().map(|half| 2.0 * half).product())
}

fn turned_simplex(dim: usize, least: f64) -> Body {
    let edges = graded(dim, least);
    let axes: Vec<_> = (0..dim).map(|axis| turned_axis(dim, axis)).collect();
    let lid: Vec<f64> = (0..dim).map(|i| (0..dim).map(|j| axes[j][i] / edges[j]).sum()).collect();
    let mut rows: Vec<_> = axes.iter().map(|axis| row(axis, -1.0, 0.0)).collect();
    rows.push(row(&lid, 1.0, 1.0));
    (format!("polytope={rows:?}"), (1..).zip(edges).map(|(k, edge)| edge / f64::from(k)).product())
}

fn slab_of_a_ball() -> Body {
    let half = 0.02 / 3f64.sqrt();
    let keys = "radius=1; polytope=[[1,1,1,0.02],[-1,-1,-1,0.02]]";
    (keys.into(), 2.0 * PI * (half - half.powi(3) / 3.0))
}

fn cap_of_a_ball(height: f64) -> Body {
    let rows = [row(&turned_axis(3, 1), -1.0, height - 1.0)];
    (format!("radius=1; polytope={rows:?}"), PI * height * height * (1.0 - height / 3.0))
}

#[test]
fn thin_turned_and_cut_bodies_are_measured_on_each_back_end() {
    let orthant = ("dim=8; radius=1; box=[0,2]".into(), PI.powi(4) / 24.0 / 256.0);
    let bodies = [
        slab_of_a_ball(),
        cap_of_a_ball(0.1),
        cap_of_a_ball(1e-7),
        orthant,
        turned_box(8, 1e-9),
        turned_simplex(6, 1e-6),
    ];
    let options = VolumeOptions { chains: Some(8192), confidence: 0.999, seed: 0 };
    for engine in engines() {
        for (body, truth) in &bodies {
            let found = volume(body, &options, &engine);
            assert!(covers(&found, *truth), "{body}: {:?} misses {truth}", found.log10);
            assert!(found.log10[2] - found.log10[0] < 0.15, "{body}: {:?}", found.log10);
        }
    }
}

#[test]
fn a_turned_box_of_many_dimensions_and_scales_is_measured() {
    let (body, truth) = turned_box(40, 1e-6);
    let options = VolumeOptions { chains: Some(4096), confidence: 0.999, seed: 0 };
    let found = volume(&body, &options, &cpu());
    assert!(covers(&found, truth), "{:?} misses {truth}", found.log10);
    assert!(found.log10[2] - found.log10[0] < 0.3, "{:?}", found.log10);
    assert_eq!(found.warnings, []);
}

#[test]
fn nine_intervals_in_ten_cover_the_volume() {
    let mut covered = 0;
    for (body, truth) in [slab_of_a_ball(), cap_of_a_ball(1e-3), turned_simplex(4, 1e-4)] {
        for seed in 0..50 {
            let options = VolumeOptions { chains: Some(1024), seed, ..Default::default() };
            covered += u32::from(covers(&volume(&body, &options, &cpu()), truth));
        }
    }
    assert!(covered >= 135, "{covered} of 150");
}

#[test]
fn a_cancelled_volume_stops_while_rounding() {
    let engine = cpu().with_fresh_progress();
    engine.progress().cancel();
    let cube = model("model='ball'; step=1; dim=200; box=[0,1]");
    let result = mixtime::volume(&cube, &VolumeOptions::default(), &engine);
    assert!(matches!(result, Err(Error::Interrupted)));
    assert_eq!(engine.progress().status().stage, "rounding");
}

#[test]
fn a_polytope_too_large_to_measure_is_refused_with_the_limit() {
    let rows = vec![vec![1; 257]; 1025];
    let error = try_model(&format!("model='ball'; step=1; polytope={rows:?}")).unwrap_err();
    assert!(error.to_string().contains("1024 full rows"), "{error}");
}

/// In the simplex of d dimensions the variances are d/c and the covariances −1/c, for c = (d + 1)²(d + 2).
#[test]
fn the_covariance_of_a_simplex_is_learnt() {
    const DIM: usize = 40;
    let side = |axis| row(&Vec::from_iter((0..DIM).map(|it| f64::from(it == axis))), -1.0, 0.0);
    let rows: Vec<_> = (0..DIM).map(side).chain([vec![1.0; DIM + 1]]).collect();
    let keys =
        format!("model='ball'; proposal='hit-and-run'; covariance='auto'; polytope={rows:?}");
    let learnt = serde_json::to_value(&model(&keys).keys()["covariance"]).unwrap();
    let learnt: Vec<Vec<f64>> = serde_json::from_value(learnt).unwrap();
    let variance = DIM as f64 / ((DIM + 1).pow(2) * (DIM + 2)) as f64;
    for (axis, row) in learnt.iter().enumerate() {
        assert!((row[axis] / variance - 1.0).abs() < 0.35, "{axis}: {}", row[axis]);
    }
    // The sum of the coordinates varies as little as one of them.
    let of_sum: f64 = learnt.iter().flatten().sum();
    assert!((of_sum / variance - 1.0).abs() < 0.35, "{of_sum}");
}
