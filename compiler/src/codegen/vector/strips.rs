//! Chooses the heights of strips, and makes a candidate of each.

use std::rc::Rc;

use super::jobs::Jobs;
use super::{Code, Meter, Source};
use crate::codegen::{Assembly, Candidate, Kernel, Request};

/// There is a candidate for each of these limits on the pixels of a strip. Larger strips are
/// faster, and need more RAM.
const STRIP_PIXELS: [u32; 5] = [1, 16, 40, 128, 320];

/// What a core's driver is, and what it costs.
pub struct Driver {
    /// The function that runs the jobs with a body.
    pub function: fn(&Body) -> Assembly,
    pub code_bytes: u32,
    pub cycles_per_part: u64,
    pub cycles_per_strip: u64,
    /// What staging adds to a strip, besides its fills and copies.
    pub cycles_per_staging: u64,
    /// To fill so many bytes.
    pub fill_cycles: fn(u32) -> u64,
    /// To copy so many bytes for this body.
    pub copy_cycles: fn(&Body, u32) -> u64,
}

/// The bytes for [`Kernel::weights`].
pub struct Constants {
    pub len: u32,
    /// The channels that a body computes together. A job's channels start at a multiple of this.
    pub group_channels: u32,
    /// The bytes from one group's constants to the next.
    pub group_bytes: u32,
    pub write: AppendBytes,
}

type AppendBytes = Box<dyn Fn(&mut Vec<u8>)>;

impl Constants {
    /// `write_group` gets the first channel of each group, and appends `group_bytes` at most.
    pub fn by_group(
        channels: u32,
        (group_channels, group_bytes): (u32, u32),
        write_group: impl Fn(&mut Vec<u8>, u32) + 'static,
    ) -> Self {
        let groups = channels.div_ceil(group_channels);
        let write = Box::new(move |bytes: &mut Vec<u8>| {
            for group in 0..groups {
                write_group(bytes, group * group_channels);
                let end = ((group + 1) * group_bytes) as usize;
                assert!(bytes.len() <= end, "a group's constants are longer than its body expects");
                bytes.resize(end, 0);
            }
        });
        Self { len: groups * group_bytes, group_channels, group_bytes, write }
    }
}

/// The routine that computes one strip. Each core's driver says how it is called.
pub struct Body {
    pub name: &'static str,
    pub source: Source,
    pub code: Assembly,
    pub code_bytes: u32,
    pub constants: Constants,
    /// For so many rows and channels.
    pub cycles: Box<dyn Fn(u32, u32) -> u64>,
    /// The bytes at the start of the scratch that it uses for a strip of so many rows.
    pub scratch_bytes: Box<dyn Fn(u32) -> u32>,
    /// How far it may read past the end of staged rows.
    pub overrun: u32,
    /// Every strip but the last has a multiple of so many rows.
    pub row_multiple: u32,
    pub most_rows: u32,
    /// The most channels of a job.
    pub most_channels: u32,
    /// Whether it has read all of a pixel's window before it writes that pixel or a later one.
    pub reads_windows_first: bool,
    /// Whether it reads the window after a strip that has an odd number of rows.
    pub reads_row_pairs: bool,
    /// Whether staging adds 128 to every byte.
    pub stages_unsigned: bool,
}

impl Body {
    /// A body with no scratch and no limits.
    pub fn new<M: Meter>(
        name: &'static str,
        source: Source,
        code: Code<M>,
        constants: Constants,
        cycles: impl Fn(u32, u32) -> u64 + 'static,
    ) -> Self {
        Self {
            name,
            source,
            code: code.asm,
            code_bytes: code.bytes,
            constants,
            cycles: Box::new(cycles),
            scratch_bytes: Box::new(|_| 0),
            overrun: 0,
            row_multiple: 1,
            most_rows: u32::MAX,
            most_channels: u32::MAX,
            reads_windows_first: false,
            reads_row_pairs: false,
            stages_unsigned: false,
        }
    }
}

/// The candidates for each body. All bands of a layer get theirs in the same order.
pub fn candidates<'a>(
    request: &Request<'a>,
    driver: &'static Driver,
    bodies: Vec<Body>,
) -> Vec<Candidate<'a>> {
    let (limit, mut all) = (request.max_part_cycles.unwrap_or(u64::MAX), Vec::new());
    for body in bodies.into_iter().map(Rc::new) {
        for pixels in STRIP_PIXELS {
            let jobs = Jobs::new(&body, driver, best_height(&body, driver, pixels, limit), limit);
            all.push((body.clone(), jobs));
        }
    }
    // If none keeps the limit, those that come nearest to it remain.
    let shortest = all.iter().map(|(_, jobs)| jobs.longest_part_cycles).min().unwrap_or(0);
    let allowed = if shortest <= limit { limit } else { shortest + shortest / 4 };
    all.retain(|(_, jobs)| jobs.longest_part_cycles <= allowed);

    let candidate = |(body, jobs): (Rc<Body>, Jobs)| Candidate {
        name: body.name,
        cycles: jobs.cycles,
        constant_bytes: body.constants.len + jobs.params.len() as u32,
        code_bytes: driver.code_bytes + body.code_bytes,
        scratch_bytes: jobs.scratch_bytes,
        lead: Some(jobs.lead),
        generate: Box::new(move || {
            let mut weights = Vec::new();
            (body.constants.write)(&mut weights);
            let (code, params) = ((driver.function)(&body), jobs.params.clone());
            Kernel { code, weights, params, parts: jobs.parts, longest_part: None }
        }),
    };
    all.into_iter().map(candidate).collect()
}

/// The height with the fewest cycles, for strips of about `pixels` at most.
fn best_height(body: &Body, driver: &Driver, pixels: u32, part_cycles: u64) -> u32 {
    let image = &body.source.image;
    let (rows, step) = (image.rows.output, body.row_multiple);
    let most = (pixels / image.columns.output).max(step).min(body.most_rows);
    let strip = |height: u32| match height {
        0 => 0,
        _ => Jobs::strip_cycles(body, driver, height, part_cycles),
    };
    let heights = (step..=most.min(rows.next_multiple_of(step))).step_by(step as usize);
    let fits = |&height: &u32| {
        height == step || (body.cycles)(height, body.constants.group_channels) <= part_cycles
    };
    let cycles = |height: &u32| u64::from(rows / height) * strip(*height) + strip(rows % height);
    heights.take_while(fits).min_by_key(cycles).expect("the least height is always taken")
}
