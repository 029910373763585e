//! A chain written as a plain step on one state, and the adapter that runs it like any other kernel.

use std::sync::Arc;

use fearless_simd::{Level, Simd};

use super::lanes::{LaneKernel, LaneShader, MoveRun, Row, framed};
use super::random::{Stream, Streams};
use super::source::ShaderText;
use super::stepper::{Stepper, move_by_move};
use super::{Kernel, Reading, States};

const N: usize = 16;

/// A Markov chain of your own, for [`Model::from_chain`](crate::Model::from_chain).
///
/// A state is a fixed number of 32-bit words, and each state has one spelling in them.
///
/// ```
/// use mixtime::{Chain, Model, Stream};
///
/// /// A lazy walk round a circle of 20 points.
/// struct Circle;
///
/// impl Chain for Circle {
///     fn start(&self) -> Vec<u32> {
///         vec![0]
///     }
///
///     fn step(&self, state: &mut [u32], stream: &mut Stream) -> bool {
///         let by = [0, 0, 1, 19][stream.below(4) as usize];
///         state[0] = (state[0] + by) % 20;
///         by != 0
///     }
///
///     fn statistic(&self, state: &[u32]) -> f32 {
///         state[0] as f32
///     }
/// }
///
/// assert!(Model::from_chain("circle", Circle).is_ok());
/// ```
pub trait Chain: Send + Sync + 'static {
    /// Where the chains begin. Every state has this many words.
    fn start(&self) -> Vec<u32>;

    /// Makes one step, with no randomness but the stream's, and says whether the state changed.
    fn step(&self, state: &mut [u32], stream: &mut Stream) -> bool;

    /// What to watch: a finite number, whose mean is reported.
    fn statistic(&self, state: &[u32]) -> f32;

    /// Up to 16 states far from the start and from each other. The verdict is `looks-mixed` only
    /// when chains from all of them agree.
    fn other_starts(&self) -> Vec<Vec<u32>> {
        Vec::new()
    }

    /// An exact draw from the stationary law, every time or never. The verdict is `mixed` when
    /// chains meet such draws by stepping with the same stream.
    fn draw(&self, _stream: &mut Stream) -> Option<Vec<u32>> {
        None
    }

    /// The same chain in WGSL, for the GPU.
    fn twin(&self) -> Option<Twin> {
        None
    }

    /// About how many nanoseconds a step takes, from which default runs are sized.
    fn cost(&self) -> f64 {
        15.0
    }
}

/// A [`Chain`] in WGSL. [`verify`](crate::verify) checks that the two agree.
#[derive(Clone, Debug)]
pub struct Twin {
    /// Defines `fn step(copy: u32) -> bool`, which reaches the state by `load(copy, index)` and
    /// `store(copy, index, value)` and the stream by `word()`, `below(count)` and `chance(threshold)`;
    /// and `fn statistic() -> f32`, which reads the state by `stored(index)`.
    pub wgsl: String,
    /// Words that it reads as `tables[index]`.
    pub tables: Vec<u32>,
    /// The most loop passes in a call of either function, since some drivers limit them.
    pub passes: u32,
    /// Whether it gives the same bits as the Rust. If not, as with rounded floats, only laws are compared.
    pub exact: bool,
}

impl Twin {
    /// An exact twin with no tables, and at most 1,000 loop passes in a call.
    pub fn new(wgsl: impl Into<String>) -> Self {
        Self { wgsl: wgsl.into(), tables: Vec::new(), passes: 1000, exact: true }
    }
}

/// The chain's own statistic, as an `f32`.
pub const STATISTIC: Reading = Reading(0);
/// The bits in which the state differs from [`Chain::start`].
pub const BITS_CHANGED: Reading = Reading(1);
/// The first of the further readings, which are numbered on from here. Only the CPU can make them,
/// so a chain that has any must have no twin.
pub const FURTHER: usize = 2;

/// Takes one of the further readings from a state.
pub type Reader = Box<dyn Fn(&[u32]) -> u32 + Send + Sync>;

pub fn kernel<C: Chain>(chain: Arc<C>, further: Vec<Reader>) -> Arc<dyn Kernel> {
    let (start, twin) = (chain.start(), chain.twin());
    if twin.as_ref().is_none_or(|twin| twin.exact) {
        framed(ChainKernel::<C, true> { chain, start, twin, further })
    } else {
        framed(ChainKernel::<C, false> { chain, start, twin, further })
    }
}

struct ChainKernel<C, const EXACT: bool> {
    chain: Arc<C>,
    start: Vec<u32>,
    twin: Option<Twin>,
    further: Vec<Reader>,
}

impl<C: Chain, const EXACT: bool> ChainKernel<C, EXACT> {
    fn state_of<'a>(&self, states: &'a [u32], lane: usize) -> &'a [u32] {
        &states[lane * self.start.len()..][..self.start.len()]
    }

    fn read(&self, state: &[u32], reading: Reading) -> u32 {
        match reading {
            STATISTIC => self.chain.statistic(state).to_bits(),
            BITS_CHANGED => state.iter().zip(&self.start).map(|(a, b)| (a ^ b).count_ones()).sum(),
            _ => self.further[reading.index() - FURTHER](state),
        }
    }
}

impl<C: Chain, const EXACT: bool> LaneKernel<N> for ChainKernel<C, EXACT> {
    /// As `[lane][word]`.
    type State = Vec<u32>;
    const TABULATED: bool = EXACT;

    fn words(&self) -> usize {
        self.start.len()
    }

    fn cost(&self) -> f64 {
        self.chain.cost()
    }

    fn load(&self, _: Level, states: States) -> Vec<u32> {
        (0..N).flat_map(|lane| states.get(lane)).copied().collect()
    }

    fn store(&self, states: &Vec<u32>, lane: usize, words: &mut [u32]) {
        words.copy_from_slice(self.state_of(states, lane));
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: MoveRun<S, Self::State, N>) {
        move_by_move(self, run);
    }

    fn observe(&self, states: &mut Vec<u32>, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        for &reading in wanted {
            let read = |lane| self.read(self.state_of(states, lane), reading);
            visit(&std::array::from_fn::<_, N, _>(read));
        }
    }

    fn differs(&self, [ours, theirs]: &[Vec<u32>; 2], lane: usize) -> bool {
        self.state_of(ours, lane) != self.state_of(theirs, lane)
    }

    fn why_no_shader(&self) -> &'static str {
        "this model has no shader (a chain of your own needs a `Twin`)"
    }

    fn shader(&self) -> Option<LaneShader> {
        let twin = self.twin.as_ref()?;
        // The twin comes first, so that the compiler's line numbers are its own.
        let source = ShaderText::default()
            .code(&twin.wgsl)
            .count("START_AT", twin.tables.len())
            .constant("STATISTIC", &STATISTIC)
            .code(include_str!("../../shaders/kernel/chain.wgsl"));
        let tables = [&twin.tables[..], &self.start].concat();
        Some(LaneShader {
            burst: 1,
            source,
            tables,
            derived: 0,
            indexed: true,
            passes: twin.passes,
        })
    }
}

impl<C: Chain, const EXACT: bool> Stepper<N> for ChainKernel<C, EXACT> {
    /// The seed of a stream for this step alone, so that the copies of a pair stay in step however
    /// many words each of them takes.
    type Draw = [Row<u32, N>; 4];

    #[inline(always)]
    fn blank_draw(&self) -> Self::Draw {
        Default::default()
    }

    #[inline(always)]
    fn draw<S: Simd>(&self, _: S, streams: &mut Streams<N>, drawn: &mut Self::Draw) {
        for words in drawn {
            for lane in 0..N {
                words[lane] = streams.word(lane);
            }
        }
    }

    #[inline(always)]
    fn apply<S: Simd>(
        &self,
        _: S,
        states: &mut Vec<u32>,
        [a, b, c, d]: &Self::Draw,
        moved: &mut Row<u32, N>,
    ) {
        for (lane, state) in (0..N).zip(states.chunks_exact_mut(self.start.len())) {
            let mut stream = Stream::seeded([a[lane], b[lane], c[lane], d[lane]]);
            moved[lane] = moved[lane].wrapping_add(self.chain.step(state, &mut stream).into());
        }
    }
}
