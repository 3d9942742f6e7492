//! Matches a checkpoint's keys to the paths of parameters, and judges the keys that are left over.
//!
//! `python/src/mind/_keys.py` has the same rules for dicts, and `runtime/executable/keys.mind` for executables.

use rustc_hash::{FxHashMap, FxHashSet};

/// What frameworks save beside weights, but no model learns.
pub const BUFFERS: &[&str] = &[
    "num_batches_tracked",
    "position_ids",
    "token_type_ids",
    "inv_freq",
    "freqs_cis",
    "cos_cached",
    "sin_cached",
    "masked_bias",
    "causal_mask",
];
/// In GPT-2 and its kin, the `bias` of these is the causal mask.
pub const ATTENTIONS: &[&str] = &["attn", "attention"];
/// How a quantised tensor's key goes on in the keys that give its values their meaning.
pub const QUANTIZATION: &[&str] = &["_scale", "_zero_point", "_offset", ".absmax", ".quant_"];
/// Keys that say nothing of what a tensor is.
pub const ANONYMOUS: &[&str] = &["arr_0", "out0", "data", "tensor", "array", "value", "values"];

/// What is left of `path` below `prefix`: `w` of `net.w` below `net`.
pub fn below<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(prefix)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

pub fn segments(key: &str) -> impl Iterator<Item = &str> {
    key.split(['.', '/']).filter(|segment| !segment.is_empty())
}

/// The fields that may take a segment of a key, best first: `in_` takes `in`, and `self_attn` takes `self-attn`.
fn spellings(segment: &str) -> [String; 3] {
    let legal = segment.replace(|c| !unicode_ident::is_xid_continue(c), "_");
    [segment.into(), legal.clone(), legal + "_"]
}

/// Whether a file's only key may be taken for the tensor at `path`.
pub fn may_stand_for(key: &str, path: &str) -> bool {
    let field = path.rsplit('.').next().unwrap_or(path);
    ANONYMOUS.contains(&key) || segments(key).last().is_none_or(|last| spellings(last).iter().any(|name| name == field))
}

pub fn quantizes(key: &str, tensor: &str) -> bool {
    key.strip_prefix(tensor).is_some_and(|rest| QUANTIZATION.iter().any(|start| rest.starts_with(start)))
}

/// `layer` of `layer12`, and nothing of `12`.
fn stem(segment: &str) -> Option<&str> {
    Some(segment.trim_end_matches(|c: char| c.is_ascii_digit())).filter(|stem| stem.len() < segment.len())
}

/// What a key is to a [`Tree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The tensor of this number.
    Tensor(usize),
    /// The model would compute something else without it.
    Stray,
    /// A part that an element of an array lacks.
    PartOfElement,
    /// A buffer, or a whole other part.
    Elsewhere,
}

/// Paths, as the structs that they lead through.
#[derive(Default)]
pub struct Tree<'a> {
    tensor: Option<usize>,
    fields: FxHashMap<&'a str, Tree<'a>>,
    /// Of the fields that end in a number.
    stems: FxHashSet<&'a str>,
    holds_tensors: bool,
}

impl<'a> Tree<'a> {
    pub fn new(paths: impl IntoIterator<Item = (usize, &'a str)>) -> Tree<'a> {
        let mut root = Tree::default();
        for (number, path) in paths {
            let mut node = &mut root;
            let mut segments = segments(path).peekable();
            while let Some(segment) = segments.next() {
                node.stems.extend(stem(segment));
                node.holds_tensors |= segments.peek().is_none();
                node = node.fields.entry(segment).or_default();
            }
            node.tensor = Some(number);
        }
        root
    }

    /// The first `outside` segments lead to the struct, and a key that strays among those is no part of it.
    pub fn place(&self, key: &str, outside: usize) -> Place {
        let segments: Vec<&str> = segments(key).collect();
        let (mut node, mut depth) = (self, 0);
        let field =
            |node: &'_ Tree<'a>, segment| spellings(segment).into_iter().find(|s| node.fields.contains_key(&**s));
        while let Some(name) = segments.get(depth).and_then(|segment| field(node, segment)) {
            (node, depth) = (&node.fields[&*name], depth + 1);
        }
        let (inside, rest) = segments.split_at(depth);
        let is_mask =
            || rest == ["bias"] && !node.holds_tensors && inside.last().is_some_and(|s| ATTENTIONS.contains(s));
        match (node.tensor, rest) {
            (Some(number), []) => Place::Tensor(number),
            _ if depth < outside => Place::Elsewhere,
            (_, [.., last]) if BUFFERS.contains(last) || is_mask() => Place::Elsewhere,
            (Some(_), _) | (_, [] | [_]) => Place::Stray,
            (_, [next, ..]) if stem(&spellings(next)[1]).is_some_and(|stem| node.stems.contains(stem)) => Place::Stray,
            _ if inside.iter().any(|segment| stem(segment) == Some("")) => Place::PartOfElement,
            _ => Place::Elsewhere,
        }
    }
}
