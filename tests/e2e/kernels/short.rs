//! Rows so short that vectors go across them, and broadcasts that are never stored.

use super::check;

#[test]
fn short_rows_are_turned() {
    for (dtype, length) in [("f32", 3), ("f32", 10), ("f32", 16), ("f64", 2), ("f64", 7)] {
        let setup = format!("let (x, y) = (r([n, {length}]), r([n, {length}]));");
        let positions = format!("(argmax(y, 1) as {dtype})");
        let results = ["softmax(x)", "sum(x * y, axes=1)", "sum(x * -0.0, axes=1)", "prod(y, axes=1)", &positions];
        check(dtype, 203, &setup, &results);
    }
}

#[test]
fn pairs_of_points_are_computed_where_they_are_read() {
    let energy = "|x| sum(exp(-sum(pow(unsqueeze(x, 1) - x, 2.0), axes=2)))";
    check("f32", 150, "", &[&format!("grad({energy})(r([n, 3]))")]);
}
