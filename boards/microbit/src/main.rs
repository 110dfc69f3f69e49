//! The BBC micro:bit v1: an nRF51822, whose UART reaches the USB port.
#![no_std]
#![no_main]

use embedded_hal::digital::OutputPin;
use embedded_io::Write;
use goldcrest_board::{Board, console};
use nrf51_hal::gpio::{Level, Output, Pin, PushPull, p0};
use nrf51_hal::uart::{Baudrate, Parity, Pins};
use nrf51_hal::{Clocks, Uart, pac};

struct Microbit {
    /// This Cortex-M0 has neither a cycle counter nor SysTick, so a timer counts the core's clock.
    timer: pac::TIMER0,
    /// The first row of the display. Only its first column is on.
    led: Pin<Output<PushPull>>,
}

impl Board for Microbit {
    const CLOCK_HZ: u32 = 16_000_000;

    fn cycles(&self) -> u32 {
        // SAFETY: one is the value that triggers a task.
        self.timer.tasks_capture[0].write(|task| unsafe { task.bits(1) });
        self.timer.cc[0].read().bits()
    }

    fn set_led(&mut self, lit: bool) {
        let _ = self.led.set_state(lit.into());
    }

    fn exit(self, success: bool) -> ! {
        console::exit(success)
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let chip = pac::Peripherals::take().expect("this is the first use");
    Clocks::new(chip.CLOCK).enable_ext_hfosc();
    let pins = p0::Parts::new(chip.GPIO);
    pins.p0_04.into_push_pull_output(Level::Low);
    let led = pins.p0_13.into_push_pull_output(Level::Low).degrade();

    let timer = chip.TIMER0;
    timer.bitmode.write(|mode| mode.bitmode()._32bit());
    // SAFETY: zero divides by one.
    timer.prescaler.write(|prescaler| unsafe { prescaler.bits(0) });
    // SAFETY: one is the value that triggers a task.
    timer.tasks_start.write(|task| unsafe { task.bits(1) });

    let txd = pins.p0_24.into_push_pull_output(Level::High).degrade();
    let rxd = pins.p0_25.into_floating_input().degrade();
    let pins = Pins { txd, rxd, cts: None, rts: None };
    let mut uart = Uart::new(chip.UART0, pins, Parity::EXCLUDED, Baudrate::BAUD115200);
    // The driver waits for a zero that it sent before it enabled the UART, and QEMU drops that one.
    // SAFETY: nothing else is sending, and defmt ignores zeros between messages.
    unsafe { (*pac::UART0::ptr()).txd.write(|data| data.bits(0)) };

    let send = |bytes: &[u8]| _ = uart.write_all(bytes);
    console::run(send, || goldcrest_programs::main(Microbit { timer, led }))
}
