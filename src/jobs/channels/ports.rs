//! Tests a model with ports over a link for each, and plays one on them.

use std::io;
use std::net::SocketAddr;

use super::{framing, host_dial, run_tester, tcp_dial};
use crate::driver::{Driver, Linkage, Tally};
use crate::jobs::Control;
use crate::jobs::connect::refuse_keyless_crowd;
use crate::link::channels::{ChannelLink, Dial, LineDial, ProcessDial, ServingDial, SocketDial, Strand};
use crate::link::{Address, Endpoint, Route};
use crate::model::{EndpointRules, Framing, Message, Model, Port, PortId, Way, did_you_mean};
use crate::runtime::{ChannelTester, Hosting, Wiring};
use crate::time::Nanos;

/// How long a process that has opened its sockets may still take to begin its work.
const AFTER_SOCKETS: Nanos = Nanos::millis(500);

/// A link, and its ports: one, or two of which one only has inputs and the other only outputs.
struct Line<'r> {
    address: &'r Address,
    ports: Vec<PortId>,
}

fn carries(messages: &[Message], port: PortId) -> bool {
    messages.iter().any(|message| message.ports().contains(&port))
}

fn address_of<'r>(port: &Port, routes: &'r [Route]) -> Option<&'r Address> {
    let whole = || routes.iter().find(|it| it.port.as_ref().is_none_or(|name| *name == port.name));
    routes.iter().find(|it| it.names(port)).or_else(whole).map(|it| &it.address)
}

fn check_names(model: &Model, routes: &[Route], option: &str) -> Result<(), String> {
    let names: Vec<String> = model.ports.iter().map(Port::to_string).collect();
    let all = format!("give `{option} PORT=LINK` once for each of {}", names.join(", "));
    for (place, route) in routes.iter().enumerate() {
        match &route.port {
            _ if names.is_empty() => {
                return Err(format!("the model has no ports, so it takes one `{option} LINK`"));
            }
            None if names.len() == 1 && routes.len() == 1 => {}
            None => return Err(format!("the model has ports; {all}")),
            Some(name) if routes[..place].iter().any(|it| it.port == route.port) => {
                return Err(format!("`{name}` is given two links"));
            }
            Some(name) if model.ports.iter().any(|it| it.name == *name || route.names(it)) => {}
            Some(name) => {
                let help = did_you_mean(name, names.iter().map(String::as_str)).unwrap_or(all);
                return Err(format!("the model has no port `{name}`; {help}"));
            }
        }
    }
    match model.ports.iter().find(|port| address_of(port, routes).is_none()) {
        Some(port) => Err(format!("`{port}` has no link; {all}")),
        None => Ok(()),
    }
}

fn lines<'r>(model: &Model, routes: &'r [Route], option: &str) -> io::Result<Vec<Line<'r>>> {
    check_names(model, routes, option).map_err(io::Error::other)?;
    let directions = |port| [&model.inputs, &model.outputs].map(|messages| carries(messages, port));
    let mut lines: Vec<Line<'r>> = Vec::new();
    for (port, address) in (0..).zip(model.ports.iter().filter_map(|port| address_of(port, routes))) {
        let is_free_port = address.endpoint().is_some_and(|it| it.place.ends_with(":0"));
        let is_other_half = |line: &&mut Line<'_>| {
            let [takes, gives] = directions(port);
            !is_free_port
                && line.address == address
                && matches!(line.ports[..], [other] if takes != gives && directions(other) == [gives, takes])
        };
        match lines.iter_mut().find(is_other_half) {
            Some(line) => line.ports.push(port),
            None => lines.push(Line { address, ports: vec![port] }),
        }
    }
    Ok(lines)
}

/// `heard` are the messages that this end receives.
fn wiring(lines: &[Line<'_>], heard: &[Message]) -> Wiring {
    let count = lines.iter().map(|line| line.ports.len()).sum::<usize>() as PortId;
    let links = (0..count).filter_map(|port| lines.iter().position(|line| line.ports.contains(&port)));
    let heard_as =
        |line: &Line<'_>| *line.ports.iter().find(|&&it| carries(heard, it)).unwrap_or(&line.ports[0]);
    Wiring::new(links.collect(), lines.iter().map(heard_as).collect())
}

impl Line<'_> {
    /// An error names the port.
    fn strand(&self, model: &Model, dial: impl FnOnce() -> io::Result<Box<dyn Dial>>) -> io::Result<Strand> {
        let port = &model.ports[usize::from(self.ports[0])];
        let framing = match self.address {
            // Datagrams need no framing, so any will do.
            Address::Udp(_) => Ok(Framing::Slip),
            stream => framing(model, stream, Way::Port(port.first)),
        };
        let strand =
            framing.and_then(|framing| Ok(Strand { name: port.to_string(), dial: dial()?, framing }));
        strand.map_err(|error| io::Error::new(error.kind(), format!("{port}: {error}")))
    }
}

/// The device's address and the tester's own.
fn udp_ends(endpoint: &Endpoint) -> io::Result<(SocketAddr, Option<SocketAddr>)> {
    let mut places = endpoint.resolve()?;
    places.sort_by_key(SocketAddr::is_ipv6);
    let ends = places.into_iter().map(|device| Ok((device, endpoint.local_for(device)?)));
    ends.reduce(Result::or).unwrap_or_else(|| Err(io::Error::other("the name stands for no address")))
}

pub fn over_ports(routes: &[Route], driver: Driver<'_>, control: &Control) -> io::Result<Tally> {
    let model = &driver.graph().model;
    let lines = lines(model, routes, "--to")?;
    let has = |wanted: fn(&Address) -> bool| lines.iter().any(|line| wanted(line.address));
    if has(|address| !address.takes_several_testers()) {
        refuse_keyless_crowd(&driver)?;
    }
    let mut waits = Vec::new();
    let mut dial = |address: &Address| -> io::Result<Box<dyn Dial>> {
        Ok(match address {
            Address::Udp(endpoint) => {
                let (remote, local) = udp_ends(endpoint)?;
                let rules = EndpointRules { is_single_use: false, ..model.transport.endpoint };
                Box::new(SocketDial::new(remote, local, rules, false)?)
            }
            Address::Tcp(connection) => {
                Box::new(tcp_dial(connection, |place| waits.push(place.to_string()))?)
            }
            Address::Exec(command) => Box::new(ProcessDial::new(command)),
            Address::Serial(line) => Box::new(LineDial::open(line, false)?),
            _ => return Err(io::Error::other("a port's link is UDP, TCP, TLS, a serial line or `exec:`")),
        })
    };
    let strands =
        lines.iter().map(|line| line.strand(model, || dial(line.address))).collect::<Result<_, _>>()?;
    if !waits.is_empty() {
        control.announce(format!("Waiting for the device to connect to {}", waits.join(" and ")));
    }
    let (has_process, startup) = (has(|it| matches!(it, Address::Exec(_))), driver.settings().startup);
    let linkage = Linkage {
        // A serial line leads to the same device however often it is opened.
        is_own: model.key.is_none() && (has_process || !has(|it| matches!(it, Address::Serial(_)))),
        is_reliable: !has(|it| matches!(it, Address::Udp(_))),
        starts_slowly: has_process,
        makes_device: has_process,
        ..Linkage::default()
    };
    let grace = if has(|it| it.endpoint().is_some()) { startup.min(AFTER_SOCKETS) } else { startup };
    let tester = ChannelTester::new(driver, linkage).on_ports(wiring(&lines, &model.outputs), grace);
    run_tester(ChannelLink::bundled(strands, startup)?, tester, control)
}

/// The simulator's end of the links, and the routes by which a tester finds it.
pub fn host_on_ports(
    model: &Model,
    routes: &[Route],
) -> io::Result<(ChannelLink, Hosting, Wiring, Vec<Route>)> {
    let lines = lines(model, routes, "--listen")?;
    let (mut strands, mut hosting, mut found) = (Vec::new(), Hosting::Many, Some(Vec::new()));
    for line in &lines {
        let dial = || {
            let (dial, own_hosting, found_at) = match line.address {
                Address::Udp(endpoint) => serve_udp(endpoint, &lines)?,
                stream => host_dial(stream)?,
            };
            hosting = hosting.max(own_hosting);
            // A simulator on its standard output must print nothing there.
            found = found.take().zip(found_at).map(|(mut found, address)| {
                let name = |&port: &PortId| Some(model.ports[usize::from(port)].to_string());
                found.extend(
                    line.ports.iter().map(|port| Route { port: name(port), address: address.clone() }),
                );
                found
            });
            Ok(dial)
        };
        strands.push(line.strand(model, dial)?);
    }
    let link = ChannelLink::bundled(strands, Nanos::LONGEST)?;
    Ok((link, hosting, wiring(&lines, &model.inputs), found.unwrap_or_default()))
}

fn serve_udp(endpoint: &Endpoint, all: &[Line<'_>]) -> io::Result<(Box<dyn Dial>, Hosting, Option<Address>)> {
    let (local, tester) = udp_ends(endpoint)?;
    let sharers =
        all.iter().filter(|it| matches!(it.address, Address::Udp(other) if other.place == endpoint.place));
    let dial = ServingDial::new(local, tester, local.port() != 0 && sharers.count() > 1)?;
    let found = Endpoint { place: dial.local_address()?.to_string(), bind: Some(dial.tester.to_string()) };
    Ok((Box::new(dial), Hosting::Again, Some(Address::Udp(found))))
}
