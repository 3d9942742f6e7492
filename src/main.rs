fn main() -> std::process::ExitCode {
    mindc::cli::main()
}
