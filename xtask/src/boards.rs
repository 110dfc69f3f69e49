//! The table of boards. It drives set-up, builds, emulators, benchmarks and CI.

use goldcrest::__private::Isa;

/// A board that firmware can be built for.
pub struct Board {
    pub name: &'static str,
    /// The core, in words.
    pub core: &'static str,
    /// The board's crate, from the project's root.
    pub folder: &'static str,
    /// Features of that crate.
    pub features: &'static [&'static str],
    /// The back end of the kernels that the target and those features select.
    pub isa: Isa,
    pub target: &'static str,
    /// The value of `-Ctarget-cpu`.
    pub cpu: Option<&'static str>,
    pub qemu: Option<Qemu>,
    pub meter: Option<Meter>,
}

/// How QEMU emulates a board.
pub struct Qemu {
    pub system: System,
    pub machine: &'static str,
    /// Values of `-cpu`. Tests run on each, and benchmarks on the first.
    pub cpus: &'static [&'static str],
    /// The accesses that silicon wants aligned and QEMU does not, as the alignment plugin calls them.
    pub unchecked: Option<&'static str>,
}

/// One of QEMU's programs.
#[derive(Clone, Copy, PartialEq)]
pub enum System {
    Arm,
    Riscv32,
}

/// How a board is benchmarked.
pub struct Meter {
    /// The meter's timing model.
    pub model: &'static str,
    /// The `core` of the peer's rows in bench/baselines.
    pub peer: &'static str,
    /// The fewest modelled cycles that an int8 multiply-accumulate can take, counting only the
    /// instructions that multiply and add.
    pub cycles_per_mac: f64,
}

const fn mps(machine: &'static str, unchecked: Option<&'static str>) -> Option<Qemu> {
    Some(Qemu { system: System::Arm, machine, cpus: &[], unchecked })
}

const fn virt(cpus: &'static [&'static str]) -> Option<Qemu> {
    Some(Qemu { system: System::Riscv32, machine: "virt", cpus, unchecked: Some("riscv") })
}

pub const BOARDS: &[Board] = &[
    Board {
        name: "qemu-m0",
        core: "ARMv6-M",
        folder: "boards/qemu",
        features: &["m0"],
        isa: Isa::Armv6m,
        target: "thumbv6m-none-eabi",
        cpu: Some("cortex-m0plus"),
        qemu: mps("mps2-an385", None),
        // `muls` and `adds` for two terms packed in a word.
        meter: Some(Meter { model: "m0plus", peer: "cortex-m0plus", cycles_per_mac: 1.0 }),
    },
    Board {
        name: "qemu-m4",
        core: "Cortex-M4",
        folder: "boards/qemu",
        features: &["m4"],
        isa: Isa::Dsp,
        target: "thumbv7em-none-eabihf",
        cpu: Some("cortex-m4"),
        qemu: mps("mps2-an386", None),
        // `smlad` does two.
        meter: Some(Meter { model: "m4", peer: "cortex-m4", cycles_per_mac: 0.5 }),
    },
    Board {
        name: "qemu-m7",
        core: "Cortex-M7",
        folder: "boards/qemu",
        features: &["m7"],
        isa: Isa::Dsp,
        target: "thumbv7em-none-eabihf",
        // The M7 runs the M4's code, so the two share one build of the runtime.
        cpu: Some("cortex-m4"),
        qemu: mps("mps2-an500", None),
        meter: None,
    },
    Board {
        name: "qemu-m33",
        core: "Cortex-M33",
        folder: "boards/qemu",
        features: &["m33"],
        isa: Isa::Dsp,
        target: "thumbv8m.main-none-eabihf",
        cpu: Some("cortex-m33"),
        qemu: mps("mps2-an505", None),
        meter: None,
    },
    Board {
        name: "qemu-m55",
        core: "Cortex-M55",
        folder: "boards/qemu",
        features: &["m55"],
        isa: Isa::Helium,
        target: "thumbv8m.main-none-eabihf",
        cpu: Some("cortex-m55"),
        qemu: mps("mps3-an547", Some("helium")),
        // `vmladava.s8` does sixteen in two cycles.
        meter: Some(Meter { model: "m55", peer: "cortex-m55", cycles_per_mac: 0.125 }),
    },
    Board {
        name: "qemu-rv32",
        core: "RV32IMAC",
        folder: "boards/qemu",
        features: &["rv32"],
        isa: Isa::Rv32,
        target: "riscv32imac-unknown-none-elf",
        cpu: None,
        qemu: virt(&["rv32"]),
        // `mul` and `add` for two terms packed in a word.
        meter: Some(Meter { model: "rv32", peer: "rv32imac", cycles_per_mac: 1.0 }),
    },
    Board {
        name: "qemu-rv32v",
        core: "RV32IMAC with Zve32x",
        folder: "boards/qemu",
        features: &["rv32v"],
        isa: Isa::Rvv,
        target: "riscv32imac-unknown-none-elf",
        cpu: None,
        qemu: virt(&[
            "rv32,v=true,vlen=128,elen=32,vext_spec=v1.0",
            // Here elements that an instruction may leave undefined become all ones.
            "rv32,v=true,vlen=512,elen=32,vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true",
        ]),
        // `vwmacc` fills two 32-bit sums a cycle.
        meter: Some(Meter { model: "rv32", peer: "rv32-vector", cycles_per_mac: 0.5 }),
    },
];

impl Board {
    /// The feature of the runtime that selects its back end, where the target alone may not.
    pub fn runtime_feature(&self) -> Option<&'static str> {
        match self.isa {
            Isa::Dsp => Some("dsp"),
            Isa::Helium => Some("helium"),
            Isa::Rvv => Some("rvv"),
            _ => None,
        }
    }

    /// Looks a board up, for the command line.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        BOARDS.iter().find(|board| board.name == name).ok_or_else(|| {
            let names: Vec<_> = BOARDS.iter().map(|board| board.name).collect();
            format!("the boards are {}", names.join(", "))
        })
    }
}
