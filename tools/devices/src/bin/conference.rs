//! The conference entity, with its user on the standard streams and its peers on a UDP socket.

use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::net::{SocketAddr, UdpSocket};
use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex};

use clap::Parser;
use devices::conference::{Entity, Mutant, Output, PARTNERS};

/// An entity of the Conference Protocol. It reads `Join(1)`, `Say(1)` and `Leave`, and ends with its input.
#[derive(Parser)]
struct Arguments {
    /// The entity's own address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7000")]
    listen: SocketAddr,
    /// The addresses of the potential partners B and C
    #[arg(long, value_name = "ADDR", num_args = 2, default_values = ["127.0.0.1:7001", "127.0.0.1:7002"])]
    partners: Vec<SocketAddr>,
    /// Break the protocol in this way
    #[arg(long, value_name = "NAME", value_parser = mutant)]
    mutant: Option<Mutant>,
    /// Print the mutants and leave
    #[arg(long)]
    list_mutants: bool,
    /// Run this deltick command instead, with the `--to` options that start such an entity on free ports
    #[arg(last = true)]
    command: Vec<OsString>,
}

fn mutant(name: &str) -> Result<Mutant, &'static str> {
    Mutant::named(name).ok_or("no such mutant; --list-mutants names them all")
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let result = match arguments.command.split_first() {
        _ if arguments.list_mutants => list_mutants().map(|()| 0),
        Some((program, rest)) => have_tested(Command::new(program).args(rest), arguments.mutant),
        None => serve(arguments).map(|()| 0),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        eprintln!("conference: {error}");
        2
    }))
}

fn list_mutants() -> io::Result<()> {
    Mutant::ALL.iter().try_for_each(|it| writeln!(io::stdout(), "{:24} {}", it.name(), it.description()))
}

fn have_tested(tester: &mut Command, mutant: Option<Mutant>) -> io::Result<u8> {
    let sockets = [(); 3].map(|()| UdpSocket::bind("127.0.0.1:0"));
    let [own, b, c] = sockets.each_ref().map(|it| it.as_ref().map_err(io::Error::kind)?.local_addr());
    let (own, b, c) = (own?, b?, c?);
    drop(sockets);
    let program = std::env::current_exe()?.display().to_string().replace('\'', r"'\''");
    let mutant = mutant.map_or(String::new(), |it| format!(" --mutant {}", it.name()));
    let links = [
        format!("Upper=exec:'{program}' --listen {own} --partners {b} {c}{mutant}"),
        format!("Lower[B]=udp://{own}?bind={b}"),
        format!("Lower[C]=udp://{own}?bind={c}"),
        format!("Lower[Stranger]=udp://{own}"),
    ];
    let status = tester.args(links.iter().flat_map(|link| ["--to", link])).status()?;
    Ok(status.code().and_then(|code| code.try_into().ok()).unwrap_or(2))
}

struct Station {
    entity: Entity,
    socket: UdpSocket,
    /// The potential partners, then the strangers that have been heard.
    peers: Vec<SocketAddr>,
}

impl Station {
    fn receive(&mut self, from: SocketAddr, bytes: &[u8]) -> io::Result<()> {
        const MOST_PEERS: usize = 1024;
        let peer = self.peers.iter().position(|&it| it == from).unwrap_or_else(|| {
            self.peers.truncate(MOST_PEERS.max(PARTNERS.len()));
            self.peers.push(from);
            self.peers.len() - 1
        });
        let outputs = self.entity.datagram(peer, bytes);
        self.send(outputs)
    }

    fn send(&self, outputs: Vec<Output>) -> io::Result<()> {
        outputs.into_iter().try_for_each(|output| match output {
            Output::Line(line) => writeln!(io::stdout(), "{line}"),
            Output::Pdu(peer, bytes) => self.socket.send_to(&bytes, self.peers[peer]).map(drop),
        })
    }
}

/// A thread for each port, so that nothing but the lock orders the two.
fn serve(Arguments { listen, partners: peers, mutant, .. }: Arguments) -> io::Result<()> {
    let socket = UdpSocket::bind(listen)
        .map_err(|error| io::Error::other(format!("cannot listen on {listen}: {error}")))?;
    let station = Station { entity: Entity::new(mutant), socket: socket.try_clone()?, peers };
    let upper = Arc::new(Mutex::new(station));
    let lower = upper.clone();
    std::thread::spawn(move || {
        let mut buffer = [0; 64];
        let Err(error) = (|| -> io::Result<std::convert::Infallible> {
            loop {
                let (length, from) = socket.recv_from(&mut buffer)?;
                lower.lock().expect("no thread panics").receive(from, &buffer[..length])?;
            }
        })();
        eprintln!("conference: {error}");
        std::process::exit(2);
    });
    io::stdin().lock().lines().try_for_each(|line| {
        let (line, mut station) = (line?, upper.lock().expect("no thread panics"));
        let outputs = station.entity.line(&line);
        station.send(outputs)
    })
}
