//! Records over a pair of byte streams.

use core::fmt::{self, Write};

use bytemuck::{Contiguous, Zeroable};

use crate::wire::{Header, Reply, Request};

/// A worker's two streams. They panic on an error, for there is nowhere left to report it.
pub trait Streams {
    /// Fills `buffer` from the requests, or returns false at their end.
    fn read(&mut self, buffer: &mut [u8]) -> bool;
    /// Appends to the replies, without buffering: xtask must see how far a crashed worker came.
    fn write(&mut self, bytes: &[u8]);
}

pub(crate) struct Channel<'a> {
    streams: &'a mut dyn Streams,
    /// What is left of the current request's payload.
    unread: usize,
}

impl<'a> Channel<'a> {
    pub fn new(streams: &'a mut dyn Streams) -> Self {
        Self { streams, unread: 0 }
    }

    /// Moves to the next request, and returns it with the length of its payload.
    pub fn next(&mut self) -> Option<(Request, usize)> {
        while self.unread > 0 {
            let len = self.unread.min(1024);
            self.payload(&mut [0; 1024][..len]);
        }
        let mut header = Header::zeroed();
        self.streams.read(bytemuck::bytes_of_mut(&mut header)).then(|| {
            self.unread = header.len as usize;
            (Request::from_integer(header.kind).expect("a known request"), self.unread)
        })
    }

    pub fn payload(&mut self, buffer: &mut [u8]) {
        self.unread -= buffer.len();
        assert!(self.streams.read(buffer), "the requests end inside a record");
    }

    pub fn send(&mut self, reply: Reply, payload: &[u8]) {
        let header = Header { kind: reply.into_integer(), len: payload.len() as u32 };
        self.streams.write(bytemuck::bytes_of(&header));
        self.streams.write(payload);
    }

    /// Sends `message` as the text of the next record, and returns `verdict`.
    pub fn explain(&mut self, verdict: Reply, message: impl fmt::Display) -> Reply {
        write!(self, "{message}").expect("messages can be formatted");
        verdict
    }
}

impl Write for Channel<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.send(Reply::Text, text.as_bytes());
        Ok(())
    }
}
