//! The `regex`, `matrix` and `autodiff` plugins of Mim.

mod autodiff;
mod finite_differences;
mod matrix;
mod regex;

use crate::support::{BACKENDS, Folder};

const PLUGINS: &str = "plugin core; plugin math; plugin mem; plugin refly; plugin tensor; plugin direct; \
    plugin autodiff; plugin matrix; plugin regex; let (F32, F64, M) = (%math.F32, %math.F64, %mem.M 0);\n";

fn folder(source: &str) -> Folder {
    let folder = Folder::new();
    folder.write("case.mim", format!("{PLUGINS}{source}"));
    folder
}

/// Runs the only extern on every back end.
#[track_caller]
fn assert_prints(source: &str, inputs: &[&str], expected: &str) {
    let (folder, inputs) = (folder(source), Vec::from_iter(inputs.iter().flat_map(|input| ["--input", input])));
    for backend in BACKENDS {
        let printed = folder.mindc(&[&["run", "case.mim", "--backend", backend], &inputs[..]].concat()).succeeds();
        assert_eq!(printed.trim_end(), expected, "on {backend}: {source}");
    }
}

#[track_caller]
fn assert_refused(source: &str, reason: &str) {
    folder(source).mindc(&["case.mim", "--emit=ir"]).fails_with(&[reason, "case.mim:"]);
}
