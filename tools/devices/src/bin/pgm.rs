//! The PGM sender or receiver on a UDP socket.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Parser, Subcommand};
use devices::pgm::{Flaw, Reading, Receiver, Sender};

/// A party of Pragmatic General Multicast, as `specs/pgm` describes it.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    role: Role,
    #[arg(long, global = true, value_name = "ADDR", default_value = "127.0.0.1:7500")]
    listen: SocketAddr,
}

#[derive(Subcommand)]
enum Role {
    /// The device for specs/pgm/model.tick
    Sender {
        /// How it reads the window rule
        #[arg(long, value_enum, default_value = "count-first")]
        reading: Reading,
    },
    /// The device for specs/pgm/receiver.tick
    Receiver {
        /// Break the protocol in this way
        #[arg(long, value_enum)]
        flaw: Option<Flaw>,
    },
}

fn main() -> ExitCode {
    let Arguments { role, listen } = Arguments::parse();
    let Err(error) = UdpSocket::bind(listen).and_then(|socket| {
        println!("udp://{}", socket.local_addr()?);
        match role {
            Role::Sender { reading } => send(&socket, Sender::new(reading)),
            Role::Receiver { flaw } => receive(&socket, Receiver::new(flaw, fastrand::u64(..))),
        }
    });
    eprintln!("pgm: {listen}: {error}");
    ExitCode::from(2)
}

fn send(socket: &UdpSocket, mut sender: Sender) -> io::Result<std::convert::Infallible> {
    let mut buffer = [0; 64];
    loop {
        let (length, from) = socket.recv_from(&mut buffer)?;
        if let Some(answer) = sender.answer(&buffer[..length]) {
            socket.send_to(&answer, from)?;
        }
    }
}

fn receive(socket: &UdpSocket, mut receiver: Receiver<SocketAddr>) -> io::Result<std::convert::Infallible> {
    const SHORTEST_WAIT: Duration = Duration::from_micros(1);
    let (mut buffer, started) = ([0; 64], Instant::now());
    // A tester that has left is no reason to stop.
    let mut send = |bytes: &[u8], to| drop(socket.send_to(bytes, to));
    loop {
        socket.set_read_timeout(
            receiver.next_alarm().map(|at| at.saturating_sub(started.elapsed()).max(SHORTEST_WAIT)),
        )?;
        let received = socket.recv_from(&mut buffer);
        receiver.wake(started.elapsed(), &mut send);
        match received {
            Ok((length, from)) => receiver.receive(&buffer[..length], from, started.elapsed(), &mut send),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                ) => {}
            Err(error) => return Err(error),
        }
    }
}
