//! The `mixtime` program: flags in, text out.

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod cli;

use std::process::ExitCode;

use mixtime::Error;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    silence_mesa();
    match cli::run() {
        Ok(code) => code,
        // Whoever was reading has all that they wanted.
        Err(Error::Output { source, .. }) if source.kind() == std::io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            cli::tell("error", &error);
            ExitCode::from(match error {
                Error::Input { .. } | Error::Unsupported(_) => 2,
                Error::Interrupted => cli::interrupted_status(),
                _ => 1,
            })
        }
    }
}

/// Mesa's Vulkan drivers look for a Wayland display, and print an error if XDG_RUNTIME_DIR names no
/// folder to look in. Changing a running process's environment is unsafe, so the program starts
/// itself again with one that holds no display.
#[cfg(target_os = "linux")]
fn silence_mesa() {
    use std::os::unix::process::CommandExt;
    use std::{env, path::Path, process::Command};

    const VARIABLE: &str = "XDG_RUNTIME_DIR";
    if env::var_os(VARIABLE).is_some_and(|folder| Path::new(&folder).is_absolute()) {
        return;
    }
    let mut arguments = env::args_os();
    if let (Ok(program), Some(name)) = (env::current_exe(), arguments.next()) {
        // This returns only if it fails, which costs no more than Mesa's message.
        let _ =
            Command::new(program).arg0(name).args(arguments).env(VARIABLE, "/nonexistent").exec();
    }
}
