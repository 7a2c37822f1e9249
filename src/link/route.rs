//! A link, and the port of the model that it is for.

use std::fmt;
use std::str::FromStr;

use super::{Address, Endpoint, Peer};
use crate::model::Port;

/// `LINK` or `PORT=LINK`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// `Upper`, `Lower[B]`, or `Lower` for all its indices.
    pub port: Option<String>,
    pub address: Address,
}

impl FromStr for Route {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((port, link)) = text.split_once('=').filter(|(port, _)| !port.contains([':', '?'])) else {
            return Ok(Self { port: None, address: text.parse()? });
        };
        // `Lower.B` needs no quotes in a shell.
        let port = port.replace(' ', "");
        let port = port.split_once('.').map_or(port.clone(), |(name, index)| format!("{name}[{index}]"));
        Ok(Self { port: Some(port), address: link.parse()? })
    }
}

impl Route {
    /// Whether it names this very port, and not only all indices of its declaration.
    pub fn names(&self, port: &Port) -> bool {
        self.port == Some(port.to_string())
    }

    /// Several as one text, which [`Self::split`] takes apart.
    pub fn join(routes: &[Self]) -> String {
        super::address::joined(&routes.iter().map(Self::to_string).collect::<Vec<_>>())
    }

    /// The values of `--to` that a run's link stands for.
    pub fn split(text: &str) -> Option<Vec<String>> {
        if text.parse::<Address>().is_ok() {
            return Some(vec![text.to_owned()]);
        }
        shlex::split(text)
            .filter(|words| !words.is_empty() && words.iter().all(|it| it.parse::<Self>().is_ok()))
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.port.iter().try_for_each(|port| write!(f, "{port}="))?;
        match &self.address {
            // A device tells its ports apart by the tester's own addresses.
            Address::Udp(Endpoint { bind: Some(bind), .. }) => write!(f, "{}?bind={bind}", self.address),
            address => address.fmt(f),
        }
    }
}

/// Channels that are opened and closed together, one for each link of a model with ports, have adjacent numbers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bundling {
    bits: u32,
}

impl Bundling {
    pub fn of(links: usize) -> Self {
        Self { bits: links.next_power_of_two().trailing_zeros() }
    }

    #[inline]
    pub fn peer(self, bundle: u32, link: usize) -> Peer {
        bundle << self.bits | link as Peer
    }

    /// A channel's bundle, and its link within that.
    #[inline]
    pub fn split(self, peer: Peer) -> (u32, usize) {
        (peer >> self.bits, (peer & !(Peer::MAX << self.bits)) as usize)
    }
}
