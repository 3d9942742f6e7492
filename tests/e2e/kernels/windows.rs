//! Convolutions over one to three axes, with dilations and groups, and their two transposes.

use super::check;
use crate::support::Folder;

/// A convolution's value and both of its gradients.
fn check_with_gradients(dtype: &str, n: i64, image: &str, filter: &str, options: &str) {
    let setup = format!(
        "let (x, w) = (r([{image}]), r([{filter}]));
         let (dx, dw) = grad(|x, w| sum(sin(conv(x, w, {options}))), [0, 1])(x, w);"
    );
    check(dtype, n, &setup, &[&format!("relu(conv(x, w, {options}))"), "dx", "dw"]);
}

#[test]
fn depthwise_convolutions() {
    check_with_gradients("f32", 19, "2, n, 22, 43", "3, 3, 1, 43", "padding=\"same\", groups=43");
    check_with_gradients("f64", 31, "1, n, 6", "4, 1, 12", "strides=3, dilations=2, groups=6");
}

#[test]
fn grouped_and_dilated_convolutions() {
    let options = "strides=[2, 1, 4], dilations=[2, 1, 6], padding=[[1, 2], [0, 1], [3, 0]], groups=3";
    check_with_gradients("f32", 7, "2, n, 4, 13, 6", "2, 3, 2, 2, 15", options);
}

/// Against sums that are written out, and against the definition of a transpose.
#[test]
fn convolutions_compute_what_they_should() {
    let folder = Folder::with_program(
        "#[test]
        fn a_group_has_its_own_channels() {
            let (x, w) = (randn([2, 11, 4], 1, f64), randn([3, 2, 6], 2, f64));
            let y = conv(x, w, strides=2, dilations=3, groups=2);
            for at in 0..3 {
                for f in 0..6 {
                    let mut total = 0.0;
                    for tap in 0..3 {
                        for c in 0..2 { total += x[1, at * 2 + tap * 3, f / 3 * 2 + c] * w[tap, c, f]; }
                    }
                    assert abs(y[1, at, f] - total) < 1e-12;
                }
            }
        }
        #[test]
        fn the_transposes_are_transposes() {
            let (y, w) = (randn([2, 4, 3, 6], 1, f64), randn([3, 2, 2, 6], 2, f64));
            let x = randn([2, 11, 10, 4], 3, f64);
            let paired = |w| sum(y * conv(x, w, strides=[2, 3], dilations=[2, 3], groups=2));
            assert abs(sum(x * conv_transpose(y, w, strides=[2, 3], dilations=[2, 3], groups=2)) - paired(w)) < 1e-10;
            assert abs(sum(w * grad(paired)(w)) - paired(w)) < 1e-10;
            assert shape(conv_transpose(y, w, strides=2, padding=\"same\"))[1] == 7;
        }",
    );
    folder.mindc(&["test", "case.mind", "--backend=interp"]).succeeds();
}
