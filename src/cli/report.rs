//! All that goes to standard error: diagnostics, timings and progress.

use super::args::{Cli, DiagnosticFormat};
use crate::diagnostics::{Diagnostic, Sources, Span};
use crate::driver::{Listener, Stage};
use indicatif::ProgressBar;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// The stage in which the terminal belongs to the program.
pub const RUN_STAGE: &str = "run";
/// A build that is over sooner shows no progress.
const PATIENCE: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(100);

pub struct Reporter {
    json: bool,
    colour: bool,
    time_passes: bool,
    /// Each with whether it has run.
    print_after: Vec<(Stage, bool)>,
    start: Instant,
    spinner: Option<Spinner>,
}

impl Reporter {
    pub fn new(cli: &Cli) -> Reporter {
        let colour = match cli.color {
            clap::ColorChoice::Auto => anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never,
            choice => choice == clap::ColorChoice::Always,
        };
        let json = cli.diagnostic_format == DiagnosticFormat::Json;
        let print_after = cli.print_after.iter().map(|&stage| (stage, false)).collect();
        Reporter { json, colour, time_passes: cli.time_passes, print_after, start: Instant::now(), spinner: None }
    }

    pub fn finish(&mut self) {
        for (stage, _) in std::mem::take(&mut self.print_after).into_iter().filter(|(_, has_run)| !has_run) {
            let message = format!("there is nothing to print after `{stage}`: this command does not run that stage");
            self.report(&Diagnostic::warning(Span::NONE, message), &Sources::default());
        }
    }

    /// A message that cannot be written has nowhere else to go, and the exit status still tells.
    fn say(&mut self, text: impl std::fmt::Display) {
        self.spinner = None;
        _ = io::stderr().write_all(format!("{text}\n").as_bytes());
    }

    fn time(&mut self, stage: &str, depth: usize, elapsed: Duration) {
        let milliseconds = elapsed.as_secs_f64() * 1e3;
        match (self.time_passes, self.json) {
            (true, true) => self.say(serde_json::json!({"stage": stage, "depth": depth, "milliseconds": milliseconds})),
            (true, false) => self.say(format_args!("{milliseconds:>10.1} ms  {}{stage}", "  ".repeat(depth))),
            (false, _) => {}
        }
    }
}

impl Listener for Reporter {
    fn report(&mut self, diagnostic: &Diagnostic, sources: &Sources) {
        if self.json {
            self.say(diagnostic.to_json(sources));
        } else {
            let text = diagnostic.render(sources, self.colour);
            self.say(if text.contains('\n') { text + "\n" } else { text });
        }
    }

    fn begin(&mut self, stage: &'static str) {
        if stage != RUN_STAGE && !self.json && io::stderr().is_terminal() {
            self.spinner = Spinner::start(stage, self.start);
        }
    }

    fn show(&mut self, stage: Stage, outcome: &dyn std::fmt::Display) {
        let asked = self.print_after.iter_mut().filter(|(wanted, _)| *wanted == stage);
        match (asked.map(|(_, has_run)| *has_run = true).count(), self.json) {
            (0, _) => {}
            (_, true) => self.say(serde_json::json!({"stage": stage.name(), "text": outcome.to_string()})),
            (_, false) => self.say(format_args!("// after {stage}\n{outcome}")),
        }
    }

    fn step(&mut self, name: &str, elapsed: Duration) {
        self.time(name, 1, elapsed);
    }

    fn end(&mut self, stage: &'static str, elapsed: Duration) {
        self.spinner = None;
        self.time(stage, 0, elapsed);
    }
}

/// Shows the stage until it is dropped, and leaves nothing behind.
struct Spinner(Option<(Sender<()>, JoinHandle<()>)>);

impl Spinner {
    fn start(stage: &'static str, since: Instant) -> Option<Spinner> {
        let (stop, stopped) = mpsc::channel();
        let spin = move || {
            let bar = ProgressBar::new_spinner();
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if since.elapsed() > PATIENCE {
                    bar.set_message(format!("{stage} ({} s)", since.elapsed().as_secs()));
                    bar.tick();
                }
            }
            if !bar.message().is_empty() {
                bar.finish_and_clear();
            }
        };
        Some(Spinner(Some((stop, std::thread::Builder::new().spawn(spin).ok()?))))
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}
