//! The judge against its rules, one by one, and against a naive checker on random models.

mod agreement;
mod device;
mod fsm;
mod machines;
mod model;
mod naive;
mod ports;
mod random_model;
mod rules;
mod script;
mod session;
#[path = "../common/shared.rs"]
mod shared;
mod trace;
