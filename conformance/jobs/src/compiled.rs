//! Lets one firmware run any compiled model. A user's firmware has only its own model's code.

use goldcrest::__private::{CompiledModel, GeneratedCode, GeneratedStep, Kernel, StepForm};
use goldcrest::Interpreter;
use goldcrest_plan::operator::KernelId;
use goldcrest_plan::ops::compiled::ALL_AND_CELL;

/// For an image whose steps name their kernels by row, with any machine code after its constants.
pub struct AnyModel;

impl AnyModel {
    /// Runs such an image. `None` if the memory is too small or misaligned. It is not generic, so the
    /// run loop is compiled in this crate, which the fuzzer instruments.
    ///
    /// # Safety
    /// The compiler must have made the image for this core, with its kernels named by row.
    #[inline(never)]
    pub unsafe fn interpreter<'a>(
        image: &'a [u8],
        state: &'a mut [u8],
        scratch: &'a mut [u8],
    ) -> Option<Interpreter<'a>> {
        // SAFETY: this function has the same contract.
        unsafe { Interpreter::compiled::<Self>(image, state, scratch) }
    }
}

// SAFETY: it has every library kernel, and takes the generated code from the image itself.
unsafe impl CompiledModel for AnyModel {
    const FORMS: StepForm = StepForm::ALL;

    fn kernel(index: u16) -> Option<&'static Kernel> {
        KernelId(index).find(ALL_AND_CELL)
    }

    fn generated_name(_: u16) -> &'static str {
        "generated"
    }

    fn code(plan: &[u8], step: &GeneratedStep) -> Option<GeneratedCode> {
        let code = plan.get(step.code_offset as usize..).filter(|code| !code.is_empty())?;
        // The low bit of a function's address keeps an Arm core in Thumb state.
        let address = code.as_ptr().wrapping_add(cfg!(target_arch = "arm").into());
        // SAFETY: the code is position-independent and was assembled for this core. The emulated
        // boards can execute the memory that it is in.
        Some(unsafe { core::mem::transmute::<*const u8, GeneratedCode>(address) })
    }
}
