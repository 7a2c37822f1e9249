//! The hand-written conference entity as a device in memory, with all its ports on one link.

use deltick::model::Way;
use deltick::sim::{Device, Peer};
use deltick::time::Time;
use deltick::wire;
use devices::conference::{Entity, Mutant, Output};

/// The model's ports are `Upper`, then `Lower` for each peer.
const UPPER: u8 = 0;

pub struct Conference {
    mutant: Option<Mutant>,
    entity: Entity,
}

impl Conference {
    pub fn new(mutant: Option<Mutant>) -> Self {
        Self { mutant, entity: Entity::new(mutant) }
    }
}

impl Device for Conference {
    fn start(&mut self, _: Time) {
        self.entity = Entity::new(self.mutant);
    }

    fn input(&mut self, bytes: &[u8], from: Peer, _: Time, emit: &mut impl FnMut(&[u8], Peer)) {
        let outputs = match wire::unmark(bytes) {
            (Way::Port(UPPER), line) => self.entity.line(&String::from_utf8_lossy(line)),
            (Way::Port(port), pdu) => self.entity.datagram(usize::from(port) - 1, pdu),
            _ => panic!("an input on no port"),
        };
        for output in outputs {
            let (port, bytes) = match &output {
                Output::Line(line) => (UPPER, line.as_bytes()),
                Output::Pdu(peer, pdu) => (*peer as u8 + 1, &pdu[..]),
            };
            let mut marked = Vec::new();
            wire::mark(Way::Port(port), &mut marked);
            emit(&[&marked, bytes].concat(), from);
        }
    }

    fn next_due(&self) -> Time {
        Time::NEVER
    }

    fn act(&mut self, _: Time, _: &mut impl FnMut(&[u8], Peer)) {}
}
