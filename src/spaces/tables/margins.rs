//! The tables that have some row and column sums: listing them, and drawing them exactly.
//! A table is its cells, row after row.

use crate::backend::Origin;
use crate::kernel::random::{Stream, StreamKey};

/// Uniform draws are made by rejection if a trial of so many tries has so many successes.
const TRIES: usize = 4096;
const SUCCESSES: usize = 16;

#[derive(Clone)]
pub struct Margins {
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
}

/// What a cell's row and column have yet to receive.
#[derive(Clone, Copy)]
struct Room {
    row: u32,
    column: u32,
    /// In the columns after this one.
    later: u32,
}

impl Room {
    fn least(self) -> u32 {
        self.row.saturating_sub(self.later)
    }

    fn most(self) -> u32 {
        self.row.min(self.column)
    }
}

impl Margins {
    pub fn cells(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    /// Sets each cell in turn. Any choice from the room's least to its most leads to a table.
    fn fill(&self, table: &mut [u32], mut choose: impl FnMut(usize, u32, Room) -> u32) {
        let (mut columns, mut cells) = (self.columns.clone(), table.iter_mut().enumerate());
        for mut row in self.rows.iter().copied() {
            let mut later: u32 = columns.iter().sum();
            for (column, (index, cell)) in columns.iter_mut().zip(&mut cells) {
                later -= *column;
                *cell = choose(index, *cell, Room { row, column: *column, later });
                (row, *column) = (row - *cell, *column - *cell);
            }
        }
    }

    /// The first and the last table in lexicographic order, which lie along the two diagonals.
    pub fn corners(&self) -> [Vec<u32>; 2] {
        [Room::least, Room::most].map(|bound| {
            let mut table = vec![0; self.cells()];
            self.fill(&mut table, |_, _, room| bound(room));
            table
        })
    }

    /// All tables in lexicographic order, one after another, unless there are more than `limit`.
    pub fn list(&self, limit: usize) -> Option<Vec<u32>> {
        let (mut table, mut all, mut raised) = (vec![0; self.cells()], Vec::new(), None);
        for _ in 0..limit {
            let before = raised.take();
            self.fill(&mut table, |index, old, room| {
                let cell = match before {
                    Some(place) if index <= place => old + u32::from(index == place),
                    _ => room.least(),
                };
                if cell < room.most() {
                    raised = Some(index);
                }
                cell
            });
            all.extend(&table);
            if raised.is_none() {
                return Some(all);
            }
        }
        None
    }

    /// Under the Fisher–Yates law each cell is hypergeometric, given those before it.
    pub fn hypergeometric(&self) -> Origin {
        let margins = self.clone();
        Origin::drawn(move |stream, table| {
            margins.fill(table, |_, _, room| hypergeometric(room, stream));
        })
    }

    /// Uniform draws, if rejection is quick enough by rows or by columns.
    pub fn uniform(&self) -> Option<Origin> {
        let (rows, columns) = (self.rows.clone(), self.columns.clone());
        let by_rows =
            Rejection { strides: [columns.len(), 1], lines: rows.clone(), across: columns.clone() };
        let by_columns = Rejection { strides: [1, columns.len()], lines: columns, across: rows };
        let tried = |rejection: Rejection| {
            let mut stream = Stream::new(StreamKey::new(0), 0);
            let mut table = vec![0; self.cells()];
            ((0..TRIES).filter(|_| rejection.attempt(&mut stream, &mut table)).count(), rejection)
        };
        let (successes, best) = std::cmp::max_by_key(tried(by_rows), tried(by_columns), |it| it.0);
        (successes >= SUCCESSES)
            .then(|| Origin::drawn(move |stream, table| while !best.attempt(stream, table) {}))
    }
}

/// Inverts the law outwards from its mode, which takes about as many terms as its standard deviation.
fn hypergeometric(room: Room, stream: &mut Stream) -> u32 {
    if room.least() == room.most() {
        return room.least();
    }
    let [row, column, later] = [room.row, room.column, room.later].map(f64::from);
    let log_choose =
        |n: f64, k: f64| libm::lgamma(n + 1.0) - libm::lgamma(k + 1.0) - libm::lgamma(n - k + 1.0);
    let mode = ((row + 1.0) * (column + 1.0) / (column + later + 2.0)) as u32;
    let mode = mode.clamp(room.least(), room.most());
    let log_ways = log_choose(column, mode.into()) + log_choose(later, row - f64::from(mode));
    let peak = libm::exp(log_ways - log_choose(column + later, row));
    // The chance of one more than `cell`, over that of `cell`.
    let ratio = |cell: u32| {
        let cell = f64::from(cell);
        (column - cell) * (row - cell) / ((cell + 1.0) * (later - row + cell + 1.0))
    };
    let mut left = stream.fraction() - peak;
    let mut above = (mode, peak);
    let mut below = (mode, peak);
    let mut drawn = mode;
    // Rounding can leave a little of the uniform over once the terms have died away.
    while left > 0.0 && above.1 + below.1 > f64::EPSILON * peak {
        let end = if above.1 >= below.1 {
            above = if above.0 < room.most() {
                (above.0 + 1, above.1 * ratio(above.0))
            } else {
                (above.0, 0.0)
            };
            above
        } else {
            below = if below.0 > room.least() {
                (below.0 - 1, below.1 / ratio(below.0 - 1))
            } else {
                (below.0, 0.0)
            };
            below
        };
        drawn = end.0;
        left -= end.1;
    }
    if left > 0.0 { mode } else { drawn }
}

/// Splits every line but the fullest uniformly, and keeps the table if what is left fits.
struct Rejection {
    lines: Vec<u32>,
    across: Vec<u32>,
    /// From a line to the next, and along a line.
    strides: [usize; 2],
}

impl Rejection {
    fn attempt(&self, stream: &mut Stream, table: &mut [u32]) -> bool {
        let fullest = (0..self.lines.len()).max_by_key(|&line| self.lines[line]).unwrap_or(0);
        let cell = |line: usize, place: usize| line * self.strides[0] + place * self.strides[1];
        let (mut left, mut bars) = (self.across.clone(), Vec::new());
        for (line, &sum) in self.lines.iter().enumerate().filter(|it| it.0 != fullest) {
            // Stars and bars, with the bars' slots chosen by Floyd's method.
            let slots = sum + left.len() as u32 - 1;
            bars.clear();
            for last in sum..slots {
                let slot = stream.below(last + 1);
                bars.push(if bars.contains(&slot) { last } else { slot });
            }
            bars.sort_unstable();
            let mut next = 0;
            for (place, &bar) in bars.iter().chain([&slots]).enumerate() {
                let Some(rest) = left[place].checked_sub(bar - next) else { return false };
                (table[cell(line, place)], left[place], next) = (bar - next, rest, bar + 1);
            }
        }
        left.into_iter().enumerate().for_each(|(place, rest)| table[cell(fullest, place)] = rest);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_have_the_laws_of_the_definition() {
        const DRAWS: u64 = 50_000;
        let margins = Margins { rows: vec![3, 5, 2], columns: vec![4, 1, 2, 3] };
        let list = margins.list(1000).unwrap();
        let tables: Vec<_> = list.chunks(12).collect();
        for (origin, power) in [(margins.uniform().unwrap(), 0), (margins.hypergeometric(), -1)] {
            let Origin::Drawn(draw) = origin else { panic!() };
            let (mut table, mut counts) = ([0; 12], vec![0.0; tables.len()]);
            for chain in 0..DRAWS {
                draw(&mut Stream::new(StreamKey::new(1), chain), &mut table);
                counts[tables.binary_search(&&table[..]).unwrap()] += 1.0;
            }
            let factorials =
                |table: &[u32]| table.iter().flat_map(|&cell| 1..=cell).product::<u32>();
            let weights: Vec<_> =
                tables.iter().map(|it| f64::from(factorials(it)).powi(power)).collect();
            let unit = DRAWS as f64 / weights.iter().sum::<f64>();
            let term =
                |(count, weight): (&f64, &f64)| (count - unit * weight).powi(2) / (unit * weight);
            let (chi_square, cells) =
                (counts.iter().zip(&weights).map(term).sum::<f64>(), tables.len() as f64);
            assert!(chi_square < cells + 6.0 * cells.sqrt(), "{chi_square} in {cells} cells");
        }
    }
}
