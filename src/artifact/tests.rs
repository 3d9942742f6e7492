use super::{Attestation, Entry, TraceHash, evidence, load, mic1, mic3, open_one, trace_hash};
use crate::diagnostics::{Code, Diagnostic, Sources};
use crate::ir::{IRModule, Op, random};
use crate::passes::{canonicalize, normalize};
use bytes::Bytes;
use ed25519_dalek::SigningKey;
use proptest::prelude::*;

const HANDWRITTEN: &str = include_str!("../../tests/frozen/handwritten.ir");

pub(super) fn read(bytes: impl AsRef<[u8]>) -> Result<IRModule, Diagnostic> {
    load(&mut Sources::default(), "test", Bytes::copy_from_slice(bytes.as_ref()))
}

fn signed() -> Attestation {
    Attestation {
        parent: Some(TraceHash([7; 32])),
        attributes: [("org.example.run".to_string(), "7".to_string())].into(),
        key: Some(SigningKey::from([1; 32])),
        ..Attestation::default()
    }
}

fn assert_round_trips(module: &IRModule) {
    assert_eq!(&read(module.to_string()).unwrap(), module);
    assert_eq!(&read(mic1(module)).unwrap(), module);
    assert_eq!(&read(mic3(module).concat()).unwrap(), module);
    assert_eq!(&read(evidence(module, &signed()).concat()).unwrap(), module);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..random::config() })]

    #[test]
    fn every_format_gives_the_module_back(mut module in random::modules()) {
        prop_assert_eq!(trace_hash(&read(mic1(&module)).unwrap()), trace_hash(&module));
        canonicalize(&mut module);
        normalize(&mut module);
        assert_round_trips(&module);
    }

    #[test]
    fn a_damaged_body_is_refused_or_is_another_module(module in random::modules(), damage: Vec<(prop::sample::Index, u8)>) {
        let body = mic3(&module).concat();
        for (position, byte) in damage.into_iter().take(20) {
            let mut damaged = body.clone();
            *position.get_mut(&mut damaged) = byte;
            if let Ok(other) = read(&damaged) {
                prop_assert_eq!(mic3(&other).concat(), damaged);
            }
        }
    }
}

#[test]
fn every_op_round_trips() {
    assert_round_trips(&read(HANDWRITTEN).unwrap());
    let derivative = "%x = mind.const : tensor<f32> = 1.0  %w = mind.watch(%x)
                      %g = mind.backward(%w, %x, %w) {outputs = 1}  %s = mind.stop_gradient(%g)  mind.return %s";
    assert_round_trips(&read(derivative).unwrap());
    assert_round_trips(&read("%0 = mind.const : tensor<?xu8> = tensor<2xu8> [1, 2]  mind.return %0").unwrap());
}

fn small() -> IRModule {
    read("%0 = mind.const : tensor<2xf32> = [1.0, 2.0]  %1 = mind.exp(%0)  mind.return %1").unwrap()
}

fn is_attested(bytes: &[u8]) -> bool {
    let artifact = open_one(&mut Sources::default(), "test", Bytes::copy_from_slice(bytes));
    artifact.is_ok_and(|artifact| artifact.evidence.is_some() && artifact.verify().is_ok())
}

#[test]
fn no_bit_of_an_attested_body_can_change() {
    let module = small();
    let (file, body_bytes) = (evidence(&module, &Attestation::default()).concat(), mic3(&module).concat().len());
    assert!(is_attested(&file));
    for bit in 0..8 * body_bytes {
        let mut damaged = file.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(read(damaged).is_err(), "bit {bit}");
    }
    assert!((0..file.len()).all(|length| !is_attested(&file[..length])));
}

#[test]
fn a_signature_covers_every_entry() {
    let module = small();
    let file = evidence(&module, &signed()).concat();
    let artifact = open_one(&mut Sources::default(), "test", file.into()).unwrap();
    assert_eq!(artifact.verify().unwrap().signer(), Some(SigningKey::from([1; 32]).verifying_key().to_bytes()));
    let original = artifact.evidence.unwrap();
    for key in original.0.keys() {
        let mut edited = original.clone();
        match edited.0.get_mut(key).unwrap() {
            Entry::Text(text) => text.push('x'),
            Entry::Int(value) => *value += 1,
            Entry::Blob(blob) => blob[0] ^= 1,
        }
        assert!(!is_attested(&[mic3(&module), vec![edited.encode()]].concat().concat()), "{key}");
    }
}

#[test]
fn other_encodings_of_a_module_are_refused() {
    let body = mic3(&small()).concat();
    let padded_count = [&body[..5], &[0x80, 0], &body[6..]].concat();
    assert!(read(padded_count).unwrap_err().message.contains("at byte 5: this is not the one encoding"));
    assert!(read([&body[..], &[0]].concat()).unwrap_err().message.contains("trailing bytes"));
    let huge_count = [&body[..5], &[0xff; 9], &[1]].concat();
    assert!(read(huge_count).unwrap_err().message.contains("at byte 5: a count of"));
}

#[test]
fn large_constants_are_aligned_stored_once_and_never_copied() {
    let elements = format!("{:?}", [1.5; 100]);
    let module = read(format!(
        "%a = mind.const : tensor<100xf32> = {elements}  %b = mind.const : tensor<100xf32> = {elements}  mind.return %a, %b"
    ));
    let addresses = |module: &IRModule| {
        let constants = module.functions[0].body.insts.iter().map(|inst| &inst.op);
        Vec::from_iter(
            constants.map(|op| if let Op::Const { value } = op { value.bytes().as_ptr() } else { unreachable!() }),
        )
    };
    let module = module.unwrap();
    let pieces = mic3(&module);
    assert!(pieces.iter().any(|piece| piece.as_ptr() == addresses(&module)[0]));
    let file = Bytes::from(pieces.concat());
    assert!(file.len() < 600);
    assert_eq!(addresses(&load(&mut Sources::default(), "test", file.clone()).unwrap()), [file[64..].as_ptr(); 2]);
}

#[test]
fn errors_in_text_have_a_code_and_a_line() {
    let one = "%0 = mind.const : tensor<2xf32> = [1.0, 2.0]\n";
    let nested = format!("mind.entry @f(%x: tensor<?xf32> as x[\n{}1]", "1 + ".repeat(5000));
    let cases = [
        (format!("{one}%1 = mind.exp(%2)"), Code::USE_BEFORE_DEFINITION),
        (format!("{one}%0 = mind.exp(%0)"), Code::DEFINED_TWICE),
        (format!("{one}mind.return %1"), Code::UNDEFINED_OUTPUT),
        (format!("{one}%1 = mind.exp(%0) : tensor<3xf32> mind.return"), Code::TYPE_MISMATCH),
        (format!("{one}%1 = mind.exp(%0) {{axis = 0}}"), Code::SYNTAX),
        (format!("{one}%1 = mind.frobnicate(%0)"), Code::SYNTAX),
        (format!("{one}%1 = mind.const : tensor<99999999999xf32> = [1.0]"), Code::LITERAL_SHAPE),
        (format!("{one}%1 = mind.const : tensor<u8> = 256"), Code::INVALID_NUMBER),
        (format!("{one}mind.call {{callee = @nowhere}} mind.return"), Code::UNDEFINED_NAME),
        (format!("{one}mind.print {{text = [\"open]}}"), Code::UNTERMINATED_STRING),
        (nested, Code::LIMIT),
        ("mic@1\nF S9".to_string(), Code::UNDEFINED_NAME),
        ("mic@1\nO N1".to_string(), Code::UNDEFINED_OUTPUT),
        ("# a comment\nmic@7".to_string(), Code::UNSUPPORTED),
    ];
    for (text, code) in cases {
        let mut sources = Sources::default();
        let error = load(&mut sources, "test", text.clone().into()).unwrap_err();
        assert_eq!(
            (error.code, sources.locate(error.span).map(|at| at.line)),
            (Some(code), Some(2)),
            "{text}: {error}"
        );
    }
}
