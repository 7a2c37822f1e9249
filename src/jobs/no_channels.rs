//! Stands in for `channels` on systems other than Unix.

use std::io;
use std::net::SocketAddr;

use super::Control;
use crate::driver::{Driver, Tally};
use crate::explorer::Graph;
use crate::link::{Address, Route, UdpLink};
use crate::model::Model;
use crate::runtime::{Hosting, Wiring};

fn refusal<T>() -> io::Result<T> {
    Err(io::Error::other("streams, and a socket for each session, need a Unix system"))
}

pub fn over_stream(_: &Address, _: Driver<'_>, _: &Control) -> io::Result<Tally> {
    refusal()
}

pub fn over_own_sockets(
    _: SocketAddr,
    _: Option<SocketAddr>,
    _: Driver<'_>,
    _: &Control,
) -> io::Result<Tally> {
    refusal()
}

pub fn host_on(_: &Graph, _: &Address) -> io::Result<(UdpLink, Hosting, Option<Address>)> {
    refusal()
}

pub fn over_ports(_: &[Route], _: Driver<'_>, _: &Control) -> io::Result<Tally> {
    refusal()
}

pub fn host_on_ports(_: &Model, _: &[Route]) -> io::Result<(UdpLink, Hosting, Wiring, Vec<Route>)> {
    refusal()
}

pub fn through_adapter(_: &[String], _: bool, _: Driver<'_>, _: &Control) -> io::Result<Tally> {
    refusal()
}
