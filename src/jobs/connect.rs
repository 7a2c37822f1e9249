//! Joins a driver to its device, whichever way leads there.

use std::cell::Cell;
use std::fmt;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::ControlFlow;

use deltick_adapter::Options;

use super::{Control, Error, channels};
use crate::driver::{Driver, Ending, Tally};
use crate::link::{Address, Endpoint, Link, Route, SerialLink, Tuning, UdpLink};
use crate::runtime::{self, DirectTester, GatewayHost, GatewayTester, MemoryLink};
use crate::sim::{Behaviour, Device, Player};

/// What is tested.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Link(Address),
    /// A link for each port of the model.
    Ports(Vec<Route>),
    /// The model itself, played behind a gateway in this process.
    Simulator,
}

impl Target {
    /// What the values of `--to` name.
    pub fn of(routes: &[Route]) -> Self {
        match routes {
            [] => Self::Simulator,
            [Route { port: None, address }] => Self::Link(address.clone()),
            _ => Self::Ports(routes.to_vec()),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Link(address) => address.fmt(f),
            Self::Ports(routes) => f.write_str(&Route::join(routes)),
            Self::Simulator => f.write_str(crate::trace::SIMULATOR),
        }
    }
}

/// `new_driver` may be asked more than once, since a host's name can stand for several addresses.
pub fn test<'g>(
    target: &Target,
    new_driver: impl Fn() -> Driver<'g>,
    control: &Control,
) -> Result<Tally, Error> {
    let first = new_driver();
    let (has_ports, first) = (!first.graph().model.ports.is_empty(), Cell::new(Some(first)));
    let new_driver = || first.take().unwrap_or_else(&new_driver);
    let tally = match target {
        Target::Simulator => with_simulator(new_driver(), control),
        Target::Ports(routes) => channels::over_ports(routes, new_driver(), control),
        Target::Link(address) if has_ports && !address.is_gateway() => {
            channels::over_ports(&[Route { port: None, address: address.clone() }], new_driver(), control)
        }
        Target::Link(Address::Torx { command, is_marked }) => {
            channels::through_adapter(command, *is_marked, new_driver(), control)
        }
        Target::Link(Address::Udp(endpoint)) => at_each_address(endpoint, |remote, local| {
            let driver = new_driver();
            if endpoint.has_own_port() {
                refuse_keyless_crowd(&driver)?;
            }
            match driver.graph().model.key {
                Some(_) => directly(&mut UdpLink::connect(remote, local, Tuning::Best)?, driver, control),
                None => channels::over_own_sockets(remote, local, driver, control),
            }
        }),
        Target::Link(Address::Gateway(endpoint)) => at_each_address(endpoint, |remote, local| {
            let options = if remote.ip().is_loopback() { Options::loopback() } else { Options::default() };
            through_gateway(
                &mut UdpLink::connect(remote, local, Tuning::Best)?,
                options,
                new_driver(),
                control,
            )
        }),
        Target::Link(Address::SerialGateway(line)) => SerialLink::open(line).and_then(|mut link| {
            through_gateway(&mut link, Options::serial(line.baud), new_driver(), control)
        }),
        Target::Link(stream) => channels::over_stream(stream, new_driver(), control),
    };
    tally.map_err(|cause| match target {
        Target::Ports(_) => Error::Usage(cause.to_string()),
        _ => Error::Link { link: target.to_string(), cause },
    })
}

pub fn refuse_keyless_crowd(driver: &Driver<'_>) -> io::Result<()> {
    if driver.graph().model.key.is_none() && driver.settings().sessions > 1 {
        return Err(io::Error::other("several sessions on one link need a `key` in the model"));
    }
    Ok(())
}

pub fn refuse_virtual_time(driver: &Driver<'_>) -> io::Result<()> {
    if driver.settings().virtual_time {
        return Err(io::Error::other(
            "virtual time needs a simulator's gateway, such as `deltick sim` offers",
        ));
    }
    Ok(())
}

pub fn directly(link: &mut impl Link, driver: Driver<'_>, control: &Control) -> io::Result<Tally> {
    refuse_virtual_time(&driver)?;
    refuse_keyless_crowd(&driver)?;
    let mut tester = DirectTester::new(driver);
    let result = runtime::run(link, &mut tester, |tester| control.look_in(&mut tester.driver));
    Ok(finish(tester.driver, result))
}

pub fn through_gateway(
    link: &mut impl Link,
    options: Options,
    driver: Driver<'_>,
    control: &Control,
) -> io::Result<Tally> {
    refuse_keyless_crowd(&driver)?;
    let options = Options { virtual_time: driver.settings().virtual_time, ..options };
    let mut tester = GatewayTester::new(driver, options, link.now());
    let result = runtime::run(link, &mut tester, |tester| control.look_in(&mut tester.driver));
    tester.driver.tally.repeated_frames = tester.counters().repaired;
    tester.unfit.map_or_else(|| Ok(finish(tester.driver, result)), |reason| Err(io::Error::other(reason)))
}

/// What was found before a link broke still counts.
pub fn finish(mut driver: Driver<'_>, result: io::Result<()>) -> Tally {
    if let Err(error) = result {
        driver.unreached(error.to_string());
    }
    driver.into_tally()
}

/// A name such as `localhost` can stand for several addresses, of which the device may have only one.
fn at_each_address(
    endpoint: &Endpoint,
    mut test: impl FnMut(SocketAddr, Option<SocketAddr>) -> io::Result<Tally>,
) -> io::Result<Tally> {
    let mut result = Err(io::Error::other("the name stands for no address"));
    for remote in endpoint.resolve()? {
        let attempt = endpoint.local_for(remote).and_then(|local| test(remote, local));
        let is_final = attempt
            .as_ref()
            .is_ok_and(|it| it.outputs > 0 || !matches!(it.ending, Some(Ending::Unreached(_))));
        if attempt.is_ok() || result.is_err() {
            result = attempt;
        }
        if is_final {
            break;
        }
    }
    result
}

/// In real time the simulator has a thread and a socket of its own. Virtual time is quicker with neither.
fn with_simulator(driver: Driver<'_>, control: &Control) -> io::Result<Tally> {
    let behaviour = Behaviour { seed: driver.settings().seed, ..Behaviour::default() };
    let graph = driver.graph();
    let mut host = GatewayHost::new(Player::new(graph.as_written.as_deref().unwrap_or(graph), behaviour), 0);
    let mut tally = if driver.settings().virtual_time {
        let mut link = MemoryLink::new(host);
        let tally = through_gateway(&mut link, Options::loopback(), driver, control);
        host = link.far;
        tally?
    } else {
        let mut far = UdpLink::listen((Ipv4Addr::LOCALHOST, 0).into(), Tuning::Best)?;
        let mut near = UdpLink::connect(far.local_address()?, None, Tuning::Best)?;
        let serving = Control::default();
        std::thread::scope(|scope| {
            let _stops_the_simulator = serving.interrupt_on_drop();
            scope.spawn(|| {
                let result = runtime::run(&mut far, &mut host, |_| match serving.is_interrupted() {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                });
                if host.device.fault().is_some() {
                    control.interrupt();
                }
                result
            });
            through_gateway(&mut near, Options::loopback(), driver, control)
        })?
    };
    if let Some(fault) = host.device.fault() {
        tally.ending = Some(Ending::ModelFault(fault.clone()));
    }
    Ok(tally)
}
