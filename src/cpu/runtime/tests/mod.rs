//! Tests of linking, and of the runtime's functions as the native back end compiles them.

#[cfg(target_arch = "x86_64")]
mod limits;
mod linking;
#[cfg(target_arch = "x86_64")]
mod memory;
#[cfg(target_arch = "x86_64")]
mod numbers;
#[cfg(target_arch = "x86_64")]
mod probe;
#[cfg(target_arch = "x86_64")]
mod threads;
