//! Any bytes restore as a state or give an error, a model runs from any state that it accepts, and
//! an interrupted run resumes.
#![no_main]

mod model;
mod restore;
mod resume;

use std::cell::RefCell;

use goldcrest_robustness::Choices;
use model::Model;

thread_local! {
    static MODELS: RefCell<Vec<Model>> = RefCell::new(Model::all());
}

libfuzzer_sys::fuzz_target!(init: MODELS.with(|_| ()), |bytes: &[u8]| {
    let rng = &mut Choices::from_bytes(bytes);
    MODELS.with_borrow_mut(|models| {
        let model = rng.choice(models).expect("some models have state");
        // A run takes as long as many restores.
        match goldcrest_fuzz::is_one_in(32, bytes) {
            true => resume::interrupt_runs(rng, model),
            false => restore::restore_edited(rng, model, goldcrest_fuzz::is_one_in(8, bytes)),
        }
    });
});
