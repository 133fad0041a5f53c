//! A comparison as a table for the terminal, Markdown, JSON or a chart.

use std::fmt::Write;

use serde_json::json;

use crate::compare::{PHASES, Row};

const MEGABYTE: f64 = (1 << 20) as f64;
const BAR_WIDTH: f64 = 28.0;

/// The figures of every mode.
pub struct Report {
    /// The arguments of `java`.
    pub command: String,
    /// A row for each mode.
    pub rows: Vec<Row>,
}

fn milliseconds(time: f64) -> String {
    format!("{time:.*}", if time < 10.0 { 2 } else { usize::from(time < 1000.0) })
}

fn bar(share: f64) -> String {
    let eighths = ((share * BAR_WIDTH * 8.0).round() as usize).max(1);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// Pads each column to one width: the first and any without a heading to the left, the others to the right.
fn aligned(table: &[Vec<String>]) -> String {
    let width = |column: usize| {
        table.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let cell = |(column, text): (usize, &String)| match column == 0 || table[0][column].is_empty() {
        true => format!("{text:<0$}", width(column)),
        false => format!("{text:>0$}", width(column)),
    };
    table
        .iter()
        .map(|row| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n")
        .collect()
}

fn markdown(table: &[Vec<String>]) -> String {
    let line = |row: &Vec<String>| format!("| {} |\n", row.join(" | "));
    let rule = format!("| --- |{}\n", " ---: |".repeat(table[0].len() - 1));
    [line(&table[0]), rule].into_iter().chain(table[1..].iter().map(line)).collect()
}

impl Report {
    fn timed(&self) -> impl Iterator<Item = (&Row, f64)> {
        self.rows.iter().filter_map(|row| Some((row, row.median()?)))
    }

    /// The mode that ratios refer to: the fastest of HotSpot's, or else the first.
    fn reference(&self) -> Option<(&Row, f64)> {
        let hotspot = self.timed().filter(|(row, _)| row.mode.is_hotspot());
        hotspot.min_by(|(_, a), (_, b)| a.total_cmp(b)).or_else(|| self.timed().next())
    }

    fn ratio(&self, median: f64) -> f64 {
        self.reference().map_or(1.0, |(_, reference)| reference / median)
    }

    fn slowest(&self) -> f64 {
        self.timed().map(|(_, median)| median).fold(0.0, f64::max)
    }

    fn times(&self) -> Vec<Vec<String>> {
        let ratio = format!("speed vs {}", self.reference().map_or("", |(row, _)| row.mode.name));
        let head = ["mode", "median ms", "spread ms", &ratio, "peak MB", "training s", "archive MB"].map(String::from);
        let line = |(row, median): (&Row, f64)| {
            let spread = (row.quantile(0.75).unwrap_or(median) - row.quantile(0.25).unwrap_or(median)) / 2.0;
            let training = row
                .training
                .map(|(time, size)| [time.as_secs_f64(), size as f64 / MEGABYTE].map(|n| format!("{n:.1}")));
            let mut cells = vec![
                format!("{}{}", row.mode.name, if row.problem.is_some() { " (!)" } else { "" }),
                milliseconds(median),
                format!("±{}", milliseconds(spread)),
                format!("{:.2}×", self.ratio(median)),
                format!("{:.1}", row.memory as f64 / MEGABYTE),
            ];
            cells.extend(training.unwrap_or_default());
            cells
        };
        [head.into()].into_iter().chain(self.timed().map(line)).collect()
    }

    fn phases(&self) -> Vec<Vec<String>> {
        let head = ["ms spent in"].into_iter().chain(PHASES).map(String::from).collect();
        let line =
            |row: &Row| Some([row.mode.name.to_owned()].into_iter().chain(row.phases?.map(milliseconds)).collect());
        [head].into_iter().chain(self.rows.iter().filter_map(line)).collect()
    }

    fn sections(&self, times: &[Vec<String>], render: fn(&[Vec<String>]) -> String, bullet: &str) -> String {
        let tables =
            [times, &self.phases()].into_iter().filter(|table| table.len() > 1).map(render).collect::<Vec<_>>();
        let problem = |row: &Row| Some(format!("{bullet} {}: {}\n", row.mode.name, row.problem.as_ref()?));
        let problems: String = self.rows.iter().filter_map(problem).collect();
        tables.into_iter().chain((!problems.is_empty()).then_some(problems)).collect::<Vec<_>>().join("\n")
    }

    /// Tables with bars.
    pub fn terminal(&self) -> String {
        let mut times = self.times();
        let bars = [String::new()].into_iter().chain(self.timed().map(|(_, median)| bar(median / self.slowest())));
        times.iter_mut().zip(bars).for_each(|(line, bar)| line.insert(3, bar));
        self.sections(&times, aligned, "(!)")
    }

    /// Tables in Markdown.
    pub fn markdown(&self) -> String {
        format!("`java {}`\n\n{}", self.command, self.sections(&self.times(), markdown, "-"))
    }

    /// Every figure.
    pub fn json(&self) -> String {
        let mode = |row: &Row| {
            let phases = row.phases.map(|times| PHASES.into_iter().zip(times).collect::<serde_json::Value>());
            json!({
                "mode": row.mode.name,
                "median_ms": row.median(),
                "runs_ms": row.times.iter().map(|time| time.as_secs_f64() * 1000.0).collect::<Vec<_>>(),
                "ratio": row.median().map(|median| self.ratio(median)),
                "peak_bytes": row.median().map(|_| row.memory),
                "training_ms": row.training.map(|(time, _)| time.as_secs_f64() * 1000.0),
                "archive_bytes": row.training.map(|(_, size)| size),
                "phases_ms": phases,
                "problem": row.problem,
            })
        };
        let (reference, modes) = (self.reference().map(|(row, _)| row.mode.name), self.rows.iter().map(mode));
        format!(
            "{:#}\n",
            json!({ "command": self.command, "reference": reference, "modes": modes.collect::<Vec<_>>() })
        )
    }

    /// A bar chart of the median times.
    pub fn svg(&self) -> String {
        let height = 64 + 30 * self.timed().count();
        let shortened: String =
            self.command.chars().take(96).chain((self.command.chars().count() > 96).then_some('…')).collect();
        let title = shortened.replace('&', "&amp;").replace('<', "&lt;");
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='{height}' font-family='sans-serif' font-size='13' fill='#222'>\n\
             <rect width='760' height='{height}' fill='white'/>\n\
             <text x='12' y='22' font-weight='bold'>Median time and peak memory (shorter is faster)</text>\n\
             <text x='12' y='41' font-size='12' fill='#666'>java {title}</text>\n"
        );
        for (index, (row, median)) in self.timed().enumerate() {
            let (top, width) = (56 + 30 * index, (median / self.slowest() * 470.0).max(1.0));
            let (baseline, colour) = (top + 16, if row.mode.is_hotspot() { "#9aa0a6" } else { "#2a6fb0" });
            let (time, memory, mark) =
                (milliseconds(median), row.memory as f64 / MEGABYTE, row.problem.as_ref().map_or("", |_| " (!)"));
            let _ = writeln!(
                svg,
                "<text x='100' y='{baseline}' text-anchor='end'>{}</text>\
                 <rect x='110' y='{top}' width='{width:.1}' height='22' fill='{colour}'/>\
                 <text x='{:.1}' y='{baseline}'>{time} ms, {memory:.0} MB{mark}</text>",
                row.mode.name,
                width + 118.0,
            );
        }
        svg + "</svg>\n"
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::compare::MODES;

    #[test]
    fn ratios_refer_to_hotspots_best_and_problems_are_shown() {
        let row = |mode: usize, times: &[u64], problem: Option<&str>| Row {
            mode: &MODES[mode],
            times: times.iter().copied().map(Duration::from_millis).collect(),
            memory: 5 << 20,
            training: None,
            phases: None,
            problem: problem.map(String::from),
        };
        let rows =
            vec![row(0, &[], Some("it hung")), row(5, &[4, 6], None), row(6, &[90], None), row(7, &[10, 20, 70], None)];
        let report = Report { command: "A<B".into(), rows };
        assert!(report.markdown().contains("| code | 5.00 | ±0.50 | 4.00× | 5.0 |"), "{}", report.markdown());
        assert!(report.terminal().ends_with("(!) interpreter: it hung\n"));
        assert!(report.svg().contains("A&lt;B"));
        assert_eq!(serde_json::from_str::<serde_json::Value>(&report.json()).unwrap()["reference"], "hotspot-aot");
    }
}
