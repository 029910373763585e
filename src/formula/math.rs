//! `f32` functions with no branch, call or fused operation: a plain loop over one of them vectorises,
//! and gives the same bits on every processor. Relative errors are a few times 1e-7 unless stated.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LOG2_E, PI};

/// Adding this rounds a number of size under 2^22 to a whole one, which is left in the low bits.
const ROUNDER: f32 = 12_582_912.0;
/// From here up every `f32` is whole.
const ALL_WHOLE: f32 = 8_388_608.0;
/// ln 2 in two parts, the first short enough to multiply exactly.
const LN_2: (f32, f32) = (355.0 / 512.0, -2.121_944_4e-4);
/// Below this, `exp` gives 0 and not a slow subnormal number.
const EXP_FLOOR: f32 = -87.0;

/// The polynomial with these coefficients, highest power first. They are taken in pairs, which halves the
/// chain of dependent operations that limits the speed of everything here.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let (mut sum, rest) = match N % 2 {
        0 => (coefficients[0] * x + coefficients[1], &coefficients[2..]),
        _ => (coefficients[0], &coefficients[1..]),
    };
    for [high, low] in rest.as_chunks().0 {
        sum = sum * (x * x) + (high * x + low);
    }
    sum
}

/// e^x where it does not overflow. The polynomial is Cephes's.
#[inline(always)]
fn exp_below_overflow(x: f32) -> f32 {
    let rounded = x * LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let r = x - twos * LN_2.0 - twos * LN_2.1;
    let tail = polynomial(
        r,
        [1.987_569_1e-4, 1.398_199_9e-3, 8.333_452e-3, 4.166_579_6e-2, 0.166_666_66, 0.5],
    );
    let value = (tail * (r * r) + (r + 1.0)).to_bits().wrapping_add(rounded.to_bits() << 23);
    if x >= EXP_FLOOR { f32::from_bits(value) } else { 0.0 }
}

/// e^x.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let value = exp_below_overflow(x);
    if x <= 88.72 { value } else { x + f32::INFINITY }
}

/// ln(1 + t) for t from −½ to 1, as 2 atanh(t / (2 + t)) by a least-squares fit.
#[inline(always)]
fn ln_1p(t: f32) -> f32 {
    let s = t / (2.0 + t);
    s * polynomial(s * s, [0.280_276_4, 0.279_981_7, 0.400_217_9, 0.666_664_1, 2.0])
}

/// The natural logarithm.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    let (normal, lost) = if x < f32::MIN_POSITIVE { (x * ALL_WHOLE, 23) } else { (x, 0) };
    let value = ln_shifted(normal, lost);
    let value = if x < f32::INFINITY { value } else { x };
    let outside = if x == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    if x > 0.0 { value } else { outside }
}

/// [`ln`] of a number that is known to be positive, finite and not subnormal.
#[inline(always)]
pub fn ln_positive(x: f32) -> f32 {
    ln_shifted(x, 0)
}

/// The logarithm of `normal` / 2^`shift`.
#[inline(always)]
fn ln_shifted(normal: f32, shift: i32) -> f32 {
    let above = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits());
    let twos = ((above as i32 >> 23) - shift) as f32;
    let mantissa = f32::from_bits((above & 0x7f_ffff) + FRAC_1_SQRT_2.to_bits());
    ln_1p(mantissa - 1.0) + twos * LN_2.1 + twos * LN_2.0
}

/// e^−|x|, the first half of [`softplus`]. Two short loops overlap in the processor better than one long one.
#[inline(always)]
pub fn decay(x: f32) -> f32 {
    exp_below_overflow(-x.abs())
}

/// ln(1 + e^x), given the [`decay`] of x.
#[inline(always)]
pub fn softplus(x: f32, decay: f32) -> f32 {
    (if x < 0.0 { 0.0 } else { x }) + ln_1p(decay)
}

/// The sine and cosine of `r` plus so many quarter turns, for `r` within an eighth of a turn of 0 (Cephes).
#[inline(always)]
fn sin_cos_quadrant(r: f32, quarters: u32) -> (f32, f32) {
    let z = r * r;
    let sin = polynomial(z, [-1.951_529_6e-4, 8.332_161e-3, -0.166_666_55]) * z * r + r;
    let cos = polynomial(z, [2.443_315_7e-5, -1.388_731_6e-3, 4.166_664_6e-2, -0.5, 1.0]);
    let (sin, cos) = if quarters & 1 == 0 { (sin, cos) } else { (cos, -sin) };
    let sign = (quarters & 2) << 30;
    (f32::from_bits(sin.to_bits() ^ sign), f32::from_bits(cos.to_bits() ^ sign))
}

/// The sine and cosine of 2πt, for t of size under 2^20.
#[inline(always)]
pub fn sin_cos_turns(t: f32) -> (f32, f32) {
    let rounded = 4.0 * t + ROUNDER;
    sin_cos_quadrant((4.0 * t - (rounded - ROUNDER)) * FRAC_PI_2, rounded.to_bits())
}

/// The sine and cosine of x. Past 1e5 the error is about the spacing of `f32` at x.
#[inline(always)]
pub fn sin_cos(x: f32) -> (f32, f32) {
    let rounded = x * FRAC_2_PI + ROUNDER;
    let quarters = rounded - ROUNDER;
    let r = x - quarters * (201.0 / 128.0) - quarters * 4.837_513e-4 - quarters * 7.549_79e-8;
    sin_cos_quadrant(r.clamp(-1.0, 1.0), rounded.to_bits())
}

/// The hyperbolic tangent. The polynomial is Cephes's.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let z = x * x;
    let near =
        polynomial(z, [-5.704_988_7e-3, 2.063_909e-2, -5.373_971_5e-2, 0.133_314_42, -0.333_332_8])
            * z
            * x
            + x;
    let far = (1.0 - 2.0 / (exp(2.0 * x.abs()) + 1.0)).copysign(x);
    if x.abs() < 0.625 { near } else { far }
}

/// The size of x's distance from the nearest whole number.
#[inline(always)]
fn distance_from_whole(x: f32) -> f32 {
    let x = x.abs();
    if x >= ALL_WHOLE { 0.0 } else { (x - (x + ALL_WHOLE - ALL_WHOLE)).abs() }
}

/// a^b, with a relative error of about 1e-7 (1 + |b ln a|).
#[inline(always)]
pub fn pow(a: f32, b: f32) -> f32 {
    let one = ((b == 0.0) & !a.is_nan()) | ((a.abs() == 1.0) & !b.is_nan());
    let size = exp(if one { 0.0 } else { b * ln(a.abs()) });
    let whole = distance_from_whole(b) == 0.0;
    let signed =
        if whole & (distance_from_whole(0.5 * b) != 0.0) { size.copysign(a) } else { size };
    if (a < 0.0) & (a > f32::NEG_INFINITY) & !whole { f32::NAN } else { signed }
}

/// ln |Γ(x)| by Stirling's series at 4 or more, and by reflection below 0. Near its roots the error is 2e-6.
#[inline(always)]
pub fn lgamma(x: f32) -> f32 {
    let y = if x < 0.0 { 1.0 - x } else { x };
    let (z, product) =
        if y < 4.0 { (y + 4.0, y * (y + 1.0) * (y + 2.0) * (y + 3.0)) } else { (y, 1.0) };
    let inverse = 1.0 / z;
    let series = polynomial(inverse * inverse, [1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0]) * inverse;
    let stirling = (z - 0.5) * (ln(z) - 1.0) + 0.418_938_53 + series;
    let sine = sin_cos_turns(0.5 * distance_from_whole(x)).0;
    let correction = ln(if x < 0.0 { PI * product / sine } else { product });
    let value = if x < 0.0 { correction - stirling } else { stirling - correction };
    if x == f32::NEG_INFINITY { f32::INFINITY } else { value }
}
