//! Metropolis sweeps along lines of sites with two equal bonds and no field.
//!
//! A site with one broken bond flips for certain, which hands that bond on, so each broken bond keeps
//! travelling one way. They are made and destroyed in opposite pairs. The *imbalance*, those going one
//! way less those going the other, therefore changes only at the ends of a line, and never on a ring.

use statrs::function::factorial::ln_binomial;

use super::sweep::{Confinement, LEAST_RETENTION, Sweep, spin};
use crate::exact::log_sum;
use crate::spaces::spins::ising::system::Bond;

/// Sites in a row, each with two bonds.
#[derive(Clone, Copy)]
struct Line {
    ends: [u32; 2],
    sites: u32,
    /// The sum of its sites' chances of turning a broken bond back.
    reflection: f64,
}

impl Line {
    /// About how many sweeps the imbalance needs to leave by the ends. It spreads as the slope of a
    /// growing surface does, in a time that goes as the power 3/2 of the length. The factors are some
    /// way above those seen on plain lines, where it is watched.
    fn draining_sweeps(&self) -> f64 {
        let inner = f64::from(self.sites.saturating_sub(2));
        inner * f64::max(4.0, inner.sqrt() / 2.0)
    }

    /// About how many sweeps reflections need to bring any imbalance well within its spread under π.
    /// It decays at twice a site's chance of reflecting, and begins at most √sites spreads away.
    fn decaying_sweeps(&self) -> f64 {
        let sites = f64::from(self.sites);
        (2.0 + libm::log(sites.sqrt())) / (2.0 * self.reflection / sites)
    }
}

impl Sweep<'_> {
    /// A site's bonds, if it has just two.
    fn two_bonds(&self, site: u32) -> Option<[Bond; 2]> {
        let mut bonds = self.ising.bonds(site);
        Some([bonds.next()?, bonds.next()?]).filter(|_| bonds.next().is_none())
    }

    /// The least chance that a site with two bonds hands on a broken one.
    fn transmission(&self, site: u32) -> Option<f64> {
        let ising = self.ising;
        let [first, second] = self.two_bonds(site)?;
        let mismatch = first.weight.abs() - second.weight.abs();
        let field = ising.field(site);
        let uphill = |pull: f64| self.rule.chance(-2.0 * (ising.beta * pull).abs());
        Some(uphill(mismatch + field).min(uphill(mismatch - field)))
    }

    /// For about how many sweeps some line remembers its imbalance.
    pub fn memory_of_lines(&self) -> u64 {
        let reflection = |site| Some((site, 1.0 - self.transmission(site)?));
        let mut sites: Vec<_> = (0..self.ising.sites()).filter_map(reflection).collect();
        sites.retain(|&(_, reflection)| reflection < 0.5);
        // Lines grow from their clearest sites, so one between two poor sites is judged by itself too.
        sites.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut line_ending_at = vec![None::<Line>; self.ising.sites() as usize];
        let mut memory = 0.0f64;
        for (site, reflection) in sites {
            let mut line = Line { ends: [site; 2], sites: 1, reflection };
            let mut is_ring = false;
            for (side, bond) in self.ising.bonds(site).enumerate() {
                match line_ending_at[bond.site as usize] {
                    Some(_) if line.ends.contains(&bond.site) => is_ring = line.sites > 2,
                    Some(other) => {
                        line.ends[side] = other.ends[usize::from(other.ends[0] == bond.site)];
                        line.sites += other.sites;
                        line.reflection += other.reflection;
                    }
                    None => {}
                }
            }
            for end in line.ends {
                line_ending_at[end as usize] = Some(line);
            }
            let draining = if is_ring { f64::INFINITY } else { line.draining_sweeps() };
            memory = memory.max(draining.min(line.decaying_sweeps()));
        }
        memory as u64
    }

    /// How firmly some ring keeps the imbalance that it starts with. Nothing is said of the mass
    /// without a `state`.
    pub fn imbalance(&self, state: Option<&[u32]>) -> Option<Confinement> {
        let confinement = |piece: Vec<u32>| {
            let retention = piece.iter().try_fold(1.0, |retention, &site| {
                Some(retention * self.transmission(site)?).filter(|&it| it >= LEAST_RETENTION)
            })?;
            let mass = state.map_or(1.0, |state| self.mass_of_imbalance(state, &piece));
            Some(Confinement { retention, mass })
        };
        let large_enough = self.ising.pieces().filter(|piece| piece.len() > 2);
        large_enough.filter_map(confinement).reduce(Confinement::tighter)
    }

    /// A bound on the chance under π that a ring has this state's imbalance.
    fn mass_of_imbalance(&self, state: &[u32], ring: &[u32]) -> f64 {
        let ising = self.ising;
        let strength = ising.bonds(ring[0]).next().map_or(0.0, |bond| bond.weight.abs());
        let mut forward_bonds = 0;
        let mut imbalance = 0;
        // The most by which fields and unequal bonds change a state's log-weight.
        let mut distortion = 0.0;
        let mut site = ring[0];
        let mut behind = site;
        for _ in ring {
            let Some(bond) = ising.bonds(site).find(|bond| bond.site != behind) else { return 1.0 };
            let goes_forward = self.precedes(bond.site, site);
            forward_bonds += i64::from(goes_forward);
            if ising.beta * bond.weight * spin(state, site) * spin(state, bond.site) < 0.0 {
                imbalance += if goes_forward { 1 } else { -1 };
            }
            let flaws = ising.field(site).abs() + (bond.weight.abs() - strength).abs();
            distortion += ising.beta.abs() * flaws;
            behind = std::mem::replace(&mut site, bond.site);
        }

        // On a flawless ring bonds break independently, but for the parity of their number.
        let log_weight = |bonds: i64, broken: i64| {
            ln_binomial(bonds as u64, broken as u64)
                - 2.0 * ising.beta.abs() * strength * broken as f64
        };
        let bonds = ring.len() as i64;
        let backward_bonds = bonds - forward_bonds;
        let forward_counts = imbalance.max(0)..=forward_bonds.min(backward_bonds + imbalance);
        let alike = forward_counts.map(|broken| {
            log_weight(forward_bonds, broken) + log_weight(backward_bonds, broken - imbalance)
        });
        let all = (imbalance.rem_euclid(2)..=bonds).step_by(2).map(|it| log_weight(bonds, it));
        libm::exp(log_sum(alike) - log_sum(all) + 2.0 * distortion).min(1.0)
    }
}
