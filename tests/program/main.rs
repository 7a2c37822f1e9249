//! The `deltick` program on real sockets. No assertion depends on the machine being quick.

#![cfg(unix)]

mod campaign;
mod cards;
mod coap;
mod endpoints;
mod errors;
mod foreign;
mod gateway;
mod import;
mod jobs;
mod manual;
mod ports;
mod processes;
mod report;
mod rig;
mod serial;
#[cfg(target_os = "linux")]
mod step;
mod suites;
mod tcp;
mod tftp;
mod threads;
mod tls;
mod torx;
mod traces;
mod tutorial;
mod udp;
mod verify;
