//! The files here are put together by hand from the description of the formats.

use super::legacy::Graph;
use crate::artifact::evidence::{Attestation, Entry, Evidence, TRACE_HASH, TraceHash};
use crate::artifact::tests::read;
use crate::artifact::wire::Writer;
use crate::artifact::{Artifact, Body, Summary, open_one};
use crate::diagnostics::{Diagnostic, Sources};
use crate::interp;
use crate::ir::{DType, IRModule, Tensor};
use bytes::Bytes;

fn open(bytes: impl AsRef<[u8]>) -> Result<Artifact, Diagnostic> {
    open_one(&mut Sources::default(), "test", Bytes::copy_from_slice(bytes.as_ref()))
}

fn run(module: &IRModule, arguments: &[Tensor]) -> Vec<String> {
    let results = interp::run(module, module.entry("main").unwrap(), arguments, &mut Vec::new());
    results.unwrap().iter().map(Tensor::to_string).collect()
}

fn floats(shape: &[i64], elements: &[f32]) -> Tensor {
    Tensor::from_elements(DType::F32, shape.to_vec(), elements.iter().map(|&element| element.into()))
}

fn block(insts: &[&[u8]]) -> Vec<u8> {
    [vec![insts.len() as u8], insts.concat()].concat()
}

fn module(version: u8, strings: &[&str], insts: &[&[u8]]) -> Vec<u8> {
    let mut out = Writer([&b"MIC3"[..], &[version]].concat());
    out.list(strings, Writer::blob);
    [out.0, vec![0, 0], block(insts), vec![0; if version == 3 { 4 } else { 3 }]].concat()
}

fn int(id: u8, value: u8) -> [u8; 3] {
    [0x01, id, 2 * value]
}

const ADD: u8 = 0;
const SUB: u8 = 1;
const MUL: u8 = 2;
const LT: u8 = 5;

fn binop(id: u8, op: u8, a: u8, b: u8) -> [u8; 5] {
    [0x04, id, op, a, b]
}

/// With at most one parameter, which is value 0 and has the function's own name.
fn function(name: u8, has_param: bool, result: u8, body: &[&[u8]]) -> Vec<u8> {
    let params: &[u8] = if has_param { &[1, name, 0] } else { &[0] };
    [&[0x15, name], params, &[1, result, 0], &block(body)].concat()
}

/// `if (test) { exit }`, which defines `id` and has `condition` for the values of its branches.
fn exit_if(id: u8, condition: u8, test: &[&[u8]], exit: &[u8]) -> Vec<u8> {
    [&[0x1c, condition], &block(test)[..], &block(&[exit]), &[condition, 0, condition, id, 0, 0]].concat()
}

fn attest(body: &[u8], entries: &[(&str, Entry)]) -> Vec<u8> {
    let mut evidence = Evidence::new(TraceHash::of(&[body.to_vec().into()]), &Attestation::default());
    evidence.0.extend(entries.iter().map(|(key, entry)| (key.to_string(), entry.clone())));
    [body, &evidence.encode()].concat()
}

#[test]
fn each_version_verifies_and_runs() {
    for version in 1..=3 {
        let body = module(version, &[], &[&int(0, 6), &int(1, 7), &binop(2, MUL, 0, 1), &[0x13, 2]]);
        let file = attest(&body, &[]);
        assert_eq!(open(&file).unwrap().verify().unwrap().trace_hash, TraceHash::of(&[body.clone().into()]));
        assert_eq!(run(&read(&file).unwrap(), &[]), ["42"]);
        for bit in 0..8 * body.len() {
            let mut damaged = file.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(open(damaged).and_then(|artifact| artifact.verify()).is_err(), "bit {bit}");
        }
    }
}

#[test]
fn a_recursive_function_with_an_early_return_gets_its_types_from_the_call() {
    let base_case = exit_if(3, 2, &[&binop(2, LT, 0, 1)], &[0x17, 1, 1]);
    let factorial = function(
        0,
        true,
        6,
        &[&int(1, 1), &base_case, &binop(4, SUB, 0, 1), &[0x16, 5, 0, 1, 4], &binop(6, MUL, 0, 5)],
    );
    let main = function(1, false, 1, &[&int(0, 5), &[0x16, 1, 0, 1, 0]]);
    assert_eq!(run(&read(module(2, &["factorial", "main"], &[&factorial, &main])).unwrap(), &[]), ["120"]);

    let alone = module(2, &["factorial"], &[&factorial]);
    assert!(read(&alone).unwrap_err().message.contains("types of the parameters of `factorial`"));
    assert!(Summary::new(&open(alone).unwrap().body).listing.contains("%6 = mul %0 %5"));
}

#[test]
fn a_loop_can_break() {
    // let mut i = 1; while i < 50 { i = i + i; if 10 < i { break } }; i
    let stop = exit_if(7, 6, &[&int(5, 10), &binop(6, LT, 5, 4)], &[0x28, 1, 0, 4]);
    let test = block(&[&int(1, 50), &binop(2, LT, 0, 1)]);
    let repeat = [&[0x1b, 2], &test[..], &block(&[&binop(4, ADD, 0, 0), &stop]), &[1, 0, 4, 1, 0, 1, 8]].concat();
    assert_eq!(run(&read(module(2, &["i"], &[&int(0, 1), &repeat, &[0x13, 8]])).unwrap(), &[]), ["16"]);
}

#[test]
fn claims_are_recomputed() {
    let random = module(2, &["std.random"], &[&[0x16, 0, 0, 0]]);
    let verdict = open(&random).unwrap().verify().unwrap();
    assert!(!verdict.deterministic && !verdict.strict_fp);
    assert!(read(attest(&random, &[])).unwrap_err().message.contains("the module is nondeterministic"));

    let body = module(2, &[], &[&int(0, 27), &[0x13, 0]]);
    let holds = |kind: u8, fields: &[i64]| {
        let blob = [0, 0, 0, 1, kind].into_iter().chain(fields.iter().flat_map(|field| field.to_be_bytes()));
        read(attest(&body, &[("evidence_chain.collapse_receipts", Entry::Blob(blob.collect()))])).is_ok()
    };
    assert!(holds(0, &[2, 3, 2, 5, 27]) && holds(1, &[3, 4, 7, 27]));
    assert!(!holds(0, &[2, 3, 2, 6, 27]) && !holds(1, &[2, 0, 3, 8]) && !holds(1, &[3, 4]));
}

#[test]
fn a_value_must_be_defined_once_and_before_its_use() {
    assert!(open(module(2, &[], &[&[0x13, 0]])).is_err_and(|error| error.message.contains("%0 is used before")));
    assert!(open(module(2, &[], &[&int(0, 1), &int(0, 2)])).is_err_and(|error| error.message.contains("twice")));
}

#[test]
fn a_flat_listing_has_its_types_inferred() {
    let listing = "mic@1\nS0 \"x\"\nT0 [f32;rows,2]\nT1 [f32;2]\nT2 i32\nN1 input S0 T0\nN2 const.tensor [1.0,2.0] T1\n\
                   N3 add N2 N1 T2\nN4 const.i64 3 T2\nN5 mul N3 N4 T2\nN6 sum N5 [] kd=0 T2\nO N6\n\
                   N7 const.tensor fill=0.5 T1\nN8 matmul N1 N7 T2\nO N8\nN9 index N2 [0:-1] T2\nO N9\nN10 slice N2 0::2 T2\nO N10\n";
    let results = run(&read(listing).unwrap(), &[floats(&[2, 2], &[1.0, 2.0, 3.0, 4.0])]);
    assert_eq!(results, ["48.0", "[1.5, 3.5]", "2.0", "[1.0]"]);
}

const GRAPH: &str = "mic@2\nS n\nT0 f32 n 2\nT1 f32 2\na x T0\np b T1\n+ 0 1\nr 2\nsum 1 3\nmine 4\nO 4\n\
                     map {\n  a.key = bytes(0x0aff)\n  inner = {\n    text = \"\\t\\u000D\"\n  }\n  z = -1\n}";

fn graph(bytes: impl AsRef<[u8]>) -> Graph {
    let Body::Legacy(graph) = open(bytes).unwrap().body else { panic!("not a graph") };
    graph
}

#[test]
fn a_graph_converts_both_ways_and_runs() {
    let binary = graph(GRAPH).to_bytes(true).unwrap();
    assert!(binary.starts_with(b"MICB\x02\x0a\x01n\x012\x01x\x01b\x04mine"), "{binary:?}");
    assert_eq!(graph(&binary).to_bytes(false).unwrap(), GRAPH);
    let results = run(&read(binary).unwrap(), &[floats(&[2, 2], &[1.0, 2.0, 3.0, 4.0]), floats(&[2], &[-2.0, 1.0])]);
    assert_eq!(results, ["[3.0, 6.0]"]);
    assert!(read(GRAPH.replace("O 4", "O 5")).unwrap_err().message.contains("\"mine\""));
}

#[test]
fn a_graph_may_have_its_parameters_last() {
    let first = graph("mic@2\nT0 f32 2\na x T0\nsum -1 0\nO 1");
    let text = "mic@2\n# as the specification has it\nT0 f32 2\na x T0\nsum 0 -1\nO 1\n";
    assert_eq!(graph(text).to_bytes(true), first.to_bytes(true));
    assert_eq!(graph(text).to_bytes(false).unwrap(), text);
}

#[test]
fn a_hash_in_a_map_is_checked() {
    let hash = open(GRAPH).unwrap().trace_hash();
    let attested = GRAPH.replace("  z =", &format!("  {TRACE_HASH} = bytes(0x{hash})\n  z ="));
    assert!(open(&attested).unwrap().evidence.is_some() && read(&attested).is_ok());
    assert!(read(attested.replace("r 2", "th 2")).unwrap_err().message.contains("has been changed"));
}
