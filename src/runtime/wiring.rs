//! Which link each port of a model takes.

use crate::link::{Bundling, Peer};
use crate::model::{PortId, Way};
use crate::wire;

/// The default is that of a model without ports.
#[derive(Clone, Debug, Default)]
pub struct Wiring {
    pub bundling: Bundling,
    link_of_port: Vec<usize>,
    /// For each link, the port whose messages this end receives on it.
    heard_as: Vec<PortId>,
}

impl Wiring {
    pub fn new(link_of_port: Vec<usize>, heard_as: Vec<PortId>) -> Self {
        Self { bundling: Bundling::of(heard_as.len()), link_of_port, heard_as }
    }

    pub(super) fn links(&self) -> usize {
        self.heard_as.len().max(1)
    }

    /// The link on which a message leaves.
    #[inline]
    pub(super) fn link_of(&self, way: Way) -> usize {
        if let Way::Port(port) = way {
            self.link_of_port.get(usize::from(port)).map_or(0, |it| *it)
        } else {
            0
        }
    }

    /// The bundle that bytes came on, and the bytes with their port. `room` holds those if there is one.
    #[inline]
    pub(super) fn received<'b>(&self, peer: Peer, bytes: &'b [u8], room: &'b mut Vec<u8>) -> (u32, &'b [u8]) {
        let (bundle, link) = self.bundling.split(peer);
        (bundle, self.heard_as.get(link).map_or(bytes, |&port| wire::marked(Way::Port(port), bytes, room)))
    }
}
