//! Recognises the messages of a model with ports. Each port has messages of its own, as layouts or as lines.

use fastrand::Rng;

use super::{Decoded, Decoder, Key, mark};
use crate::model::{Message, PortId, Store, Value, Way};

pub struct Ports<'a> {
    /// One for each declaration that has messages.
    decoders: Vec<Decoder<'a>>,
    /// For each port that has messages, its decoder and its index.
    ports: Vec<Option<(usize, Option<Value>)>>,
}

impl<'a> Ports<'a> {
    pub fn new(messages: &'a [Message]) -> Option<Self> {
        let count = messages.iter().map(|it| it.ports().end).max().filter(|&count| count > 0)?;
        let mut it = Self { decoders: Vec::new(), ports: vec![None; count.into()] };
        for message in messages {
            if message.ports().next().is_some_and(|first| it.of(first).is_none()) {
                for (offset, port) in message.ports().enumerate() {
                    let index = message.port_indices.get(offset).copied();
                    it.ports[usize::from(port)] = Some((it.decoders.len(), index));
                }
                it.decoders.push(Decoder::on(message.way, messages));
            }
        }
        Some(it)
    }

    fn place(&self, port: PortId) -> Option<(&Decoder<'a>, Option<Value>)> {
        self.ports.get(usize::from(port))?.map(|(decoder, index)| (&self.decoders[decoder], index))
    }

    /// The decoder of the bytes that travel on a port.
    pub fn of(&self, port: PortId) -> Option<&Decoder<'a>> {
        self.place(port).map(|(decoder, _)| decoder)
    }

    /// The port gives the index. Bytes that hold one too must hold the same.
    pub fn decode(&self, port: PortId, bytes: &[u8], fields: &mut Store) -> Option<Decoded> {
        let (decoder, index) = self.place(port)?;
        let Some(index) = index else { return decoder.decode(bytes, fields) };
        fields.values[0] = index;
        decoder.decode(bytes, fields).filter(|_| fields.values[0] == index)
    }

    /// Appends bytes that fit no message of a port that has some.
    pub fn write_malformed(&self, key: Key, rng: &mut Rng, out: &mut Vec<u8>) -> bool {
        let (start, first) = (out.len(), rng.usize(..self.ports.len()));
        (first..self.ports.len()).chain(0..first).any(|port| {
            mark(Way::Port(port as PortId), out);
            let is_written = self.of(port as PortId).is_some_and(|it| super::malformed(it, key, rng, out));
            out.truncate(if is_written { out.len() } else { start });
            is_written
        })
    }
}
