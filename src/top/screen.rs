//! Drawing a refresh on a terminal.

use super::look::{Look, Tab};
use ratatui::Frame;
use ratatui::layout::Constraint::{self, Fill, Length};
use ratatui::layout::Layout;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{LineGauge, Row, Sparkline, Table, Tabs};

const LABEL_COLUMNS: u16 = 14;
const MAX_CELL_COLUMNS: usize = 44;
const KEYS: &str = "Tab: next list   ↑ ↓ PgUp PgDn: scroll   q: quit";

/// Draws the list from row `first`, which it keeps in range. Gives how many rows fit.
pub fn draw(frame: &mut Frame, look: &Look, tab: Tab, first: &mut usize) -> usize {
    let (summary, gauges) = (look.summary(), look.gauges());
    let heights = [
        Length(summary.len() as u16),
        Length(gauges.len() as u16),
        Length(2),
        Length(1),
        Fill(1),
        Length(1),
    ];
    let [top, middle, chart, tabs, list, keys] = Layout::vertical(heights).areas(frame.area());
    let labelled = |frame: &mut Frame, label: &str, area| {
        let [left, right] = Layout::horizontal([Length(LABEL_COLUMNS), Fill(1)]).areas(area);
        frame.render_widget(label.bold(), left);
        right
    };
    for ((label, text), area) in summary.into_iter().zip(top.rows()) {
        let area = labelled(frame, label, area);
        frame.render_widget(text, area);
    }
    for ((label, share, text), area) in gauges.into_iter().zip(middle.rows()) {
        let gauge =
            LineGauge::default().ratio(share).label(format!("{text:<28}{:>4.0}%", share * 100.0));
        let gauge = gauge
            .filled_symbol("━")
            .filled_style(Style::new().cyan())
            .unfilled_style(Style::new().dim());
        let area = labelled(frame, &label, area);
        frame.render_widget(gauge, area);
    }
    let chart = labelled(frame, "Grants", chart);
    let recent = &look.history[look.history.len().saturating_sub(chart.width.into())..];
    let rates = recent.iter().map(|sample| sample.grants_per_s.ceil() as u64);
    frame.render_widget(Sparkline::default().data(rates).cyan(), chart);
    frame.render_widget(Tabs::new(["Applications", "Queues", "Nodes"]).select(tab as usize), tabs);

    let fit = usize::from(list.height.saturating_sub(1));
    *first = (*first).min(look.count().saturating_sub(fit));
    let (header, shown) = (look.header(), *first..look.count().min(*first + fit));
    let rows = Vec::from_iter(shown.map(|index| look.row(index)));
    let width = |column: usize| -> Constraint {
        let cells = rows.iter().chain([&header]).map(|row| Line::from(&*row[column]).width());
        let widest = cells.max().unwrap_or(0).min(MAX_CELL_COLUMNS);
        if column + 1 == header.len() { Fill(1) } else { Length(widest as u16) }
    };
    let widths = Vec::from_iter((0..header.len()).map(width));
    let table = Table::new(rows.into_iter().map(Row::new), widths).column_spacing(2);
    frame.render_widget(table.header(Row::new(header).reversed()), list);
    frame.render_widget(KEYS.dim(), keys);
    fit
}
