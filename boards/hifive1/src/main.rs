//! The SiFive HiFive1 Rev B: an FE310-G002, whose first UART reaches the USB port.
#![no_std]
#![no_main]

use e310x_hal::DeviceResources;
use e310x_hal::clock::{AonExt, Clocks, PrciExt};
use e310x_hal::gpio::gpio0::Pin19;
use e310x_hal::gpio::{Invert, Output, Regular};
use e310x_hal::serial::Serial;
use e310x_hal::time::{Bps, Hertz};
use embedded_hal::digital::OutputPin;
use embedded_io::Write;
use goldcrest_board::{Board, console};

struct HiFive1 {
    green: Pin19<Output<Regular<Invert>>>,
}

impl Board for HiFive1 {
    const CLOCK_HZ: u32 = 320_000_000;

    fn cycles(&self) -> u32 {
        riscv::register::mcycle::read() as u32
    }

    fn set_led(&mut self, lit: bool) {
        let _ = self.green.set_state(lit.into());
    }

    fn exit(self, success: bool) -> ! {
        console::exit(success)
    }
}

#[riscv_rt::entry]
fn main() -> ! {
    let DeviceResources { peripherals: chip, pins, .. } =
        DeviceResources::take().expect("this is the first use");
    let core = chip.PRCI.constrain().use_external(Hertz(16_000_000));
    let always_on = chip.AONCLK.constrain().use_external(Hertz(32_768));
    let clocks = Clocks::freeze(core.coreclk(Hertz(HiFive1::CLOCK_HZ)), always_on);

    let green = pins.pin19.into_inverted_output();
    let serial_pins = (pins.pin17.into_iof0(), pins.pin16.into_iof0());
    let (mut uart, _) = Serial::new(chip.UART0, serial_pins, Bps(115_200), clocks).split();

    let send = |bytes: &[u8]| _ = uart.write_all(bytes);
    console::run(send, || goldcrest_programs::main(HiFive1 { green }))
}
