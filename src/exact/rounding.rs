//! Giving a number with only the digits that are known.

/// The significant digits of `value` that an absolute `error` leaves, which may be none.
pub fn known_digits(value: f64, error: f64) -> usize {
    let place = |number: f64| libm::log10(number).floor();
    (place(value.abs()) - place(error)).clamp(0.0, 17.0) as usize
}

/// `value` rounded to its [`known_digits`], or 0 if it has none.
pub fn known(value: f64, error: f64) -> f64 {
    match known_digits(value, error) {
        _ if !value.is_finite() => value,
        0 => 0.0,
        digits => format!("{value:.*e}", digits - 1).parse().unwrap_or(value),
    }
}
