//! Interleaved rounds, and their medians.

use std::time::Instant;

use cluster_tests::session::Session;

/// One figure from each round.
#[derive(Clone, Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }

    pub fn median(&self) -> f64 {
        self.sorted()[self.0.len() / 2]
    }

    /// Combines with another figure round by round, so that drift in the machine cancels out.
    pub fn with(&self, other: &Self, f: impl Fn(f64, f64) -> f64) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(&a, &b)| f(a, b)).collect())
    }

    /// The ratio to another figure, as text.
    pub fn over(&self, other: &Self) -> String {
        self.with(other, |a, b| a / b).show(2)
    }

    /// The median and the spread, as text.
    pub fn show(&self, decimals: usize) -> String {
        let sorted = self.sorted();
        let (median, low, high) = (self.median(), sorted[0], sorted[sorted.len() - 1]);
        format!("{median:.decimals$} ({low:.decimals$} to {high:.decimals$})")
    }
}

/// Measures `N` figures for each item in each round. The order within a round is random.
pub fn interleave<T, const N: usize>(
    title: &str,
    rounds: usize,
    items: &[T],
    mut measure: impl FnMut(&T) -> [f64; N],
) -> Vec<[Samples; N]> {
    let mut results = vec![std::array::from_fn(|_| Samples::default()); items.len()];
    let mut order = Vec::from_iter(0..items.len());
    eprintln!("{title}: {rounds} rounds");
    for _ in 0..rounds {
        fastrand::shuffle(&mut order);
        for &n in &order {
            for (samples, figure) in results[n].iter_mut().zip(measure(&items[n])) {
                samples.0.push(figure);
            }
        }
    }
    results
}

/// How many seconds a statement takes.
pub fn seconds(db: &mut Session, sql: &str) -> f64 {
    let start = Instant::now();
    db.run(sql);
    start.elapsed().as_secs_f64()
}

/// The most memory that a session's backend has used, in MB.
pub fn peak_memory(db: &mut Session) -> f64 {
    let status = db.run("SELECT pg_read_file('/proc/self/status')");
    let peak = status.split("VmHWM:").nth(1).and_then(|it| it.split_whitespace().next());
    peak.unwrap().parse::<f64>().unwrap() / 1024.0
}

/// Starts a Markdown table. `columns` are separated by `|`.
pub fn table(title: &str, columns: &str) {
    println!("\n### {title}\n\n| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}
