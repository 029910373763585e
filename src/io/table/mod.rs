//! Delimited text as rows of cells.

pub mod layout;
pub mod sheet;

use std::path::Path;

use csv::{ReaderBuilder, StringRecord};

use super::MAX_VALUES;
use super::file::{at_line, in_file, quoted};
use super::number::DecimalMark;
use crate::error::Result;
use layout::{SAMPLE_ROWS, TableLayout, delimiter, names_a_total};

/// A line of a table, or several where a quoted cell spans them.
#[derive(Clone, Default)]
pub struct Row {
    pub line: usize,
    /// Without the space around them.
    pub cells: StringRecord,
    pub starts_quoted: bool,
    /// Whether its first cell is a lone `#` or `%` before a comma or a semicolon, as a column may be named.
    starts_with_sign: bool,
}

impl Row {
    pub fn starts_as_comment(&self) -> bool {
        let is_spreadsheet_error =
            self.cells[0].starts_with("#N/A") || self.cells[0].ends_with(['!', '?']);
        !self.starts_quoted
            && !self.starts_with_sign
            && self.cells[0].starts_with(['#', '%'])
            && (self.is_remark() || !is_spreadsheet_error)
    }

    /// Whether this starts as `# …` does, which no cell would.
    pub fn is_remark(&self) -> bool {
        let is_cell = self.starts_quoted || self.starts_with_sign;
        !is_cell && matches!(self.cells[0].split(' ').next(), Some("#" | "%"))
    }

    /// Whether this is a comment among rows of `width` cells. One such as `#12,0.5` is data with a label.
    pub fn is_comment(&self, width: usize) -> bool {
        let fits = self.cells.len() >= width && (width.min(2)..=width).contains(&self.filled());
        self.is_remark() || (self.starts_as_comment() && !fits)
    }

    /// The cells of a header, from this column on.
    pub fn names_from(&self, column: usize) -> Vec<String> {
        self.cells.iter().take(self.filled()).skip(column).map(String::from).collect()
    }

    /// The number of cells up to the last that holds something.
    pub fn filled(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.is_empty()).count()
    }
}

/// Text whose layout is known.
pub struct Table<'a> {
    path: &'a Path,
    text: &'a str,
    delimiter: u8,
    pub layout: TableLayout,
    pub mark: DecimalMark,
}

impl<'a> Table<'a> {
    pub fn new(path: &'a Path, text: &'a str) -> Result<Self> {
        Self::with_layout(path, text, TableLayout::of)
    }

    /// `layout_of` is given the first rows.
    pub fn with_layout(
        path: &'a Path,
        text: &'a str,
        layout_of: fn(&[Row]) -> Option<TableLayout>,
    ) -> Result<Self> {
        let delimiter = delimiter(text);
        if let Some(index) = text.lines().position(|line| is_too_wide(line, delimiter)) {
            return Err(at_line(path, index + 1, format!("past the limit of {MAX_VALUES} values")));
        }
        let mut rows = Rows::new(path, text, delimiter);
        let (mut sample, mut cells) = (Vec::new(), 0);
        while sample.len() < SAMPLE_ROWS && cells < 1 << 20 {
            let Some(row) = rows.advance()? else { break };
            cells += row.cells.len();
            sample.push(row.clone());
        }
        let layout = layout_of(&sample).ok_or_else(|| in_file(path, "holds no numbers"))?;
        let body =
            sample.iter().filter(|row| row.line >= layout.first_line && !row.starts_as_comment());
        let mark = DecimalMark::of(
            body.flat_map(|row| row.cells.iter().collect::<Vec<_>>()),
            delimiter == b';',
        );
        Ok(Table { path, text, delimiter, layout, mark })
    }

    /// The number of lines, which is at least the number of rows.
    pub fn lines(&self) -> usize {
        self.text.lines().count()
    }

    /// Calls `visit` with each row of data, and its cells less its name and blank margins.
    pub fn each_row(
        &self,
        mut visit: impl FnMut(&Row, &[&str]) -> Result<(), String>,
    ) -> Result<()> {
        let columns = &self.layout.columns;
        let mut rows = Rows::new(self.path, self.text, self.delimiter);
        while let Some(row) = rows.advance()? {
            if self.layout.is_comment_or_data(row) {
                let problem =
                    "this may be a comment or data; remove it, or put its label in quotes";
                return Err(at_line(self.path, row.line, problem));
            }
            if row.line < self.layout.first_line || row.is_comment(columns.end) {
                continue;
            }
            let cells: Vec<&str> =
                row.cells.iter().take(row.filled().max(columns.end)).skip(columns.start).collect();
            visit(row, &cells).map_err(|problem| at_line(self.path, row.line, problem))?;
        }
        Ok(())
    }

    /// As [`Table::each_full_row`], for rows that are observations: a last row of totals is refused.
    pub fn each_observation(
        &self,
        mut visit: impl FnMut(usize, &[&str]) -> Result<(), String>,
    ) -> Result<()> {
        let mut total = None;
        self.each_full_row(|row, cells| {
            let label = row.cells.iter().find(|cell| !cell.is_empty()).unwrap_or_default();
            let is_total = label.starts_with(char::is_alphabetic) && names_a_total(label);
            total = is_total.then(|| (row.line, quoted(label)));
            visit(row.line, cells)
        })?;
        total.map_or(Ok(()), |(line, label)| {
            Err(at_line(
                self.path,
                line,
                format!("remove the {label} row, or rename it if it is data"),
            ))
        })
    }

    /// As [`Table::each_row`], but every row must be as wide as the rest.
    pub fn each_full_row(
        &self,
        mut visit: impl FnMut(&Row, &[&str]) -> Result<(), String>,
    ) -> Result<()> {
        let width = self.layout.columns.len();
        if let (b',', Some(line)) = (self.delimiter, self.layout.lone_name_over_pairs) {
            let problem = "one name stands over pairs such as 1,5; write decimal points, or name both columns";
            return Err(at_line(self.path, line, problem));
        }
        let mut values = 0;
        self.each_row(|row, cells| {
            if cells.len() != width {
                let found = quoted(&cells.join(&char::from(self.delimiter).to_string()));
                return Err(format!(
                    "other rows have {width} cells, but this has {}: {found}",
                    cells.len()
                ));
            }
            values += width;
            if values > MAX_VALUES {
                Err(format!("past the limit of {MAX_VALUES} values"))
            } else {
                visit(row, cells)
            }
        })
    }
}

fn is_too_wide(line: &str, delimiter: u8) -> bool {
    line.len() > MAX_VALUES && line.bytes().filter(|&byte| byte == delimiter).count() > MAX_VALUES
}

/// The rows that are not blank.
struct Rows<'a> {
    path: &'a Path,
    text: &'a str,
    reader: csv::Reader<&'a [u8]>,
    /// Whether a run of delimiters counts as one.
    spaced: bool,
    record: StringRecord,
    row: Row,
}

impl<'a> Rows<'a> {
    fn new(path: &'a Path, text: &'a str, delimiter: u8) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        Self {
            path,
            text,
            reader,
            spaced: delimiter == b' ',
            record: StringRecord::new(),
            row: Row::default(),
        }
    }

    fn advance(&mut self) -> Result<Option<&Row>> {
        loop {
            let start = self.reader.position().clone();
            if !self
                .reader
                .read_record(&mut self.record)
                .map_err(|error| in_file(self.path, error))?
            {
                return Ok(None);
            }
            let span = self
                .text
                .get(start.byte() as usize..self.reader.position().byte() as usize)
                .unwrap_or_default();
            let row = &mut self.row;
            row.line =
                start.line() as usize + span.bytes().take_while(|&byte| byte == b'\n').count();
            row.starts_quoted = span.trim_start().starts_with('"');
            row.cells.clear();
            // The reader takes a quote for one only at the very start of a cell.
            let cells = self.record.iter().map(|cell| cell.trim().trim_matches('"'));
            cells
                .filter(|cell| !(self.spaced && cell.is_empty()))
                .for_each(|cell| row.cells.push_field(cell));
            let after_sign = span.trim_start().strip_prefix(['#', '%']);
            row.starts_with_sign =
                after_sign.is_some_and(|rest| rest.starts_with([',', ';'])) && row.filled() > 1;
            // pandas writes `""` for a gap in a single column, which must not pass for a blank line.
            if span.trim() == "\"\"" {
                row.cells = StringRecord::from(vec![""]);
            } else if row.filled() == 0 {
                continue;
            }
            if span.trim().contains('\n')
                && (span.matches('"').count() % 2 == 1 || row.starts_as_comment())
            {
                return Err(at_line(self.path, row.line, "a quote opens here and is not closed"));
            }
            return Ok(Some(&self.row));
        }
    }
}
