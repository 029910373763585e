//! Where a table's numbers are, among its titles, header, row names and margins.

use std::ops::Range;

use super::number::is_meant_as_value;
use super::table::Row;

/// How many rows decide a table's layout.
pub const SAMPLE_ROWS: usize = 1000;

/// The first of tab, semicolon, bar and comma that at least half the lines with digits have outside
/// quotes, and otherwise a space. The comma is last because it may be a decimal mark.
pub fn delimiter(text: &str) -> u8 {
    let has_data = |line: &&str| !line.starts_with(['#', '%']) && line.contains(char::is_numeric);
    let lines: Vec<&str> = text
        .lines()
        .map(|line| line.trim_matches(' '))
        .filter(has_data)
        .take(SAMPLE_ROWS)
        .collect();
    let has = |line: &str, mark: u8| {
        line.split('"').step_by(2).any(|part| part.as_bytes().contains(&mark))
    };
    let is_common =
        |&mark: &u8| 2 * lines.iter().filter(|line| has(line, mark)).count() >= lines.len();
    if lines.is_empty() { b',' } else { b"\t;|,".iter().copied().find(is_common).unwrap_or(b' ') }
}

/// The parts of a table.
pub struct Layout {
    /// The line on which the data begins.
    pub first_line: usize,
    /// The cells of a row that hold data.
    pub columns: Range<usize>,
    /// Their names, if there is a header.
    pub names: Option<Vec<String>>,
    /// The line of a single name over pairs of integers, which may be one column with decimal commas.
    pub lone_name_over_pairs: Option<usize>,
}

impl Layout {
    /// The layout of a table that starts with `sample`, if it has any values.
    pub fn of(sample: &[Row]) -> Option<Layout> {
        let rows: Vec<&Row> = sample.iter().filter(|row| !row.starts_as_comment()).collect();
        let mut columns = occupied_columns(&rows)?;
        let first = first_data_row(&rows, &columns)?;
        let (above, body) = rows.split_at(first);
        let first_line = body[0].line;
        let cells = |row: &Row, from| {
            row.cells.iter().take(row.filled()).skip(from).map(String::from).collect()
        };

        let names = if let Some(header) = above.iter().rfind(|row| is_full(row, &columns)) {
            // R and pandas leave the corner above the row names blank.
            if matches!(&header.cells[columns.start], "" | "Unnamed: 0") && columns.len() > 1 {
                columns.start += 1;
            }
            Some(cells(header, columns.start))
        } else if let Some(header) =
            above.last().filter(|header| omits_row_names(header, body, &columns))
        {
            columns.start = 1;
            Some(cells(header, 0))
        } else {
            let comments =
                sample.iter().filter(|row| row.line < first_line && row.starts_as_comment());
            comments.map(commented_names).rfind(|names| names.len() == columns.len())
        };
        let is_pair = |row: &&Row| {
            let is_digits = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit());
            row.cells.len() == 2
                && is_digits(row.cells[0].trim_start_matches('-'))
                && is_digits(&row.cells[1])
        };
        let lone_name = above.last().filter(|row| row.cells.len() == 1 && body.iter().all(is_pair));
        Some(Layout {
            first_line,
            columns,
            names,
            lone_name_over_pairs: lone_name.map(|row| row.line),
        })
    }
}

/// The columns of a typical row of values, less margins that are blank all the way down.
fn occupied_columns(rows: &[&Row]) -> Option<Range<usize>> {
    let with_values = || rows.iter().filter(|row| row.cells.iter().any(is_meant_as_value));
    let mut widths: Vec<usize> = with_values().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    let typical = *widths.get(widths.len() / 2)?;
    let end = rows.iter().filter(|row| row.cells.len() == typical).map(|row| row.filled()).max()?;
    let start = with_values()
        .map(|row| row.cells.iter().take_while(|cell| cell.is_empty()).count())
        .min()?;
    Some(start..end)
}

/// Whether `row` spans the table with no gap, except perhaps in its corner.
fn is_full(row: &Row, columns: &Range<usize>) -> bool {
    row.filled() == columns.end
        && (columns.start + 1..columns.end).all(|i| !row.cells[i].is_empty())
}

/// Skips titles and the header, but never a row that may be data with a flaw.
fn first_data_row(rows: &[&Row], columns: &Range<usize>) -> Option<usize> {
    let mut below_header = false;
    (0..rows.len()).find(|&index| {
        let row = rows[index];
        let full = is_full(row, columns);
        let has_values = row.cells.iter().any(is_meant_as_value);
        let is_data = if below_header {
            // Of two full rows of two cells, the first may be a note such as `Author,Ann`.
            has_values || !full || columns.len() > 2
        } else if row.filled() == 0 {
            // A gap in a single column, unless a header follows.
            rows.get(index + 1).is_none_or(|next| next.cells.iter().any(is_meant_as_value))
        } else if full && row.cells[columns.start].is_empty() {
            // Under a blank corner, pandas numbers the columns from 0 and R from 1.
            let names = || row.cells.iter().take(columns.end).skip(columns.start + 1);
            names().all(is_meant_as_value) && !counts_from(0, names()) && !counts_from(1, names())
        } else {
            let starts_with_value =
                row.cells.get(columns.start).is_none_or(|c| c.is_empty() || is_meant_as_value(c));
            has_values && (starts_with_value || row.filled() >= columns.end)
        };
        below_header |= full && columns.len() > 1;
        is_data
    })
}

/// Whether `header` is one cell short because the rows have names, as R's `write.table` saves them.
fn omits_row_names(header: &Row, body: &[&Row], columns: &Range<usize>) -> bool {
    let quoted = header.starts_quoted && body.iter().all(|row| row.starts_quoted);
    let numbered = body.len() > 1 && counts_from(1, body.iter().map(|row| &row.cells[0]));
    columns.start == 0 && header.cells.len() + 1 == columns.end && (quoted || numbered)
}

/// Whether `cells` are `first`, `first + 1` and so on.
pub fn counts_from<'a>(first: usize, cells: impl Iterator<Item = &'a str>) -> bool {
    cells.zip(first..).all(|(cell, count)| cell.parse() == Ok(count))
}

/// The names in a header such as `# x y`, as numpy's `savetxt` writes it whatever the delimiter.
fn commented_names(row: &Row) -> Vec<String> {
    let cells = row.cells.iter().map(|cell| cell.trim_start_matches(['#', '%', ' ']));
    let separators: &[char] = if row.cells.len() == 1 { &[',', ' '] } else { &[','] };
    cells
        .flat_map(|cell| cell.split(separators))
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect()
}
