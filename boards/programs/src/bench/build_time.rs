//! A model that was prepared when the firmware was built.

use goldcrest_board::Board;

use super::Meter;

#[cfg_attr(feature = "bench-row-by-row", goldcrest::model(env("GOLDCREST_MODEL"), row_by_row))]
#[cfg_attr(not(feature = "bench-row-by-row"), goldcrest::model(env("GOLDCREST_MODEL")))]
struct Net;

/// Takes the model's static instance and runs it.
pub fn measure(meter: &mut Meter<impl Board>) -> Option<()> {
    super::report_model(Net::MODEL_BYTES);
    let net = meter.region(Net::take)?;
    super::run_twice(meter, &mut net.into_interpreter())
}
