//! Makes one bad access on purpose, to show that the board would catch a kernel that did the same.

use core::arch::asm;

use goldcrest_board::Testbed;

/// Runs the given assembly, which accesses `$address`.
macro_rules! access {
    ($address:expr, $($line:literal),+ $(; $($clobber:tt),+)?) => {
        // SAFETY: it only loads, into registers that are declared, from inside a bank or from
        // its guard region. At worst it faults, which is what the test wants.
        unsafe { asm!($($line),+, at = inout(reg) $address => _, $($(out($clobber) _),+)?) }
    };
}

/// The arguments are the kind of access, and its distance before the end of a bank. The program
/// exits with success if the access does not fault and the timer interrupts.
pub fn main(mut board: impl Testbed) -> ! {
    let [buffer, bank] = board.enter_test_mode();
    let mut arguments = crate::arguments::read(buffer);
    let kind = arguments.next().expect("an access");
    let back: usize = arguments.next().and_then(|word| word.parse().ok()).expect("a distance");
    let address = bank.as_ptr_range().end.wrapping_sub(back);
    match kind {
        #[cfg(target_arch = "arm")]
        "word" => access!(address, "ldr {at}, [{at}]"),
        #[cfg(target_arch = "arm")]
        "multiple" => access!(address, "mov r2, {at}", "ldm r2!, {{r0, r1}}"; "r0", "r1", "r2"),
        // `ldrd r0, r1, [r2]` and `vldrw.u32 q0, [r2]`, encoded so that every core assembles them.
        #[cfg(target_arch = "arm")]
        "pair" => access!(address, "mov r2, {at}", ".inst.w 0xE9D20100"; "r0", "r1", "r2"),
        #[cfg(all(target_arch = "arm", target_abi = "eabihf"))]
        "vector" => access!(address, "mov r2, {at}", ".inst.w 0xED921F00"; "r2", "d0", "d1"),
        #[cfg(target_arch = "riscv32")]
        "word" => access!(address, "lw {at}, 0({at})"),
        #[cfg(target_arch = "riscv32")]
        "vector" => access!(
            address,
            ".option push",
            ".option arch, +zve32x",
            "vsetivli zero, 4, e32, m1, ta, ma",
            "vle32.v v8, ({at})",
            ".option pop";
            "v8"
        ),
        _ => panic!("this core has no such access"),
    }
    while board.interrupts() < 3 {}
    board.exit(true)
}
