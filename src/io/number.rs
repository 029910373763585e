//! Numbers as they are spelled in files.

use super::file::quoted;

/// What R, pandas and spreadsheets write in place of a value.
const MISSING: [&str; 12] = [
    "", "na", "n/a", "nan", "null", "none", "#n/a", "#div/0!", "#value!", "#ref!", "#num!",
    "#name?",
];

/// Every whole number up to this is exact in `f64`.
pub const EXACT_INTEGERS: usize = (1 << 53) - 1;

/// The number in `np.float64(0.5)`, as NumPy 2 prints it, or else the word itself.
fn without_numpy_type(word: &str) -> &str {
    let call = word.strip_prefix("np.").and_then(|call| call.strip_suffix(')'));
    call.and_then(|call| call.split_once('(')).map_or(word, |(_, number)| number)
}

/// A finite number with a decimal point, or what is wrong with `word`.
pub fn real(word: &str) -> Result<f64, String> {
    let word = without_numpy_type(word);
    // Typeset text has its own minus sign, and Fortran writes 1D-3.
    match word.parse().or_else(|_| word.replace('−', "-").replace(['D', 'd'], "e").parse::<f64>())
    {
        Ok(value) if value.is_finite() => Ok(value),
        _ if word.is_empty() => Err("a cell is empty; fill it in or remove its row".into()),
        _ if is_missing(word) => {
            Err(format!("{} is a missing value; fill it in or remove its row", quoted(word)))
        }
        _ => Err(format!("expected a finite number such as 1234.5, found {}", quoted(word))),
    }
}

/// The `N` numbers of `line`, which should be `what`.
pub fn numbers<const N: usize>(line: &str, what: &str) -> Result<[f64; N], String> {
    let wrong_count = || format!("expected {what}, found {}", quoted(line));
    let mut words = line.split_whitespace();
    let mut numbers = [0.0; N];
    for number in &mut numbers {
        *number = real(words.next().ok_or_else(wrong_count)?)?;
    }
    words.next().map_or(Ok(numbers), |_| Err(wrong_count()))
}

/// `value` as an index or a count in `range`, or what is wrong with it.
pub fn whole(
    what: &str,
    value: f64,
    range: std::ops::RangeInclusive<usize>,
) -> Result<usize, String> {
    if value >= 0.0 && value.fract() == 0.0 && range.contains(&(value as usize)) {
        Ok(value as usize)
    } else {
        Err(format!(
            "{what} is {value}; it must be a whole number from {} to {}",
            range.start(),
            range.end()
        ))
    }
}

/// Whether `cell` was meant as a value, however badly, and so is not a name or a title.
pub fn is_meant_as_value(cell: &str) -> bool {
    // R prints `[1,]` beside a matrix's first row, and `[,1]` above its first column.
    if cell.starts_with('[')
        && cell.ends_with(']')
        && (cell.starts_with("[,") || cell.ends_with(",]"))
    {
        return false;
    }
    let digits = without_numpy_type(cell).trim_start_matches([
        '+', '-', '−', '.', ',', '(', '\'', '$', '€', '£', '<', '>', '=', '[',
    ]);
    digits.starts_with(char::is_numeric)
        || digits.eq_ignore_ascii_case("inf")
        || truth(cell).is_some()
        || (!cell.is_empty() && is_missing(cell))
}

/// Whether `cell` is empty, or stands for a missing value.
pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|marker| cell.eq_ignore_ascii_case(marker))
}

fn truth(cell: &str) -> Option<f64> {
    [("false", 0.0), ("true", 1.0)]
        .iter()
        .find(|(word, _)| cell.eq_ignore_ascii_case(word))
        .map(|&(_, value)| value)
}

/// The character that a table puts before a number's fraction.
#[derive(Clone, Copy, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark that `cells` show. Semicolons between them are themselves a sign of decimal commas.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str> + Clone, semicolons: bool) -> Self {
        let with = |mark| {
            cells
                .clone()
                .filter(move |cell| cell.contains(mark) && real(&cell.replace(',', ".")).is_ok())
        };
        let proves = |mark| with(mark).any(|cell| !may_be_thousands(cell, mark));
        if proves(',') || (semicolons && with(',').next().is_some() && !proves('.')) {
            Self::Comma
        } else {
            Self::Point
        }
    }

    /// The value of a table's cell, where TRUE is 1, FALSE is 0 and 25% is 0.25.
    pub fn value(self, cell: &str) -> Result<f64, String> {
        if let Some(percent) = cell.strip_suffix('%').filter(|rest| !rest.contains('%')) {
            // Moving the point in the text gives the same bits as the fraction typed out.
            return real(&format!("{}e-2", self.value(percent.trim_end())?));
        }
        if may_be_thousands(cell, if self == Self::Point { ',' } else { '.' }) {
            return Err(format!(
                "{} may be thousands or a fraction; save numbers with decimal points and no separators",
                quoted(cell)
            ));
        }
        let plain = if cell.contains(',') {
            real(&cell.replace(',', ".")).or_else(|_| real(cell))
        } else {
            real(cell)
        };
        plain.or_else(|problem| truth(cell).ok_or(problem))
    }
}

/// Whether `cell` is like 1,234.
fn may_be_thousands(cell: &str, mark: char) -> bool {
    cell.split_once(mark).is_some_and(|(head, tail)| {
        let head = head.trim_start_matches(['+', '-', '−']);
        let all_digits = head.bytes().chain(tail.bytes()).all(|byte| byte.is_ascii_digit());
        all_digits && (1..=3).contains(&head.len()) && !head.starts_with('0') && tail.len() == 3
    })
}
