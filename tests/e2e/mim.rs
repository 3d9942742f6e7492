//! Mim programs from source to results.

mod memory;
mod programs;
mod refusals;

use crate::support::{BACKENDS, Folder, repository, run};

const PLUGINS: &str = "plugin core; plugin refly; plugin math; plugin tensor; plugin autodiff; plugin affine;\n";

fn folder(source: &str) -> Folder {
    let folder = Folder::new();
    folder.write("case.mim", format!("{PLUGINS}{source}"));
    folder
}

/// Runs the only first-order extern on every back end, and again after printing it as Mim.
#[track_caller]
fn assert_prints(source: &str, inputs: &[&str], expected: &str) {
    let folder = folder(source);
    folder.mindc(&["case.mim", "--emit=mim", "-o", "printed.mim"]).succeeds();
    let inputs: Vec<_> = inputs.iter().flat_map(|input| ["--input", input]).collect();
    for (file, backend) in BACKENDS.iter().map(|backend| ("case.mim", *backend)).chain([("printed.mim", "interp")]) {
        let printed = folder.mindc(&[&["run", file, "--backend", backend], &inputs[..]].concat()).succeeds();
        assert_eq!(printed.trim_end(), expected, "{file} on {backend}");
    }
}

const TIMES: &str = "
lam times {T: *} (f: T → T) (n: Nat, x: T)@(%core.pe.is_closed n): T =
    %core.select (%core.ncmp.g (n, 0), again, enough) ()
    where lam again (): T = times f (%core.nat.sub (n, 1), f x); lam enough (): T = x; end;";

#[test]
fn a_loop_of_continuations() {
    let path = repository("examples/mim/gcd.mim");
    let source = std::fs::read_to_string(path).unwrap().replace("plugin core;", "");
    assert_prints(&source, &["a=1071", "b=462"], "21");
}

#[test]
fn the_extension_may_be_in_capitals() {
    let folder = Folder::new();
    folder.write("SEVEN.MIM", "lam extern f (): Nat = 7;");
    assert_eq!(folder.mindc(&["run", "SEVEN.MIM", "--backend=interp"]).succeeds(), "7\n");
}

#[test]
fn higher_order_recursion_is_evaluated_or_specialised() {
    let source = format!(
        "{TIMES}
        let _ = %refly.equiv.struc_eq (times (λ (x: Nat) = times (λ (y: Nat) = %core.nat.add (y, 2)) (x, x)) (6, 1), 729);
        lam extern f (n k: Nat): Nat = times (λ (x: Nat) = %core.nat.mul (x, k)) (n, 1);"
    );
    assert_prints(&source, &["n=5", "k=3"], "243");
}

#[test]
fn irreducible_flow_and_exits_from_the_middle() {
    let source = "
    fun extern f (n: Nat): [Nat, Bool] =
        (even, odd)#(%core.ncmp.g (n, 10)) (n, 0)
        where
            con even (k sum: Nat) =
                (on, stop)#(%core.ncmp.e (k, 0)) ()
                where con on () = odd (%core.nat.sub (k, 1), %core.nat.add (sum, k)); con stop () = return (sum, tt); end;
            and con odd (k sum: Nat) =
                (on, stop)#(%core.ncmp.e (k, 0)) ()
                where con on () = even (%core.nat.sub (k, 1), sum); con stop () = return (sum, ff); end;
        end;";
    assert_prints(source, &["n=6"], "12\ntrue");
    assert_prints(source, &["n=12"], "36\nfalse");
}

#[test]
fn funs_call_each_other_and_themselves() {
    let source = "
    fun fib (n: Nat): Nat =
        %core.select (%core.ncmp.l (n, 2), small, large) ()
        where
            con small () = return n;
            con large () = ret a = fib $ %core.nat.sub (n, 1); ret b = fib $ %core.nat.sub (n, 2); return (%core.nat.add (a, b));
        end;
    fun extern f (n: Nat): Nat =
        let bail = return;
        fun guarded (k: Nat): Nat = (cn () = return k, cn () = bail 0)#(%core.ncmp.g (k, 100)) ();
        fib (n, cn (k: Nat) = guarded (k, return));";
    assert_prints(source, &["n=10"], "55");
    assert_prints(source, &["n=15"], "0");
}

#[test]
fn nested_counted_loops() {
    let source = "
    fun extern f (n: I32): I32 =
        %affine.For (0I32, n, 1I32, 0I32, outer, return)
        where
            con outer (i sum: I32, next: Cn I32) =
                %affine.For (0I32, i, 2I32, sum, cn (j total: I32, on: Cn I32) = on (%core.wrap.add 0 (total, j)), next);
        end;";
    assert_prints(source, &["n=7"], "16");
}

#[test]
fn arrays_of_any_extent() {
    let source = "
    lam squares (n: Nat)@ff: «n; Nat» = ‹i: n; let k = %core.bitcast Nat i; %core.nat.mul (k, k)›;
    lam extern f (n: Nat, at: Idx 3): [«n; Nat», Nat, Nat] =
        (ins (squares n, %core.idx n 0 1, 50), (squares 3)#at, (ins ((7, 8, 9), at, n))#2_3);";
    assert_prints(source, &["n=4", "at=2"], "[0, 50, 4, 9]\n4\n4");
    folder(source).mindc(&["run", "case.mim", "--input", "n=4", "--input", "at=3"]).fails_with(&["E6001", "`at` is 3"]);
}

#[test]
fn integers_fold_as_they_run() {
    let operations = [
        "%core.wrap.mul 0 (x, y)",
        "%core.wrap.shl 0 (x, y)",
        "%core.shr.a (x, y)",
        "%core.shr.l (x, y)",
        "%core.extrema.smin (x, y)",
        "%core.extrema.umin (x, y)",
        "%core.bit2.nciff 0 (x, y)",
        "%core.conv.u s (%core.icmp.sle (x, y))",
        "%core.conv.u s (%core.icmp.ul (x, y))",
        "%core.conv.s s (%core.icmp.xYgle (x, y))",
        "(%core.div.udiv (m, (x, y)))#tt",
        "(%core.div.urem (m, (x, y)))#tt",
        "(%core.div.sdiv (m, (x, y)))#tt",
    ];
    let widened: Vec<_> = operations.iter().map(|operation| format!("%core.conv.u i64 ({operation})")).collect();
    for (size, x, y) in
        [("i8", -7, 3), ("i16", -300, 7), ("i32", 9, -2), ("i64", -77, 5), ("i64", -3, -9), ("100", -40, 0)]
    {
        let source = format!(
            "lam all {{s: Nat}} (m: %mem.M, x y: Idx s) = ({});
             lam extern running (m: %mem.M, x y: I64) = all (m, %core.conv.s {size} x, %core.conv.s {size} y);
             lam extern folded (m: %mem.M) = all (m, {x}:(Idx {size}), {y}:(Idx {size}));",
            widened.join(", ")
        );
        let (folder, x, y) = (folder(&source), format!("x={x}"), format!("y={y}"));
        let running = folder
            .mindc(&["run", "case.mim", "--backend=interp", "--entry=running", "--input", &x, "--input", &y])
            .succeeds();
        assert_eq!(
            running,
            folder.mindc(&["run", "case.mim", "--backend=interp", "--entry=folded"]).succeeds(),
            "{size}"
        );
    }
}

#[test]
fn tensors_and_their_gradients() {
    let source = "
    let F32 = %math.F32;
    lam extern f {n: Nat} (x: %tensor.Tensor (n, 2) F32, w: %tensor.Tensor (2, 1) F32) =
        let (loss, back) = %autodiff.ad (λ (w: %tensor.Tensor (2, 1) F32) = %tensor.sum (0, 1) (%tensor.relu (%tensor.matmul (x, w)))) w;
        (loss, back 1.0:F32, %tensor.reshape (2, n) (%tensor.map (λ (v: F32) = %math.arith.mul 0 (v, v)) x));";
    assert_prints(source, &["x=[[1, 2], [3, -4]]", "w=[[1], [1]]"], "3.0\n[[1.0], [2.0]]\n[[1.0, 4.0], [9.0, 16.0]]");

    let source = "fun extern f {n: Nat} (x: %tensor.Tensor n %math.F64): %math.F64 =
        %tensor.reduce ((λ (p v: %math.F64) = %math.arith.mul 0 (p, v), 1.0, x), return);";
    assert_prints(source, &["x=[2, 3, 4]"], "24.0");
    let printed = folder(source).mindc(&["run", "case.mim", "--grad", "--input", "x=[2, 3, 4]"]).succeeds();
    assert_eq!(printed, "24.0\n[12.0, 8.0, 6.0]\n");
}

#[test]
fn general_products_and_broadcasts() {
    let source = "
    let T = %math.F32;
    lam extern f {n: Nat} (a: %tensor.Tensor (2, n, 3) T, b: %tensor.Tensor (3, 2) T) =
        let batched: %tensor.Tensor (2, n) T = %tensor.dot_general 2 0 0 1 (a, b);
        let row = %tensor.sum 1 b;
        (batched, %tensor.dot_general (2, 0) (0, 1) () () (a, b), %tensor.dot_general () () () () (row, batched),
         %tensor.dot_general 0 0 () () (row, row),
         %tensor.broadcast_in_dim (n, 2, 2, 2) (2, 1, 0) (%tensor.unsqueeze 1 batched));";
    let inputs = ["a=[[[1, 2, 3]], [[4, 5, 6]]]", "b=[[1, 0], [0, 1], [2, -1]]"];
    let expected = "[[7.0], [-1.0]]\n[6.0]\n[[[7.0], [-1.0]], [[7.0], [-1.0]], [[7.0], [-1.0]]]\n3.0\n\
        [[[[7.0, 7.0], [-1.0, -1.0]], [[7.0, 7.0], [-1.0, -1.0]]]]";
    assert_prints(source, &inputs, expected);

    let source =
        "lam extern f (a b: %tensor.Tensor (2, 2) %math.F64) = %tensor.dot_general (0, 1) (1, 0) () () (a, b);";
    let arguments = ["run", "case.mim", "--grad", "--input", "a=[[1, 2], [3, 4]]", "--input", "b=[[5, 6], [7, 8]]"];
    assert_eq!(
        folder(source).mindc(&arguments).succeeds(),
        "69.0\n[[5.0, 7.0], [6.0, 8.0]]\n[[1.0, 3.0], [2.0, 4.0]]\n"
    );
}

#[test]
fn windows_slide_along_sides_that_are_variables() {
    let source = "
    lam halve {h w: Nat} (x: %tensor.Tensor (1, %core.nat.mul (2, h), w, 1) I32):
        %tensor.Tensor (1, h, %core.nat.div (w, 2), 1) I32 = %tensor.maxpool2d (2, 2, 2, 2, 0) x;
    lam extern f {w k: Nat} (x: %tensor.Tensor (2, w) I32, taps: %tensor.Tensor k I32) =
        let (image, filter) = (%tensor.reshape (1, 2, w, 1) x, %tensor.reshape (1, k, 1, 1) taps);
        let flat = λ {shape: «4; Nat»} (y: %tensor.Tensor shape I32) = %tensor.reshape (%tensor.count shape) y;
        (flat (halve @(1, w) image), flat (%tensor.conv2d (2, 2, 0) (image, filter)), flat (%tensor.conv2d (2, 3, 1) (image, filter)));";
    assert_prints(source, &["x=[[1, 2, 3, 4, 5], [0, 7, 0, 0, 0]]", "taps=[1, 10]"], "[7, 4]\n[21, 43]\n[21, 54]");
}

#[test]
fn unsigned_conversions_round_once_and_saturate() {
    let source = |x: &str, y: &str| {
        format!(
            "let x = {x}; let y = {y};
            (%math.conv.u2f %math.f32 x, %math.conv.u2f %math.f64 (%core.conv.u i32 x),
             %math.conv.f2u i64 y, %math.conv.f2u i32 y, %math.conv.f2u i8 y);"
        )
    };
    // The first is just above halfway from 2^63 to the next `f32`.
    let cases = [
        ("-9223371487098961919", "1.0e19", "9.223373e18\n1.0\n-8446744073709551616\n-1\n255"),
        ("-1", "1.0e30", "1.8446744e19\n4294967295.0\n-1\n-1\n255"),
        ("7", "-3.5", "7.0\n7.0\n0\n0\n0"),
        ("0", "200.9", "0.0\n0.0\n200\n200\n200"),
    ];
    for (x, y, expected) in cases {
        let running = format!("lam extern f (a: I64, b: %math.F64) = {}", source("a", "b"));
        assert_prints(&running, &[&format!("a={x}"), &format!("b={y}")], expected);
        assert_prints(&format!("lam extern f () = {}", source(&format!("{x}I64"), y)), &[], expected);
    }
}

#[test]
fn errors_are_located() {
    let cases = [
        (
            "lam f (n m: Nat, a: %tensor.Tensor (2, n) %math.F32, b: %tensor.Tensor (m, 2) %math.F32) = %tensor.matmul (a, b);",
            "E3003",
        ),
        ("lam f (a: %tensor.Tensor (2, 3) %math.F32) = %tensor.reshape (4, 2) a;", "E3007"),
        ("lam f (a: %tensor.Tensor (2, 3) I32) = %tensor.dot_general 0 1 () () (a, a);", "`2` and `3` differ"),
        ("lam f (a: %tensor.Tensor (2, 3) I32) = %tensor.dot_general 0 0 0 0 (a, a);", "named twice"),
        ("lam f (a: %tensor.Tensor (2, 3) I32) = %tensor.broadcast_in_dim (2, 3) (0, 2) a;", "no axis 2"),
        ("lam f (n: Nat, a: %tensor.Tensor n I32) = %tensor.broadcast_in_dim (2, 3) 1 a;", "`n` and `3` differ"),
        ("lam f (n: Nat) = (%autodiff.ad (λ (k: Nat) = k) n)#tt 1;", "E5005"),
        ("lam down (n: Nat): Nat = down (%core.nat.add (n, 2)); let _ = down 1;", "fuel"),
        ("lam extern same {T: *} (x: T): T = x;", "cannot be compiled"),
    ];
    for (source, wanted) in cases {
        folder(source).mindc(&["case.mim", "--emit=ir"]).fails_with(&[wanted, "case.mim:2:"]);
    }
    let polymorphic = folder(&TIMES.replace("lam times", "lam extern times"));
    polymorphic.mindc(&["check", "case.mim"]).succeeds();
    polymorphic.mindc(&["case.mim", "--emit=mim", "-o", "printed.mim"]).succeeds();
    polymorphic.mindc(&["check", "printed.mim"]).succeeds();
    assert!(polymorphic.mindc(&["case.mim", "--emit=dot", "--draw=nest"]).succeeds().contains("Lam again"));
}

#[test]
fn the_hash_ignores_the_order_of_construction() {
    let artifact = |lets: &str| {
        let folder = folder(&format!("lam extern f (a b: I32): I32 = {lets} %core.wrap.add 0 (p, q);"));
        folder.mindc(&["case.mim", "--emit=mic3", "-o", "f.mic3"]).succeeds();
        folder.read("f.mic3")
    };
    let (p, q) = ("let p = %core.wrap.mul 0 (a, b);", "let q = %core.wrap.sub 0 (b, a);");
    assert_eq!(artifact(&format!("{p} {q}")), artifact(&format!("let dead = (b, 5); {q} {p}")));
}

#[test]
fn a_long_chain_of_continuations_with_exits() {
    let link = |k: usize| {
        format!(
            "con c{k} (x: Nat) = (cn () = c{} (%core.nat.add (x, 1)), cn () = return x)#(%core.ncmp.e (x, n)) ();\n",
            k + 1
        )
    };
    let links: String = (0..5000).map(link).collect();
    let folder =
        folder(&format!("fun extern f (n: Nat): Nat = c0 0 where {links} con c5000 (x: Nat) = return 0; end;"));
    assert_eq!(folder.mindc(&["run", "case.mim", "--backend=interp", "--input", "n=4321"]).succeeds(), "4321\n");
}

#[test]
fn mind_trains_through_a_mim_solver() {
    let example = repository("examples/mim/train.mind");
    let printed = Folder::new().mindc(&["run", example.to_str().unwrap()]).succeeds();
    assert_eq!(printed, "found the field to within 0.001\n");
}

#[test]
fn a_plugin_with_a_library_normalizes_and_lowers() {
    let folder = Folder::new();
    let [header, source, annexes] =
        ["plugins", "examples/mim/bits/bits.c", "examples/mim/bits/bits.mim"].map(repository);
    let flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o", "libmim_bits.so", "-I"];
    run(folder.command("cc", &flags).arg(header).arg(source)).succeeds();
    folder.write("bits.mim", std::fs::read(annexes).unwrap());
    folder.write(
        "case.mim",
        "plugin bits; plugin refly;
         let _ = %refly.equiv.struc_eq (%bits.rotate (0x80000001I32, 4I32), 24I32);
         fun extern f (x: I32): I32 = return (%bits.rotate (x, 8I32));",
    );
    assert_eq!(folder.mindc(&["run", "case.mim", "-P", ".", "--input", "x=16777218"]).succeeds(), "513\n");
    folder.mindc(&["check", "case.mim"]).fails_with(&["there is no `bits.mim`", "-P"]);
    folder.write("bad.mim", "plugin bits;\nlet _ = %bits.rotate (1I32, 40I32);");
    folder.mindc(&["check", "bad.mim", "-P", "."]).fails_with(&["below 32", "bad.mim:2"]);
}
