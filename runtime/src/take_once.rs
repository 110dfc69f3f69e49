//! A static arena that can be taken once.

use crate::Arena;
use core::cell::{Cell, UnsafeCell};
use critical_section::Mutex;

#[doc(hidden)]
pub struct TakeOnce<const N: usize> {
    arena: UnsafeCell<Arena<N>>,
    taken: Mutex<Cell<bool>>,
}

// SAFETY: the arena is reached only through `take`, which gives it to one caller.
unsafe impl<const N: usize> Sync for TakeOnce<N> {}

impl<const N: usize> TakeOnce<N> {
    /// All zeros, so that a `static` costs no flash.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self { arena: UnsafeCell::new(Arena::new()), taken: Mutex::new(Cell::new(false)) }
    }

    #[allow(clippy::mut_from_ref)]
    pub fn take(&'static self) -> Option<&'static mut Arena<N>> {
        let was_taken = critical_section::with(|section| self.taken.borrow(section).replace(true));
        // SAFETY: the flag is set in a critical section and never cleared, so this is the only
        // reference that is ever made.
        (!was_taken).then(|| unsafe { &mut *self.arena.get() })
    }
}
