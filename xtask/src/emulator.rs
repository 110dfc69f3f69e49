//! Running firmware in QEMU, and decoding its defmt log.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, bail};
use defmt_decoder::{DecodeError, Table};

use crate::boards::{Qemu, System};
use crate::firmware::Firmware;
use crate::setup;
use crate::watchdog::{self, Ending};

/// How long firmware may stay silent.
const PATIENCE: Duration = Duration::from_secs(120);

/// QEMU, set to run one image.
pub struct Emulator {
    /// The program and its arguments.
    pub command: Vec<String>,
    name: String,
    strings: Table,
}

/// What firmware did.
pub struct Transcript {
    /// What it printed with `defmt::println!`.
    pub lines: Vec<String>,
    /// What it logged at any level. Ours logs only errors.
    pub errors: Vec<String>,
    pub ending: Ending,
}

impl Emulator {
    /// The emulator that benchmarks run on.
    pub fn new(firmware: &Firmware) -> Result<Self> {
        Self::with_cpu(firmware, qemu(firmware)?.cpus.first().copied())
    }

    /// An emulator for each form of the board's core, as strict about alignment as silicon.
    pub fn for_tests(firmware: &Firmware) -> Result<Vec<Self>> {
        let mut all = vec![Self::new(firmware)?];
        for cpu in qemu(firmware)?.cpus.iter().skip(1) {
            all.push(Self::with_cpu(firmware, Some(cpu))?);
        }
        if let Some(accesses) = qemu(firmware)?.unchecked {
            match all[0].plugin("alignment", &format!("check={accesses}"))? {
                Some(plugin) => all.iter_mut().for_each(|one| one.command.extend(plugin.clone())),
                None => eprintln!("This QEMU cannot load our plugins: alignment is not checked"),
            }
        }
        Ok(all)
    }

    /// An emulator whose clocks advance with each instruction, and skip the time spent asleep.
    pub fn repeatable(firmware: &Firmware) -> Result<Self> {
        // An instruction takes 2^shift ns. That is about one tick of the micro:bit's timer, and
        // exactly one of `mcycle`.
        let shift = if qemu(firmware)?.system == System::Arm { 6 } else { 0 };
        let mut emulator = Self::new(firmware)?;
        emulator.command.extend(["-icount".into(), format!("shift={shift},sleep=off")]);
        Ok(emulator)
    }

    fn with_cpu(firmware: &Firmware, cpu: Option<&str>) -> Result<Self> {
        let qemu = qemu(firmware)?;
        let (program, elf) = (setup::qemu(qemu.system)?, firmware.elf.to_string_lossy());
        let program = program.to_string_lossy();
        let mut command = vec![&*program, "-M", qemu.machine];
        command.extend(cpu.into_iter().flat_map(|cpu| ["-cpu", cpu]));
        if qemu.machine == "virt" {
            command.extend(["-bios", "none"]);
        }
        let serial = if firmware.board.hardware.is_some() { "stdio" } else { "none" };
        command.extend(["-display", "none", "-monitor", "none", "-serial", serial]);
        command.extend(["-semihosting-config", "enable=on,target=native", "-kernel", &elf]);
        Ok(Self {
            command: command.into_iter().map(Into::into).collect(),
            name: format!("{} ({})", firmware.board.name, cpu.unwrap_or(qemu.machine)),
            strings: firmware.log_strings()?,
        })
    }

    /// The arguments that load the plugin `name`, unless this QEMU refuses it.
    pub fn plugin(&self, name: &str, options: &str) -> Result<Option<[String; 2]>> {
        // In QEMU's options a comma is written twice.
        let file = setup::plugin(name)?.to_string_lossy().replace(',', ",,");
        let args = ["-plugin".into(), format!("{file},{options}")];
        let dir = tempfile::tempdir()?;
        fs::write(dir.path().join("monitor"), "quit\n")?;
        let probe = Command::new(&self.command[0])
            .args(["-M", "none", "-display", "none", "-monitor", "stdio"])
            .args(&args)
            .current_dir(dir.path())
            .stdin(fs::File::open(dir.path().join("monitor"))?)
            .output()?;
        Ok(probe.status.success().then_some(args))
    }

    /// Runs a program that needs no files.
    pub fn run_alone(&self) -> Result<Transcript> {
        self.run(tempfile::tempdir()?.path(), &[])
    }

    /// Runs a test program that takes `orders`.
    pub fn run_with_orders(&self, orders: &[&str]) -> Result<Transcript> {
        let dir = tempfile::tempdir()?;
        fs::write(dir.path().join("orders"), orders.join("\n"))?;
        self.run(dir.path(), &[])
    }

    /// Runs the firmware to its end, with `dir` as the folder that semihosting sees.
    pub fn run(&self, dir: &Path, more_args: &[String]) -> Result<Transcript> {
        let mut command = Command::new(&self.command[0]);
        let ending =
            watchdog::run(command.args(&self.command[1..]).args(more_args), dir, PATIENCE)?;
        Transcript::decode(&self.strings, ending).with_context(|| format!("on {self}"))
    }
}

fn qemu(firmware: &Firmware) -> Result<&'static Qemu> {
    let board = firmware.board;
    board.qemu.as_ref().with_context(|| format!("QEMU cannot emulate {}", board.name))
}

impl fmt::Display for Emulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Transcript {
    /// Reads the log in `ending.stdout`.
    pub fn decode(strings: &Table, ending: Ending) -> Result<Self> {
        let (mut lines, mut errors) = (Vec::new(), Vec::new());
        let mut decoder = strings.new_stream_decoder();
        decoder.received(&ending.stdout);
        loop {
            match decoder.decode() {
                Ok(frame) => {
                    let list = if frame.level().is_some() { &mut errors } else { &mut lines };
                    list.push(frame.display_message().to_string());
                }
                Err(DecodeError::UnexpectedEof) => break,
                Err(DecodeError::Malformed) => bail!("the log is garbled"),
            }
        }
        Ok(Self { lines, errors, ending })
    }

    /// One line on why the firmware stopped early.
    pub fn complaint(&self) -> String {
        self.ending.complaint(&self.errors)
    }
}
