//! A library user's own chain.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use mixtime::{Chain, Model, Stream, TvOptions, Twin, Verdict};

use crate::common::{assert_holds, at, cpu, engines, gpu};

/// Ten bits, of which each step draws one afresh, unless it is one of the `frozen`.
#[derive(Clone, Default)]
struct Cube {
    frozen: u32,
    others: Vec<Vec<u32>>,
    draws: bool,
    wgsl: Option<String>,
}

const WGSL: &str = "fn statistic() -> f32 { return f32(countOneBits(stored(0u) & 511u)); }
fn step(copy: u32) -> bool {
    let bit = 1u << below(10u);
    let old = load(copy, 0u);
    store(copy, 0u, (old & ~bit) | (word() & bit));
    return load(copy, 0u) != old;
}";

impl Chain for Cube {
    fn start(&self) -> Vec<u32> {
        vec![0]
    }

    fn step(&self, state: &mut [u32], stream: &mut Stream) -> bool {
        let (bit, old) = (1 << stream.below(10) & !self.frozen, state[0]);
        state[0] = old & !bit | stream.word() & bit;
        state[0] != old
    }

    /// It is blind to the last bit.
    fn statistic(&self, state: &[u32]) -> f32 {
        (state[0] & 511).count_ones() as f32
    }

    fn other_starts(&self) -> Vec<Vec<u32>> {
        self.others.clone()
    }

    fn draw(&self, stream: &mut Stream) -> Option<Vec<u32>> {
        self.draws.then(|| vec![stream.below(1024)])
    }

    fn twin(&self) -> Option<Twin> {
        self.wgsl.as_ref().map(Twin::new)
    }
}

fn built(cube: Cube) -> Model {
    Model::from_chain("cube", cube).unwrap()
}

fn twinned(wgsl: &str) -> Cube {
    Cube { draws: true, wgsl: Some(wgsl.into()), ..Cube::default() }
}

#[test]
fn exact_draws_certify_on_each_back_end() {
    let steps = [2, 8, 16, 60];
    let cube = crate::common::model("model='hypercube'; n=10; theta=1; lazy=true; start='zeros'");
    let reference = mixtime::tv(&cube, &at(&steps, 64), &cpu()).unwrap().curve;
    let exact: Vec<_> = reference.iter().map(|point| point.exact.unwrap()).collect();
    let run = |engine| mixtime::tv(&built(twinned(WGSL)), &at(&steps, 8192), &engine).unwrap();
    let results: Vec<_> = engines().into_iter().map(run).collect();
    for result in &results {
        assert_holds("cube", result, &exact, &exact);
        assert!(result.verdict == Verdict::Mixed && result.curve[1].lower > exact[1] - 0.1);
        assert_eq!(result.curve, results[0].curve);
    }
}

#[test]
fn looking_mixed_takes_other_starts_that_agree() {
    let options = TvOptions { effort: 0.01, ..at(&[0, 200], 8192) };
    let verdict = |model| mixtime::tv(&model, &options, &cpu()).unwrap().verdict;
    let cube = Cube { others: vec![vec![1023]], ..Cube::default() };
    assert_eq!(verdict(built(Cube::default())), Verdict::Undecided);
    assert_eq!(verdict(built(cube.clone())), Verdict::LooksMixed);
    assert_eq!(verdict(built(cube.clone()).at_worst_start()), Verdict::LooksMixed);
    assert_eq!(verdict(built(Cube { frozen: 0b11_1000_0000, ..cube })), Verdict::Undecided);
}

#[test]
fn verify_finds_a_twin_that_differs() {
    let Some(gpu) = gpu() else { return };
    let passes = |wgsl: &str| {
        mixtime::verify(&[("cube".into(), built(twinned(wgsl)))], 0, &gpu).unwrap().passed
    };
    assert!(passes(WGSL) && !passes(&WGSL.replace("10u", "9u")));
    let error = mixtime::tv(&built(Cube::default()), &at(&[1], 64), &gpu).unwrap_err();
    assert!(error.to_string().contains("no shader"), "{error}");
}

#[test]
fn verify_does_not_pass_a_gpu_that_it_cannot_check() {
    let Some(gpu) = gpu() else { return };
    let models = [("cube".into(), built(Cube::default()))];
    let message = mixtime::verify(&models, 0, &gpu).unwrap_err().to_string();
    assert!(
        message.contains("nothing could be checked") && message.contains("no shader"),
        "{message}"
    );
}

/// A walk round a circle, with a mistake that its author might make.
enum Flawed {
    /// Its draws leave out half of the circle.
    Draws,
    /// Its steps depend on more than the state and the stream.
    Steps(AtomicU32),
}

impl Chain for Flawed {
    fn start(&self) -> Vec<u32> {
        vec![0]
    }

    fn step(&self, state: &mut [u32], stream: &mut Stream) -> bool {
        let stray = match self {
            Self::Draws => 0,
            Self::Steps(calls) => u32::from(calls.fetch_add(1, Relaxed) % 3 == 0),
        };
        state[0] = (state[0] + stream.below(2) + stray) % 8;
        true
    }

    fn statistic(&self, state: &[u32]) -> f32 {
        state[0] as f32
    }

    fn draw(&self, stream: &mut Stream) -> Option<Vec<u32>> {
        Some(vec![stream.below(if matches!(self, Self::Draws) { 4 } else { 8 })])
    }
}

#[test]
fn verify_finds_wrong_draws_and_pairs_that_part() {
    for (chain, claim) in [(Flawed::Draws, "exact draws"), (Flawed::Steps(0.into()), "stay met")] {
        let models = [("circle".into(), Model::from_chain("circle", chain).unwrap())];
        let checks = mixtime::verify(&models, 0, &cpu()).unwrap().checks;
        assert!(checks.iter().any(|it| !it.passed && it.claim.contains(claim)), "{checks:?}");
    }
}

#[test]
fn mistakes_are_named() {
    for (cube, part) in [
        (twinned(&WGSL.replace("below", "under")), "wgsl:3:"),
        (twinned(&WGSL.replace("fn step", "fn walk")), "step"),
        (twinned(&WGSL.replace("-> f32 { return f32", "-> u32 { return u32")), "f32"),
        (Cube { others: vec![vec![1, 2]], ..Cube::default() }, "has 2 words"),
        (Cube { others: vec![vec![1]; 17], ..Cube::default() }, "the limit is 16"),
    ] {
        let message = Model::from_chain("cube", cube).unwrap_err().to_string();
        assert!(message.contains(part), "{message}");
    }
}
