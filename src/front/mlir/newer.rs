//! Text that a newer MLIR wrote, such as IREE's, in the form that ours parses.

use std::borrow::Cow;

const START: &str = "dense<\"0x";

/// Hexadecimal constants of `i1` have come to take a byte for each element, where ours takes a bit. This packs them,
/// and keeps everything else in its column.
pub fn pack_bools(text: &str) -> Cow<'_, str> {
    let mut packed = Cow::Borrowed(text);
    for (at, _) in text.match_indices(START) {
        let start = at + START.len();
        let digits = &text[start..start + text[start..].bytes().take_while(u8::is_ascii_hexdigit).count()];
        let end = start + digits.len() + "\">".len();
        let Some(bits) = text.get(start + digits.len()..).and_then(bool_count).and_then(|count| pack(digits, count))
        else {
            continue;
        };
        let filler = " ".repeat(digits.len() - bits.len());
        packed.to_mut().replace_range(start..end, &format!("{bits}\">{filler}"));
    }
    packed
}

/// The number of elements, if this is the end of a constant of `i1`.
fn bool_count(rest: &str) -> Option<usize> {
    let ty = rest.strip_prefix("\"> : tensor<")?;
    let extents = ty[..ty.find(|letter: char| !letter.is_ascii_alphanumeric())?].strip_suffix("xi1")?;
    extents.split('x').try_fold(1usize, |count, extent| count.checked_mul(extent.parse().ok()?))
}

fn pack(digits: &str, count: usize) -> Option<String> {
    let bytes = hex::decode(digits).ok().filter(|bytes| bytes.len() == count && count > 1)?;
    let byte = |elements: &[u8]| elements.iter().rfold(0, |bits, &element| bits << 1 | u8::from(element != 0));
    Some(hex::encode(Vec::from_iter(bytes.chunks(8).map(byte))))
}
