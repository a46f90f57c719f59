//! The `xsieve` binary.

use std::process::ExitCode;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Before `main`, Rust's runtime replaces a closed standard stream with a working `/dev/null`, which cannot be told
/// from one that the user asked for. The loader calls this earlier still.
#[cfg(unix)]
#[used]
// SAFETY: the section holds pointers to C functions. This one only opens files, which needs nothing of the runtime.
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn reserve() {
        xsieve_cli::reserve_closed_streams();
    }
    reserve
};

fn main() -> ExitCode {
    // The tables that a big load outgrows would otherwise stay resident, and add a fifth to the peak. The unit is KiB.
    #[cfg(feature = "mimalloc")]
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, 4 << 10);
    xsieve_cli::run(std::env::args_os()).into()
}
