//! Products of bytes are exact with each of the instruction sets that take them differently.

use crate::support::Folder;

/// `bytes(shape, salt)` is a quarter each of the two extremes, whose products would saturate 16 bits.
const PRELUDE: &str = "
fn bytes(shape: Tensor<i64, [_]>, salt: i64) -> Tensor {
    let draw = (rand(shape, salt) * 512.0) as i32;
    where(draw < 256, draw, where(draw < 384, 255, 128) - salt as i32 % 2)
}
fn flat(x: Tensor) -> Tensor { reshape(x as f64, [-1]) }";

/// `body` defines `results`, and may use `n` and the constants `w: i8[70, 150]` and `filter: i8[3, 3, 12, 40]`.
#[track_caller]
fn check(body: &str) {
    let folder = Folder::with_program(&format!(
        "{PRELUDE}
        pub fn weights() {{ (bytes([70, 150], 1) as i8, bytes([3, 3, 12, 40], 2) as i8) }}
        pub fn f(n: i64, w: Tensor<i8, [70, 150]>, filter: Tensor<i8, [3, 3, 12, 40]>) -> Tensor {{ {body} }}"
    ));
    folder.mindc(&["run", "case.mind", "--backend=interp", "--entry=weights", "--output=."]).succeeds();
    let program = ["case.mind", "--entry=f", "--bind=w=out0.npy", "--bind=filter=out1.npy"];
    folder.same_everywhere(&program, &["--input=n=23"]);
}

#[test]
fn matrices_of_either_sign_in_any_layout() {
    check(
        "let (a, b) = (bytes([n, 132], 3), bytes([132, 83], 4));
        let (long, wide) = (bytes([n * 3, n * 9], 5) as u8, bytes([n * 9, n * 25], 6) as i8);
        concat([
            flat(a as u8 @ b as i8), flat(a as i8 @ b as i8), flat(a as u8 @ b as u8), flat(a as i8 @ b as u8),
            flat(long @ wide),
            flat(matmul(bytes([131, n], 7).T as i8, bytes([37, 131], 8).T as u8, dtype=i32)),
            flat(bytes([3, n, 64], 9) as u8 @ transpose(bytes([3, 21, 64], 10) as i8, [0, 2, 1])),
            flat(dot(a as i8, bytes([132], 11) as u8)),
            flat(long[:, 0:n - 23] @ wide[0:n - 23]),
            flat(gelu((bytes([n, 70], 12) as u8 @ w) as f32 * 1e-4) + rand([n, 150], 1)),
        ])",
    );
}

#[test]
fn convolutions_end_in_bytes() {
    check(
        "let image = bytes([2, n, 9, 12], 3) as u8;
        let requantize = |sums| round(sums as f32 * 1e-3 + 100.0) as u8;
        let first = requantize(conv2d(image, filter, padding=\"same\"));
        let second = requantize(conv2d(first, bytes([1, 1, 40, 40], 4) as i8)) / 2 + first / 2;
        concat([
            flat(second),
            flat(conv2d(bytes([1, n, 20, 3], 5) as i8, bytes([7, 7, 3, 20], 6) as i8, strides=2, padding=\"same\")),
            flat(conv(first, bytes([3, 3, 1, 40], 7) as i8, strides=[2, 1], padding=\"same\", groups=40) as f32 * 0.5),
            flat(conv(first as i8, bytes([6, 6, 1, 40], 8) as i8, groups=40)),
            flat(conv(image, bytes([2, 2, 4, 51], 9) as u8, dilations=2, groups=3)),
        ])",
    );
}
