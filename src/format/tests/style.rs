//! The style, by example.

use super::formatted;

#[track_caller]
fn becomes(text: &str, wanted: &str) {
    assert_eq!(formatted(text).unwrap(), wanted);
    assert_eq!(formatted(wanted).unwrap(), wanted);
}

/// Each `@` stands for a name of 50 letters.
#[track_caller]
fn long_becomes(text: &str, wanted: &str) {
    becomes(&text.replace('@', &"n".repeat(50)), &wanted.replace('@', &"n".repeat(50)));
}

#[test]
fn spaces() {
    becomes("", "");
    becomes(
        "#[ test ]fn f < T > ( x : Tensor < T , [ n+1 ] >= 1 )->( T , ){( - x [ a : b , :: 2 ] . T , )}",
        "#[test]\nfn f<T>(x: Tensor<T, [n + 1]> = 1) -> (T,) { (-x[a:b, ::2].T,) }\n",
    );
    becomes("tensor :: sum ( x , axes = [ 1 ] , ) < | a | a|b", "tensor::sum(x, axes=[1]) < |a| a | b\n");
    becomes(
        "import std . { optim }\n#[repr (C)] enum A{B(f32)}",
        "import std.{optim};\n#[repr(C)]\nenum A { B(f32) }\n",
    );
}

#[test]
fn semicolons_never_change_a_value() {
    becomes("let a = 1\nf(a)\nfor i in 0..2 { a += i };;\na", "let a = 1;\nf(a);\nfor i in 0..2 { a += i; }\na\n");
    becomes("fn f() { if a { 1 } else { 2 }; };", "fn f() { if a { 1 } else { 2 }; }\n");
}

#[test]
fn braces_and_tables_keep_their_lines() {
    becomes("fn f() {\n\n\n1 }\n\n\n\nfn g() { a; b }", "fn f() {\n    1\n}\n\nfn g() {\n    a;\n    b\n}\n");
    becomes("if a { 1 } else {\n2 }", "if a {\n    1\n} else {\n    2\n}\n");
    becomes("f(\na,\nb)", "f(a, b)\n");
    becomes("[[1, 0],\n[0, 1]]", "[\n    [1, 0],\n    [0, 1],\n]\n");
    becomes("[1, 2,\n3, 4]", "[\n    1, 2,\n    3, 4,\n]\n");
    becomes("match a { A => 1\nB => { 2 }, _ => 3 }", "match a {\n    A => 1,\n    B => { 2 }\n    _ => 3,\n}\n");
}

#[test]
fn long_lines() {
    long_becomes("f(@, @, @)", "f(\n    @,\n    @,\n    @,\n)\n");
    long_becomes("(@ + @ + @)", "(\n    @\n        + @\n        + @\n)\n");
    long_becomes("@ * 2 + @ + @", "@ * 2\n    + @\n    + @\n");
    long_becomes("@ + @ - @", "@ +\n    @ -\n    @\n");
    long_becomes("let @ = f(@, @);", "let @ =\n    f(@, @);\n");
    long_becomes("if @ && @ && @ { 1 }", "if @\n    && @\n    && @\n{ 1 }\n");
    long_becomes("x.f(@).g(@).h(@)", "x\n    .f(@)\n    .g(@)\n    .h(@)\n");
    long_becomes("f(@, |x| { g(@, @) })", "f(@, |x| {\n    g(@, @)\n})\n");
    long_becomes("fn f(@: f32, @: f32) -> [f32; 2] {}", "fn f(\n    @: f32,\n    @: f32,\n) -> [f32; 2] {}\n");
}

#[test]
fn comments_stay_beside_their_code() {
    becomes(
        "f(a /* 1 */ , // 2\n// 3\n/* 4 */ b)   // 5  ",
        "f(\n    a /* 1 */, // 2\n    // 3\n    /* 4 */ b,\n) // 5\n",
    );
    becomes("let a = 1 // 1\n+ 2 // 2\na", "let a = 1 // 1\n    + 2; // 2\na\n");
    becomes("if a { // 1\n}\n// 2\nelse { b }", "if a { // 1\n}\n// 2\nelse {\n    b\n}\n");
    let long = format!("let a = f(b + c, d + e + f + g); // {}\n", "long ".repeat(40).trim_end());
    becomes(&long, &long);
}
