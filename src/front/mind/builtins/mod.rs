//! The functions that MIND itself cannot say. Each is a row and a function in one file.

mod arguments;
mod batches;
mod blocks;
pub mod builtin;
mod create;
pub mod derivatives;
mod einsum;
mod elementwise;
pub mod generics;
mod intrinsics;
mod jacobians;
mod lines;
mod panics;
mod pick;
pub mod pointers;
mod print;
mod products;
mod reduce;
mod reverse_rules;
mod shape;
pub mod transforms;
mod trees;
mod windows;

use builtin::Builtin;

const TABLES: &[&[Builtin]] = &[
    create::BUILTINS,
    derivatives::BUILTINS,
    einsum::BUILTINS,
    elementwise::BUILTINS,
    lines::BUILTINS,
    panics::BUILTINS,
    pick::BUILTINS,
    pointers::BUILTINS,
    print::BUILTINS,
    products::BUILTINS,
    reduce::BUILTINS,
    shape::BUILTINS,
    transforms::BUILTINS,
    trees::BUILTINS,
    windows::BUILTINS,
];

pub fn find(name: &str, in_library: bool) -> Option<&'static Builtin> {
    let intrinsics = if in_library { [intrinsics::BUILTINS, blocks::BUILTINS] } else { [&[][..]; 2] };
    TABLES.iter().copied().chain(intrinsics).flatten().find(|builtin| builtin.name == name)
}

pub fn names<'n>() -> impl Iterator<Item = &'n str> {
    TABLES.iter().copied().flatten().map(|builtin| builtin.name)
}
