//! Tests over the links that are made of channels, and plays a device on them.

mod ports;

use std::io;
use std::net::SocketAddr;

pub use self::ports::{host_on_ports, over_ports};
use super::Control;
use super::connect::{finish, refuse_keyless_crowd, refuse_virtual_time};
use crate::driver::{Driver, Linkage, Tally};
use crate::explorer::Graph;
use crate::link::channels::{ChannelLink, Dial, LineDial, ProcessDial, SocketDial, StdioDial, TcpDial};
use crate::link::{Address, Connection, SerialLine};
use crate::model::{Framing, Model, Op, Way};
use crate::runtime::{self, ChannelTester, Hosting, TorxTester};
use crate::time::Nanos;
use crate::wire;

pub fn over_stream(address: &Address, driver: Driver<'_>, control: &Control) -> io::Result<Tally> {
    let (graph, model) = (driver.graph(), &driver.graph().model);
    let framing = framing(model, address, Way::Main)?;
    let linkage = Linkage { is_own: model.key.is_none(), is_reliable: true, ..Linkage::default() };
    match address {
        Address::Tcp(connection) => {
            if connection.endpoint.has_own_port() {
                refuse_keyless_crowd(&driver)?;
            }
            let announce = |place| control.announce(format!("Waiting for the device to connect to {place}"));
            let dial = tcp_dial(connection, announce)?;
            test(dial, framing, linkage, driver, control)
        }
        Address::Exec(command) => {
            let linkage = Linkage { starts_slowly: true, makes_device: true, ..linkage };
            test(ProcessDial::new(command), framing, linkage, driver, control)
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
    let link = ChannelLink::new(Box::new(dial), framing, driver.settings().startup)?;
    run_tester(link, ChannelTester::new(driver, linkage), control)
}

fn run_tester(mut link: ChannelLink, mut tester: ChannelTester<'_>, control: &Control) -> io::Result<Tally> {
    refuse_virtual_time(&tester.driver)?;
    let result = runtime::run(&mut link, &mut tester, |tester| control.look_in(&mut tester.driver));
    conclude(tester.driver, result)
}

fn conclude(driver: Driver<'_>, result: io::Result<()>) -> io::Result<Tally> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Err(error),
        result => Ok(finish(driver, result)),
    }
}

pub fn through_adapter(
    command: &[String],
    is_marked: bool,
    driver: Driver<'_>,
    control: &Control,
) -> io::Result<Tally> {
    refuse_virtual_time(&driver)?;
    refuse_keyless_crowd(&driver)?;
    let model = &driver.graph().model;
    if !wire::speaks_lines(model, Way::Main) || model.goes(Way::Second) || model.goes(Way::Close) {
        return Err(io::Error::other(
            "an adapter takes labels, so the model can have no layouts, no `close` and no `via`",
        ));
    }
    let (mut dial, timeout) = (ProcessDial::new(command), driver.graph().quiescence);
    let millis = (timeout.0 as u64).div_ceil(Nanos::millis(1).0 as u64);
    dial.environment = vec![("TORXTIMEOUT", millis.to_string()), ("TORXTIMEUNIT", "milliseconds".to_owned())];
    let lines = Framing::Lines { end: b"\n".to_vec() };
    let mut link = ChannelLink::new(Box::new(dial), lines, driver.settings().startup)?;
    let mut tester = TorxTester::new(driver, is_marked);
    let result = runtime::run(&mut link, &mut tester, |tester| control.look_in(&mut tester.driver));
    conclude(tester.driver, result)
}

/// The tester's end of a connection. If that listens, `listening` is told where.
fn tcp_dial(connection: &Connection, listening: impl FnOnce(Address)) -> io::Result<TcpDial> {
    let dial = TcpDial::new(connection, connection.listens == Some(true))?;
    if let Some(place) = dial.listening_on() {
        listening(Address::Tcp(connection.at(place)));
    }
    Ok(dial)
}

/// The simulator's end of a stream, and the address at which a tester finds it.
pub fn host_on(graph: &Graph, address: &Address) -> io::Result<(ChannelLink, Hosting, Option<Address>)> {
    let framing = framing(&graph.model, address, Way::Main)?;
    let (dial, hosting, found_at) = host_dial(address)?;
    Ok((ChannelLink::new(dial, framing, Nanos::LONGEST)?, hosting, found_at))
}

fn host_dial(address: &Address) -> io::Result<(Box<dyn Dial>, Hosting, Option<Address>)> {
    match address {
        Address::Tcp(connection) => {
            let dial = TcpDial::new(connection, connection.listens != Some(false))?;
            let (hosting, found_at) = match dial.listening_on() {
                Some(place) => (Hosting::Many, Address::Tcp(connection.at(place))),
                None => (Hosting::Again, address.clone()),
            };
            Ok((Box::new(dial), hosting, Some(found_at)))
        }
        Address::Serial(line) | Address::PseudoTerminal(line) => {
            let (dial, line) = match address {
                Address::Serial(_) => (LineDial::open(line, false)?, line.clone()),
                _ => LineDial::pseudo_terminal(line)?,
            };
            Ok((Box::new(dial), Hosting::Once, Some(Address::Serial(line))))
        }
        Address::Stdio => Ok((Box::new(StdioDial), Hosting::Once, None)),
        Address::Exec(_) => Err(io::Error::other("to play a device for `--to exec:`, listen on `stdio`")),
        _ => Err(io::Error::other("the simulator cannot serve this link here")),
    }
}

/// `way` is that of the messages on the link.
fn framing(model: &Model, address: &Address, way: Way) -> io::Result<Framing> {
    if model.goes(Way::Second) {
        return Err(io::Error::other("the model has messages `via second`, and only UDP has a second port"));
    }
    let of_link = match address {
        Address::Tcp(Connection { framing, .. })
        | Address::Serial(SerialLine { framing, .. })
        | Address::PseudoTerminal(SerialLine { framing, .. }) => framing.clone(),
        _ => None,
    };
    let lines = || Framing::named("lines").filter(|_| wire::speaks_lines(model, way));
    // Among ports, the model's framing is for those that have layouts, if there are any.
    let is_for_others = |it: &Framing| {
        !matches!(it, Framing::Lines { .. }) && lines().is_some() && !wire::speaks_lines(model, Way::Main)
    };
    of_link
        .or_else(|| model.transport.framing.clone().filter(|it| !is_for_others(it)))
        .or_else(lines)
        .ok_or_else(|| {
            io::Error::other(format!(
                "nothing shows where a message ends on this stream; give the model a line such as \
             `framing length(size = 2);`, with one of {}",
                Framing::NAMES.join(", ")
            ))
        })
}
