//! `creel top`: the cluster's load, live.

mod look;
mod screen;
mod words;

use crate::report::{print_json, print_table};
use anyhow::Result;
use creel_client::Client;
use look::{Look, Tab};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const REFRESH: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// The list to start with
    #[arg(value_enum, default_value_t = Tab::Apps)]
    list: Tab,
    /// Print it once and return, as when the output is not a terminal
    #[arg(long)]
    once: bool,
}

pub fn run(dir: &Path, json: bool, args: Args) -> Result<()> {
    let mut client = crate::cluster::connect(dir)?;
    if json || args.once || !io::stdout().is_terminal() {
        return print(&Look::fetch(&mut client, args.list)?, json, &client);
    }
    // The terminal must be put back, however this ends.
    let is_signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_signalled.clone())?;
    }
    // No key is read during a call.
    client.set_patience(5 * REFRESH);
    let watched = watch(&mut ratatui::try_init()?, &mut client, args.list, &is_signalled);
    ratatui::restore();
    watched
}

fn print(look: &Look, json: bool, client: &Client) -> Result<()> {
    if json {
        let (totals, last) = (&look.totals, look.history.last());
        let amounts = |total: &[u64]| crate::report::amounts(total, client.welcome());
        return Ok(print_json(&serde_json::json!({
            "nodes": totals.nodes,
            "apps": totals.apps,
            "containers": totals.containers,
            "pending": totals.pending,
            "used": amounts(&totals.used),
            "capacity": amounts(&totals.capacity),
            "grants_per_s": last.map_or(0.0, |sample| sample.grants_per_s),
        }))?);
    }
    let gauges = look.gauges().into_iter().map(|(name, _, text)| [name, text]);
    print_table(look.summary().map(|(name, text)| [name.into(), text]).into_iter().chain(gauges))?;
    writeln!(io::stdout())?;
    Ok(print_table([look.header()].into_iter().chain((0..look.count()).map(|row| look.row(row))))?)
}

fn watch(
    terminal: &mut DefaultTerminal,
    client: &mut Client,
    mut tab: Tab,
    is_signalled: &AtomicBool,
) -> Result<()> {
    let (mut first, mut fit) = (0, 0);
    while !is_signalled.load(Ordering::Relaxed) {
        let (look, shown, due) = (Look::fetch(client, tab)?, tab, Instant::now() + REFRESH);
        while tab == shown {
            terminal.draw(|frame| fit = screen::draw(frame, &look, tab, &mut first))?;
            if !event::poll(due.saturating_duration_since(Instant::now()))? {
                break;
            }
            let Event::Key(key) = event::read()? else { continue };
            match key.code {
                KeyCode::Char('q') | KeyCode::Esc => return Ok(()),
                KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                    return Ok(());
                }
                KeyCode::Tab | KeyCode::Right => (tab, first) = (tab.step(1), 0),
                KeyCode::BackTab | KeyCode::Left => {
                    (tab, first) = (tab.step(Tab::ALL.len() - 1), 0)
                }
                KeyCode::Down | KeyCode::Char('j') => first += 1,
                KeyCode::Up | KeyCode::Char('k') => first = first.saturating_sub(1),
                KeyCode::PageDown => first += fit,
                KeyCode::PageUp => first = first.saturating_sub(fit),
                _ => {}
            }
        }
    }
    Ok(())
}
