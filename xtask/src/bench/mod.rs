//! `cargo xtask bench`: the cases of `boards/bench`, beside the peers and the recorded table.

pub mod cliffs;
mod docs;
pub mod size;
mod table;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use self::table::{Peer, Row};
use crate::cost::{self, Cost, Line};
use crate::firmware::{self, Core, Firmware};

/// The firmwares of a whole run: a suffix for the file, its cases, and whether it is built at
/// `opt-level = "s"` without LTO. One firmware with every case would not fit in the M0's flash.
const BUILDS: [(&str, &str, bool); 4] = [
    ("", "!conv.rs,audio.rs,int8_layers.rs", false),
    ("-layers", "conv.rs,audio.rs", false),
    ("-int8", "int8_layers.rs", false),
    ("-small", "f32 16x32$,int8 16x32$,exercises", true),
];

#[derive(Args)]
pub struct Selection {
    /// The core [default: all]
    core: Option<Core>,
    /// Only cases whose names hold this, such as "gru f32"; `,` means or, `^` and `$` a name's
    /// start and end, and a file of boards/bench/src, such as "conv.rs", its cases
    filter: Option<String>,
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Split each case's cycles and flash by function
    #[arg(long)]
    profile: bool,
    /// List each instruction that ran, with its runs and cycles
    #[arg(long)]
    listing: bool,
    /// Give the profile and the listing under the stricter cycle model
    #[arg(long)]
    stricter: bool,
    /// Build the filtered cases at `opt-level = "s"` without LTO
    #[arg(long, requires = "filter")]
    small: bool,
    /// Fail if a count is over 2% worse than in xtask/recorded.csv
    #[arg(long, conflicts_with = "filter")]
    check: bool,
    /// Write xtask/recorded.csv, and from it the docs' tables and chart
    #[arg(long, conflicts_with_all = ["core", "check"])]
    record: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let builds = match &options.selection.filter {
        Some(filter) => vec![("-filtered", filter.as_str(), options.small)],
        None => BUILDS.into(),
    };
    let (peers, cores) = (Peer::all()?, Core::or_all(options.selection.core));
    let mut rows = Vec::new();
    for &core in &cores {
        for &(suffix, filter, small) in &builds {
            let elf = build(core, filter, small)?;
            let elf = firmware::keep(&elf, "bench", &format!("{core}{suffix}"))?;
            let costs = cost::measure(core, &elf)?;
            let titles = table::line(table::COLUMNS.map(|(title, _)| title));
            println!("\n{}; cycles are modelled\n{titles}", elf.display());
            for cost in costs {
                let row = Row::new(core, &cost, small);
                println!("{}", row.beside(&peers));
                print_details(&cost, options);
                rows.push(row);
            }
        }
    }
    ensure!(!rows.is_empty(), "no case matches the filter");

    println!();
    for miss in table::misses(&rows, &peers) {
        println!("missed: {miss}");
    }
    if options.record {
        table::record(&rows)?;
        docs::write(&rows, &peers)?;
    } else if options.check {
        let mut recorded = table::recorded()?;
        recorded.retain(|row| cores.contains(&row.core));
        verdict(&table::regressions(&rows, &recorded), "no count is over 2% worse than recorded")?;
    }
    Ok(())
}

/// The benchmark firmware, with only the cases that match `filter`.
fn build(core: Core, filter: &str, small: bool) -> Result<PathBuf> {
    let mut firmware = Firmware::new(core, "bench")?;
    if small {
        firmware::optimise(&mut firmware.cargo, "s", false);
    }
    firmware.cargo.args(["--features", "bench"]).env("ELMAN_BENCH_CASES", filter);
    firmware.build()
}

fn print_details(cost: &Cost, options: &Options) {
    if !(options.profile || options.listing) {
        return;
    }
    let priced = |line: &Line| if options.stricter { line.stricter_cycles } else { line.cycles };
    let total: u64 = cost.lines.iter().map(priced).sum();
    let mut functions: BTreeMap<_, (u64, Vec<_>)> = BTreeMap::new();
    for line in &cost.lines {
        let (cycles, lines) = functions.entry(&line.function).or_default();
        *cycles += priced(line);
        lines.push(line);
    }
    let mut functions: Vec<_> = functions.into_iter().collect();
    functions.sort_by_key(|&(_, (cycles, _))| Reverse(cycles));
    for (name, (cycles, lines)) in functions {
        println!("{cycles:>12} {:5.1}%  {name}", 100.0 * cycles as f64 / total as f64);
        for line in lines.iter().filter(|_| options.listing) {
            println!("{:>20} in {:>6} runs  {}", priced(line), line.runs, line.assembly);
        }
    }
    cost.flash.print();
}

/// Fails with every fault, or says that there is none.
fn verdict(faults: &[String], success: &str) -> Result<()> {
    ensure!(faults.is_empty(), "\n{}", faults.join("\n"));
    println!("{success}");
    Ok(())
}

/// What the name of a cell's case says: `gru f32 16x32`, and perhaps a variant.
struct Shape<'a> {
    number: &'a str,
    gates: u64,
    inputs: u64,
    hidden: u64,
}

impl<'a> Shape<'a> {
    fn of(case: &'a str) -> Option<Self> {
        let mut words = case.split(' ');
        let gates = match words.next()? {
            "rnn" => 1,
            "gru" => 3,
            "lstm" => 4,
            _ => return None,
        };
        let number = words.next()?;
        let (inputs, hidden) = words.next()?.split_once('x')?;
        Some(Self { number, gates, inputs: inputs.parse().ok()?, hidden: hidden.parse().ok()? })
    }

    fn multiply_adds(&self) -> u64 {
        self.gates * self.hidden * (self.inputs + self.hidden)
    }
}
