//! Links the tracer so that it is never unloaded. Its thread and its hooks outlive any `dlclose`.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
