//! A grid as each of the three kernels that can run it.

use super::Grid;
use super::points::{GridPoints, Mesh};
use super::product::ProductKernel;
use crate::backend::Progress;
use crate::error::Result;
use crate::formula::Formula;
use crate::kernel::lanes::framed;
use crate::kernel::random::Choices;
use crate::kernel::threshold;
use crate::model::family::{COUNTED_STATES, Lowered, Statistic};
use crate::spaces::numbered::path;
use crate::spaces::numbered::table::{Slot, TableKernel};
use crate::spaces::numbered::weights::{Numbered, state_statistic, tabulate};
use crate::spaces::points::observables::Observable;
use crate::spaces::points::walk::Density;
use crate::spaces::points::walk::proposal::{Kind, Proposal};
use crate::spaces::points::walk::walls::FAR;

/// A formula of one coordinate at each point of a box's side, or nonsense once cancelled.
pub fn along_axis(mesh: &Mesh, term: &Formula, progress: &Progress) -> Vec<f64> {
    let [low, high] = mesh.ranges[0];
    tabulate((high - low) as usize + 1, |place| {
        if progress.is_cancelled() {
            0.0
        } else {
            term.eval(&[mesh.coordinate(low + place as f64)])
        }
    })
}

impl Grid {
    pub(super) fn table_kernel(
        &self,
        listing: &GridPoints,
        more: &[(String, Formula)],
    ) -> Result<Lowered> {
        let (dim, log_weights) = (self.landscape.dim, &listing.log_weights);
        let row = |from: usize| {
            let slot = move |to: Option<usize>| {
                let chance =
                    to.map_or(0.0, |to| self.rule.between(log_weights[from], log_weights[to]));
                Slot {
                    threshold: threshold(chance),
                    heads: to.unwrap_or(from) as u32,
                    tails: from as u32,
                }
            };
            listing.neighbours(from).map(slot).collect::<Vec<_>>()
        };
        let slots = tabulate(listing.len(), row).concat();

        let mut numbered = Numbered::new(log_weights);
        for (name, formula, constant) in self.landscape.watched(more) {
            numbered.add(name, |index| {
                constant + formula.eval(&self.mesh.point(&listing.multiples(index)))
            })?;
        }
        let formulas = numbered.count();
        // Merging numbered states gives the last coordinate. A few points need no other help.
        if dim > 1 && listing.len() > 256 {
            numbered.add("sum", |index| listing.multiples(index).iter().sum())?;
            let coordinates = &self.landscape.coordinates;
            let names = coordinates.names();
            let own_names =
                coordinates.blocks().flat_map(|block| &names[block.user][..block.sampled.len()]);
            own_names.take(dim - 1).enumerate().try_for_each(|(axis, name)| {
                numbered.add(name, |index| listing.multiples(index)[axis])
            })?;
        }
        let in_multiples = numbered.count();
        let (lookups, mut statistics) = numbered.finish();
        // The sum and the coordinates were tabulated as multiples of the spacing.
        let spacing = self.mesh.coordinate(1.0);
        for statistic in &mut statistics[formulas..in_multiples] {
            (statistic.offset, statistic.unit) = (statistic.offset * spacing, spacing);
        }
        let name = if listing.len() <= COUNTED_STATES { "state" } else { "last coordinate" };
        statistics.push(Statistic { is_label: true, ..state_statistic(name, listing.len()) });
        let rows = (0..=listing.len()).map(|index| (2 * dim * index) as u32).collect();
        Ok(Lowered {
            kernel: framed(TableKernel::new(rows, slots, Choices::new(2 * dim as u32), lookups)),
            statistics,
        })
    }

    pub(super) fn product_kernel(
        &self,
        axes: &[Vec<f64>],
        start: &[u32],
        more: &[(String, Formula)],
    ) -> Result<Lowered> {
        let low = self.mesh.ranges[0][0];
        let lowest: Vec<_> = self.origin.iter().map(|origin| (low - origin) as f32).collect();
        let tabulated = |formula: &Formula| {
            let (mut offset, mut tables) = (0.0, Vec::new());
            let along_axes = if self.placed().is_log_density(formula) {
                axes.to_vec()
            } else {
                let terms = formula.separate(axes.len())?;
                terms
                    .iter()
                    .map(|term| along_axis(&self.mesh, term, &Progress::default()))
                    .collect()
            };
            for (values, origin) in along_axes.iter().zip(&self.origin) {
                let at_mode = values[(origin - low) as usize];
                tables.push(
                    values
                        .iter()
                        .map(|value| (value - at_mode) as f32)
                        .map(|it| if it.is_nan() { -FAR } else { it.clamp(-FAR, FAR) })
                        .collect(),
                );
                offset += at_mode;
            }
            Some((Observable::Separable { lowest: lowest.clone(), tables }, offset))
        };
        let (observables, statistics) = self.placed().observables(start, more, tabulated)?;
        let thresholds = axes.iter().flat_map(|axis| path::thresholds(&self.rule, axis)).collect();
        Ok(Lowered {
            kernel: framed(ProductKernel {
                side: axes[0].len() as u32,
                lowest,
                thresholds,
                observables,
            }),
            statistics,
        })
    }

    pub(super) fn walk_kernel(&self, start: &[u32], more: &[(String, Formula)]) -> Result<Lowered> {
        let (placed, body) = (self.placed(), &self.landscape.body);
        // The kernel needs sides of one length. Lengthening them within their hull keeps them in the box.
        let ranges = || self.mesh.ranges.iter();
        let length = ranges().map(|[low, high]| high - low).fold(0.0, f64::max);
        let top = ranges().map(|range| range[1]).fold(f64::MIN, f64::max);
        let side = |(&[low, high], origin): (&[f64; 2], &f64)| {
            let low = low.min(top - length);
            [low, high.max(low + length)].map(|end| ((end - origin) as f32).clamp(-FAR, FAR))
        };
        let sides = ranges().zip(&self.origin).map(side).collect();
        let walls = placed.walls(
            sides,
            self.mesh.touched.or(body.radius),
            if self.mesh.touched.is_some() { 0.5 } else { 0.0 },
            true,
        );
        let density = self.density(start)?;
        let (observables, statistics) =
            placed.observables(start, more, |formula| placed.observable_of(&density, formula))?;
        let kernel = placed.walk(self.proposal(), walls, density, &self.rule, observables)?;
        Ok(Lowered { kernel, statistics })
    }

    fn proposal(&self) -> Proposal {
        Proposal::new(Kind::Neighbour, self.landscape.dim, Vec::new())
    }

    /// Probes a costly density now, while that can be cancelled.
    pub(super) fn prepare(&self, start: &[f64], progress: &Progress) -> Result<()> {
        let start = self.encode(start);
        self.probes.prepare(&self.placed(), &self.proposal(), &self.rule, &start, progress)
    }

    pub(super) fn density(&self, start: &[u32]) -> Result<Density> {
        self.probes.density(&self.placed(), &self.proposal(), &self.rule, start)
    }
}
