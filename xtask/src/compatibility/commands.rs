//! The command lines of release 0.1 still parse. `cli/tests/cli/release_0_1.rs` has those of `goldcrest`.

use clap::Parser;

/// Every command, with each of its flags.
const LINES: &str = "\
demo
boards
flash --board pico2 --model m.tflite --dry-run --uf2 drive
flash --board microbit --emulate
example streaming
example embassy
test --full text
lint
conform --board qemu-m4 --build-time --row-by-row --only a --only b --verbose dir other
conform -v dir
bench --board qemu-m4 --json --build-time --row-by-row --no-meter a.tflite b.tflite
bench --board qemu-m4 --plain --profile
bench --board qemu-m4 --profile=load
bench --board qemu-m4 --profile=run
counts --board qemu-m0 --board qemu-m4 --model a --model b --update
support --check
pack dir archive.tar.gz
twins --board qemu-m4 --seed 1 --count 2 kernel
guards --board qemu-m4
oracle --seed 1 --count 2 --only pattern --board qemu-m4 --jobs 2
mutate --board qemu-m4 --first 1 --count 2
fuzz --minutes 1 -- -seed=1
scaling --board qemu-m4
speech --board qemu-m4
minimax --exhaustive
minimax --board qemu-m4
c --board qemu-m4 --model m.tflite --soft-float --out dir";

/// The commands that take a default for every option.
const BARE: &str = "test counts support oracle mutate fuzz scaling speech minimax";

const BOARDS: &str = "qemu-m0 qemu-m4 qemu-m7 qemu-m33 qemu-m55 qemu-rv32 qemu-rv32v microbit \
                      hifive1 stm32f4-discovery nrf52840-dk pico2 pico2-riscv esp32c3";

#[test]
fn every_flag_is_still_accepted() {
    let boards = BOARDS.split(' ').map(|name| format!("flash --board {name}"));
    for line in LINES.lines().chain(BARE.split(' ')).map(String::from).chain(boards) {
        let words = ["xtask"].into_iter().chain(line.split(' '));
        if let Err(error) = crate::Task::try_parse_from(words) {
            panic!("{line}: {error}");
        }
    }
}
