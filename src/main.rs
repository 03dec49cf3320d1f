//! The `creel` program.

#[global_allocator]
static ALLOCATOR: creel::Allocator = creel::Allocator;

fn main() -> std::process::ExitCode {
    creel::main()
}
