//! Tests over the links that are made of channels, and plays a device on them.

use std::io;
use std::net::SocketAddr;

use super::Control;
use super::connect::{finish, refuse_keyless_crowd, refuse_virtual_time};
use crate::driver::{Driver, Linkage, Tally};
use crate::explorer::Graph;
use crate::link::channels::{ChannelLink, Dial, LineDial, ProcessDial, SocketDial, StdioDial, TcpDial};
use crate::link::{Address, Connection, SerialLine};
use crate::model::{Framing, Model, Op, Way};
use crate::runtime::{self, ChannelTester, Hosting};
use crate::time::Nanos;
use crate::wire;

pub fn over_stream(address: &Address, driver: Driver<'_>, control: &Control) -> io::Result<Tally> {
    let (graph, model) = (driver.graph(), &driver.graph().model);
    let framing = framing(model, address)?;
    let linkage = Linkage { is_own: model.key.is_none(), is_reliable: true, ..Linkage::default() };
    match address {
        Address::Tcp(connection) => {
            if connection.endpoint.has_own_port() {
                refuse_keyless_crowd(&driver)?;
            }
            let dial = TcpDial::new(connection, connection.listens == Some(true))?;
            if let Some(place) = dial.listening_on() {
                control.announce(format!(
                    "Waiting for the device to connect to {}",
                    Address::Tcp(connection.at(place))
                ));
            }
            test(dial, framing, linkage, driver, control)
        }
        Address::Exec(command) => {
            let linkage = Linkage { starts_slowly: true, makes_device: true, ..linkage };
            test(ProcessDial(command.clone()), framing, linkage, driver, control)
        }
        Address::Serial(line) => {
            refuse_keyless_crowd(&driver)?;
            // Such a device is taken to start when its line is opened.
            let speaks_first = graph.ops_from(graph.init).iter().any(|op| matches!(op, Op::Emit(_)));
            let linkage = Linkage { is_own: false, starts_slowly: speaks_first, ..linkage };
            test(LineDial::open(line, speaks_first)?, framing, linkage, driver, control)
        }
        _ => Err(io::Error::other("this link is for `deltick sim --listen`")),
    }
}

pub fn over_own_sockets(
    remote: SocketAddr,
    local: Option<SocketAddr>,
    driver: Driver<'_>,
    control: &Control,
) -> io::Result<Tally> {
    let model = &driver.graph().model;
    let dial = SocketDial::new(remote, local, model.transport.endpoint, model.goes(Way::Second))?;
    // Datagrams need no framing, so any will do.
    test(dial, Framing::Slip, Linkage { is_own: true, ..Linkage::default() }, driver, control)
}

fn test(
    dial: impl Dial,
    framing: Framing,
    linkage: Linkage,
    driver: Driver<'_>,
    control: &Control,
) -> io::Result<Tally> {
    refuse_virtual_time(&driver)?;
    let mut link = ChannelLink::new(dial, framing, driver.settings().startup)?;
    let mut tester = ChannelTester::new(driver, linkage);
    match runtime::run(&mut link, &mut tester, |tester| control.look_in(&mut tester.driver)) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Err(error),
        result => Ok(finish(tester.driver, result)),
    }
}

/// The simulator's end of a stream, and the address at which a tester finds it.
pub fn host_on(graph: &Graph, address: &Address) -> io::Result<(ChannelLink, Hosting, Option<Address>)> {
    let framing = framing(&graph.model, address)?;
    match address {
        Address::Tcp(connection) => {
            let dial = TcpDial::new(connection, connection.listens != Some(false))?;
            let (hosting, found_at) = match dial.listening_on() {
                Some(place) => (Hosting::Many, Address::Tcp(connection.at(place))),
                None => (Hosting::Again, address.clone()),
            };
            Ok((ChannelLink::new(dial, framing, Nanos::LONGEST)?, hosting, Some(found_at)))
        }
        Address::Serial(line) | Address::PseudoTerminal(line) => {
            let (dial, line) = match address {
                Address::Serial(_) => (LineDial::open(line, false)?, line.clone()),
                _ => LineDial::pseudo_terminal(line)?,
            };
            Ok((ChannelLink::new(dial, framing, Nanos::LONGEST)?, Hosting::Once, Some(Address::Serial(line))))
        }
        Address::Stdio => Ok((ChannelLink::new(StdioDial, framing, Nanos::LONGEST)?, Hosting::Once, None)),
        _ => Err(io::Error::other("to play a device for `--to exec:`, listen on `stdio`")),
    }
}

fn framing(model: &Model, address: &Address) -> io::Result<Framing> {
    if model.goes(Way::Second) {
        return Err(io::Error::other("the model has messages `via second`, and only UDP has a second port"));
    }
    let of_link = match address {
        Address::Tcp(Connection { framing, .. })
        | Address::Serial(SerialLine { framing, .. })
        | Address::PseudoTerminal(SerialLine { framing, .. }) => framing.clone(),
        _ => None,
    };
    let lines = || Framing::named("lines").filter(|_| wire::speaks_lines(model, Way::Main));
    of_link.or_else(|| model.transport.framing.clone()).or_else(lines).ok_or_else(|| {
        io::Error::other(format!(
            "nothing shows where a message ends on this stream; give the model a line such as \
             `framing length(size = 2);`, with one of {}",
            Framing::NAMES.join(", ")
        ))
    })
}
