//! The tables that `bench` prints.

use std::collections::BTreeSet;

use super::measure::Measurement;
use super::meter::Cost;
use super::peer::Peer;
use super::subject::Subject;
use crate::table::{Table, count, times};

/// One model's figures, with those that they are compared with.
pub struct Line {
    pub ours: Measurement,
    pub peer: Option<Peer>,
    pub plain: Option<Measurement>,
}

/// The geometric mean, if there are any values.
pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logs: Vec<_> = values.into_iter().map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

pub fn ratio(above: u64, below: u64) -> f64 {
    above as f64 / below as f64
}

fn work(measurement: &Measurement) -> u64 {
    measurement.cycles.unwrap_or(measurement.instructions)
}

impl Line {
    /// The peer's work, in the unit of ours.
    fn peer_work(&self, cycles: u64, instructions: u64) -> u64 {
        if self.ours.cycles.is_some() { cycles } else { instructions }
    }

    /// Speed against the peer and the plain kernels; then loading, RAM and code against the peer.
    fn ratios(&self) -> [Option<f64>; 6] {
        let (ours, peer) = (&self.ours, self.peer.as_ref().map(|peer| &peer.fastest));
        [
            peer.map(|peer| ratio(self.peer_work(peer.cycles, peer.instructions), work(ours))),
            self.plain.as_ref().map(|plain| ratio(work(plain), work(ours))),
            peer.map(|peer| ratio(ours.setup_instructions.max(1), peer.setup_instructions)),
            peer.map(|peer| ratio(ours.ram_bytes, peer.ram_bytes())),
            peer.map(|peer| ratio(ours.code_bytes, peer.flash_bytes)),
            self.peer.as_ref().and_then(|peer| Some(ratio(ours.code_bytes, peer.smallest_code?))),
        ]
    }

    pub fn by_layer(&self, subject: &Subject) -> Table {
        let unit = if self.ours.cycles.is_some() { "cycles" } else { "instructions" };
        let mut table = Table::new([
            "#",
            "operator",
            "kernel",
            unit,
            "a MAC",
            "peer",
            "speed-up",
            "over plain",
            "shape",
        ]);
        let peer_layers = self.peer.iter().flat_map(|peer| &peer.layers);
        let mut sites: BTreeSet<_> = self.ours.layers.keys().copied().collect();
        sites.extend(peer_layers.clone().map(|layer| (0, layer.index)));
        for site in sites {
            let ours = self.ours.layers.get(&site);
            let work = ours.map(|layer| Cost::work(layer.cost));
            let over = |other: Option<u64>| times(other.zip(work).map(|(a, b)| ratio(a, b)));
            let peer = peer_layers.clone().find(|layer| (0, layer.index) == site);
            let peer_work = peer.map(|layer| self.peer_work(layer.cycles, layer.instructions));
            let macs = peer.map(|layer| layer.macs).filter(|&macs| macs > 0);
            let plain = self.plain.as_ref().and_then(|plain| plain.layers.get(&site));
            let name = subject.operators.iter().find(|(at, _)| *at == site).map(|&(_, name)| name);
            table.row([
                if site.0 == 0 { site.1.to_string() } else { format!("{}.{}", site.0, site.1) },
                name.or(peer.map(|layer| layer.operator.as_str())).unwrap_or_default().into(),
                ours.map_or("(fused or aliased)".into(), |layer| layer.kernels.join(" + ")),
                work.map(count).unwrap_or_default(),
                work.zip(macs)
                    .map(|(w, macs)| format!("{:.2}", ratio(w, macs)))
                    .unwrap_or_default(),
                peer_work.map(count).unwrap_or_default(),
                over(peer_work),
                over(plain.map(|layer| layer.cost.work())),
                peer.map(|layer| layer.shape.clone()).unwrap_or_default(),
            ]);
        }
        table
    }

    pub fn by_symbol(&self) -> Table {
        let mut table = Table::new(["cycles", "share", "symbol"]);
        let total = self.ours.symbols.iter().map(|symbol| symbol.cycles).sum();
        for symbol in self.ours.symbols.iter().filter(|symbol| symbol.cycles * 1000 >= total) {
            table.row([
                count(symbol.cycles),
                format!("{:.1}%", 100.0 * ratio(symbol.cycles, total)),
                format!("{:#}", rustc_demangle::demangle(&symbol.symbol)),
            ]);
        }
        table
    }
}

pub fn by_model(lines: &[Line]) -> Table {
    let mut table = Table::new([
        "model",
        "cycles",
        "instructions",
        "speed-up",
        "over plain",
        "loading",
        "of peer",
        "RAM",
        "(stack)",
        "of peer",
        "code",
        "of peer",
        "of its -Os",
        "model",
    ]);
    let mut row = |name: String, figures: [Option<u64>; 7], ratios: [Option<f64>; 6]| {
        let [cycles, instructions, loading, ram, stack, code, model] =
            figures.map(|figure| figure.map(count).unwrap_or_default());
        let [speed, plain, of_loading, of_ram, of_code, of_small] = ratios.map(times);
        table.row([
            name,
            cycles,
            instructions,
            speed,
            plain,
            loading,
            of_loading,
            ram,
            stack,
            of_ram,
            code,
            of_code,
            of_small,
            model,
        ]);
    };
    for line @ Line { ours, .. } in lines {
        let figures = [
            ours.cycles,
            Some(ours.instructions),
            Some(ours.setup_instructions),
            Some(ours.ram_bytes),
            Some(ours.stack_bytes),
            Some(ours.code_bytes),
            Some(ours.model_bytes),
        ];
        row(ours.model.clone(), figures, line.ratios());
    }
    let mean = |column: usize| geometric_mean(lines.iter().filter_map(|l| l.ratios()[column]));
    let means = std::array::from_fn(mean);
    if lines.len() > 1 && means.iter().any(Option::is_some) {
        row("geometric mean".into(), [None; 7], means);
    }
    table
}
