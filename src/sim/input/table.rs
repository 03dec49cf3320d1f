//! A CSV file with named columns, as people and spreadsheets save one.

use super::Unused;
use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use std::cell::RefCell;
use std::cmp::Reverse;
use std::fmt::Display;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many lines of title may come before the header.
const MAX_TITLE_LINES: usize = 20;
/// How spreadsheets head a row of sums.
const SUMS: [&str; 4] = ["total", "totals", "grand_total", "sum"];

/// The names that a column can have. Messages give the first.
pub type Names = &'static [&'static str];

/// A column that a file has.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    place: usize,
    /// Which of its names the file uses.
    pub name: &'static str,
}

#[derive(Debug)]
pub struct Table<'a> {
    text: &'a str,
    separator: u8,
    /// The line of the header.
    pub line: u32,
    /// How many records there are up to the header, and with it.
    heading: usize,
    header: Vec<String>,
    decimals: RefCell<Decimals>,
}

/// What the numbers so far say about the file's decimal mark.
#[derive(Debug, Default)]
struct Decimals {
    mark: Option<char>,
    /// Whether some number, such as 0,5, cannot be read any other way.
    is_certain: bool,
    /// The message for the first that can, such as 1,500.
    doubt: Option<String>,
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    let records = builder.from_reader(text.as_bytes()).into_records();
    records
        .map(|record| record.expect("text in memory, with rows of any length, has no bad record"))
}

/// A record's own position is before any empty lines that precede it.
fn first_line(text: &str, record: &StringRecord) -> u32 {
    let position = record.position().expect("a reader gives each record its position");
    let rest = text.as_bytes()[position.byte() as usize..].iter();
    position.line() as u32 + rest.take_while(|&&byte| byte == b'\n').count() as u32
}

/// `Submit Time`, `submit-time` and `Duration (s)` as `submit_time` and `duration_s`.
fn plain_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

impl<'a> Table<'a> {
    /// Finds the header, which is the early row that names the most of the `known` columns.
    pub fn new(text: &'a str, known: &[Names], unused: &mut Unused) -> Result<Self> {
        let is_known = |name: &str| known.iter().any(|names| names.contains(&name));
        let candidates = SEPARATORS.into_iter().flat_map(|separator| {
            (1..=MAX_TITLE_LINES + 1).zip(records(text, separator)).map(move |(heading, record)| {
                let (line, header) = (first_line(text, &record), record.iter().map(plain_name));
                let (header, decimals) = (header.collect(), RefCell::default());
                Self { text, separator, line, heading, header, decimals }
            })
        });
        let matches = |table: &Self| table.header.iter().filter(|name| is_known(name)).count();
        let table = candidates.min_by_key(|table| Reverse(matches(table)));
        let table = table.context("1: the file is empty")?;
        if matches(&table) == 0 {
            let names: Vec<_> = known.iter().map(|names| names[0]).collect();
            bail!("1: there is no header; name the columns from {}", names.join(", "));
        }
        let others = table.header.iter().filter(|name| !name.is_empty() && !is_known(name));
        unused.extend(others.cloned());
        Ok(table)
    }

    pub fn column(&self, names: Names) -> Result<Option<Column>> {
        let mut found = self.header.iter().enumerate().filter_map(|(place, written)| {
            names.iter().find(|&name| name == written).map(|name| Column { place, name })
        });
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => {
                bail!("{}: the header has {} and {}; keep one", self.line, first.name, second.name)
            }
            (first, _) => Ok(first),
        }
    }

    pub fn required(&self, names: Names) -> Result<Column> {
        let (line, choices) = (self.line, names.join(" or "));
        self.column(names)?.with_context(|| format!("{line}: the header has no column {choices}"))
    }

    /// Visits each row that is not empty.
    pub fn each_row(&self, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let records = records(self.text, self.separator).skip(self.heading);
        let mut records = records.filter(|record| !record.as_slice().is_empty()).peekable();
        ensure!(records.peek().is_some(), "{}: no row follows the header", self.line);
        while let Some(record) = records.next() {
            let blanks = record.iter().rev().take_while(|cell| cell.is_empty()).count();
            let (used, named) = (record.len() - blanks, self.header.len());
            let line = first_line(self.text, &record);
            ensure!(used <= named, "{line}: the row has {used} cells, but the header has {named}");
            let is_sum =
                records.peek().is_none() && SUMS.contains(&plain_name(&record[0]).as_str());
            ensure!(
                !is_sum,
                "{line}: the last row is a total; remove it, or rename it if it is not"
            );
            visit(&Row { table: self, record, line }).context(line)?;
        }
        let Decimals { is_certain, doubt, .. } = self.decimals.take();
        doubt.filter(|_| !is_certain).map_or(Ok(()), |doubt| Err(anyhow!(doubt)))
    }
}

#[derive(Debug)]
pub struct Row<'a> {
    table: &'a Table<'a>,
    record: StringRecord,
    pub line: u32,
}

impl Row<'_> {
    pub fn cell(&self, column: Column) -> &str {
        self.record.get(column.place).unwrap_or("")
    }

    /// The column, if the file has it and this row fills it.
    pub fn filled(&self, column: Option<Column>) -> Option<Column> {
        column.filter(|&column| !self.cell(column).is_empty())
    }

    pub fn text(&self, column: Option<Column>) -> Option<&str> {
        self.filled(column).map(|column| self.cell(column))
    }

    /// The error for a cell that is not what it `must` be.
    pub fn refuse(&self, column: Column, must: impl Display) -> anyhow::Error {
        anyhow!("{} is {:?}, but must be {must}", column.name, self.cell(column))
    }

    /// The cell with a decimal point, whichever mark the file uses.
    pub fn decimal(&self, column: Column) -> Result<String> {
        let (name, cell) = (column.name, self.cell(column));
        let decimals = &mut *self.table.decimals.borrow_mut();
        for (at, found) in cell.char_indices().filter(|(_, c)| ['.', ','].contains(c)) {
            // Where a file has both marks, one of them separates thousands.
            ensure!(
                *decimals.mark.get_or_insert(found) == found,
                "{name} is {cell:?}, so numbers have both `.` and `,`; write them all with one \
                 decimal mark and no thousands separator"
            );
            let digits = cell[at + 1..].bytes().take_while(u8::is_ascii_digit).count();
            let may_be_thousands = digits == 3 && (1..=3).contains(&at) && !cell.starts_with('0');
            // Spreadsheets that write a decimal comma do not separate cells with one.
            if !may_be_thousands || found == '.' && self.table.separator != b';' {
                decimals.is_certain = true;
            } else if decimals.doubt.is_none() {
                decimals.doubt = Some(format!(
                    "{}: {name} is {cell:?}, where `{found}` could mark decimals or thousands; \
                     write it with no thousands separator, or with a fourth decimal",
                    self.line
                ));
            }
        }
        Ok(cell.replace(',', "."))
    }

    pub fn number(&self, column: Column, most: f64) -> Result<f64> {
        let number = self.decimal(column)?.parse().ok();
        let in_range = number.filter(|number| (0.0..=most).contains(number));
        in_range.ok_or_else(|| self.refuse(column, format_args!("a plain number from 0 to {most}")))
    }

    pub fn whole(&self, column: Column, least: i64, most: i64) -> Result<i64> {
        let cell = self.cell(column);
        // Programs write 3.0 and 3.00, but 3.000 may be three thousand.
        let zeros = [".0", ",0", ".00", ",00"].iter().find_map(|zeros| cell.strip_suffix(zeros));
        let number = if cell.contains(['e', 'E']) {
            cell.replace(',', ".").parse().ok().filter(|n: &f64| n.fract() == 0.0).map(|n| n as i64)
        } else {
            zeros.unwrap_or(cell).parse().ok()
        };
        number.filter(|number| (least..=most).contains(number)).ok_or_else(|| {
            self.refuse(column, format_args!("a plain whole number from {least} to {most}"))
        })
    }
}
