//! Sparse Gaussian elimination of I − P in the manner of Grassmann, Taksar and Heyman (1985): a pivot is
//! the sum of the rest of its row, so nothing is subtracted and no bottleneck costs accuracy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use super::graph::Digraph;
use crate::backend::Progress;
use crate::exact::Operator;
use crate::exact::sums::log_sum;
use crate::memory;

/// The most entries in either triangular factor.
const MAX_FILL: f64 = (1 << 26) as f64;
/// The bytes for each of them: an entry in both factors, with room to grow.
const FILL_BYTES: f64 = 48.0;
/// The multiply-adds that elimination may take for Poisson's equation: some seconds.
const POISSON_WORK: u64 = 1 << 31;

/// Solutions g of Poisson's equation (I − M) g = f, on the states of positive weight.
pub(crate) struct Poisson(Elimination);

impl Poisson {
    /// `None` unless the irreducible chain has one stage, and is small or sparse enough.
    pub fn new(operator: &Operator) -> Option<Self> {
        let [step] = operator.stages() else { return None };
        let support = operator.support();
        if step.entries() > (1 << 20).max(8 * support.len() as u64) {
            return None;
        }
        let weight = |place: usize| operator.pi()[support[place]];
        let mode = (0..support.len()).max_by(|&a, &b| weight(a).total_cmp(&weight(b)))?;
        let moves = Digraph::of_moves(step, &support);
        Plan::new(&moves, POISSON_WORK)?.ending_at(mode).eliminate(operator.progress()).map(Self)
    }

    /// From each state, the expected sum of `values` until the chain is at its mode. For values of mean
    /// zero that is the solution.
    pub fn solve(&self, values: &[f64]) -> Vec<f64> {
        self.0.totals_until_last(values)
    }
}

/// An order in which to eliminate an irreducible chain's states.
pub(crate) struct Plan<'a> {
    moves: &'a Digraph,
    order: Vec<usize>,
    places: Vec<usize>,
}

/// The chain watched on ever fewer states. All but `order` go by place in that order.
pub(crate) struct Elimination {
    order: Vec<usize>,
    /// Expected visits to each earlier state on leaving this one.
    visits: Vec<Vec<(u32, f64)>>,
    /// The chance that each later state is the first one met, of this one and those after it.
    exits: Vec<Vec<(u32, f64)>>,
    /// The sum of the exits.
    pivots: Vec<f64>,
}

impl<'a> Plan<'a> {
    /// An approximate minimum degree order, unless it would take more than `work` or too much memory.
    pub fn new(moves: &'a Digraph, work: u64) -> Option<Self> {
        let states = moves.vertices();
        let (mut starts, mut heads) = (vec![0], Vec::new());
        for tail in 0..states {
            heads.extend(moves.edges(tail).map(|(head, _)| head));
            starts.push(heads.len());
        }
        let pattern = SymbolicSparseColMatRef::new_checked(states, states, &starts, None, &heads);
        let (mut order, mut places) = (vec![0; states], vec![0; states]);
        let mut memory =
            MemBuffer::try_new(amd::order_scratch::<usize>(states, heads.len())).ok()?;
        let size = amd::order(
            &mut order,
            &mut places,
            pattern,
            amd::Control::default(),
            MemStack::new(&mut memory),
        )
        .ok()?;
        let fits = || memory::check("model", FILL_BYTES * size.n_div, "").is_ok();
        (size.n_div <= MAX_FILL && size.n_mult_subs_lu <= work as f64 && fits()).then_some(Self {
            moves,
            order,
            places,
        })
    }

    /// The same order, but with `state` last.
    fn ending_at(mut self, state: usize) -> Self {
        self.order[self.places[state]..].rotate_left(1);
        self.order.iter().enumerate().for_each(|(place, &state)| self.places[state] = place);
        self
    }

    /// `None` if the chance of getting from some state to the later ones underflows, or on being cancelled.
    pub fn eliminate(self, progress: &Progress) -> Option<Elimination> {
        let states = self.order.len();
        let mut visits = Vec::with_capacity(states);
        let mut exits: Vec<Vec<(u32, f64)>> = Vec::with_capacity(states);
        let mut pivots: Vec<f64> = Vec::with_capacity(states);
        let mut row = Row { chances: vec![0.0; states], pending: BinaryHeap::new() };
        for (place, &state) in self.order.iter().enumerate() {
            self.moves
                .edges(state)
                .for_each(|(to, chance)| row.add(self.places[to] as u32, chance));
            let (mut earlier, mut later) = (Vec::new(), Vec::new());
            while let Some((other, chance)) = row.take_first() {
                if (other as usize) < place {
                    let count = chance / pivots[other as usize];
                    exits[other as usize]
                        .iter()
                        .for_each(|&(to, chance)| row.add(to, count * chance));
                    earlier.push((other, count));
                } else if other as usize > place {
                    later.push((other, chance));
                }
            }
            let pivot: f64 = later.iter().map(|&(_, chance)| chance).sum();
            if (pivot < 1e-290 && place + 1 < states) || progress.is_cancelled() {
                return None;
            }
            visits.push(earlier);
            exits.push(later);
            pivots.push(pivot);
        }
        Some(Elimination { order: self.order, visits, exits, pivots })
    }
}

impl Elimination {
    /// From each state, the expected sum of `values` over the steps before the chain is at the last state.
    fn totals_until_last(&self, values: &[f64]) -> Vec<f64> {
        let weighted = |row: &[(u32, f64)], by: &[f64]| {
            row.iter().map(|&(x, w)| w * by[x as usize]).sum::<f64>()
        };
        let mut by_place = vec![0.0; values.len()];
        let last = values.len() - 1;
        for place in 0..last {
            by_place[place] = values[self.order[place]] + weighted(&self.visits[place], &by_place);
        }
        let mut totals = vec![0.0; values.len()];
        for place in (0..last).rev() {
            by_place[place] =
                (by_place[place] + weighted(&self.exits[place], &by_place)) / self.pivots[place];
            totals[self.order[place]] = by_place[place];
        }
        totals
    }

    /// The unnormalised logarithm of the stationary law.
    pub fn log_stationary(&self) -> Vec<f64> {
        let states = self.order.len();
        let visitors = Digraph::new(states, |add| {
            for (place, visits) in self.visits.iter().enumerate() {
                visits.iter().for_each(|&(earlier, count)| add(earlier as usize, place, count));
            }
        });
        let mut log_weights = vec![0.0; states];
        for place in (0..states - 1).rev() {
            let terms = visitors
                .edges(place)
                .map(|(later, count)| log_weights[self.order[later]] + libm::log(count));
            log_weights[self.order[place]] = log_sum(terms);
        }
        log_weights
    }
}

/// The row being eliminated, whose positive entries are taken out in order.
struct Row {
    chances: Vec<f64>,
    pending: BinaryHeap<Reverse<u32>>,
}

impl Row {
    fn add(&mut self, place: u32, chance: f64) {
        let entry = &mut self.chances[place as usize];
        if *entry == 0.0 && chance > 0.0 {
            self.pending.push(Reverse(place));
        }
        *entry += chance;
    }

    fn take_first(&mut self) -> Option<(u32, f64)> {
        let Reverse(place) = self.pending.pop()?;
        Some((place, std::mem::take(&mut self.chances[place as usize])))
    }
}
