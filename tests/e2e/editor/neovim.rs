//! The set-up of `editors/neovim`, in Neovim with no screen.

use crate::support::{Folder, MINDC, repository, run};
use std::path::Path;

#[test]
fn neovim_shows_errors_shapes_and_definitions_and_formats() {
    let folder = Folder::with_program("fn main() {\n  let é😀 = 1\n}\n");
    let plugin = format!("set runtimepath^={}", repository("editors/neovim").display());
    let script = format!("luafile {}", repository("tests/e2e/editor/neovim.lua").display());
    let mut command = folder.command("timeout", &["120", "nvim", "--headless", "--clean", "-n", "--cmd", &plugin]);
    let path = format!("{}:{}", Path::new(MINDC).parent().unwrap().display(), std::env::var("PATH").unwrap());
    command.args(["case.mind", "-c", &script]).env("PATH", path);
    for place in ["CACHE", "CONFIG", "DATA", "STATE"] {
        command.env(format!("XDG_{place}_HOME"), folder.path(place));
    }
    let wanted = "\
error: 2:9 E1002
error: 2:41 E2002
errors: 0
hover: größe: Tensor<f32, [2, 3]>
hint: : Tensor<f32, [2, 3]>
completion: größe
colour: mindKeyword
definition: activations.mind pub fn silu
";
    assert_eq!(run(&mut command).succeeds(), wanted);
    let formatted = "fn main() {\n    let größe = zeros([2, 3]);\n    silu(größe)\n}\n";
    assert_eq!(String::from_utf8(folder.read("case.mind")).unwrap(), formatted);
}
