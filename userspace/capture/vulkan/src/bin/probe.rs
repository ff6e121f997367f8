//! Tries whether RADV can present to a headless swapchain, and prints the reason if it cannot.
//!
//! The recorder runs this in a program's environment. The program's own process cannot find out in
//! time, since RADV decides how it traces before any swapchain can exist.

use std::process::ExitCode;

fn main() -> ExitCode {
    match gpmu_vulkan::try_to_present() {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            println!("{cause}");
            ExitCode::FAILURE
        }
    }
}
