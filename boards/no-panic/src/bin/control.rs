//! Must not link: its one operator indexes an input that may be empty.
#![no_std]
#![no_main]

use goldcrest::custom::{Call, CustomOperator, Setup, operator};
use goldcrest::{Fault, Problem};
use goldcrest_no_panic::{entry, keep, load_and_use};

struct FirstByte;

impl CustomOperator for FirstByte {
    const NAME: &str = "FirstByte";

    fn prepare(setup: &mut Setup<'_>) -> Result<(), Problem> {
        keep(setup.attributes().float("key"));
        setup.set_output_like(0, 0)
    }

    fn run(call: &mut Call<'_, '_>) -> Result<(), Fault> {
        keep((call.output(0)?, call.scratch::<i32>()?));
        keep(call.input(0)?.bytes()[0]);
        Ok(())
    }
}

entry!(load_and_use(const { &[operator::<FirstByte>()] }));
