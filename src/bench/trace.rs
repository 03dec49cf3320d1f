//! Reading a trace: a CSV file with a row for each ask.

use super::workload::NODE;
use crate::config::read_text;
use anyhow::{Context, Result, anyhow, bail, ensure};
use creel_wire::Size;
use csv::{ReaderBuilder, StringRecord, Trim};
use std::collections::HashMap;
use std::path::Path;

const MAX_FILE_MIB: u64 = 1024;
const COLUMNS: [&str; 5] = ["submit_time", "job_id", "cpu", "memory", "instances_num"];
const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many lines of title may come before the header.
const MAX_TITLE_LINES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    submitted: f64,
    /// Jobs are numbered from 0, as the file first names them.
    pub job: usize,
    pub size: Size,
    pub count: u32,
}

/// The rows, in order of submission.
pub fn read(path: &Path) -> Result<Vec<Row>> {
    parse(&read_text(path, MAX_FILE_MIB)?).map_err(|error| anyhow!("{}:{error:#}", path.display()))
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    let records = builder.from_reader(text.as_bytes()).into_records();
    records
        .map(|record| record.expect("text in memory, with rows of any length, has no bad record"))
}

/// A record's own position is before any empty lines that precede it.
fn first_line(text: &str, record: &StringRecord) -> u64 {
    let position = record.position().expect("a reader gives each record its position");
    let empty_lines = text.bytes().skip(position.byte() as usize).take_while(|&byte| byte == b'\n');
    position.line() + empty_lines.count() as u64
}

/// The places at which a record has each of the columns.
fn find_columns(record: &StringRecord) -> [Vec<usize>; 5] {
    let names: Vec<_> =
        record.iter().map(|name| name.to_lowercase().replace([' ', '-'], "_")).collect();
    COLUMNS.map(|column| (0..names.len()).filter(|&place| names[place] == column).collect())
}

/// Errors start with the line's number.
fn parse(text: &str) -> Result<Vec<Row>> {
    let candidates = SEPARATORS.into_iter().flat_map(|separator| {
        (1..=MAX_TITLE_LINES + 1)
            .zip(records(text, separator))
            .map(move |(rows, record)| (separator, rows, record))
    });
    let missing = |record: &StringRecord| {
        find_columns(record).iter().filter(|places| places.is_empty()).count()
    };
    let (separator, header_rows, header) =
        candidates.min_by_key(|(.., record)| missing(record)).context("1: the file is empty")?;
    let line = |record: &StringRecord| first_line(text, record);
    let columns = find_columns(&header);
    if let Some((name, places)) = COLUMNS.iter().zip(&columns).find(|(_, places)| places.len() != 1)
    {
        let problem = if places.is_empty() { "no column" } else { "more than one column" };
        bail!(
            "{}: the header has {problem} {name}; a trace needs {}",
            line(&header),
            COLUMNS.join(", ")
        );
    }

    let (mut jobs, mut rows, mut mark) = (HashMap::new(), Vec::new(), None);
    for record in records(text, separator)
        .skip(header_rows)
        .filter(|record| record.iter().any(|cell| !cell.is_empty()))
    {
        let used = record
            .iter()
            .enumerate()
            .filter(|(_, cell)| !cell.is_empty())
            .last()
            .map_or(0, |(place, _)| place + 1);
        let cells = columns.each_ref().map(|places| record.get(places[0]).unwrap_or(""));
        let next_job = jobs.len();
        let job = *jobs.entry(cells[1].to_owned()).or_insert(next_job);
        let row = match used > header.len() {
            true => Err(anyhow!("the row has {used} cells, but the header has {}", header.len())),
            false => row(cells, job, separator, &mut mark),
        };
        rows.push(row.with_context(|| line(&record))?);
    }
    ensure!(!rows.is_empty(), "{}: no row follows the header", line(&header));
    rows.sort_by(|a, b| a.submitted.total_cmp(&b.submitted));
    Ok(rows)
}

/// `mark` is the file's decimal mark, once a number has shown it.
fn row(cells: [&str; 5], job: usize, separator: u8, mark: &mut Option<char>) -> Result<Row> {
    let mut number = |column: usize, most: f64| {
        let (name, cell) = (COLUMNS[column], cells[column]);
        // Where a file has both marks, one of them separates thousands.
        for found in cell.chars().filter(|c| ['.', ','].contains(c)) {
            ensure!(
                *mark.get_or_insert(found) == found,
                "{name} is {cell:?}, so numbers have both `.` and `,`; write them all with one \
                 decimal mark and no thousands separator"
            );
        }
        // Spreadsheets that write a decimal comma separate with a semicolon.
        let number =
            if separator == b';' { cell.replace(',', ".").parse() } else { cell.parse::<f64>() };
        let in_range = number.ok().filter(|number| (0.0..=most).contains(number));
        in_range.with_context(|| {
            format!("{name} is {cell:?}, but must be a plain number from 0 to {most}")
        })
    };
    ensure!(!cells[1].is_empty(), "job_id is empty");
    let millicores = number(2, f64::from(NODE.millicores()) / 1000.0)? * 1000.0;
    let memory =
        number(3, 1.0).context("memory is a fraction of a node")? * f64::from(NODE.memory_mib());
    let (size, count) =
        (Size::new(memory.ceil() as u32, millicores.round() as u32), number(4, u32::MAX.into())?);
    ensure!(size != Size::default(), "cpu and memory are both 0");
    // In a file with decimal commas, `1,000` and `1.000` could each be one or a thousand.
    let is_plain = count.fract() == 0.0 && !(separator == b';' && cells[4].contains(['.', ',']));
    ensure!(
        is_plain && count >= 1.0,
        "instances_num is {:?}, but must be a whole number from 1",
        cells[4]
    );
    Ok(Row { submitted: number(0, 1e18)?, job, size, count: count as u32 })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str =
        ",submit_time,cpu,memory,job_id,instances_num\n0,9,0.5,0.25,a,3\n1,2,1,0.5,b,1\n";

    #[test]
    fn rows_come_in_order_of_submission() {
        let rows: Vec<_> =
            parse(CLEAN).unwrap().iter().map(|row| (row.job, row.size, row.count)).collect();
        assert_eq!(rows, [(1, Size::new(128 << 10, 1000), 1), (0, Size::new(64 << 10, 500), 3)]);
    }

    #[test]
    fn a_file_as_people_save_it_gives_the_same_rows() {
        let variants = [
            CLEAN.replace(',', "\t"),
            CLEAN.replace(',', ";").replace('.', ","),
            CLEAN.replace(',', ", "),
            CLEAN.replace("submit_time", "Submit Time"),
            CLEAN.replace('\n', "\n,,,\n\n"),
            format!("Jobs, second week\n\n{CLEAN}"),
        ];
        for variant in variants {
            assert_eq!(parse(&variant).unwrap(), parse(CLEAN).unwrap(), "{variant}");
        }
    }

    #[test]
    fn a_bad_file_names_its_line_and_cause() {
        let cases = [
            (CLEAN.replace("cpu", "cores"), "1: the header has no column cpu"),
            (
                CLEAN.replace("0.5,b", "4096,b"),
                "3: memory is a fraction of a node: memory is \"4096\"",
            ),
            (CLEAN.replace("0.5,0.25", "0,5,0,25"), "2: the row has 8 cells, but the header has 6"),
            (CLEAN.replace("b,1", "b,1.5"), "3: instances_num is \"1.5\""),
            (CLEAN.replace("b,1", "b"), "3: instances_num is \"\""),
            (CLEAN.replace("\n1,2,1", "\n\n\n1,2,x"), "5: cpu is \"x\""),
            (format!("Title\n\n\n{}", CLEAN.replace("cpu", "cores")), "4: the header has no"),
            (
                CLEAN.replace(',', ";").replace('.', ",").replace(";2;", ";2.000;"),
                "3: submit_time is \"2.000\", so numbers have both",
            ),
            (
                CLEAN.replace(',', ";").replace(";2;", ";2,000;"),
                "3: submit_time is \"2,000\", so numbers have both",
            ),
            (String::new(), "1: the file is empty"),
        ];
        for (text, expected) in cases {
            let message = format!("{:#}", parse(&text).unwrap_err());
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
