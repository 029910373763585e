//! Pictures of regions: `.` for a free site, `+` and `-` for fixed spins, `#` for a hole.

use super::file::check_memory;
use crate::error::{Error, Result};

/// The most cells in a picture, holes included.
const MAX_CELLS: usize = 1 << 24;

/// The memory that a cell and a row may take while a picture is read.
const BYTES_PER_CELL: usize = 24;
const BYTES_PER_ROW: usize = 200;

/// What is at one place of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    /// A spin that is updated.
    Free,
    /// A spin that stays 1 or −1, or 0 for a hole.
    Fixed(i8),
}

const HOLE: Cell = Cell::Fixed(0);

/// A rectangle of cells, row after row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture {
    /// Cells in a row.
    pub width: usize,
    /// Short rows are filled out with holes.
    pub cells: Vec<Cell>,
}

/// A line that has cells.
struct Line<'a> {
    number: usize,
    /// What comes before the first cell.
    indent: &'a str,
    /// Each cell, and how many separators come between it and the one before.
    cells: Vec<(u32, Cell)>,
}

fn cell(character: char) -> Option<Cell> {
    match character {
        '.' => Some(Cell::Free),
        '+' => Some(Cell::Fixed(1)),
        '-' | '−' | '–' => Some(Cell::Fixed(-1)),
        '#' => Some(HOLE),
        _ => None,
    }
}

fn separates(character: char) -> bool {
    character.is_whitespace() || ",;|\"'".contains(character)
}

impl Picture {
    /// Whether the text has nothing but what a picture may have.
    pub fn could_be(text: &str) -> bool {
        text.chars().all(|it| cell(it).is_some() || separates(it) || it == '/')
    }

    /// Rows end at a line's end or at `/`. Errors are about `subject` and a row's number.
    pub fn parse(subject: &str, text: &str) -> Result<Self> {
        let refuse =
            |line: usize, problem: &str| Error::input(format!("{subject}:{line}"), problem);
        let too_large = || Error::input(subject, format!("past the limit of {MAX_CELLS} cells"));
        let drawn = text.chars().filter_map(cell).count();
        if drawn > MAX_CELLS {
            return Err(too_large());
        }
        let most_rows = text.split(['\n', '\r', '/']).count().min(drawn);
        let bytes = BYTES_PER_CELL * drawn + BYTES_PER_ROW * most_rows;
        check_memory(subject.as_ref(), bytes as f64)?;
        let (text, mut lines) = (text.replace("\r\n", "\n"), Vec::new());
        for (number, text) in (1..).zip(text.split(['\n', '\r', '/'])) {
            lines.extend(Line::parse(number, text).map_err(|problem| refuse(number, &problem))?);
        }
        let rows = arrange(&lines).map_err(|(line, problem)| refuse(line, problem))?;
        let width = rows.iter().map(Vec::len).max().unwrap_or(0);
        if width.saturating_mul(rows.len()) > MAX_CELLS {
            return Err(too_large());
        }
        let filled = |row: Vec<Cell>| row.into_iter().chain(std::iter::repeat(HOLE)).take(width);
        let cells: Vec<_> = rows.into_iter().flat_map(filled).collect();
        if !cells.contains(&Cell::Free) {
            return Err(Error::input(subject, "it has no free site; draw each as `.`"));
        }
        Ok(Self { width, cells })
    }
}

impl<'a> Line<'a> {
    fn parse(number: usize, text: &'a str) -> Result<Option<Self>, String> {
        let drawn = text.trim_start_matches(separates);
        let (mut cells, mut gap) = (Vec::new(), 0);
        for character in drawn.chars() {
            match cell(character) {
                Some(cell) => cells.push((std::mem::take(&mut gap), cell)),
                None if separates(character) => gap += 1,
                None => {
                    return Err(format!(
                        "{character:?} is not `.` (a free site), `+` or `-` (a fixed spin), or `#` (a hole)"
                    ));
                }
            }
        }
        let indent = &text[..text.len() - drawn.len()];
        Ok((!cells.is_empty()).then_some(Self { number, indent, cells }))
    }

    fn gaps(&self) -> impl Iterator<Item = u32> {
        self.cells[1..].iter().map(|cell| cell.0)
    }
}

/// The lines as rows. Blanks are holes only where they cannot be mere spacing.
fn arrange(lines: &[Line]) -> Result<Vec<Vec<Cell>>, (usize, &'static str)> {
    let Some((first, last)) = lines.first().zip(lines.last()) else { return Ok(Vec::new()) };
    let spacing = |pair: &[Line]| pair[1].number - pair[0].number;
    let least_spacing = lines.windows(2).map(spacing).min();
    if let Some(pair) = lines.windows(2).find(|pair| Some(spacing(pair)) != least_spacing) {
        return Err((
            pair[0].number + 1,
            "this row is blank; remove it, or write `#` for a row of holes",
        ));
    }
    let is_full = lines.iter().all(|line| line.cells.len() == first.cells.len());
    // A quoted picture may begin on the line of its quote, and so without the others' indent.
    let skipped = usize::from(is_full && first.indent.is_empty());
    let stray = lines[skipped..].iter().find(|line| line.indent != last.indent);
    let gaps = || lines.iter().flat_map(Line::gaps);
    let is_spaced = gaps().min().is_some_and(|gap| gap > 0);
    if let Some(line) = stray {
        let is_drawn = lines.iter().all(|line| line.indent.chars().all(|it| it == ' '));
        if is_full || is_spaced || !is_drawn {
            return Err((
                line.number,
                "this row's indent differs from the last row's; line them up, and write `#` for holes",
            ));
        }
    }
    let narrowest = gaps().min();
    let uneven = lines.iter().find(|line| line.gaps().any(|gap| Some(gap) != narrowest));
    if let Some(line) = uneven.filter(|_| is_spaced && !is_full) {
        return Err((line.number, "this row's cells are unevenly spaced; write `#` for holes"));
    }
    let margin = lines.iter().map(|line| line.indent.len()).min().unwrap_or(0);
    let row = |line: &Line| {
        let mut row = vec![HOLE; if stray.is_some() { line.indent.len() - margin } else { 0 }];
        for &(gap, cell) in &line.cells {
            row.extend(std::iter::repeat_n(HOLE, if is_spaced { 0 } else { gap as usize }));
            row.push(cell);
        }
        row
    };
    Ok(lines.iter().map(row).collect())
}
