//! What enums do at the edges of a program: printing, failing, entries, imports and warnings.

use crate::support::{BACKENDS, Folder};

const SHAPE: &str = "pub enum Shape { Point, Circle(f32), Rect { w: f32, h: f32 } }\n";

#[test]
fn a_line_shows_the_variants_that_are_chosen_at_run_time() {
    let main = "fn main(k: i64) {
        let pick = |k| match k { 0 => Shape::Point, 1 => Shape::Circle(0.5), _ => Shape::Rect { w: 1, h: 2 } };
        let maybe = if k > 0 { Some((k, pick(k))) } else { None };
        print([pick(k); 2], maybe, if k == 0 { \"zero\" } else { \"more\" }, k);
    }";
    let folder = Folder::with_program(&format!("{SHAPE}{main}"));
    for backend in BACKENDS {
        let run = |k| folder.mindc(&["run", "case.mind", "--backend", backend, "--input", k]).succeeds();
        assert_eq!(run("k=0"), "[Point, Point] None zero 0\n");
        let rect = "Rect { w: 1.0, h: 2.0 }";
        assert_eq!(run("k=2"), format!("[{rect}, {rect}] Some((2, {rect})) more 2\n"));
    }
}

#[test]
fn a_failure_tells_its_reason_and_place() {
    let source =
        "fn check(k: i64) -> Result<i64, string> { match k { 0 => Err(\"zero\"), 1 => Err(\"one\"), _ => Ok(k) } }
        fn main(k: i64) {
            let k = check(k).unwrap();
            if k == 2 { panic(\"too even:\", k) }
            unreachable()
        }";
    let folder = Folder::with_program(source);
    for backend in BACKENDS {
        let run = |k| folder.mindc(&["run", "case.mind", "--backend", backend, "--input", k]);
        run("k=1").fails_with(&["E6100", "`unwrap` of an `Err`: one", "case.mind:3:"]);
        run("k=2").fails_with(&["E6100", "too even: 2", "case.mind:4:"]);
        run("k=3").fails_with(&["E6100", "entered unreachable code"]);
    }
}

#[test]
fn an_entry_has_a_tag_and_every_payload() {
    let main = "enum Mode { Keep = 1, Round }
        fn main(mode: Mode, s: Shape) -> Shape {
            match (mode, s) { (Mode::Round, Shape::Rect { w, h }) => Shape::Circle(w + h), _ => Shape::Point }
        }";
    let folder = Folder::with_program(&format!("{SHAPE}{main}"));
    for backend in BACKENDS {
        let run = |mode, tag| {
            let payloads = ["--input=s.Circle.0=9", "--input=s.Rect.w=1", "--input=s.Rect.h=2"];
            folder.mindc(&[&["run", "case.mind", "--backend", backend, mode, tag][..], &payloads].concat())
        };
        let expected = "1\n3.0\n0.0\n0.0\n";
        assert_eq!(run("--input=mode=2", "--input=s.tag=2").succeeds(), expected);
        run("--input=mode=0", "--input=s.tag=2").fails_with(&["E6001", "0 is the tag of no variant of `Mode`"]);
        run("--input=mode=1", "--input=s.tag=3").fails_with(&["E6001", "3 is the tag of no variant of `Shape`"]);
    }
}

#[test]
fn an_enum_is_reached_through_its_import() {
    let folder = Folder::with_program(
        "import \"shapes.mind\" as m;
         fn wide(s: m.Shape) { match s { m.Shape::Rect { w, .. } => w, m::Shape::Circle(r) => r, m.Shape::Point => 0.0 } }
         print(wide(m.Shape::Rect { w: 2, h: 1 }), wide(m::Shape::Circle(3)), m.Shape::Point)",
    );
    folder.write("shapes.mind", SHAPE);
    assert_eq!(folder.mindc(&["run", "case.mind", "--backend=interp"]).succeeds(), "2.0 3.0 Point\n");
}

#[test]
fn an_arm_that_no_value_reaches_draws_one_warning() {
    let main = "fn f(s: Shape) { match s {\nShape::Point => 1,\nCircel => 2,\nShape::Rect { .. } => 3 } }
                print(f(Shape::Point), f(Shape::Circle(1)), match 3 { 0..=5 => 1, 2 | 3 => 2, _ => 3 })";
    let finished = Folder::with_program(&format!("{SHAPE}{main}")).mindc(&["run", "case.mind", "--backend=interp"]);
    let stderr = finished.stderr();
    assert_eq!(finished.succeeds(), "1 2 1\n");
    assert_eq!(stderr.matches("no value reaches this arm").count(), 2, "{stderr}");
    assert!(stderr.contains("case.mind:5:") && stderr.contains("this is a new name"), "{stderr}");
}

#[test]
fn large_matches_are_checked() {
    let each = |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let variants = each(300, &|i| format!("S{i}, "));
    let arms = each(300, &|i| format!("State::S{i} => State::S{}, ", (i + 7) % 300));
    let flags = each(40, &|i| format!("k == {i}, "));
    let diagonal = each(40, &|i| format!("({}true, ..) => {i}, ", "_, ".repeat(i)));
    let folder = Folder::with_program(&format!(
        "enum State {{ {variants} Far(f32) }}
         fn main(k: i64) {{
             let mut s = State::S0;
             for i in 0..k {{ s = match s {{ {arms} far => far }} }}
             print(s, match ({flags}) {{ {diagonal} _ => -1 }})
         }}"
    ));
    assert_eq!(folder.mindc(&["run", "case.mind", "--backend=interp", "--input=k=30"]).succeeds(), "S210 30\n");
}
