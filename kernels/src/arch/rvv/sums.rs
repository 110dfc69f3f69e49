//! Biases.

pub use crate::arch::portable::sums::{add_totals, biased_products};

/// Implements [`crate::arch::sums::start`].
#[inline(always)]
pub fn start(biases: &[i32], sums: &mut [i32]) {
    if biases.len() < sums.len() {
        return clear(sums);
    }
    // SAFETY: the loop stops at the end of the sums, and there are as many biases.
    unsafe {
        rvv!(
            "2: vsetvli {done}, {left}, e32, m4, ta, ma
                sub {left}, {left}, {done}
                slli {done}, {done}, 2
                vle32.v v0, ({biases})
                add {biases}, {biases}, {done}
                vse32.v v0, ({sums})
                add {sums}, {sums}, {done}
                bnez {left}, 2b";
            left = inout(reg) sums.len() => _,
            biases = inout(reg) biases.as_ptr() => _,
            sums = inout(reg) sums.as_mut_ptr() => _,
            done = out(reg) _,
        );
    }
}

#[inline(always)]
fn clear(sums: &mut [i32]) {
    // SAFETY: the loop stops at the end of the sums.
    unsafe {
        rvv!(
            "2: vsetvli {done}, {left}, e32, m4, ta, ma
                vmv.v.i v0, 0
                sub {left}, {left}, {done}
                slli {done}, {done}, 2
                vse32.v v0, ({sums})
                add {sums}, {sums}, {done}
                bnez {left}, 2b";
            left = inout(reg) sums.len() => _,
            sums = inout(reg) sums.as_mut_ptr() => _,
            done = out(reg) _,
        );
    }
}
