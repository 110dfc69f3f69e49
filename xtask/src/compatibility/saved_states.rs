//! States that release 0.1 saved restore into today's models, loaded or compiled.
//! `runtime/tests/states/README.md` describes the cases.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use goldcrest::{Interpreter, ops};
use goldcrest_arrays::Array;
use goldcrest_compiler::emit::{self, KernelIds};
use goldcrest_compiler::{AlignedBytes, Isa, Optimize, Options, compile};
use goldcrest_jobs::AnyModel;

use crate::conform::case::{Case, Expected, Files};
use crate::conform::compare::compare;

/// Each case, and the state that its runs start from.
fn cases() -> Vec<(Case, Vec<u8>)> {
    let files = Files::read(&crate::paths::root().join("runtime/tests/states")).unwrap();
    let read =
        |folder: &Path| (files.case(folder).unwrap(), files.0[&folder.join("state.v1")].clone());
    let cases: Vec<_> = files.folders().map(read).collect();
    assert_eq!(cases.len(), 34, "the archive must never lose a case");
    cases
}

/// Makes the case's runs, and fails at the first wrong output.
fn run(net: &mut Interpreter, case: &Case) -> Result<()> {
    let Expected::Outputs(outputs, tolerance) = &case.expected else { unreachable!() };
    let per_run = outputs.chunks(net.output_count());
    for (inputs, outputs) in case.job.sessions[0].runs.iter().zip(per_run) {
        for (index, bytes) in inputs.iter().enumerate() {
            net.input(index)?.bytes_mut().copy_from_slice(bytes);
        }
        net.run()?;
        for (index, (_, expected)) in outputs.iter().enumerate() {
            let found = Array { bytes: net.output(index)?.bytes().into(), ..expected.clone() };
            compare(&found, expected, *tolerance)?;
        }
    }
    Ok(())
}

fn check(net: &mut Interpreter, case: &Case, state: &[u8], way: &str) {
    let name = case.path.display();
    assert!(run(net, case).is_err(), "{name}, {way}: the state makes no difference");
    net.restore_state(state).unwrap_or_else(|error| panic!("{name}, {way}: {error}"));
    run(net, case).unwrap_or_else(|error| panic!("{name}, {way}: {error}"));
}

#[test]
fn a_loaded_model_carries_on() {
    let mut arena = AlignedBytes::zeroed(1 << 20);
    for (case, state) in cases() {
        let model = AlignedBytes::new(&case.job.model);
        check(
            &mut Interpreter::new(&model, &mut arena, ops::ALL).unwrap(),
            &case,
            &state,
            "loaded",
        );
    }
}

#[test]
fn a_compiled_model_carries_on() {
    for (case, saved) in cases() {
        for optimize in Optimize::ALL {
            let program = compile(&case.job.model, &Options { optimize, ..Options::default() });
            let program = program.unwrap();
            let image = emit::image(&program, KernelIds::ByRow).bytes;
            let [mut state, mut scratch] = [program.state_bytes, program.scratch_bytes()]
                .map(|len| AlignedBytes::zeroed(len as usize));
            // SAFETY: the image is for this core, and names its kernels by row.
            let net =
                unsafe { Interpreter::compiled::<AnyModel>(&image, &mut state, &mut scratch) };
            check(&mut net.unwrap(), &case, &saved, &format!("compiled for {optimize}"));
        }
    }
}

/// A restore skips a piece whose key the model lacks, so another key would lose the state silently.
#[test]
fn every_core_has_the_same_keys_and_sizes() {
    for (case, _) in cases() {
        let pieces = |isa| -> BTreeSet<_> {
            let program = compile(&case.job.model, &Options::new(isa)).unwrap();
            program.state.iter().map(|piece| (piece.key, piece.data.len)).collect()
        };
        let on_host = pieces(Isa::NATIVE);
        for isa in Isa::ALL {
            assert_eq!(pieces(isa), on_host, "{}, {isa:?}", case.path.display());
        }
    }
}
