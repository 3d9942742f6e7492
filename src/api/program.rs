use super::{Error, Tensor};
use crate::artifact::{self, Attestation};
use crate::data::{self, Decimal, Setting};
use crate::diagnostics::{Diagnostic, Sources, list};
use crate::driver::output::{self, Output};
use crate::driver::{self, Input, Listener, Loaded, Machine, Options, Session, with_large_stack};
use crate::ir::{IRModule, Port, Signature};
use crate::numerics::stored::Stored;
use crate::passes::refuse_unseeded_draws;
use rustc_hash::FxHashMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// What runs a [`Program`]. All give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The fastest code. It needs the cargo feature `llvm`, and is the default with it.
    Llvm,
    /// The quickest to compile, for x86-64 only.
    Native,
    /// The reference interpreter.
    Interp,
}

/// Makes [`Program`]s with other settings than the defaults. The methods are named after `mindc`'s flags.
///
/// ```
/// use mindc::{Backend, Compiler, Tensor};
///
/// let source = "fn loss(w: Tensor<f32, [n]>) -> f32 { sum(w * w) }";
/// let program = Compiler::new().entry("loss").grad(["w"]).dim("n", 2).backend(Backend::Interp).compile(source)?;
/// let results = program.run("loss", &[Tensor::new(&[2], &[3.0f32, 4.0])?])?;
/// assert_eq!(results, [Tensor::scalar(25.0f32), Tensor::new(&[2], &[6.0f32, 8.0])?]);
/// # Ok::<(), mindc::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Compiler {
    options: Options,
    machine: Machine,
}

impl Compiler {
    /// The defaults: the entries are `main` and the public functions, and nothing is pinned or bound.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Compiles this function, public or not, in place of the default entries. May be repeated.
    pub fn entry(mut self, name: &str) -> Compiler {
        if !self.options.entries.iter().any(|entry| entry == name) {
            self.options.entries.push(name.into());
        }
        self
    }

    /// Makes each entry return its scalar result and then the gradients for these parameters, or with none named,
    /// for all the float ones.
    pub fn grad<'a>(mut self, parameters: impl IntoIterator<Item = &'a str>) -> Compiler {
        self.options.grad = Some(parameters.into_iter().map(String::from).collect());
        self
    }

    /// Pins a dynamic dimension.
    pub fn dim(mut self, name: &str, size: usize) -> Compiler {
        self.options.dims.push((name.into(), size.try_into().unwrap_or(i64::MAX)));
        self
    }

    /// Turns parameters into constants. `argument` is what `--bind` takes, such as `net=weights.safetensors`.
    pub fn bind(mut self, argument: &str) -> Compiler {
        self.options.bindings.push(argument.into());
        self
    }

    /// Lets a bound checkpoint have the keys that match `glob`, though the program does not read them. May be repeated.
    pub fn ignore_keys(mut self, glob: &str) -> Compiler {
        self.options.reading.ignore_keys.push(glob.into());
        self
    }

    /// Reads these columns of the CSV file that is bound to `parameter`, in this order.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("people.csv");
    /// std::fs::write(&path, "name,age,height\nAnn,31,1.5\n").unwrap();
    /// let compiler = mindc::Compiler::new().bind(&format!("x={}", path.display())).columns("x", ["height", "age"]);
    /// let program = compiler.compile("fn main(x: Tensor<f32, [n, 2]>) -> Tensor<f32, [n, 2]> { x }")?;
    /// assert_eq!(program.run("main", &[])?[0].to_string(), "[[1.5, 31.0]]");
    /// # Ok::<(), mindc::Error>(())
    /// ```
    pub fn columns<'a>(mut self, parameter: &str, names: impl IntoIterator<Item = &'a str>) -> Compiler {
        self.options.reading.columns.push(setting(parameter, names.into_iter().map(String::from).collect()));
        self
    }

    /// Says whether a first row of numbers is a header, in the CSV file that is bound to `parameter`.
    pub fn header(mut self, parameter: &str, is_header: bool) -> Compiler {
        self.options.reading.header.push(setting(parameter, is_header));
        self
    }

    /// Says whether the first column names the rows, in the CSV file that is bound to `parameter`.
    pub fn row_names(mut self, parameter: &str, are_names: bool) -> Compiler {
        self.options.reading.row_names.push(setting(parameter, are_names));
        self
    }

    /// Says whether the decimal mark is a comma or a point, in the CSV file that is bound to `parameter`.
    pub fn decimal_comma(mut self, parameter: &str, is_comma: bool) -> Compiler {
        self.options.reading.decimal.push(setting(parameter, if is_comma { Decimal::Comma } else { Decimal::Point }));
        self
    }

    /// Chooses what runs the program.
    pub fn backend(mut self, backend: Backend) -> Compiler {
        self.machine.backend = Some(match backend {
            Backend::Llvm => driver::Backend::Llvm,
            Backend::Native => driver::Backend::Native,
            Backend::Interp => driver::Backend::Interp,
        });
        self
    }

    /// Compiles MIND source text. Its imports are relative to the current folder.
    pub fn compile(&self, source: &str) -> Result<Program, Error> {
        self.build(&Input { path: "<source>".into(), contents: source.to_owned().into() })
    }

    /// Compiles a `.mind`, `.onnx`, `.gguf`, `.mim` or `.mlir` file, or loads a saved program in any format that `mindc` reads.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Program, Error> {
        self.build(&Input::read(path.as_ref()).map_err(|error| Error::new(error, &Sources::default()))?)
    }

    fn build(&self, input: &Input) -> Result<Program, Error> {
        with_large_stack(|| {
            let mut warnings = Warnings::default();
            let mut session = Session::new(&mut warnings);
            let compiled = session.compile(input, &self.options);
            let Session { sources, inputs, .. } = session;
            let module = compiled.map_err(|failure| Error::new(failure, &sources))?.module;
            let (unseeded, machine) = (unseeded_entries(&module), self.machine.clone());
            Ok(Program { module, sources, inputs, warnings, unseeded, machine, code: OnceLock::new() })
        })
    }
}

/// A `main` without parameters is a whole program, which may well do the same in every run.
fn unseeded_entries(module: &IRModule) -> FxHashMap<String, Diagnostic> {
    let functions = module.entries().filter(|(_, entry, _)| entry.name != "main" || !entry.body.params.is_empty());
    functions
        .filter_map(|(id, entry, _)| Some((entry.name.clone(), refuse_unseeded_draws(module, id).err()?)))
        .collect()
}

fn setting<T>(parameter: &str, value: T) -> Setting<T> {
    Setting { parameter: Some(parameter.into()), value }
}

#[derive(Default)]
struct Warnings(Vec<String>);

impl Listener for Warnings {
    fn report(&mut self, diagnostic: &Diagnostic, sources: &Sources) {
        self.0.push(diagnostic.render(sources, false));
    }
}

/// A checked program. Machine code is made at its first run, and threads may share it.
///
/// ```
/// use mindc::{Program, Tensor};
///
/// let program = Program::compile("pub fn total(x: Tensor<f32, [n]>) -> f32 { sum(x) }")?;
/// let results = program.run("total", &[Tensor::new(&[3], &[1.0f32, 2.0, 3.5])?])?;
/// assert_eq!(results[0].to_vec::<f32>()?, [6.5]);
/// # Ok::<(), mindc::Error>(())
/// ```
pub struct Program {
    module: IRModule,
    sources: Sources,
    inputs: Vec<PathBuf>,
    warnings: Warnings,
    /// By entry, why it cannot be run: it would repeat its draws.
    unseeded: FxHashMap<String, Diagnostic>,
    machine: Machine,
    code: OnceLock<Result<Loaded, Error>>,
}

impl Program {
    /// [`Compiler::compile`] with the default settings.
    pub fn compile(source: &str) -> Result<Program, Error> {
        Compiler::new().compile(source)
    }

    /// [`Compiler::load`] with the default settings.
    pub fn load(path: impl AsRef<Path>) -> Result<Program, Error> {
        Compiler::new().load(path)
    }

    /// Writes the program as mic@3 with its evidence, for [`Program::load`] and `mindc`. A failure leaves no file.
    ///
    /// ```
    /// # use mindc::Program;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("answer.mic3");
    /// let program = Program::compile("fn main() -> i64 { 6 * 7 }")?;
    /// program.save(&path)?;
    /// let loaded = Program::load(&path)?;
    /// assert_eq!(loaded.trace_hash(), program.trace_hash());
    /// assert_eq!(loaded.run("main", &[])?[0].to_string(), "42");
    /// # Ok::<(), mindc::Error>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let attestation = Attestation { substrate: Machine::default().substrate().into(), ..Attestation::default() };
        let pieces = with_large_stack(|| artifact::evidence(&self.module, &attestation));
        output::write(&[Output::new(path.as_ref(), pieces)], &self.inputs).map_err(|error| self.error(error))
    }

    /// The SHA-256 of the program's meaning, in hexadecimal, as `mindc verify` reports it.
    pub fn trace_hash(&self) -> String {
        with_large_stack(|| artifact::trace_hash(&self.module).to_string())
    }

    /// What the compiler warned about, as `mindc` would print it.
    pub fn warnings(&self) -> &[String] {
        &self.warnings.0
    }

    /// The names of the functions that can be run.
    pub fn entries(&self) -> Vec<&str> {
        self.module.entries().map(|(_, function, _)| function.name.as_str()).collect()
    }

    /// The paths of an entry's parameters, in the order that [`Program::run`] takes them.
    ///
    /// ```
    /// let source = "struct Line { slope: f32, offset: f32 }
    ///               pub fn shift(line: Line, by: f32) -> Line { Line { slope: line.slope, offset: line.offset + by } }";
    /// let program = mindc::Program::compile(source)?;
    /// assert_eq!(program.parameters("shift")?, ["line.slope", "line.offset", "by"]);
    /// assert_eq!(program.results("shift")?, ["slope", "offset"]);
    /// # Ok::<(), mindc::Error>(())
    /// ```
    pub fn parameters(&self, entry: &str) -> Result<Vec<&str>, Error> {
        Ok(paths(&self.signature(entry)?.params))
    }

    /// The names of an entry's results, in the order that [`Program::run`] gives them.
    pub fn results(&self, entry: &str) -> Result<Vec<&str>, Error> {
        Ok(paths(&self.signature(entry)?.results))
    }

    /// Runs an entry. Structs and tuples are flattened both ways, and `print` writes to standard output.
    /// A last parameter `random_seed: i64` may be left out, and is then another number in each call.
    ///
    /// ```
    /// # use mindc::{Program, Tensor};
    /// let program = Program::compile("pub fn at(x: Tensor<i64, [n]>, i: i64) -> i64 { x[i] }")?;
    /// let x = Tensor::new(&[2], &[10i64, 20])?;
    /// assert_eq!(program.run("at", &[x.clone(), Tensor::scalar(1i64)])?, [Tensor::scalar(20i64)]);
    /// assert_eq!(program.run("at", &[x.clone(), Tensor::scalar(2i64)]).unwrap_err().code(), Some(6001));
    /// assert_eq!(program.run("at", &[x.clone(), Tensor::scalar(1.0)]).unwrap_err().code(), Some(2001));
    /// assert!(program.run("at", &[x]).is_err());
    /// # Ok::<(), mindc::Error>(())
    /// ```
    pub fn run(&self, entry: &str, arguments: &[Tensor]) -> Result<Vec<Tensor>, Error> {
        self.run_in_place(entry, arguments.to_vec())
    }

    /// Like [`Program::run`], but an argument that has no clone may be updated in place and come back as a result.
    /// A step then costs what it touches, and not the size of its state.
    ///
    /// ```
    /// # use mindc::{Program, Tensor};
    /// let program = Program::compile("pub fn mark(seen: Tensor<i64, [n]>, i: i64) -> Tensor { seen[i] += 1; seen }")?;
    /// let mut seen = Tensor::new(&[3], &[0i64; 3])?;
    /// for i in [2i64, 0, 2] {
    ///     seen = program.run_in_place("mark", vec![seen, Tensor::scalar(i)])?.remove(0);
    /// }
    /// assert_eq!(seen.to_vec::<i64>()?, [1, 0, 2]);
    /// # Ok::<(), mindc::Error>(())
    /// ```
    pub fn run_in_place(&self, entry: &str, mut arguments: Vec<Tensor>) -> Result<Vec<Tensor>, Error> {
        let signature = self.signature(entry)?;
        self.unseeded.get(entry).map_or(Ok(()), |error| Err(self.error(error.clone())))?;
        if signature.lacks_only_seed(arguments.len()) {
            arguments.push(Tensor::scalar(RandomState::new().hash_one(()) as i64));
        }
        if arguments.len() != signature.params.len() {
            let (wanted, found) = (list(paths(&signature.params)), arguments.len());
            return Err(Error::plain(format!("`{entry}` takes {wanted}, but the number of arguments is {found}")));
        }
        let inputs: Vec<_> = arguments.into_iter().map(|argument| Stored::from(argument.0)).collect();
        let given: Vec<_> = inputs.iter().map(|input| Some((input, "the argument"))).collect();
        data::check_arguments(signature, &given).map_err(|error| self.error(error))?;
        let inputs =
            inputs.into_iter().zip(&signature.params).map(|(input, port)| input.expanded_to(port.dtype)).collect();
        let code = self.code.get_or_init(|| self.generate_code()).as_ref().map_err(Error::clone)?;
        let call = || code.call_in_place(entry, inputs, &mut std::io::stdout());
        let results = if code.is_interpreted() { with_large_stack(call) } else { call() };
        Ok(results.map_err(|error| self.error(error))?.into_iter().map(Tensor).collect())
    }

    fn generate_code(&self) -> Result<Loaded, Error> {
        with_large_stack(|| {
            let mut warnings = Warnings::default();
            let mut session = Session { sources: self.sources.clone(), ..Session::new(&mut warnings) };
            session.load_code(self.module.clone(), &self.machine).map_err(|failure| self.error(failure))
        })
    }

    fn signature(&self, entry: &str) -> Result<&Signature, Error> {
        let signature = self.module.entry(entry).and_then(|id| self.module.function(id).signature.as_ref());
        signature.ok_or_else(|| Error::plain(format!("`{entry}` is not among the entries, {}", list(self.entries()))))
    }

    fn error(&self, failure: impl Into<driver::Failure>) -> Error {
        Error::new(failure, &self.sources)
    }
}

fn paths(ports: &[Port]) -> Vec<&str> {
    ports.iter().map(|port| port.path.as_str()).collect()
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Program").field("entries", &self.entries()).finish_non_exhaustive()
    }
}
