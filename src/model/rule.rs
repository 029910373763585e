//! The chance of accepting a proposal, laziness included.

use std::collections::BTreeMap;

use crate::error::{Error, Result, suggestion};
use crate::formula::{Formula, Frame, Program, Scope, Variables};
use crate::spec::settings::{Settings, named};

#[derive(Clone, Debug)]
pub struct Rule {
    kind: Kind,
    pub lazy: bool,
}

#[derive(Clone, Debug)]
enum Kind {
    Metropolis,
    Barker,
    Formula(Formula),
}

/// A formula is evaluated at ratios up to e to this power, where a few powers of r still fit in `f64`.
const LARGEST_LOG_RATIO: f64 = 60.0;

impl Rule {
    pub const METROPOLIS: Self = Self { kind: Kind::Metropolis, lazy: false };
    pub const HEAT_BATH: Self = Self { kind: Kind::Barker, lazy: false };

    pub fn read(settings: &mut Settings) -> Result<Self> {
        const NAMES: [(&str, bool); 4] =
            [("metropolis", true), ("barker", false), ("heat-bath", false), ("glauber", false)];
        let kind = match settings
            .value("rule")
            .map_or(Ok(NAMES[0]), |value| named(value, &NAMES).ok_or(value))
        {
            Ok((_, metropolis)) => {
                settings.fill("rule", if metropolis { "metropolis" } else { "barker" });
                if metropolis { Kind::Metropolis } else { Kind::Barker }
            }
            Err(value) => {
                let hint = suggestion(&value.to_string(), NAMES.map(|name| name.0));
                let formula = settings.to_formula("rule", value, Variables::Scalar("r")).map_err(
                    |error| match hint.as_str() {
                        "" => error,
                        hint => Error::input(
                            "rule",
                            format!("`{value}` is not metropolis, barker or a formula in r{hint}"),
                        ),
                    },
                )?;
                check(&formula)?;
                Kind::Formula(formula)
            }
        };
        Ok(Self { kind, lazy: settings.switch("lazy")? })
    }

    /// The chance of a move between states of these log-weights. None leads to or from weight zero.
    pub fn between(&self, from: f64, to: f64) -> f64 {
        if from == f64::NEG_INFINITY || to == f64::NEG_INFINITY {
            0.0
        } else {
            self.chance(to - from)
        }
    }

    /// The chance of a move whose Hastings ratio has this logarithm.
    pub fn chance(&self, log_ratio: f64) -> f64 {
        let accepted = match &self.kind {
            Kind::Metropolis => libm::exp(log_ratio.min(0.0)),
            Kind::Barker => 1.0 / (1.0 + libm::exp(-log_ratio)),
            Kind::Formula(g) if log_ratio < -LARGEST_LOG_RATIO => {
                libm::exp(log_ratio) * g.eval(&[libm::exp(LARGEST_LOG_RATIO)])
            }
            Kind::Formula(g) => g.eval(&[libm::exp(log_ratio.min(LARGEST_LOG_RATIO))]),
        };
        accepted.clamp(0.0, 1.0) * self.pace()
    }

    /// [`Rule::chance`] from the ratio itself, which spares the usual rule a logarithm.
    #[inline]
    pub fn chance_of_ratio(&self, ratio: f64) -> f64 {
        if self.is_metropolis() {
            ratio.min(1.0) * self.pace()
        } else {
            self.chance(libm::log(ratio))
        }
    }

    /// The share of proposals that are not skipped.
    pub fn pace(&self) -> f64 {
        if self.lazy { 0.5 } else { 1.0 }
    }

    pub fn is_metropolis(&self) -> bool {
        matches!(self.kind, Kind::Metropolis)
    }

    /// Whether the chance is known never to fall as the ratio rises.
    pub fn is_increasing(&self) -> bool {
        !matches!(self.kind, Kind::Formula(_))
    }

    /// [`Rule::chance`] in `f32`, for kernels that cannot tabulate it.
    pub fn program(&self) -> Result<Program> {
        let constants = BTreeMap::new();
        let parse = |text| {
            Formula::parse(
                "rule",
                text,
                &Scope { constants: &constants, variables: Variables::Scalar("x"), data: None },
            )
        };
        let accepted = match &self.kind {
            Kind::Metropolis => parse("exp(min(x, 0))")?,
            Kind::Barker => parse("1 / (1 + exp(min(-x, 80)))")?,
            Kind::Formula(g) => g.compose(&parse("exp(max(min(x, 20), -40))")?),
        };
        let chance = if self.lazy { parse("x / 2")?.compose(&accepted) } else { accepted };
        Ok(Program::compile(&chance, &Frame { origin: vec![0.0], scale: 1.0 }))
    }
}

/// Checks 0 ≤ g ≤ 1 and g(r) = r·g(1/r), most densely near r = 1.
fn check(g: &Formula) -> Result<()> {
    for index in 0..=2000 {
        let r = libm::exp(-LARGEST_LOG_RATIO * (f64::from(index) / 2000.0).powi(3));
        let (low, high) = (g.eval(&[r]), g.eval(&[1.0 / r]));
        if let Some((r, g)) = [(r, low), (1.0 / r, high)]
            .into_iter()
            .find(|(_, g)| !(-1e-12..=1.0 + 1e-12).contains(g))
        {
            return Err(Error::input(
                "rule",
                format!("g({r:.6e}) = {g}, but a chance must lie in [0, 1]"),
            ));
        }
        if (low - r * high).abs() > 1e-10 * r + 1e-15 {
            let problem = format!(
                "at r = {r:.6}, g(r) = {low:.9} but r·g(1/r) = {:.9}; they must be equal for π to be stationary",
                r * high
            );
            return Err(Error::input("rule", problem));
        }
    }
    Ok(())
}
