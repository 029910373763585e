//! How far a polytope reaches along the axes and diagonals, by linear programming.

use microlp::{ComparisonOp, OptimizationDirection, Problem, Solution, SolveOutcome, Variable};

use super::{Facet, ROUNDING, axis};
use crate::error::{Error, Result};

/// The share of its width added to each end of a solved range, to cover the solver's rounding.
const MARGIN: f64 = 1e-9;

/// The bounding box of a polytope, and some of its vertices.
#[derive(Clone, Debug)]
pub struct Extent {
    /// The range of each coordinate.
    pub bounds: Vec<(f64, f64)>,
    /// The vertices farthest along the diagonals, then along the axes.
    pub vertices: Vec<Vec<f64>>,
}

impl Extent {
    /// The extent of `[lo, hi]^dim`, which may be all of space.
    pub fn of_box(dim: usize, (lo, hi): (f64, f64)) -> Extent {
        let corner =
            |signs: Vec<f64>| signs.iter().map(|&sign| if sign > 0.0 { hi } else { lo }).collect();
        let vertices =
            if lo.is_finite() { diagonals(dim).map(corner).collect() } else { Vec::new() };
        Extent { bounds: vec![(lo, hi); dim], vertices }
    }

    /// The extent of the points inside `facets` that have every coordinate in `range`.
    pub fn of_polytope(dim: usize, range: (f64, f64), facets: &[Facet]) -> Result<Extent> {
        let mut program = Program::new(range, facets);
        let (mut bounds, mut on_axes) = (Vec::new(), Vec::new());
        for i in 0..dim {
            let ends =
                [program.farthest(&axis(dim, i, -1.0))?, program.farthest(&axis(dim, i, 1.0))?];
            let (lo, hi) = (ends[0][i].min(ends[1][i]), ends[0][i].max(ends[1][i]));
            let margin = MARGIN * (hi - lo) + ROUNDING * lo.abs().max(hi.abs());
            bounds.push((
                (lo - margin).clamp(range.0, range.1),
                (hi + margin).clamp(range.0, range.1),
            ));
            on_axes.extend(ends);
        }
        let mut vertices = diagonals(dim)
            .map(|diagonal| program.farthest(&diagonal))
            .collect::<Result<Vec<_>>>()?;
        vertices.extend(on_axes);
        // The solver leaves a coordinate at 0 while nothing pushes it, which may be part way along an edge.
        let width = bounds.iter().fold(0.0, |width, (lo, hi)| (hi - lo).max(width));
        let is_vertex = |x: &Vec<f64>| {
            let on_sides = x.iter().filter(|&&x| x == range.0 || x == range.1).count();
            on_sides + facets.iter().filter(|facet| facet.slack(x) <= 1e-6 * width).count() >= dim
        };
        if vertices.iter().any(is_vertex) {
            vertices.retain(is_vertex);
        }
        Ok(Extent { bounds, vertices })
    }

    /// The refusal of a polytope that has no point with every coordinate in `range`.
    pub fn empty(range: (f64, f64)) -> Error {
        let within = if range.0.is_finite() { " within the `box` or `radius`" } else { "" };
        Error::input("polytope", format!("the body is empty: no point{within} satisfies every row"))
    }
}

/// Eight vectors of ±1: all plus, all minus, then the next three Walsh functions and their negatives.
fn diagonals(dim: usize) -> impl Iterator<Item = Vec<f64>> {
    (0..8).map(move |k: usize| {
        (0..dim)
            .map(|i| {
                if ((i & (k / 2)).count_ones() as usize + k).is_multiple_of(2) { 1.0 } else { -1.0 }
            })
            .collect()
    })
}

/// A polytope as a linear program whose objective changes.
struct Program<'a> {
    range: (f64, f64),
    facets: &'a [Facet],
    /// The length that the solver sees as 1: its tolerance is absolute, and would blur a tiny body.
    unit: f64,
    /// The last optimum, from which the next search starts.
    last: Option<Optimum>,
}

struct Optimum {
    variables: Vec<Variable>,
    direction: Vec<f64>,
    solution: Solution,
}

impl<'a> Program<'a> {
    fn new(range: (f64, f64), facets: &'a [Facet]) -> Self {
        let mut distances: Vec<f64> =
            facets.iter().map(|f| f.offset.abs()).filter(|&far| far > 1e-15).collect();
        distances.sort_by(f64::total_cmp);
        let median = distances.get(distances.len() / 2).map_or(1.0, |median| median.min(1.0));
        // A power of two scales without rounding.
        Self { range, facets, unit: libm::exp2(libm::log2(median).floor()), last: None }
    }

    /// A vertex that maximises `direction·x`.
    fn farthest(&mut self, direction: &[f64]) -> Result<Vec<f64>> {
        let resumed = self.last.take().and_then(|last| last.turn_to(direction));
        let optimum = match resumed {
            Some(optimum) => optimum,
            None => self.solve(direction)?,
        };
        // Adding zero turns −0 into 0.
        let vertex = optimum
            .variables
            .iter()
            .map(|&x| optimum.solution.var_value(x) * self.unit + 0.0)
            .collect();
        self.last = Some(optimum);
        Ok(vertex)
    }

    fn solve(&self, direction: &[f64]) -> Result<Optimum> {
        let mut problem = Problem::new(OptimizationDirection::Maximize);
        let range = (self.range.0 / self.unit, self.range.1 / self.unit);
        let variables: Vec<Variable> =
            direction.iter().map(|&gain| problem.add_var(gain, range)).collect();
        for facet in self.facets {
            let terms = variables.iter().copied().zip(facet.normal.iter().copied());
            let terms: Vec<_> = terms.filter(|&(_, a)| a.abs() > f64::EPSILON).collect();
            problem.add_constraint(terms, ComparisonOp::Le, facet.offset / self.unit);
        }
        let failed = |reason: String| {
            Error::Numerical(format!("the polytope's extent could not be found: {reason}"))
        };
        match problem.solve().map(solution) {
            Ok(Some(solution)) => {
                Ok(Optimum { variables, direction: direction.to_vec(), solution })
            }
            Ok(None) => Err(failed("the solver stopped early".into())),
            Err(microlp::Error::Infeasible) => Err(Extent::empty(self.range)),
            Err(microlp::Error::Unbounded) => {
                let coordinate = direction.iter().take_while(|&&gain| gain == 0.0).count() + 1;
                let problem =
                    format!("it is unbounded in x{coordinate}; add rows, a `box` or a `radius`");
                Err(Error::input("polytope", problem))
            }
            Err(error) => Err(failed(error.to_string())),
        }
    }
}

impl Optimum {
    /// The optimum for a new `direction`, if it is a few edits away: each costs a solve of its own.
    fn turn_to(self, direction: &[f64]) -> Option<Optimum> {
        let mut changed: Vec<usize> =
            (0..direction.len()).filter(|&i| direction[i] != self.direction[i]).collect();
        if changed.len() > 2 {
            return None;
        }
        // Clearing the old objective first is free, as every vertex is then optimal.
        changed.sort_by_key(|&i| direction[i] != 0.0);
        let edit = |last: Solution, &i: &usize| {
            solution(last.set_obj_coeff(self.variables[i], direction[i]).ok()?)
        };
        let solution = changed.iter().try_fold(self.solution, edit)?;
        Some(Optimum { variables: self.variables, direction: direction.to_vec(), solution })
    }
}

fn solution(outcome: SolveOutcome) -> Option<Solution> {
    outcome.into_solution().ok()
}
