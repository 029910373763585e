//! The search for a balanced state: one in which each site's neighbours cancel when its turn comes.
//!
//! That is a linear equation in spins for each site. Solving them is as hard as partitioning numbers,
//! so this backtracks with a limit on its work, and may miss a solution on a large graph.

use super::sweep::Sweep;
use crate::spaces::spins::ising::system::Bond;

/// The bonds that the search may look at: so many in any case, and so many more for each site.
const BASE_WORK: usize = 1 << 22;
const WORK_PER_SITE: usize = 64;
/// A pull counts as cancelled if it is within this share of the site's weakest bond, and of 1/β.
const TOLERANCE: f64 = 0.005;

/// The pull on one site at its turn.
#[derive(Clone, Copy, Default)]
struct Equation {
    /// The pull of the spins that are set.
    pull: f64,
    /// The most that the others can cancel, and the tolerance.
    room: f64,
    /// Whether its spins have been put into a group.
    is_grouped: bool,
}

/// A spin that was chosen, and not forced.
struct Choice {
    /// Its place in its group.
    place: usize,
    /// The number of spins that were set before it.
    set_before: usize,
}

struct Search<'a> {
    sweep: &'a Sweep<'a>,
    /// 0 where a spin is not set.
    spins: Vec<i8>,
    equations: Vec<Equation>,
    is_grouped: Vec<bool>,
    /// The sites whose spins are set, in order.
    trail: Vec<u32>,
    work_left: usize,
}

impl Sweep<'_> {
    /// Which sites are + in a state that balances some connected piece. Other pieces are all +.
    pub fn balance(&self) -> Option<Vec<bool>> {
        let ising = self.ising;
        let may_balance = |site| ising.has_slight_field(site) && !self.has_odd_pull(site);
        let mut pieces =
            ising.pieces().filter(|piece| piece.iter().copied().all(may_balance)).peekable();
        pieces.peek()?;
        let mut search = Search::new(self);
        let solved = pieces.filter(|piece| search.solve(piece)).count();
        (solved > 0).then(|| search.spins.iter().map(|&spin| spin >= 0).collect())
    }

    /// Whether a site's pull is always an odd number, and so never zero.
    fn has_odd_pull(&self, site: u32) -> bool {
        let sizes = || self.ising.bonds(site).map(|bond| bond.weight.abs());
        sizes().all(|size| size.fract() == 0.0) && sizes().sum::<f64>() % 2.0 == 1.0
    }
}

impl<'a> Search<'a> {
    fn new(sweep: &'a Sweep<'a>) -> Self {
        let ising = sweep.ising;
        let equation = |site| {
            let sizes = || ising.bonds(site).map(|bond| bond.weight.abs());
            let tolerance = TOLERANCE * sizes().fold(ising.beta.abs().recip(), f64::min);
            Equation { room: sizes().sum::<f64>() + tolerance, ..Equation::default() }
        };
        let sites = ising.sites() as usize;
        Self {
            sweep,
            spins: vec![0; sites],
            equations: (0..ising.sites()).map(equation).collect(),
            is_grouped: vec![false; sites],
            trail: Vec::new(),
            work_left: BASE_WORK + WORK_PER_SITE * sites,
        }
    }

    /// Sets all the spins of a piece so as to balance it, or else none.
    fn solve(&mut self, piece: &[u32]) -> bool {
        self.trail.clear();
        // Alternate spins balance a complete graph of odd order, where backtracking would be lost.
        piece.iter().zip([1, -1].into_iter().cycle()).for_each(|(&it, spin)| self.set(it, spin));
        if piece.iter().all(|&site| self.can_cancel(site)) {
            return true;
        }
        self.unset_after(0);
        let is_solved = piece.iter().all(|&root| {
            let group = self.group(root);
            self.backtrack(&group)
        });
        if !is_solved {
            self.unset_after(0);
        }
        is_solved
    }

    /// The spins that equations tie to the `root`'s, the nearest first, unless they were given before.
    /// The two colours of a checkerboard share no equation, and are far quicker to solve apart.
    fn group(&mut self, root: u32) -> Vec<u32> {
        let ising = self.sweep.ising;
        let mut is_new =
            |site: &u32| !std::mem::replace(&mut self.is_grouped[*site as usize], true);
        let mut group = Vec::from_iter(Some(root).filter(&mut is_new));
        let mut next = 0;
        while let Some(&site) = group.get(next) {
            next += 1;
            for neighbour in ising.bonds(site).map(|bond| bond.site) {
                if !std::mem::replace(&mut self.equations[neighbour as usize].is_grouped, true) {
                    group.extend(ising.bonds(neighbour).map(|bond| bond.site).filter(&mut is_new));
                }
            }
        }
        group
    }

    /// Tries + for each spin of the group that is not forced, and − when that fails.
    fn backtrack(&mut self, group: &[u32]) -> bool {
        let mut choices = Vec::new();
        let mut place = 0;
        while let Some(&site) = group.get(place) {
            if self.spins[site as usize] != 0 {
                place += 1;
                continue;
            }
            choices.push(Choice { place, set_before: self.trail.len() });
            let mut is_consistent = self.assume(site, 1);
            while !is_consistent {
                let Some(choice) = choices.pop().filter(|_| self.work_left > 0) else {
                    return false;
                };
                self.unset_after(choice.set_before);
                place = choice.place;
                is_consistent = self.assume(group[place], -1);
            }
        }
        true
    }

    /// Sets a spin and all that it forces. It fails if some pull can no longer cancel, or work runs out.
    fn assume(&mut self, site: u32, spin: i8) -> bool {
        let ising = self.sweep.ising;
        let mut next = self.trail.len();
        self.set(site, spin);
        while let Some(&site) = self.trail.get(next) {
            next += 1;
            for neighbour in ising.bonds(site).map(|bond| bond.site) {
                if self.work_left == 0 || !self.can_cancel(neighbour) {
                    return false;
                }
                ising.bonds(neighbour).for_each(|bond| self.force(neighbour, bond));
            }
        }
        true
    }

    /// Sets the spin at the far end of a site's bond against the site's pull, if it cannot be with it.
    fn force(&mut self, site: u32, bond: Bond) {
        self.work_left = self.work_left.saturating_sub(1);
        let Equation { pull, room, .. } = self.equations[site as usize];
        if self.spins[bond.site as usize] == 0 && pull.abs() + 2.0 * bond.weight.abs() > room {
            let plus_adds_to_pull = pull * self.sweep.weight_at_turn(site, bond) > 0.0;
            self.set(bond.site, if plus_adds_to_pull { -1 } else { 1 });
        }
    }

    fn can_cancel(&self, site: u32) -> bool {
        let Equation { pull, room, .. } = self.equations[site as usize];
        pull.abs() <= room
    }

    fn set(&mut self, site: u32, spin: i8) {
        self.spins[site as usize] = spin;
        self.trail.push(site);
        self.enter(site, 1.0);
    }

    /// Unsets all but the first so many spins that were set.
    fn unset_after(&mut self, kept: usize) {
        for site in self.trail.split_off(kept) {
            self.enter(site, -1.0);
            self.spins[site as usize] = 0;
        }
    }

    /// Enters a site's spin in its neighbours' equations, or with `times` = −1 takes it out.
    fn enter(&mut self, site: u32, times: f64) {
        let spin = f64::from(self.spins[site as usize]);
        for Bond { site: neighbour, weight } in self.sweep.ising.bonds(site) {
            let equation = &mut self.equations[neighbour as usize];
            equation.pull +=
                times * spin * self.sweep.weight_at_turn(neighbour, Bond { site, weight });
            equation.room -= times * weight.abs();
        }
    }
}
