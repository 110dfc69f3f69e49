//! Our end of the streams that `goldcrest_jobs::wire` describes.

use std::mem::take;

use bytemuck::Contiguous;
use goldcrest_jobs::wire::{Header, Reply, Request};

use super::{Job, Outcome};
use crate::tensor::Tensor;

/// `opening` says what each job's model is.
pub fn encode(jobs: &[&Job], opening: Request) -> Vec<u8> {
    let mut stream = Vec::new();
    let mut push = |request: Request, payload: &[u8]| {
        push_record(&mut stream, request.into_integer(), payload);
    };
    for job in jobs {
        push(opening, &job.model);
        for session in &job.sessions {
            if let Some(key) = &session.signature {
                push(Request::Signature, key.as_bytes());
            }
            for inputs in &session.runs {
                inputs.iter().for_each(|input| push(Request::Input, input));
                push(Request::Run, &[]);
            }
        }
        push(Request::End, &[]);
    }
    stream
}

fn push_record(stream: &mut Vec<u8>, kind: u32, payload: &[u8]) {
    stream.extend_from_slice(bytemuck::bytes_of(&Header { kind, len: payload.len() as u32 }));
    stream.extend_from_slice(payload);
}

/// The outcomes of the jobs that were finished. A crash can cut the stream anywhere.
pub fn decode(mut stream: &[u8]) -> Vec<Outcome> {
    let (mut outcomes, mut outputs) = (Vec::new(), Vec::new());
    let (mut text, mut shape) = (String::new(), Vec::new());
    while let Some((reply, payload)) = next_record(&mut stream) {
        let outcome = match reply {
            Reply::Text => {
                text += &String::from_utf8_lossy(payload);
                continue;
            }
            Reply::Shape => {
                shape = bytemuck::pod_collect_to_vec(payload);
                continue;
            }
            Reply::Output => {
                let (dtype, shape) = (take(&mut text), take(&mut shape));
                outputs.push(Tensor { dtype, shape, bytes: payload.into() });
                continue;
            }
            Reply::Refused => Outcome::Refused(take(&mut text)),
            Reply::Failed => Outcome::Failed(take(&mut text)),
            Reply::Done => Outcome::Outputs(take(&mut outputs)),
        };
        outputs.clear();
        outcomes.push(outcome);
    }
    outcomes
}

fn next_record<'a>(stream: &mut &'a [u8]) -> Option<(Reply, &'a [u8])> {
    let header: Header = bytemuck::pod_read_unaligned(stream.split_off(..size_of::<Header>())?);
    Some((Reply::from_integer(header.kind)?, stream.split_off(..header.len as usize)?))
}

#[test]
fn a_job_that_a_crash_cuts_short_has_no_outcome() {
    let replies =
        [(Reply::Text, "no"), (Reply::Refused, ""), (Reply::Output, "1"), (Reply::Done, "")];
    let mut stream = Vec::new();
    for (reply, payload) in replies {
        push_record(&mut stream, reply.into_integer(), payload.as_bytes());
    }
    assert_eq!(decode(&stream).len(), 2);
    for cut in 1..=17 {
        assert_eq!(decode(&stream[..stream.len() - cut]), [Outcome::Refused("no".into())]);
    }
}
