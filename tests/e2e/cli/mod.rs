//! The command line: its flags, its messages, the files that it reads and writes, and the manual.

mod commands;
mod files;
mod format;
mod manual;
mod messages;

/// A struct, a dynamic dimension and a helper, for the tests to pick from.
const LAYER: &str = "
struct Layer { w: Tensor<f32, [d]>, b: f32 }
fn twice(x: f32) -> f32 { 2.0 * x }
pub fn loss(layer: Layer, x: Tensor<f32, [d]>) -> f32 { twice(sum(layer.w * x)) + layer.b }
pub fn init() -> Layer { Layer { w: [1.0, 2.0], b: 0.5 } }
";

/// The words of a command line that needs no quoting.
fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}
