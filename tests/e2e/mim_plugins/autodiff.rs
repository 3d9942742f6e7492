use super::{assert_prints, assert_refused};

/// An entry that gives the result of `g` and the cotangent of its argument.
fn pulled_back(from: &str, to: &str, g: &str) -> String {
    format!(
        "lam plus {{s: Nat}} (ab: «2; Idx s») = %core.wrap.add 0 ab; lam times {{s: Nat}} (ab: «2; Idx s») = %core.wrap.mul 0 ab;
        {g}
        fun extern f (x: {from}, dy: {to}): [{to}, {from}] =
            ret (y, back) = %autodiff.ad g $ x;
            ret dx = back $ dy;
            return (y, dx);"
    )
}

#[test]
fn a_fun_of_floats() {
    let g = "fun g (a b: F64): F64 = return (%math.arith.div 0 (a, b));";
    assert_prints(&pulled_back("«2; F64»", "F64", g), &["x.0=3", "x.1=2", "dy=4"], "1.5\n2.0\n-3.0");
}

#[test]
fn integers_wrap_as_polynomials_do() {
    let (x, y, dy) = (2_000_000_011i32, -77_777i32, 12_345i32);
    let g = "fun g (a b: I32): I32 = return (%core.wrap.sub 0 (times (times (a, a), b), %core.wrap.shl 0 (b, 3I32)));";
    let square = x.wrapping_mul(x);
    let wanted = [
        square.wrapping_mul(y).wrapping_sub(8 * y),
        x.wrapping_mul(2 * y).wrapping_mul(dy),
        square.wrapping_sub(8).wrapping_mul(dy),
    ];
    let inputs = [format!("x.0={x}"), format!("x.1={y}"), format!("dy={dy}")];
    let wanted = wanted.map(|number| number.to_string()).join("\n");
    assert_prints(&pulled_back("«2; I32»", "I32", g), &inputs.each_ref().map(String::as_str), &wanted);
    let cube = "fun g (a: Idx 16): Idx 16 = return (times (a, times (a, a)));";
    assert_prints(&pulled_back("Idx 16", "Idx 16", cube), &["x=7", "dy=3"], "7\n9");
}

#[test]
fn through_loops_branches_and_recursion() {
    let looping = "fun g (a n: I64): I64 = head (n, 1I64) where
        con head (n power: I64) =
            (cn () = return power, cn () = head (%core.wrap.sub 0 (n, 1I64), times (power, a)))#(%core.icmp.sg (n, 0I64)) ();
        end;";
    let recursive = "fun g (a n: I64): I64 =
        (cn () = return 1I64, cn () = ret less = g $ (a, %core.wrap.sub 0 (n, 1I64)); return (times (less, a)))#(%core.icmp.sg (n, 0I64)) ();";
    for g in [looping, recursive] {
        assert_prints(&pulled_back("«2; I64»", "I64", g), &["x.0=3", "x.1=5", "dy=2"], "243\n810\n0");
    }
}

#[test]
fn floats_integers_and_the_memory_together() {
    let g = "fun g (mem: M, a: F32, n: I32, flag: Bool): [M, F32, I32] =
        return (mem, %math.arith.mul 0 (a, %math.conv.s2f %math.f32 n), (n, times (n, n))#flag);";
    let inputs = ["x.0=1.5", "x.1=4", "x.2=true", "dy.0=2", "dy.1=10"];
    assert_prints(&pulled_back("[M, F32, I32, Bool]", "[M, F32, I32]", g), &inputs, "6.0\n16\n8.0\n80\nfalse");
}

#[test]
fn a_tensor_of_integers() {
    let ty = "%tensor.Tensor (2, 2) I32";
    let source = pulled_back(ty, ty, &format!("fun g (a: {ty}): {ty} = return (%tensor.matmul (a, a));"));
    assert_prints(&source, &["x=[[1, 2], [3, 4]]", "dy=[[1, 0], [0, 0]]"], "[[7, 10], [15, 22]]\n[[2, 3], [2, 0]]");
}

#[test]
fn derivatives_nest() {
    for (ty, times, one, wanted) in
        [("I32", "%core.wrap.mul", "1I32", "75\n30"), ("F64", "%math.arith.mul", "1.0", "75.0\n30.0")]
    {
        let g = format!(
            "fun cube (a: {ty}): {ty} = return ({times} 0 (a, {times} 0 (a, a)));
            fun g (a: {ty}): {ty} = ret (_, back) = %autodiff.ad cube $ a; back ({one}, return);"
        );
        assert_prints(&pulled_back(ty, ty, &g), &["x=5", "dy=1"], wanted);
    }
}

#[test]
fn zeros_and_sums_of_any_type() {
    let source = "lam extern f {n: Nat} (pairs: «n; [Idx 5, F32]», v: %tensor.Tensor 2 F64) =
        (%autodiff.sum (n, [Idx 5, F32]) pairs, %autodiff.add (pairs, pairs),
         %autodiff.sum (3, %tensor.Tensor 2 F64) (v, %autodiff.zero (%tensor.Tensor 2 F64), v), %autodiff.zero [I32, %tensor.Tensor n F32]);";
    let inputs = ["pairs.0=[3, 4]", "pairs.1=[0.5, 2]", "v=[1, 2]"];
    assert_prints(source, &inputs, "2\n2.5\n[1, 3]\n[1.0, 4.0]\n[2.0, 4.0]\n0\n[0.0, 0.0]");
}

#[test]
fn what_has_no_derivative_is_refused() {
    let mixed = "fun g (a: I32): I32 = return (%core.bit2.xor_ 0 (a, times (a, a)));";
    assert_refused(&pulled_back("I32", "I32", mixed), "`xor` of integers has no derivative");
    assert_refused(&pulled_back("Nat", "Nat", "fun g (a: Nat): Nat = return a;"), "`Nat` has no derivative");
    assert_refused("let _ = %autodiff.ad 1I32;", "takes a function");
    let endless = "fun g (a: I32): I32 = ret (_, back) = %autodiff.ad g $ a; back (a, return);";
    assert_refused(&pulled_back("I32", "I32", endless), "its own derivative");
    // It only decides a branch.
    let parity = "fun g (a: I32): I32 = return (a, times (a, a))#(%core.icmp.e (%core.bit2.xor_ 0 (a, 1I32), 2I32));";
    assert_prints(&pulled_back("I32", "I32", parity), &["x=3", "dy=1"], "9\n6");
}

#[test]
fn floats_that_vary_stay_out_of_the_memory() {
    let through_memory = |stored: &str| {
        let g = format!(
            "fun g (mem: M, a: F64): [M, F64] =
                let (mem, cell) = %mem.alloc (F64, 0) mem;
                let (mem, kept) = %mem.load (%mem.store (mem, cell, {stored}), cell);
                return (mem, %math.arith.mul 0 (kept, a));"
        );
        pulled_back("[M, F64]", "[M, F64]", &g)
    };
    assert_prints(&through_memory("2.0"), &["x=3", "dy=1"], "6.0\n2.0");
    assert_refused(&through_memory("a"), "cannot follow a float through the memory");
}

#[test]
fn nothing_is_printed_twice() {
    let g = "cfun putchar [M, I32]: [M, I32];
        fun g (mem: M, a: I32): [M, I32] = ret (mem, _) = putchar $ (mem, 65I32); return (mem, times (a, a));";
    assert_refused(&pulled_back("[M, I32]", "[M, I32]", g), "calls the C function `putchar`");
}

/// `with_powers` goes on with `power`, which multiplies by `x` to the `n`, and is a chain of closures.
fn after_closures(ty: &str, times: &str, x: &str, with_powers: &str) -> String {
    format!(
        "chain (n, λ (y: {ty}): {ty} = y) where
            con chain (left: Nat, power: {ty} → {ty}) =
                (cn () = {with_powers},
                 cn () = chain (%core.nat.sub (left, 1), λ (y: {ty}): {ty} = {times} 0 (power y, {x})))#(%core.ncmp.g (left, 0)) ();
        end"
    )
}

#[test]
fn derivatives_go_beside_closures_and_not_through_them() {
    for (ty, times, wanted) in [("I64", "%core.wrap.mul", "486"), ("F64", "%math.arith.mul", "486.0")] {
        let entry = format!("fun extern f (x: {ty}, n: Nat): {ty} =");
        let square = format!("fun square (a: {ty}): {ty} = return ({times} 0 (x, {times} 0 (a, a)));");
        let beside = after_closures(ty, times, "x", "ret (_, back) = %autodiff.ad square $ power x; back (x, return)");
        assert_prints(&format!("{entry} {square} {beside};"), &["x=3", "n=2"], wanted);
        let captured = after_closures(ty, times, "x", "return ((%autodiff.ad power x)#1₂ x)");
        assert_refused(&format!("{entry} {captured};"), "known only at run time");
        let inside = after_closures(ty, times, "a", "return (power a)");
        let g = format!("fun g (a: {ty}): {ty} = {inside};");
        assert_refused(
            &format!("{entry} {g} ret (_, back) = %autodiff.ad g $ x; back (x, return);"),
            "known only at run time",
        );
    }
}
