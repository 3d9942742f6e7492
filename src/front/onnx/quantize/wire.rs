//! Protobuf's fields as they lie in a file, so that what the compiler does not read is handed on unchanged.

use bytes::{Buf, Bytes};
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field};

pub struct Field {
    pub number: u32,
    /// With its key.
    pub whole: Bytes,
    /// The contents of a message or a text.
    pub contents: Bytes,
}

/// `None` if it is damaged.
pub fn fields(mut message: Bytes) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while message.has_remaining() {
        let start = message.clone();
        let (number, kind) = decode_key(&mut message).ok()?;
        let mut value = message.clone();
        skip_field(kind, number, &mut message, DecodeContext::default()).ok()?;
        if kind == WireType::LengthDelimited {
            decode_varint(&mut value).ok()?;
        }
        let [whole, contents] = [start, value].map(|from| from.slice(..from.len() - message.len()));
        fields.push(Field { number, whole, contents });
    }
    Some(fields)
}

/// A field that holds a message, whose pieces are shared.
pub fn nested(number: u32, pieces: Vec<Bytes>) -> Vec<Bytes> {
    let mut head = Vec::new();
    encode_key(number, WireType::LengthDelimited, &mut head);
    encode_varint(pieces.iter().map(|piece| piece.len() as u64).sum(), &mut head);
    [vec![head.into()], pieces].concat()
}

pub fn message(number: u32, message: &impl prost::Message) -> Vec<Bytes> {
    nested(number, vec![message.encode_to_vec().into()])
}

pub fn integer(number: u32, value: u64) -> Bytes {
    let mut field = Vec::new();
    encode_key(number, WireType::Varint, &mut field);
    encode_varint(value, &mut field);
    field.into()
}
