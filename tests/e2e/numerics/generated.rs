//! Runs generated programs. `docs/numerics.md` lists the environment variables that make a run longer.

use super::generator::{DEAD, Program, Recipe};
use super::{compiler, has_llvm, setting};
use crate::support::{Finished, Folder, WASI, repository, run};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use std::cell::Cell;
use std::process::Command;

/// For each test.
const CASES: u32 = 100;

#[test]
fn every_way_to_run_a_program_gives_the_same_bits() {
    for_all_recipes(Recipe::program, |case| {
        let reference = case.run("--backend=interp")?;
        let mut ways = vec!["--backend=interp --opt-ir BIND", "--backend=native", "--backend=native --opt-ir PIN"];
        if has_llvm() {
            ways.extend(["--backend=llvm", "--backend=llvm PIN", "--target=aarch64", "--target=wasm32"]);
        }
        ways.into_iter().try_for_each(|way| compare(&reference, &case.run(way)?).map_err(|why| format!("{way}: {why}")))
    });
}

#[test]
#[cfg_attr(not(feature = "llvm"), ignore = "reading MLIR needs LLVM")]
fn mlir_comes_back_with_the_same_bits() {
    for_all_recipes(Recipe::program, |case| {
        let reference = case.run("--backend=interp")?;
        let emit = |flags: &[&str]| {
            succeeded(flags[0], run(case.folder.command(compiler(), &["case.mind", "--entry=f"]).args(flags)))
        };
        let linalg = emit(&["--emit=linalg"])?;
        // An order that is lost follows from the indexing maps.
        let unordered = linalg.replace("mind.order", "was.order");
        for (name, text) in [("dialect", emit(&["--emit=mlir"])?), ("linalg", linalg), ("unordered", unordered)] {
            let file = format!("{name}.mlir");
            case.folder.write(&file, text);
            compare(&reference, &case.run_file(&file, "--backend=interp")?).map_err(|why| format!("{file}: {why}"))?;
        }
        compare(&reference, &case.run_file("linalg.mlir", "--backend=native PIN")?)
    });
}

#[test]
fn derivatives_match_finite_differences() {
    let (compared, lines) = (Cell::new(0), Cell::new(0));
    for_all_recipes(Recipe::derivative_check, |case| {
        for (order, line) in (1..).zip(case.run("--backend=interp")?.stdout.lines()) {
            let numbers: Vec<f64> = line.split(' ').map(|number| number.parse().unwrap()).collect();
            let (&derivative, differences) = numbers.split_first().unwrap();
            let close = |a: f64, b: f64, tolerance: f64| (a - b).abs() <= tolerance * b.abs().max(1.0);
            lines.set(lines.get() + 1);
            // Differences that disagree with each other have met a corner, a jump or too much rounding.
            if differences.iter().all(|&difference| close(difference, differences[0], 1e-5)) {
                compared.set(compared.get() + 1);
                if !close(derivative, differences[0], 1e-4) {
                    return Err(format!("derivative {order} is {derivative}, but the differences are {differences:?}"));
                }
            }
        }
        Ok(())
    });
    println!("{} of {} derivatives had differences to compare with", compared.get(), lines.get());
    assert!(compared.get() * 2 > lines.get());
}

#[test]
fn forward_mode_matches_reverse_mode_and_a_batch_its_rows() {
    for_all_recipes(Recipe::transform_check, |case| {
        for line in case.run("--backend=interp")?.stdout.lines() {
            let numbers: Vec<f64> = line.split(' ').map(|number| number.parse().unwrap()).collect();
            let (&[forward, reverse], rows) = numbers.as_chunks().0.split_first().unwrap();
            // Where a slope is infinite, one mode may give a NaN that the other does not.
            let differ = (forward - reverse).abs() > 1e-7 * reverse.abs().max(1.0);
            if differ || rows.iter().any(|[batched, alone]| batched.to_bits() != alone.to_bits()) {
                return Err(format!("the pairs are {line}"));
            }
        }
        Ok(())
    });
}

#[test]
fn dead_statements_leave_the_artifact_alone_unless_they_have_checks() {
    let (equal, all) = (Cell::new(0), Cell::new(0));
    for_all_recipes(Recipe::littered_program, |case| {
        let live: Vec<_> = case.program.source.lines().filter(|line| !line.ends_with(DEAD)).collect();
        case.folder.write("live.mind", live.join("\n"));
        let text = |file| succeeded(file, run(&mut case.folder.command(compiler(), &[file, "--emit=mic1"])));
        let (littered, live) = (text("case.mind")?, text("live.mind")?);
        let checks = |text: &str| text.matches(" keep ").count() + text.matches(" assert ").count();
        all.set(all.get() + 1);
        equal.set(equal.get() + usize::from(littered == live));
        let is_explained = littered == live || (checks(&littered) > 0 && checks(&littered) >= checks(&live));
        if is_explained { Ok(()) } else { Err("it differs from live.mind".into()) }
    });
    println!("{} of {} artifacts were equal", equal.get(), all.get());
    assert!(equal.get() * 3 > all.get());
}

/// Each commit tries other programs, and the same ones every time.
fn seed() -> u64 {
    let commit = || {
        let head = Command::new("git").args(["rev-parse", "HEAD"]).current_dir(repository("")).output().ok()?;
        u64::from_str_radix(str::from_utf8(head.stdout.get(..12)?).ok()?, 16).ok()
    };
    setting("MIND_TEST_SEED").or_else(commit).unwrap_or(1)
}

fn for_all_recipes(write: fn(&Recipe) -> Program, check: impl Fn(&Case) -> Result<(), String>) {
    let (seed, cases) = (seed(), setting("MIND_TEST_CASES").unwrap_or(CASES));
    // The harness shows this if the test fails.
    println!("to repeat this run, set MIND_TEST_SEED={seed} MIND_TEST_CASES={cases}");
    let mut runner = TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        max_shrink_iters: 100,
        failure_persistence: None,
        ..Config::default()
    });
    let seed = || any::<u64>().no_shrink();
    let elements = setting("MIND_TEST_ELEMENTS").unwrap_or(2500);
    let recipes = (seed(), prop::collection::vec(seed(), 1..16));
    let recipes = recipes.prop_map(|(seed, statements)| Recipe { seed, statements, elements });
    match runner.run(&recipes, |recipe| check(&Case::new(write(&recipe))).map_err(TestCaseError::fail)) {
        Ok(()) => {}
        Err(TestError::Fail(why, recipe)) => {
            let case = Case::new(write(&recipe));
            let flags = [case.inputs("--input"), case.pins()].concat().join(" ");
            let Case { folder, program } = case;
            let kept = folder.path("");
            std::mem::forget(folder);
            panic!("{why}\n\n{}\nIt is kept in {}, and takes {flags}", program.source, kept.display());
        }
        Err(aborted) => panic!("{aborted}"),
    }
}

/// A program and its inputs, on disk.
struct Case {
    folder: Folder,
    program: Program,
}

struct Outcome {
    stdout: String,
    /// Each result's header, without its spaces, and its data.
    results: Vec<(String, Vec<u8>)>,
}

impl Case {
    fn new(program: Program) -> Case {
        let folder = Folder::with_program(&program.source);
        program.inputs.iter().for_each(|input| folder.write(&format!("{}.npy", input.var), input.npy()));
        Case { folder, program }
    }

    fn inputs(&self, flag: &str) -> Vec<String> {
        self.program.inputs.iter().flat_map(|input| [flag.into(), format!("{0}={0}.npy", input.var)]).collect()
    }

    fn pins(&self) -> Vec<String> {
        self.program.dims.iter().map(|dim| format!("--dim={dim}")).collect()
    }

    fn run(&self, way: &str) -> Result<Outcome, String> {
        self.run_file("case.mind", way)
    }

    /// `way` holds flags. `BIND` makes the inputs constants, and `PIN` makes the shapes static and the threads three.
    fn run_file(&self, file: &str, way: &str) -> Result<Outcome, String> {
        let mut flags = vec![file.to_string(), "--entry=f".into()];
        flags.extend(way.split(' ').filter(|flag| flag.starts_with("--")).map(String::from));
        flags.extend(if way.contains("PIN") { self.pins() } else { Vec::new() });
        let mut command = if way.contains("--target") {
            succeeded(way, run(self.folder.command(compiler(), &["-o", "case"]).args(flags)))?;
            let emulator = if way.contains("wasm32") { WASI } else { &["qemu-aarch64"] };
            self.folder.command(emulator[0], &[&emulator[1..], &["case"]].concat())
        } else {
            let mut command = self.folder.command(compiler(), &["run"]);
            command.args(flags);
            command
        };
        let output = tempfile::tempdir().unwrap();
        command.args(self.inputs(if way.contains("BIND") { "--bind" } else { "--input" }));
        command.arg("--output").arg(output.path()).env("MIND_NUM_THREADS", if way.contains("PIN") { "3" } else { "1" });
        let stdout = succeeded(way, run(&mut command))?;
        let files = (0..).map_while(|result| std::fs::read(output.path().join(format!("out{result}.npy"))).ok());
        Ok(Outcome { stdout, results: files.map(split_npy).collect() })
    }
}

fn succeeded(way: &str, finished: Finished) -> Result<String, String> {
    match finished.0.status {
        status if status.success() => Ok(finished.stdout()),
        status => Err(format!("{way}: {status}\n{}", finished.stderr())),
    }
}

fn split_npy(mut file: Vec<u8>) -> (String, Vec<u8>) {
    let data = file.split_off(10 + usize::from(u16::from_le_bytes([file[8], file[9]])));
    (
        String::from_utf8_lossy(&file[10..])
            .replace([' ', ',', '\n'], " ")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
        data,
    )
}

fn compare(want: &Outcome, got: &Outcome) -> Result<(), String> {
    assert!(!want.results.is_empty());
    if (&want.stdout, want.results.len()) != (&got.stdout, got.results.len()) {
        return Err(format!(
            "{} results, after printing\n{}instead of\n{}",
            got.results.len(),
            got.stdout,
            want.stdout
        ));
    }
    for (result, (want, got)) in want.results.iter().zip(&got.results).enumerate() {
        if (&want.0, want.1.len()) != (&got.0, got.1.len()) {
            return Err(format!("result {result} is {}, not {}", got.0, want.0));
        }
        if let Some(at) = want.1.iter().zip(&got.1).position(|(want, got)| want != got) {
            let word = |data: &[u8]| hex::encode(data.chunks(8).nth(at / 8).unwrap());
            return Err(format!(
                "result {result}, {}, has {} around byte {at}, not {}",
                want.0,
                word(&got.1),
                word(&want.1)
            ));
        }
    }
    Ok(())
}
