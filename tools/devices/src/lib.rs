//! Hand-written devices for the case studies. They share no code with the tester, so no mistake sits on both sides.

pub mod conference;
pub mod pgm;
