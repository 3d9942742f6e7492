//! Builds the `mind` dialect, when the feature `llvm` or `plugin` is on.

#[cfg(any(feature = "llvm", feature = "plugin"))]
#[path = "dialects/ods.rs"]
mod ods;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(any(feature = "llvm", feature = "plugin"))]
    if let Err(message) = dialect::build() {
        println!("cargo::error={message}, or build with --no-default-features");
    }
}

#[cfg(any(feature = "llvm", feature = "plugin"))]
mod dialect {
    use std::path::PathBuf;
    use std::process::Command;

    const PREFIX_VARIABLES: [&str; 3] = ["MLIR_SYS_220_PREFIX", "TABLEGEN_220_PREFIX", "LLVM_SYS_221_PREFIX"];

    /// Files under LLVM's prefix, with the Debian packages that hold them.
    const NEEDED: [(&str, &str); 3] = [
        ("include/llvm/IR/Module.h", "llvm-22-dev"),
        ("include/mlir/IR/OpBase.td", "libmlir-22-dev"),
        ("bin/mlir-tblgen", "mlir-22-tools"),
    ];

    pub fn build() -> Result<(), String> {
        println!("cargo::rerun-if-changed=dialects");
        println!("cargo::rerun-if-changed=cmake");
        PREFIX_VARIABLES.iter().for_each(|name| println!("cargo::rerun-if-env-changed={name}"));

        let prefix = find_llvm().ok_or("LLVM 22 was not found: install llvm-22-dev or set MLIR_SYS_220_PREFIX")?;
        if let Some((file, package)) = NEEDED.iter().find(|(file, _)| !prefix.join(file).exists()) {
            return Err(format!("{} is missing: install {package}", prefix.join(file).display()));
        }
        println!("cargo::rustc-env=MIND_LLVM_PREFIX={}", prefix.display());
        // Clippy links nothing, so it need not wait for C++.
        if cfg!(clippy) {
            return Ok(());
        }
        let cmake = std::env::var_os("CMAKE").unwrap_or_else(|| "cmake".into());
        output(cmake, "--version").ok_or("CMake was not found: install cmake")?;

        let mut config = cmake::Config::new("dialects");
        if output("ninja", "--version").is_some() {
            config.generator("Ninja");
        }
        config.define("MIND_LINKER", if cfg!(feature = "linker") { "ON" } else { "OFF" });
        let installed = config.define("LLVM_PREFIX", &prefix).define("MIND_OPS", write_ods()?).build();
        println!("cargo::rustc-link-search=native={}", installed.join("lib").display());
        println!("cargo::rustc-link-lib=static=MindDialect");
        if cfg!(feature = "linker") {
            if !prefix.join("lib/liblldELF.a").exists() {
                return Err("lld's libraries are missing: install liblld-22-dev".into());
            }
            println!("cargo::rustc-link-search=native={}", prefix.join("lib").display());
            ["ELF", "Wasm", "Common"].iter().for_each(|part| println!("cargo::rustc-link-lib=static=lld{part}"));
            // A wheel may count on neither being installed.
            ["zstd", "ffi"].iter().for_each(|name| println!("cargo::rustc-link-lib=static:-bundle={name}"));
        }
        Ok(())
    }

    /// A file that is up to date is left alone, so that a change to a shape rule compiles no C++.
    fn write_ods() -> Result<PathBuf, String> {
        let path = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("cargo has not set OUT_DIR")?).join("Ops.td");
        let text = super::ods::definitions();
        if std::fs::read_to_string(&path).ok().as_ref() != Some(&text) {
            std::fs::write(&path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        Ok(path)
    }

    fn find_llvm() -> Option<PathBuf> {
        let named = PREFIX_VARIABLES
            .iter()
            .filter_map(std::env::var_os)
            .map(|prefix| PathBuf::from(prefix).join("bin/llvm-config"));
        let usual = ["llvm-config", "llvm-config-22", "/usr/lib/llvm-22/bin/llvm-config"].map(PathBuf::from);
        let is_22 = |tool: &PathBuf| output(tool, "--version").is_some_and(|version| version.starts_with("22."));
        output(named.chain(usual).find(is_22)?, "--prefix").map(PathBuf::from)
    }

    fn output(program: impl AsRef<std::ffi::OsStr>, argument: &str) -> Option<String> {
        let output = Command::new(program).arg(argument).output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
    }
}
