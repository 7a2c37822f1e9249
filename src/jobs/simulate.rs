//! Playing a model as a device.

use std::io;
use std::ops::ControlFlow;

use super::{Control, Error, channels, reject};
use crate::explorer::Graph;
use crate::link::{Address, Endpoint, Faults, FaultyLink, Link, Route, SerialLink, Tuning, UdpLink};
use crate::model::Way;
use crate::runtime::{self, ChannelHost, GatewayHost, Hosting, Party};
use crate::sim::{Behaviour, Device, Player};
use crate::time::Nanos;
use crate::wire;

#[derive(Clone, Copy, Debug, Default)]
pub struct Simulation {
    pub behaviour: Behaviour,
    pub faults: Faults,
    /// How much too fast a gateway's clock runs, in parts per million.
    pub drift_ppm: i32,
    /// By default it serves until it is interrupted.
    pub duration: Option<Nanos>,
}

impl Simulation {
    /// Tells `listening` its address, with the port that it was given. Returns how many frames a gateway dropped as foreign.
    pub fn serve(
        &self,
        graph: &Graph,
        address: &Address,
        listening: impl FnOnce(Address),
        control: &Control,
    ) -> Result<u64, Error> {
        reject(graph, wire::missing_layouts(&graph.model))?;
        let failed = |cause| Error::Link { link: address.to_string(), cause };
        let player = Player::new(graph, self.behaviour);
        let (player, foreign) = match address {
            Address::Udp(endpoint) => {
                let mut host = ChannelHost::new(player, Hosting::Datagrams, false);
                let link = listen(endpoint, |it| listening(Address::Udp(it)));
                link.and_then(|link| self.run(link, &mut host, control)).map_err(failed)?;
                (host.device, 0)
            }
            Address::Gateway(endpoint) => {
                let link = listen(endpoint, |it| listening(Address::Gateway(it)));
                link.and_then(|link| self.as_gateway(link, player, control)).map_err(failed)?
            }
            Address::SerialGateway(line) => {
                let link = SerialLink::open(line).inspect(|_| listening(address.clone()));
                link.and_then(|link| self.as_gateway(link, player, control)).map_err(failed)?
            }
            stream => (self.on_stream(graph, stream, player, listening, control).map_err(failed)?, 0),
        };
        reject(graph, player.fault().map(|fault| fault.diagnostic()).into_iter().collect())?;
        Ok(foreign)
    }

    /// Serves on one link, or on one for each port of the model. Tells `listening` the routes that lead there.
    pub fn serve_on(
        &self,
        graph: &Graph,
        routes: &[Route],
        mut listening: impl FnMut(Route),
        control: &Control,
    ) -> Result<u64, Error> {
        if let [Route { port: None, address }] = routes
            && (graph.model.ports.is_empty() || address.is_gateway())
        {
            return self.serve(graph, address, |address| listening(Route { port: None, address }), control);
        }
        reject(graph, wire::missing_layouts(&graph.model))?;
        let failed = |cause: io::Error| Error::Usage(cause.to_string());
        if self.faults != Faults::default() {
            return Err(Error::Usage(
                "the links of ports do not lose, repeat, swap or delay messages".to_owned(),
            ));
        }
        let (mut link, hosting, wiring, found_at) =
            channels::host_on_ports(&graph.model, routes).map_err(failed)?;
        found_at.into_iter().for_each(listening);
        let mut host = ChannelHost::wired(Player::new(graph, self.behaviour), hosting, false, wiring);
        runtime::run(&mut link, &mut host, self.stopper(control)).map_err(failed)?;
        reject(graph, host.device.fault().map(|fault| fault.diagnostic()).into_iter().collect())?;
        host.failure.map_or(Ok(0), |reason| Err(Error::Usage(reason)))
    }

    fn on_stream<D: Device>(
        &self,
        graph: &Graph,
        address: &Address,
        device: D,
        listening: impl FnOnce(Address),
        control: &Control,
    ) -> io::Result<D> {
        if self.faults != Faults::default() {
            return Err(io::Error::other("a stream does not lose, repeat, swap or delay single messages"));
        }
        let (mut link, hosting, found_at) = channels::host_on(graph, address)?;
        if let Some(address) = found_at {
            listening(address);
        }
        let hears_close = graph.model.inputs.iter().any(|it| it.way == Way::Close);
        let mut host = ChannelHost::new(device, hosting, hears_close);
        runtime::run(&mut link, &mut host, self.stopper(control))?;
        host.failure.map_or(Ok(host.device), |reason| Err(io::Error::other(reason)))
    }

    fn as_gateway<D: Device>(&self, link: impl Link, device: D, control: &Control) -> io::Result<(D, u64)> {
        let mut host = GatewayHost::new(device, self.drift_ppm);
        self.run(link, &mut host, control)?;
        let foreign = host.counters().foreign;
        Ok((host.device, foreign))
    }

    /// Breaks off when the time is up or the job is interrupted.
    fn stopper<P>(&self, control: &Control) -> impl FnMut(&mut P) -> ControlFlow<()> {
        let started = std::time::Instant::now();
        move |_| {
            let is_over = self.duration.is_some_and(|duration| started.elapsed() >= duration.to_std());
            if is_over || control.is_interrupted() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }
    }

    fn run<P: Party>(&self, mut link: impl Link, host: &mut P, control: &Control) -> io::Result<()> {
        let look_in = self.stopper(control);
        if self.faults == Faults::default() {
            return runtime::run(&mut link, host, look_in);
        }
        runtime::run(&mut FaultyLink::new(link, self.faults, self.behaviour.seed), host, look_in)
    }
}

fn listen(endpoint: &Endpoint, listening: impl FnOnce(Endpoint)) -> io::Result<UdpLink> {
    let local =
        endpoint.resolve()?.into_iter().next().ok_or(io::Error::other("the name stands for no address"))?;
    let link = UdpLink::listen(local, Tuning::Best)?;
    listening(Endpoint { place: link.local_address()?.to_string(), bind: None });
    Ok(link)
}
