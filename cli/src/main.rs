//! The `xsieve` binary.

use std::process::ExitCode;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // The tables that a big load outgrows would otherwise stay resident, and add a fifth to the peak. The unit is KiB.
    #[cfg(feature = "mimalloc")]
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, 4 << 10);
    xsieve_cli::run(std::env::args_os()).into()
}
