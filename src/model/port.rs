//! Ports: the points at which a device is controlled and observed, each on a link of its own.

use super::{Message, Store, Value, Way};

/// The most ports of a model, with each index of a port counted as one.
pub const MOST_PORTS: usize = 64;

/// A place among the model's ports.
pub type PortId = u8;

/// `port Upper;`, or one index of `port Lower[Peer];`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// As declared.
    pub name: String,
    /// As the model would write it.
    pub index: Option<String>,
    /// The first index of the same declaration. Its messages have this as their way.
    pub first: PortId,
}

impl std::fmt::Display for Port {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.index.iter().try_for_each(|index| write!(f, "[{index}]"))
    }
}

impl Message {
    /// The way that it takes with these fields.
    #[inline]
    pub fn way_of(&self, fields: &Store) -> Way {
        if self.port_indices.is_empty() { self.way } else { self.way_at(fields.values[0]) }
    }

    /// The way that it takes if its first field is `index`.
    pub fn way_at(&self, index: Value) -> Way {
        match (self.way, self.port_indices.iter().position(|&it| it == index)) {
            (Way::Port(first), Some(offset)) => Way::Port(first + offset as PortId),
            (way, _) => way,
        }
    }

    /// Every port that it can take.
    pub fn ports(&self) -> std::ops::Range<PortId> {
        let Way::Port(first) = self.way else { return 0..0 };
        first..first + self.port_indices.len().max(1) as PortId
    }
}
