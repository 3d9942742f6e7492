//! The processor that code is generated for.

use crate::diagnostics::{Code, Diagnostic, Span};
use crate::forms::lir;
use crate::mlir::ffi::processor_has;
use crate::target::{Arch, Level, Target, Versions};
use inkwell::OptimizationLevel;
use inkwell::targets::{self, CodeModel, InitializationConfig, RelocMode, TargetMachine, TargetTriple};

/// What `x86-64-v3` and `x86-64-v4` add that kernels depend on.
const V3: &str = "+avx2,+fma,+bmi,+bmi2";
/// What every engine with vectors has.
const WASM_FEATURES: &str = "+simd128,+sign-ext,+nontrapping-fptoint,+mutable-globals";
const V4: &str = "+avx512f,+avx512bw,+avx512dq,+avx512vl,+avx512cd";

#[derive(Clone, Debug)]
pub struct Machine {
    pub versions: Versions,
    pub triple: String,
    /// Whose timings instructions are scheduled for.
    tuning: String,
}

impl Machine {
    /// `target` is `host`, `x86_64`, `aarch64`, `wasm32` or a triple, and `cpu` is LLVM's name of a processor, or `native`.
    pub fn new(target: &str, cpu: Option<&str>) -> Result<Machine, Diagnostic> {
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(initialize_llvm);
        let (arch, triple) = parse_target(if target == "host" { std::env::consts::ARCH } else { target })?;
        let is_native = cpu.map_or(target == "host", |cpu| cpu == "native");
        if is_native && parse_target(std::env::consts::ARCH)?.0 != arch {
            return Err(unavailable(format!("this machine's processor is not one of `{target}`")));
        }
        // The host gets a level and no extensions, so that its executables run on its like. Only code that multiplies
        // bytes asks for more.
        let mut target = match (cpu.filter(|_| !is_native), arch) {
            (Some(_), Arch::Wasm32) => return Err(unavailable("WebAssembly takes no `--cpu`")),
            (None, Arch::Wasm32) => Target::WASM,
            (Some(cpu), _) => named_processor(arch, &triple, cpu)?,
            (None, Arch::X86_64) if is_native && host_has(V4) => Target::AVX512,
            (None, Arch::X86_64) => Target::AVX2,
            (None, Arch::AArch64) => Target::NEON,
        };
        let mut tuning = cpu.unwrap_or("generic").to_owned();
        if is_native {
            let extended = target.extended(|name| host_has(&format!("+{name}")));
            target.capabilities.dot_products = extended.capabilities.dot_products;
            tuning = TargetMachine::get_host_cpu_name().to_string_lossy().into_owned();
            target.capabilities.l1_bytes =
                host_cache(libc::_SC_LEVEL1_DCACHE_SIZE).unwrap_or(target.capabilities.l1_bytes);
            target.capabilities.l2_bytes =
                host_cache(libc::_SC_LEVEL2_CACHE_SIZE).unwrap_or(target.capabilities.l2_bytes);
        }
        Ok(Machine { versions: target.into(), triple, tuning })
    }

    pub fn arch(&self) -> Arch {
        self.versions.plain.arch
    }

    pub fn target_of(&self, function: &lir::Function) -> Target {
        function.target.unwrap_or(self.versions.plain)
    }

    pub fn is_host_architecture(&self) -> bool {
        parse_target(std::env::consts::ARCH).is_ok_and(|(arch, _)| arch == self.arch())
    }

    /// Without a `function`, they allow only the instructions of the architecture's first version.
    pub fn function_attributes(&self, function: Option<&lir::Function>) -> Vec<(&str, String)> {
        if self.arch() == Arch::Wasm32 {
            return Vec::new();
        }
        let probes = ("probe-stack", "inline-asm".into());
        let Some(function) = function else { return vec![("target-cpu", self.first_processor().into()), probes] };
        let target = self.target_of(function);
        let mut attributes = vec![("target-cpu", plainest_of(target.level).into()), ("tune-cpu", self.tuning.clone())];
        let features = Vec::from_iter(target.used_extensions().map(|extension| format!("+{}", extension.name)));
        if !features.is_empty() {
            attributes.push(("target-features", features.join(",")));
        }
        if target.level == Level::Avx512 {
            attributes.extend([("prefer-vector-width", "512".into()), ("min-legal-vector-width", "512".into())]);
        }
        attributes.push(probes);
        attributes
    }

    pub fn code_generator(&self) -> TargetMachine {
        let triple = TargetTriple::create(&self.triple);
        let target = targets::Target::from_triple(&triple).expect("all targets are initialised");
        let (level, processor) = (OptimizationLevel::Default, self.first_processor());
        let (features, addresses) =
            if self.arch() == Arch::Wasm32 { (WASM_FEATURES, RelocMode::Static) } else { ("", RelocMode::PIC) };
        let machine = target.create_target_machine(&triple, processor, features, level, addresses, CodeModel::Small);
        machine.expect("all targets generate code")
    }

    fn first_processor(&self) -> &'static str {
        match self.arch() {
            Arch::X86_64 => "x86-64",
            Arch::AArch64 => "generic",
            Arch::Wasm32 => "mvp",
        }
    }
}

/// With a processor's own name, LLVM could use instructions that the runtime does not check for.
fn plainest_of(level: Level) -> &'static str {
    match level {
        Level::Avx512 => "x86-64-v4",
        Level::Avx2 => "x86-64-v3",
        Level::Neon | Level::Simd128 => "generic",
    }
}

fn initialize_llvm() {
    targets::Target::initialize_x86(&InitializationConfig::default());
    targets::Target::initialize_aarch64(&InitializationConfig::default());
    targets::Target::initialize_webassembly(&InitializationConfig::default());
    // Kernels come in the order that suits the registers. LLVM's schedulers would undo that, and the one after register
    // allocation takes quadratic time. Addresses are reduced in strength already, which LLVM is slow to find out.
    // Shrink-wrapping in LLVM 22 may move a prologue to where r11 is live, though its stack probes overwrite that.
    let args = [c"mindc", c"-enable-misched=false", c"-disable-post-ra", c"-disable-lsr", c"-enable-shrink-wrap=false"];
    let args = args.map(|arg| arg.as_ptr());
    // SAFETY: the strings are static, and no code is being generated yet.
    unsafe { llvm_sys::support::LLVMParseCommandLineOptions(args.len() as i32, args.as_ptr(), c"".as_ptr()) }
}

fn parse_target(target: &str) -> Result<(Arch, String), Diagnostic> {
    if target == Arch::WASM_NAME {
        return Ok((Arch::Wasm32, "wasm32-unknown-wasi".into()));
    }
    let parts = Vec::from_iter(target.split('-'));
    let (arch, name) = match parts[0] {
        "x86_64" | "amd64" => (Some(Arch::X86_64), "x86_64"),
        "aarch64" | "arm64" => (Some(Arch::AArch64), "aarch64"),
        _ => (None, ""),
    };
    let library = match parts[1..] {
        [] | ["linux"] | [_, "linux"] => Some("gnu"),
        ["linux", library] | [_, "linux", library] => ["gnu", "musl"].into_iter().find(|known| *known == library),
        _ => None,
    };
    let supported = arch.zip(library).map(|(arch, library)| (arch, format!("{name}-unknown-linux-{library}")));
    supported.ok_or_else(|| {
        unavailable(format!("there is no back end for the target `{target}`"))
            .note("the targets are `host`, `x86_64`, `aarch64`, their Linux triples such as `aarch64-linux-gnu`, and `wasm32`")
    })
}

fn named_processor(arch: Arch, triple: &str, processor: &str) -> Result<Target, Diagnostic> {
    let has = |features: &str| processor_has(triple, processor, features);
    let level = match arch {
        _ if !has("") => Err(unavailable(format!("`{processor}` is not a processor of `{triple}`"))
            .note("`llc -mtriple=TRIPLE -mcpu=help` lists them")),
        Arch::X86_64 if has(V4) => Ok(Target::AVX512),
        Arch::X86_64 if has(V3) => Ok(Target::AVX2),
        Arch::AArch64 if has("+neon") => Ok(Target::NEON),
        _ => Err(unavailable(format!("`{processor}` is too old for reproducible results"))
            .note("they need fused multiply-add in vectors: `x86-64-v3` or later, or NEON")),
    };
    Ok(level?.extended(|name| has(&format!("+{name}"))))
}

fn host_has(features: &str) -> bool {
    let host = TargetMachine::get_host_cpu_features();
    features.split(',').all(|feature| host.to_string_lossy().split(',').any(|own| own == feature))
}

/// Virtual machines may report nothing, or nonsense.
fn host_cache(name: libc::c_int) -> Option<usize> {
    // SAFETY: `sysconf` only reads.
    usize::try_from(unsafe { libc::sysconf(name) }).ok().filter(|size| (16 << 10..=4 << 20).contains(size))
}

pub fn unavailable(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::BACKEND_UNAVAILABLE, Span::NONE, message)
}
