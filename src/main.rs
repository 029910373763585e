//! The `mixtime` program: flags in, text out.

mod cli;

use std::process::ExitCode;

use mixtime::Error;

fn main() -> ExitCode {
    match cli::run() {
        Ok(code) => code,
        // Whoever was reading has all that they wanted.
        Err(Error::Output { source, .. }) if source.kind() == std::io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(match error {
                Error::Input { .. } => 2,
                Error::Interrupted => cli::INTERRUPTED,
                _ => 1,
            })
        }
    }
}
