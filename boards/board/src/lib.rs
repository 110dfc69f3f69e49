//! What goldcrest's firmware programs need of a board.
//!
//! A board's crate is a binary. It links a console (a `defmt` global logger), a `critical-section`
//! implementation and a panic handler, and its entry point calls
//! `goldcrest_programs::main(board)`. The `console` feature supplies the first and the last.
#![no_std]

#[cfg(feature = "console")]
pub mod console;

/// A board whose clocks run at full speed and whose console works.
pub trait Board {
    /// How fast [`cycles`](Self::cycles) counts.
    const CLOCK_HZ: u32;

    /// A free-running count of cycles. It wraps.
    fn cycles(&self) -> u32;

    /// Lights the LED or puts it out, if there is one.
    fn set_led(&mut self, lit: bool);

    /// Ends the program. An emulator exits with a status that tells `success`.
    fn exit(self, success: bool) -> !;
}

/// An emulated board that can be as unforgiving as silicon.
pub trait Testbed: Board {
    /// Starts a timer interrupt, traps what unaligned accesses the core can, and returns two
    /// 8-aligned banks of memory. Any access just past the end of either one faults.
    ///
    /// # Panics
    /// If it is called twice.
    fn enter_test_mode(&mut self) -> [&'static mut [u8]; 2];

    /// How often the timer has interrupted.
    fn interrupts(&self) -> u32;
}
