use mindc::cli;

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

/// glibc runs `.preinit_array` before LLVM's constructors, which need memory too.
#[used]
// SAFETY: both sections hold pointers to C functions.
#[cfg_attr(target_env = "gnu", unsafe(link_section = ".preinit_array"))]
#[cfg_attr(not(target_env = "gnu"), unsafe(link_section = ".init_array"))]
static PREPARE: extern "C" fn() = cli::prepare_process;

fn main() -> std::process::ExitCode {
    cli::main()
}
