//! A stochastic matrix: building it from a chain's moves, and multiplying a law by it.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::watch::with_watcher;
use crate::backend::Progress;
use crate::error::{Error, Result};
use crate::exact::MAX_STATES;
use crate::exact::layout::{self, Along, Banded, Independence, Rows, Sparse, Window};
use crate::memory;

/// The most moves that a matrix may store: 3 GiB of them.
const MAX_ENTRIES: usize = 1 << 28;
/// The most bytes for each while the matrix is made: its place and value by rows, and again by columns.
const MAKING_BYTES: f64 = 24.0;
/// Rows built by one task.
const BLOCK_ROWS: usize = 1024;
/// A matrix with more states has its size foreseen from some of its rows.
const FORESEEN_FROM: usize = 2048;
const SAMPLED_ROWS: usize = 256;
/// Multiply-adds that repay handing a task to another thread.
const TASK_COST: usize = 1 << 17;
/// A row this close to summing to 1 is taken to do so.
const DUST: f64 = 1e-13;
/// A row that passes 1 by more than this is a mistake.
const MAX_EXCESS: f64 = 1e-9;

/// A stochastic matrix, stored in whichever way makes its product fastest.
pub struct Transitions {
    states: usize,
    /// Multiply-adds in a product.
    cost: usize,
    /// The largest |x − y| of a move.
    reach: usize,
    layout: MatrixLayout,
}

enum MatrixLayout {
    Banded(Banded),
    Sparse(Sparse),
    Window(Window),
    Independence(Independence),
}

impl Transitions {
    /// The matrix whose row `x` is what `moves(x, &mut out)` pushes, as (target, probability).
    ///
    /// Duplicates add up, zeros are dropped, and whatever is missing from 1, beyond rounding, stays at `x`.
    pub fn from_moves(
        states: usize,
        moves: impl Fn(usize, &mut Vec<(u32, f64)>) + Sync,
    ) -> Result<Self> {
        check_states(states)?;
        with_watcher(|progress| Self::build(states, &moves, progress))
    }

    fn build(
        states: usize,
        moves: &(impl Fn(usize, &mut Vec<(u32, f64)>) + Sync),
        progress: &Progress,
    ) -> Result<Self> {
        if states > FORESEEN_FROM {
            foresee(states, moves, progress)?;
        }
        let entries = AtomicUsize::new(0);
        let blocks: Vec<Result<Rows>> = (0..states.div_ceil(BLOCK_ROWS))
            .into_par_iter()
            .map(|block| {
                check_entries(entries.load(Ordering::Relaxed))?;
                let rows = build_rows(
                    block * BLOCK_ROWS..states.min((block + 1) * BLOCK_ROWS),
                    states,
                    moves,
                    progress,
                )?;
                entries.fetch_add(rows.targets.len(), Ordering::Relaxed);
                Ok(rows)
            })
            .collect();
        check_entries(entries.into_inner())?;
        Ok(Self::from_rows(blocks.into_iter().collect::<Result<_>>()?, states))
    }

    /// The symmetric chain that moves to each other state within `radius` with `probability`, which is
    /// less than 1 / (2 `radius`). A step costs the same whatever the radius.
    pub fn window(states: usize, radius: usize, probability: f64) -> Result<Self> {
        check_states(states)?;
        if radius == 0 || probability == 0.0 {
            return Self::from_moves(states, |_, _| {});
        }
        let layout =
            MatrixLayout::Window(Window { states, radius: radius.min(states), probability });
        Ok(Self { states, cost: 6 * states, reach: states, layout })
    }

    /// The Metropolis chain that proposes `y` with probability `proposal[y]` from every state; for a lazy
    /// chain these sum to ½. A step's cost is linear in the number of states.
    pub fn independence(log_weights: &[f64], proposal: Vec<f64>) -> Result<Self> {
        let states = log_weights.len();
        check_states(states)?;
        let layout = MatrixLayout::Independence(Independence::new(log_weights, proposal));
        Ok(Self { states, cost: 8 * states, reach: states, layout })
    }

    /// The transpose of √π M / √π on `support`, whose states are numbered by their place in it.
    pub(crate) fn scaled_transpose(
        &self,
        log_pi: &[f64],
        support: &[usize],
        progress: &Progress,
    ) -> Result<Self> {
        if let MatrixLayout::Window(matrix) = self.layout {
            return Ok(Self { layout: MatrixLayout::Window(matrix), ..*self });
        }
        check_room(self.cost)?;
        let places = self.places(support);
        let block = |states: &[usize]| {
            let mut rows = Rows::default();
            for &to in states {
                if progress.is_cancelled() {
                    return Err(Error::Interrupted);
                }
                let before = rows.targets.len();
                self.arrivals(to, |from, chance| {
                    let value =
                        layout::flushed(chance * libm::exp(0.5 * (log_pi[from] - log_pi[to])));
                    if let Some(place) = places[from].filter(|_| from != to && value > 0.0) {
                        rows.targets.push(place);
                        rows.values.push(value);
                    }
                });
                rows.diagonal.push(self.hold(to));
                rows.lengths.push((rows.targets.len() - before) as u32);
            }
            Ok(rows.compact())
        };
        let blocks = support.par_chunks(BLOCK_ROWS).map(block).collect::<Result<_>>()?;
        Ok(Self::from_rows(blocks, support.len()))
    }

    /// Stores any square matrix.
    fn from_rows(blocks: Vec<Rows>, states: usize) -> Self {
        let entries = states + blocks.iter().map(|block| block.targets.len()).sum::<usize>();
        let differences = Along::Difference.offsets(&blocks, states);
        let reach = differences.iter().map(|offset| offset.unsigned_abs()).max().unwrap_or(0);
        let is_full =
            |offsets: &[isize]| offsets.len() as f64 * (states as f64) < 1.3 * entries as f64;
        let (along, offsets) = if is_full(&differences) {
            (Along::Difference, differences)
        } else {
            (Along::Flips, Along::Flips.offsets(&blocks, states))
        };
        let layout = if is_full(&offsets) {
            MatrixLayout::Banded(Banded::new(blocks, states, along, offsets))
        } else {
            MatrixLayout::Sparse(Sparse::new(blocks, states))
        };
        Self { states, cost: entries, reach, layout }
    }

    pub(crate) fn states(&self) -> usize {
        self.states
    }

    /// For each state, its place in `subset`.
    pub(crate) fn places(&self, subset: &[usize]) -> Vec<Option<u32>> {
        let mut places = vec![None; self.states];
        subset.iter().enumerate().for_each(|(place, &state)| places[state] = Some(place as u32));
        places
    }

    /// At least the largest |x − y| of a move.
    pub(crate) fn reach(&self) -> usize {
        self.reach
    }

    pub(crate) fn as_independence(&self) -> Option<&Independence> {
        if let MatrixLayout::Independence(matrix) = &self.layout { Some(matrix) } else { None }
    }

    /// The chance of staying at `state`.
    pub(crate) fn hold(&self, state: usize) -> f64 {
        let mut hold = 0.0;
        self.links(state, |from, chance| hold = if from == state { chance } else { hold });
        hold
    }

    /// Multiply-adds in a product.
    pub(crate) fn cost(&self) -> u64 {
        self.cost as u64
    }

    /// At most how many [`arrivals`](Self::arrivals) there are in all.
    pub(crate) fn entries(&self) -> u64 {
        match &self.layout {
            MatrixLayout::Window(matrix) => self.states as u64 * (2 * matrix.radius as u64 + 1),
            MatrixLayout::Independence(_) => (self.states as u64).pow(2),
            _ => self.cost(),
        }
    }

    /// Calls `visit(from, probability)` for each way into `to`, staying there included.
    #[inline(always)]
    pub(crate) fn arrivals(&self, to: usize, visit: impl FnMut(usize, f64)) {
        match &self.layout {
            MatrixLayout::Banded(matrix) => matrix.arrivals(to, visit),
            MatrixLayout::Sparse(matrix) => matrix.arrivals(to, visit),
            MatrixLayout::Window(matrix) => matrix.arrivals(to, matrix.radius, visit),
            MatrixLayout::Independence(matrix) => matrix.arrivals(to, 0..self.states, visit),
        }
    }

    /// Enough of the [`arrivals`](Self::arrivals) to show which states communicate, and with what period.
    pub(crate) fn links(&self, to: usize, visit: impl FnMut(usize, f64)) {
        match &self.layout {
            MatrixLayout::Window(matrix) => matrix.arrivals(to, 1, visit),
            MatrixLayout::Independence(matrix) => {
                matrix.arrivals(to, matrix.linking_rows(to), visit)
            }
            _ => self.arrivals(to, visit),
        }
    }

    /// Multiplies the row vector `input`, which is zero outside `occupied`, by the matrix. Returns the part
    /// of `output` that was written; the rest of the product is zero.
    pub(crate) fn product(
        &self,
        input: &[f64],
        occupied: Range<usize>,
        output: &mut [f64],
    ) -> Range<usize> {
        let first =
            occupied.start.saturating_sub(self.reach) / Banded::ALIGNMENT * Banded::ALIGNMENT;
        let written =
            first..self.states.min((occupied.end + self.reach).next_multiple_of(Banded::ALIGNMENT));
        let output = &mut output[written.clone()];
        match &self.layout {
            MatrixLayout::Banded(matrix) => {
                self.in_parts(first, output, |at, part| matrix.product(input, at, part))
            }
            MatrixLayout::Sparse(matrix) => {
                self.in_parts(first, output, |at, part| matrix.product(input, at, part))
            }
            MatrixLayout::Window(matrix) => matrix.product(input, output),
            MatrixLayout::Independence(matrix) => matrix.product(input, output),
        }
        written
    }

    /// Whether [`bundled_product`](Self::bundled_product) is quicker than a product for each vector.
    pub(crate) fn prefers_bundles(&self) -> bool {
        match &self.layout {
            MatrixLayout::Banded(matrix) => matrix.is_heavy(),
            layout => matches!(layout, MatrixLayout::Sparse(_)),
        }
    }

    /// The product for `N` interleaved row vectors, which share the look-ups and vectorise.
    pub(crate) fn bundled_product<const N: usize>(
        &self,
        input: &[[f64; N]],
        output: &mut [[f64; N]],
    ) {
        self.in_parts(
            0,
            output,
            |first, part| dispatch!(Level::new(), _simd => self.gather(input, first, part)),
        );
    }

    #[inline(always)]
    fn gather<const N: usize>(&self, input: &[[f64; N]], first: usize, output: &mut [[f64; N]]) {
        for (to, output) in (first..).zip(output) {
            let mut sums = [0.0; N];
            match &self.layout {
                MatrixLayout::Banded(matrix) if matrix.is_heavy() => {
                    sums = matrix.bundled_entry(input, to)
                }
                _ => self.arrivals(
                    to,
                    #[inline(always)]
                    |from, value| {
                        sums.iter_mut()
                            .zip(input[from])
                            .for_each(|(sum, entry)| *sum += value * entry);
                    },
                ),
            }
            output.iter_mut().zip(sums).for_each(|(output, sum)| *output = layout::flushed(sum));
        }
    }

    fn in_parts<T: Send>(
        &self,
        first: usize,
        output: &mut [T],
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let part =
            (TASK_COST / self.cost.div_ceil(self.states) + 1).next_multiple_of(Banded::ALIGNMENT);
        if output.len() < 2 * part {
            fill(first, output);
        } else {
            output
                .par_chunks_mut(part)
                .enumerate()
                .for_each(|(index, output)| fill(first + index * part, output));
        }
    }
}

fn check_states(states: usize) -> Result<()> {
    if (1..=MAX_STATES).contains(&states) {
        return Ok(());
    }
    Err(Error::input(
        "model",
        format!("it has {states} states, and exact results need 1 to {MAX_STATES}"),
    ))
}

fn check_entries(entries: usize) -> Result<()> {
    if entries <= MAX_ENTRIES {
        return Ok(());
    }
    let problem = format!(
        "its matrix has about {entries} entries or more, and exact results allow {MAX_ENTRIES}"
    );
    Err(Error::input("model", problem))
}

fn check_room(entries: usize) -> Result<()> {
    let remedy = format!("its matrix has about {entries} entries, which `tv` does without");
    memory::check("model", MAKING_BYTES * entries as f64, &remedy)
}

/// Refuses a matrix that a sample of its rows shows to be too large.
fn foresee(
    states: usize,
    moves: &impl Fn(usize, &mut Vec<(u32, f64)>),
    progress: &Progress,
) -> Result<()> {
    let mut entries = 0;
    for turn in 1..=SAMPLED_ROWS as u64 {
        // A prime stride does not keep step with the digits of a product space.
        let row = (turn * 2_654_435_761 % states as u64) as usize;
        let sampled = build_rows([row].into_iter(), states, moves, progress)?.targets.len();
        entries += sampled.saturating_mul(states / SAMPLED_ROWS);
        check_entries(entries)?;
    }
    check_room(entries + states)
}

fn build_rows(
    sources: impl Iterator<Item = usize>,
    states: usize,
    moves: &impl Fn(usize, &mut Vec<(u32, f64)>),
    progress: &Progress,
) -> Result<Rows> {
    let (mut rows, mut row) = (Rows::default(), Vec::new());
    for from in sources {
        if progress.is_cancelled() {
            return Err(Error::Interrupted);
        }
        row.clear();
        moves(from, &mut row);
        let mistake = |problem| Error::input(format!("state {from}"), problem);
        if let Some((to, chance)) =
            row.iter().find(|&&(to, p)| p != 0.0 && !(p > 0.0 && (to as usize) < states))
        {
            return Err(mistake(format!(
                "it moves to state {to} of {states} with probability {chance}"
            )));
        }
        let total: f64 = row.iter().map(|&(_, chance)| chance).sum();
        if total > 1.0 + MAX_EXCESS {
            return Err(mistake(format!(
                "its moves have probability {total} in all, which is more than 1"
            )));
        }
        let dust = DUST + row.len() as f64 * f64::EPSILON;
        let scale = if total > 1.0 + dust { total } else { 1.0 };
        let mut hold = if total < 1.0 - dust { 1.0 - total } else { 0.0 };

        row.sort_unstable_by_key(|&(to, _)| to);
        let before = rows.targets.len();
        for alike in row.chunk_by(|a, b| a.0 == b.0) {
            let (to, chance) =
                (alike[0].0, alike.iter().map(|&(_, chance)| chance).sum::<f64>() / scale);
            if to as usize == from {
                hold += chance;
            } else if chance > 0.0 {
                rows.targets.push(to);
                rows.values.push(chance);
            }
        }
        rows.diagonal.push(hold);
        rows.lengths.push((rows.targets.len() - before) as u32);
    }
    Ok(rows.compact())
}
