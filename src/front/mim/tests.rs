//! The properties of the graph.

use super::graph::{Def, Kind, NestTree};
use super::{Program, compile};
use crate::diagnostics::{Diagnostic, Sources};

fn try_build(source: &str) -> Result<Program, Vec<Diagnostic>> {
    let mut sources = Sources::default();
    let file = sources.add("test.mim", format!("plugin core; plugin refly;\n{source}"));
    compile(&mut sources, file, &[], &[], &mut |_, _| Err(Diagnostic::plain("there are no files")), None)
}

fn build(source: &str) -> Program {
    try_build(source).unwrap_or_else(|errors| panic!("{errors:#?}"))
}

impl Program {
    fn body(&self, name: &str) -> Def {
        self.world.operands(self.externs[name])[1]
    }

    fn lambdas(&self, root: &str) -> Vec<Def> {
        let nodes = self.world.reachable([self.externs[root]], false);
        nodes.into_iter().filter(|&def| self.world.kind(def) == Kind::Lambda).collect()
    }

    fn lambda(&self, root: &str, name: &str) -> Def {
        let named: Vec<_> = self.lambdas(root).into_iter().filter(|&def| self.world.label(def).name == name).collect();
        assert_eq!(named.len(), 1, "lambdas named {name}");
        named[0]
    }
}

#[test]
fn equal_expressions_are_one_node_and_names_leave_no_trace() {
    let program = build(
        "lam extern f (a b: Nat): «2; Nat» =
            (%core.nat.mul (a, %core.nat.add (b, 1)), (let next = %core.nat.add (1, b); product where let product = %core.nat.mul (next, a); end));",
    );
    assert_eq!(program.world.kind(program.body("f")), Kind::Pack);
}

#[test]
fn a_type_and_a_term_share_a_node() {
    let program = build("lam extern f (n: Nat): «n; Nat» = ‹n; 7›;");
    let (world, pack) = (&program.world, program.body("f"));
    let var = world.var(program.externs["f"]);
    assert_eq!((world.operands(pack)[0], world.operands(world.ty(pack))[0]), (var, var));
}

#[test]
fn free_variables_are_found_on_demand_and_kept() {
    let program =
        build("lam extern f (a: Nat): Nat = g a where lam g (b: Nat)@ff: Nat = g (%core.nat.add (a, b)); end;");
    let (world, g) = (&program.world, program.lambda("f", "g"));
    assert_eq!(*world.free_variables(g), [world.var(program.externs["f"])]);
    assert!(world.knows_free_variables(g));

    let mut unasked = build("lam %test.f (a: Nat)@ff: Nat = a;");
    let f = unasked.world.apply_annex("%test.f", &[]).unwrap();
    assert!(!unasked.world.knows_free_variables(f));
    assert!(unasked.world.is_closed(f) && unasked.world.knows_free_variables(f));
}

#[test]
fn reduction_shares_a_nested_function_that_ignores_the_variable() {
    let program = build(
        "lam outer (x: Nat): Nat = inner (%core.nat.mul (x, 3)) where lam inner (y: Nat)@ff: Nat = %core.nat.add (y, 5); end;
         lam extern f (a b: Nat): «2; Nat» = (outer a, outer b);",
    );
    assert!(program.world.is_closed(program.lambda("f", "inner")));
}

#[test]
fn a_specialisation_is_made_once_and_nests_under_what_it_uses() {
    let program = build(
        "lam scale (k: Nat) (y: Nat)@ff: Nat = %core.nat.mul (k, y);
         lam extern f (z: Nat): «2; Nat» = (scale z 4, scale z 5);",
    );
    let (f, special) = (program.externs["f"], program.lambda("f", "scale"));
    assert_eq!(NestTree::new(&program.world, &[f, special]).parents, [None, Some(0)]);
}

#[test]
fn nesting_follows_variables_and_not_the_text() {
    let program = build(
        "fun extern f (a: Nat): Nat = first a where
            con first (x: Nat) = second x where
                con second (y: Nat) = third () where con third () = return x; end;
            end;
         end;",
    );
    let lambdas = ["f", "first", "second", "third"].map(|name| program.lambda("f", name));
    assert_eq!(NestTree::new(&program.world, &lambdas).parents, [None, Some(0), Some(1), Some(1)]);
}

#[test]
fn only_what_externs_reach_is_kept() {
    let text = build(
        "lam unused (a: Nat)@ff: Nat = a; lam inlined (a: Nat): Nat = a; lam called (a: Nat)@ff: Nat = a;
         lam extern root (a: Nat): Nat = called (inlined a);",
    )
    .to_mim();
    assert!(text.contains("called") && !text.contains("unused") && !text.contains("inlined"), "{text}");
}

#[test]
fn normal_forms() {
    let pairs = [
        ("%core.nat.add (%core.nat.add (a, b), c)", "%core.nat.add (a, %core.nat.add (c, b))"),
        ("%core.nat.mul (a, %core.nat.add (b, 2))", "%core.nat.add (%core.nat.add (a, a), %core.nat.mul (b, a))"),
        ("%core.nat.sub (%core.nat.add (a, 3), a)", "3"),
        ("%core.nat.sub (2, 9)", "0"),
        ("%core.nat.div (%core.nat.add (%core.nat.mul (a, 6), 5), 3)", "%core.nat.add (%core.nat.add (a, a), 1)"),
        ("%core.nat.div (a, 0)", "0"),
        ("%core.ncmp.l (a, %core.nat.add (a, 1))", "tt"),
        ("%core.wrap.add 0 (%core.wrap.add 0 (x, 3I8), 255I8)", "%core.wrap.add 0 (2I8, x)"),
        ("%core.wrap.sub 0 (x, x)", "0I8"),
        ("%core.wrap.mul 0 (3_5, 4₅)", "2_5"),
        ("%core.icmp.sl (-1I8, 1I8)", "%core.icmp.ug (-1I8, 1I8)"),
        ("%core.shr.a (-8I8, 2I8)", "-2I8"),
        ("%core.conv.s i32 -2I8", "-2I32"),
        ("%core.bit2.niff 0 (12I8, 10I8)", "4I8"),
        ("‹i: 3; i›", "(0₃, 1₃, 2₃)"),
        ("<<2; <<1; Nat>> >>", "[Nat, Nat]"),
        ("ins ((a, b, c), 1_3, a)", "(a, a, c)"),
        ("‹c; a›#(%core.idx c 0 b)", "a"),
        ("λ (p: Nat) = p", "lm (q: Nat): Nat = q"),
        ("%refly.type \"ab\"", "«2; I8»"),
    ];
    for (left, right) in pairs {
        let program = build(&format!("lam extern f (a b c: Nat, x: I8) = %refly.equiv.struc_eq ({left}, {right});"));
        assert!(
            program.world.as_call_of(program.body("f"), "%refly.equiv.struc_eq").is_none(),
            "{left} is not {right}"
        );
    }
}

#[test]
fn errors() {
    let cases = [
        ("lam f (n m: Nat, x: «n; Nat»): «m; Nat» = x;", "expected a `«m; Nat»`, found a `«n; Nat»`"),
        ("let _ = %core.nat.mul (4294967296, 4294967296);", "does not fit 64 bits"),
        ("let _ = %core.wrap.add %core.mode.nuw (200I8, 100I8);", "overflows"),
        ("let _ = %refly.check (ff, 1, \"too few\");", "too few"),
        ("lam f (n: Nat) = %refly.equiv.struc_eq (n, 1); let _ = f 2;", "`2` differs from `1`"),
        ("let _ = (1, 2, 3)#tt;", "no index into it"),
        ("let _ = 3:(Idx 3);", "does not fit"),
        ("let p: [n: Nat, «n; Bool»] = (3, (tt, ff));", "expected"),
        ("lam extern f (): Nat = 1; lam extern f (): Nat = 2;", "two externs"),
        ("lam f (a: Nat): Nat = lam extern g (): Nat = a; g ();", "no free variables"),
        ("axm %core.mine: Nat;", "only the plugin"),
        ("let _ = %mine.F32;", "not defined"),
        ("let x = (1,", "expected an expression"),
    ];
    for (source, wanted) in cases {
        let errors = try_build(source).err().unwrap_or_else(|| panic!("{source} is accepted"));
        assert!(errors[0].message.contains(wanted), "{source}: {}", errors[0].message);
    }
    assert_eq!(try_build("let a = b; let c = a; let d = 1 2;").err().unwrap().len(), 2);
}
