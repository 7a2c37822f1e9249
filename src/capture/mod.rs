//! Packet captures: read as the events of a run, and written from a trace.

mod device;
mod packets;
mod stream;
mod talk;
mod write;

pub use device::Device;
pub use packets::{Facts, is_capture};
pub use talk::{Capture, MOST_SESSIONS};
pub use write::write_pcapng;

use crate::model::{Framing, Model, Store};
use crate::wire::{self, Decoded, Decoder, Key};

fn framing_of(model: &Model) -> Option<Framing> {
    model
        .transport
        .framing
        .clone()
        .or_else(|| Framing::named("lines").filter(|_| wire::speaks_lines(model, crate::model::Way::Main)))
}

/// Tells what fits the model.
struct Shapes<'m> {
    /// For outputs, and for inputs.
    decoders: [Decoder<'m>; 2],
    fields: [Store; 2],
    /// The lengths of the messages that have only one.
    lengths: [Vec<usize>; 2],
}

impl<'m> Shapes<'m> {
    fn new(model: &'m Model) -> Self {
        let decoders = [Decoder::new(&model.outputs), Decoder::new(&model.inputs)];
        let lengths = [&model.outputs, &model.inputs].map(|messages| {
            let fixed = messages.iter().map(|it| it.lengths()).filter(|it| it.size() == 1 && it.min > 0);
            fixed.map(|it| it.min as usize).collect()
        });
        Self { fields: decoders.each_ref().map(Decoder::blank_fields), decoders, lengths }
    }

    #[inline]
    fn decode(&mut self, bytes: &[u8], is_input: bool) -> Option<Decoded> {
        let side = usize::from(is_input);
        self.decoders[side].decode(bytes, &mut self.fields[side])
    }

    fn key(&mut self, bytes: &[u8], is_input: bool) -> Option<Key> {
        let side = usize::from(is_input);
        self.decoders[side].key_using(bytes, &mut self.fields[side])
    }

    /// The length of each message in a datagram. A capture on the sender's own host shows as one the datagrams that
    /// it leaves to its kernel to cut apart. A device is only taken to do that over loopback.
    fn segment_size(&mut self, payload: &[u8], is_input: bool, is_loopback: bool) -> Option<usize> {
        if self.decode(payload, is_input).is_some() {
            return Some(payload.len());
        }
        let lengths = self.lengths[usize::from(is_input)].clone();
        let mut lengths = lengths.into_iter().filter(|&it| (is_input || is_loopback) && it < payload.len());
        lengths.find(|&length| payload.chunks(length).all(|it| self.decode(it, is_input).is_some()))
    }
}
