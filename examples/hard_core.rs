//! A chain of one's own: the hard-core model on a square grid, on the CPU and on a GPU.
//!
//! No two particles are neighbours, and k particles have weight λ^k. A step picks a site, and puts a
//! particle there with chance λ/(1 + λ) if the neighbours allow it; otherwise it empties the site.

use mixtime::report::Report;
use mixtime::{Backend, Chain, Engine, EngineOptions, Model, Stream, TvOptions, Twin, threshold};

/// A state has a word for each row, between two empty rows, and a bit for each site.
struct HardCore {
    /// At most 31.
    side: u32,
    /// λ/(1 + λ) as a threshold.
    birth: u32,
}

const WGSL: &str = "
fn step(copy: u32) -> bool {
    let row = 1u + below(SIDE);
    let site = 1u << below(SIDE);
    let old = load(copy, row);
    let near = load(copy, row - 1u) | load(copy, row + 1u) | (old << 1u) | (old >> 1u);
    let next = select(old & ~site, old | site, chance(BIRTH) && (near & site) == 0u);
    store(copy, row, next);
    return next != old;
}

fn statistic() -> f32 {
    var particles = 0u;
    for (var row = 1u; row <= SIDE; row++) {
        particles += countOneBits(stored(row));
    }
    return f32(particles);
}";

impl HardCore {
    /// The grid whose rows take these two patterns in turn.
    fn filled(&self, patterns: [u32; 2]) -> Vec<u32> {
        let rows = (0..self.side as usize).map(|row| patterns[row % 2] & ((1 << self.side) - 1));
        [0].into_iter().chain(rows).chain([0]).collect()
    }
}

impl Chain for HardCore {
    fn start(&self) -> Vec<u32> {
        self.filled([0x5555_5555, 0xaaaa_aaaa])
    }

    /// The other checkerboard, and the empty grid.
    fn other_starts(&self) -> Vec<Vec<u32>> {
        vec![self.filled([0xaaaa_aaaa, 0x5555_5555]), self.filled([0, 0])]
    }

    fn step(&self, rows: &mut [u32], stream: &mut Stream) -> bool {
        let row = 1 + stream.below(self.side) as usize;
        let site = 1 << stream.below(self.side);
        let old = rows[row];
        let near = rows[row - 1] | rows[row + 1] | old << 1 | old >> 1;
        let is_born = stream.chance(self.birth) & (near & site == 0);
        rows[row] = if is_born { old | site } else { old & !site };
        rows[row] != old
    }

    fn statistic(&self, rows: &[u32]) -> f32 {
        rows.iter().map(|row| row.count_ones()).sum::<u32>() as f32
    }

    fn twin(&self) -> Option<Twin> {
        let Self { side, birth } = self;
        let wgsl = format!("const SIDE = {side}u; const BIRTH = {birth}u; {WGSL}");
        Some(Twin { passes: *side, ..Twin::new(wgsl) })
    }
}

fn main() -> mixtime::Result<()> {
    let lambda = 1.0;
    let chain = HardCore { side: 8, birth: threshold(lambda / (1.0 + lambda)) };
    let model = Model::from_chain("hard-core", chain)?;

    let cpu = Engine::new(&EngineOptions { backend: Backend::Cpu, ..Default::default() })?;
    println!("{}", mixtime::tv(&model, &TvOptions::default(), &cpu)?.text());

    match Engine::new(&EngineOptions { backend: Backend::Gpu, ..Default::default() }) {
        Ok(gpu) => {
            println!(
                "{}",
                mixtime::verify(&[("hard-core".into(), model.clone())], 0, &gpu)?.text()
            );
            println!("{}", mixtime::tv(&model, &TvOptions::default(), &gpu)?.text());
        }
        Err(error) => println!("{error}"),
    }
    Ok(())
}
