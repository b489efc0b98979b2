//! What elman's tests, benchmarks and test firmware share. It is `no_std`, so that the emulated
//! cores are held to the same references as the host.

#![cfg_attr(not(feature = "encode"), no_std)]

#[cfg(feature = "alloc")]
extern crate alloc;

#[cfg(feature = "encode")]
pub mod encode;
#[cfg(feature = "flash")]
pub mod flash;
#[cfg(feature = "alloc")]
pub mod random;
pub mod reference;
#[cfg(feature = "run")]
pub mod runner;
#[cfg(feature = "run")]
pub mod sweep;
