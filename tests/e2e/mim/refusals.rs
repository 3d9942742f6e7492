//! Programs that are wrong, and what is said about them.

use crate::support::{Finished, Folder};

fn mindc(source: &str, arguments: &[&str]) -> Finished {
    let folder = Folder::new();
    folder.write("case.mim", format!("plugin core; let M = %mem.M 0;\n{source}"));
    folder.mindc(&[arguments, &["case.mim"]].concat())
}

#[test]
fn each_is_refused_for_its_own_reason() {
    let cases = [
        ("axm plain: Nat;", "expected an annex"),
        ("axm %core.mine: Nat;", "only the plugin `core`"),
        ("rec F = Nat → Nat; rec F = Nat → Bool;", "`F` is declared twice"),
        ("rec N = Bool;", "`rec` declares a tuple type"),
        ("rec L = [Nat, L];", "`L` holds itself"),
        ("lam extern f () = 1; lam extern f () = 2;", "two externs named `f`"),
        ("lam f (p: [Nat, Bool]) = p#0;", "a `Nat` is no index"),
        ("lam f (p: [x: Nat, y: Nat]) = p#z;", "is no field"),
        ("lam f (u: Nat ∪ Bool) = match u with n: Nat => n;", "no arm for `Bool`"),
        ("let u = 1I8 inj Nat ∪ Bool;", "`I8` is no member"),
        ("con k (): Nat = k ();", "never returns"),
        ("lam f {T: *} (x: T): T = x; let g: {T: *} → T → Nat = f;", "expected a"),
        ("axm %my.f: Nat → Nat; norm up (n: Nat): %my.f n => %my.f (%core.nat.add (n, 1)); let _ = %my.f 0;", "fuel"),
        ("let _ = %vec.diff ((1, 2, 3), (0_3, 0_3));", "a position is given twice"),
        ("lam extern f (m: M): M = (%mem.alloc («⊤:Nat; I8», 0) m)#ff;", "is not known"),
        ("lam extern f (m: M): M = (%mem.alloc (*, 0) m)#ff;", "has no size in memory"),
        ("cfun puts [M, I32]: M; fun extern f (m: M): M = puts ((m, 1I32), return);", "another type"),
        ("cfun sqrt [I32]: I32; fun extern f (): I32 = sqrt (1I32, return);", "another type"),
        ("cfun getpid []: I32; fun extern f (): I32 = getpid ((), return);", "`getpid` cannot be called"),
        ("ccon exit [I32]; fun extern f (): I32 = exit 1I32;", "`exit` cannot be called"),
        ("axm %my.k: Cn Nat; fun extern f (): Nat = %my.k 3;", "`%my.k` has no meaning"),
    ];
    for (source, reason) in cases {
        mindc(source, &["--emit=ir"]).fails_with(&[reason, "case.mim:2:"]);
    }
}

#[test]
fn a_type_goes_by_the_name_that_its_declaration_used() {
    let aliases = "let Celsius = I32; let Count = I32; lam Row (n: Nat): * = «n; Celsius»;
        lam warm (t: Celsius): Count = t; fun first (row: Row 3): Count = return row#0_3;";
    let cases = [
        ("lam f (c: Count) = warm tt;", "expected a `Celsius`, found a `Bool`"),
        ("lam f (t: Celsius): Count = tt;", "expected a `Count`, found a `Bool`"),
        ("fun f (t: Celsius): Count = let u: Celsius = t; return tt;", "expected a `Count`, found a `Bool`"),
        ("con f (c: Count) = let u: I32 = c; ret x = first $ c; f x;", "expected a `Row 3`, found a `Count`"),
    ];
    for (source, message) in cases {
        mindc(&format!("{aliases} {source}"), &["check"]).fails_with(&[message, "` is `"]);
    }
}

#[test]
fn a_gradient_does_not_silently_stop_at_memory() {
    let source = "lam extern f (m: M, x: %math.F32) =
        let (m, p) = %mem.alloc (%math.F32, 0) m; (%mem.load (%mem.store (m, p, x), p))#tt;";
    mindc(source, &["--emit=ir", "--grad"]).fails_with(&["E5001", "case.mim:3:"]);
}

#[test]
fn a_pipeline_that_is_not_followed_gets_a_warning() {
    let finished = mindc("lam extern _compile (): %compile.Phase = %compile.cleanup_phase;", &["check"]);
    finished.succeeds();
    assert!(finished.stderr().contains("runs its own optimizations"));
}
