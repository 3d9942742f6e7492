use super::probe::{Probe, words};
use crate::cpu::runtime::Form;
use crate::ir::{DType, Scalar, Tensor};
use std::ffi::CString;

const EXTRA: &str = "
    fn show(context: Context, dtype: i64, data: i64, rank: i64, extents: i64) {
        context.length = 0;
        rt_write_tensor(context, dtype, data, rank, extents);
    }
    fn read(dtype: i64, text: i64, to: i64) -> bool {
        let number = local(Number);
        parse_number(number, dtype, text) && store_number(number, dtype, to) == 0
    }
    fn convert(size: i64, bits: i64, dtype: i64, to: i64) -> bool {
        let number = local(Number);
        set_float(number, size, bits);
        store_number(number, dtype, to) == 0
    }
";

struct Numbers {
    probe: Probe,
    context: i64,
}

impl Numbers {
    fn new() -> Numbers {
        let probe = Probe::new(Form::Executable, EXTRA, &["show", "read", "convert"]);
        Numbers { context: probe.call("open_context", &[]), probe }
    }

    fn check_printing(&self, tensor: impl Into<Tensor>) {
        let tensor = tensor.into();
        let (data, shape) = (tensor.bytes().as_ptr() as i64, tensor.shape());
        self.probe
            .call("show", &[self.context, tensor.dtype() as i64, data, shape.len() as i64, shape.as_ptr() as i64]);
        assert_eq!(self.probe.text(self.context), tensor.to_string());
    }

    fn read(&self, dtype: DType, text: &str) -> Option<Scalar> {
        let (text, mut bits) = (CString::new(text).unwrap(), 0u64);
        let accepted = self.probe.call("read", &[dtype as i64, text.as_ptr() as i64, &raw mut bits as i64]);
        (accepted != 0).then_some(Scalar { dtype, bits })
    }

    fn check_reading(&self, text: &str) {
        let fits = |value: &Scalar| value.as_f64().is_finite() || !text.contains(|c: char| c.is_ascii_digit());
        assert_eq!(self.read(DType::F32, text), text.parse::<f32>().ok().map(Scalar::from).filter(fits), "{text}");
        assert_eq!(self.read(DType::F64, text), text.parse::<f64>().ok().map(Scalar::from).filter(fits), "{text}");
    }

    fn convert(&self, size: i64, from: u64, dtype: DType) -> Option<Scalar> {
        let mut bits = 0u64;
        let accepted = self.probe.call("convert", &[size, from as i64, dtype as i64, &raw mut bits as i64]);
        (accepted != 0).then_some(Scalar { dtype, bits })
    }
}

#[test]
fn floats_print_as_in_rust() {
    let (numbers, mut next) = (Numbers::new(), words(1));
    for (dtype, fraction_bits, exponents) in [(DType::F32, 23, 256), (DType::F64, 52, 2048)] {
        for exponent in 0..exponents {
            let edges = [0, 1, 2, 3, 7, u64::MAX, u64::MAX - 1];
            // Few fraction bits make ties between two shortest spellings.
            let sparse: Vec<u64> = (0..fraction_bits).step_by(3).map(|zeros| next() << zeros).collect();
            for fraction in edges.into_iter().chain(sparse) {
                let bits = exponent << fraction_bits | fraction & ((1 << fraction_bits) - 1);
                numbers.check_printing(Scalar::from_bits(dtype, bits));
            }
        }
        for _ in 0..30_000 {
            numbers.check_printing(Scalar::from_bits(dtype, next()));
            let short = format!("{}e{}", next() % 1000, (next() % 60) as i64 - 30);
            numbers.check_printing(Scalar::float(dtype, short.parse().unwrap()));
        }
        (0..2000).for_each(|bits| numbers.check_printing(Scalar::from_bits(dtype, bits)));
    }
}

#[test]
fn every_16_bit_float_prints_as_in_rust_and_reads_back() {
    let numbers = Numbers::new();
    for dtype in [DType::F16, DType::BF16] {
        for value in (0..0x8000).chain((0x8000..0x10000).step_by(97)).map(|bits| Scalar::from_bits(dtype, bits)) {
            numbers.check_printing(value);
            if !value.as_f64().is_nan() {
                let text = value.to_string();
                assert_eq!([numbers.read(dtype, &text), Scalar::parse_float(dtype, &text)], [Some(value); 2], "{text}");
            }
        }
    }
}

#[test]
fn text_beside_a_tie_is_rounded_once() {
    let numbers = Numbers::new();
    let cases = [
        (DType::F16, "2049", 2048.0),
        (DType::F16, "2049.00000000000000000001", 2050.0),
        (DType::F16, "-2050.99999999999999999999", -2050.0),
        (DType::F16, "65519.9999999999999999999", 65504.0),
        (DType::F16, "2.9802322387695312500001e-8", 2f64.powi(-24)),
        (DType::BF16, "0.25700000000000000000001e3", 258.0),
    ];
    for (dtype, text, nearest) in cases {
        let nearest = Some(Scalar::float(dtype, nearest));
        assert_eq!([numbers.read(dtype, text), Scalar::parse_float(dtype, text)], [nearest; 2], "{text}");
    }
    assert_eq!(numbers.read(DType::F16, "65520"), None);
}

#[test]
fn an_integer_is_read_up_to_the_ends_of_its_type() {
    let numbers = Numbers::new();
    let edges = [0, 7, 8, 15, 16, 31, 32, 63, 64, 65].into_iter().flat_map(|bits| [1i128 << bits, -1 << bits]);
    for value in edges.flat_map(|edge| edge - 2..=edge + 2) {
        for dtype in DType::ALL.into_iter().filter(|dtype| dtype.is_integer()) {
            assert_eq!(numbers.read(dtype, &value.to_string()), Scalar::fitting(dtype, value), "{value} as {dtype}");
        }
    }
}

#[test]
fn tensors_print_as_in_rust() {
    let (numbers, mut next) = (Numbers::new(), words(2));
    for dtype in DType::ALL {
        for shape in [vec![], vec![0], vec![5], vec![2, 0], vec![0, 2], vec![2, 1, 3]] {
            let elements = (0..shape.iter().product()).map(|_: i64| Scalar::from_bits(dtype, next()));
            numbers.check_printing(Tensor::from_elements(dtype, shape, elements));
        }
    }
    for value in [i64::MIN, i64::MAX, 0, -1, 10] {
        numbers.check_printing(Scalar::from(value));
    }
}

#[test]
fn floats_are_read_as_in_rust() {
    let (numbers, mut next) = (Numbers::new(), words(3));
    let odd_ones = "0 -0 +0.0 .5 5. . e5 1e 1e+ 1E+2 1e-999 1e999 0e999999999999999999999 1e-99999999999999999999 inf -Infinity \
                    NaN infinit 1.2.3 --1 0x10 1_0 000.00100 3.4028235e38 3.4028236e38 1.7976931348623158e308 \
                    1.7976931348623159e308 2.4703282292062327e-324 2.4703282292062328e-324 7.006492e-46 7.006493e-46";
    odd_ones.split_whitespace().chain(["", "-"]).for_each(|text| numbers.check_reading(text));
    for _ in 0..10_000 {
        let digits = next() >> (next() % 64);
        numbers.check_reading(&format!("{digits}.{}e{}", next() % 100, (next() % 700) as i64 - 360));
        numbers.check_reading(&format!("-{digits}e{}", (next() % 100) as i64 - 65));
    }
    for _ in 0..300 {
        // Exactly between two floats, and then beyond that by a digit far to the right.
        let low = f32::from_bits(next() as u32 % 0x7f00_0000);
        let halves = [
            format!("{:.200}", f64::from(low).midpoint(low.next_up().into())),
            format!("{}.0", (next() >> 10) | 1 << 53 | 1),
        ];
        for half in halves {
            numbers.check_reading(&half);
            numbers.check_reading(&format!("{half}{}1", "0".repeat(900)));
        }
        numbers.check_reading(&format!("{:.1100}", f64::from_bits(next() >> 10)));
        numbers.check_reading(&format!("{}e{}", "9".repeat(1000), (next() % 640) as i64 - 1330));
    }
}

#[test]
fn whole_numbers_are_exact_or_refused() {
    let numbers = Numbers::new();
    let read = |dtype, text| numbers.read(dtype, text).map(Scalar::as_i64);
    assert_eq!(read(DType::I64, "9223372036854775807"), Some(i64::MAX));
    assert_eq!(read(DType::I64, "-9223372036854775808"), Some(i64::MIN));
    assert_eq!(read(DType::I64, "1.20e1"), Some(12));
    assert_eq!(read(DType::I32, "-2147483648"), Some(i32::MIN.into()));
    assert_eq!(read(DType::U8, "-0"), Some(0));
    assert_eq!(read(DType::Bool, "True"), Some(1));
    for text in ["9223372036854775808", "9223372036854775809", "-9223372036854775809", "1e19", "0.5", "1e-400", "nan"] {
        assert_eq!(read(DType::I64, text), None, "{text}");
    }
    for (dtype, text) in [(DType::I32, "2147483648"), (DType::U8, "256"), (DType::U8, "-1"), (DType::Bool, "2")] {
        assert_eq!(read(dtype, text), None, "{text}");
    }
}

#[test]
fn floats_change_width_as_in_rust() {
    let (numbers, mut next) = (Numbers::new(), words(4));
    for bits in 0..=u16::MAX {
        let value = half::f16::from_bits(bits).to_f32();
        let converted = numbers.convert(2, bits.into(), DType::F32).unwrap();
        assert!(converted == value.into() || value.is_nan() && converted.as_f64().is_nan(), "{value}");
    }
    for _ in 0..50_000 {
        let value = f64::from_bits(((1023 - 160 + next() % 300) << 52) | (next() >> 12) & (u64::MAX << (next() % 52)));
        let narrow = Some(value as f32).filter(|narrow| narrow.is_finite());
        assert_eq!(numbers.convert(8, value.to_bits(), DType::F32), narrow.map(Scalar::from), "{value}");
        let whole = (value.fract() == 0.0 && value <= 2f64.powi(63)).then(|| Scalar::from(-value as i64));
        assert_eq!(numbers.convert(8, (-value).to_bits(), DType::I64), whole, "{value}");
    }
}
