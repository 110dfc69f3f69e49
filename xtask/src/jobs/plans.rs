//! Running jobs as build-time plans.

use std::panic::catch_unwind;

use anyhow::Result;
use goldcrest::__private::Isa;
use goldcrest::ops;
use goldcrest_jobs::wire::Request;
use goldcrest_plan::host::{self, KernelIds};
use goldcrest_plan::prepare::Settings;

use super::{Job, Outcome, Worker};

impl Worker {
    /// As [`Worker::run`], but we prepare each model at build time, and the worker gets only its plan.
    pub fn run_plans(&self, jobs: &[&Job], isa: Isa, row_by_row: bool) -> Result<Vec<Outcome>> {
        let settings = Settings { isa, build_time: true, row_by_row, ..Settings::DEFAULT };
        let plans: Vec<_> = jobs.iter().map(|job| plan(job, &settings)).collect();
        let sound: Vec<_> = plans.iter().flatten().collect();
        let mut outcomes = self.run_as(&sound, Request::Plan)?.into_iter();
        Ok(plans.into_iter().filter_map(|plan| plan.err().or_else(|| outcomes.next())).collect())
    }
}

fn plan(job: &Job, settings: &Settings) -> Result<Job, Outcome> {
    let prepare = || {
        let prepared = host::prepare(&job.model, ops::ALL, settings);
        let prepared = prepared.map_err(|problems| Outcome::Refused(problems[0].to_string()))?;
        Ok(prepared.flash(KernelIds::ByRow).image.to_vec())
    };
    let model = catch_unwind(std::panic::AssertUnwindSafe(prepare))
        .unwrap_or_else(|_| Err(Outcome::Failed("prepare panicked".into())))?;
    Ok(Job { model, sessions: job.sessions.clone() })
}
