//! The sizes and constants of a model. A setting of its architecture that is not understood is refused.

use crate::data::gguf::{Gguf, Setting, shown};

const ARCHITECTURE: &str = "general.architecture";
/// Greater sizes would be no model's, and below it their products cannot overflow.
const MAX_SIZE: i128 = 1 << 24;

/// These change no result.
const HARMLESS: [&str; 4] =
    ["context_length", "vocab_size", "rope.scaling.original_context_length", "rope.scaling.finetuned"];

pub struct Settings {
    pub layers: usize,
    pub width: usize,
    pub inner: usize,
    pub heads: usize,
    /// The heads of keys and of values.
    pub shared_heads: usize,
    pub head_size: usize,
    pub eps: f32,
    pub base: f64,
    /// Whether a head's elements are rotated with their neighbours, or else with those of its other half.
    pub rotates_neighbours: bool,
}

struct Own<'a> {
    architecture: &'a str,
    /// Those that have not been read, without the architecture's name.
    unread: Vec<(&'a str, &'a Setting)>,
}

impl Own<'_> {
    /// `wanted` says what `accept` takes.
    fn read<T>(
        &mut self,
        key: &str,
        usual: Option<T>,
        wanted: &str,
        accept: impl Fn(&Setting) -> Option<T>,
    ) -> Result<T, String> {
        let name = format!("{}.{key}", self.architecture);
        let Some(position) = self.unread.iter().position(|(own, _)| *own == key) else {
            return usual.ok_or_else(|| format!("it lacks the setting `{name}`"));
        };
        let (_, setting) = self.unread.remove(position);
        accept(setting).ok_or_else(|| format!("the setting `{name}` is {setting}, and only {wanted} is supported"))
    }

    fn size(&mut self, key: &str, usual: Option<usize>) -> Result<usize, String> {
        self.read(key, usual, &format!("an integer from 1 to {MAX_SIZE}"), |setting| match *setting {
            Setting::Integer(size @ 1..=MAX_SIZE) => Some(size as usize),
            _ => None,
        })
    }

    fn float(&mut self, key: &str, usual: Option<f64>) -> Result<f64, String> {
        self.read(key, usual, "a float that is finite and not negative", |setting| match *setting {
            Setting::Float(value) if (0.0..=f32::MAX.into()).contains(&value) => Some(value),
            _ => None,
        })
    }

    /// It may be left out, or have one of these values, which mean the same.
    fn only(&mut self, key: &str, allowed: &[Setting]) -> Result<(), String> {
        self.read(key, Some(()), &allowed[0].to_string(), |setting| allowed.contains(setting).then_some(()))
    }
}

impl Settings {
    pub fn of(file: &Gguf) -> Result<Settings, String> {
        let architecture = match file.settings.get(ARCHITECTURE) {
            Some(Setting::Text(name)) if name == "llama" || name == "qwen2" => name,
            Some(other) => return Err(format!("the architecture {other} is not supported: `llama` and `qwen2` are")),
            None => return Err(format!("it lacks the setting `{ARCHITECTURE}`, so it is only tensors, for `--bind`")),
        };
        if let Some(Setting::Integer(count @ 2..)) = file.settings.get("split.count") {
            return Err(format!(
                "`split.count` makes it one of {count} files: join them with `llama-gguf-split --merge`"
            ));
        }
        let own =
            file.settings.iter().filter_map(|(key, setting)| Some((crate::data::below(key, architecture)?, setting)));
        let mut own = Own { architecture, unread: own.filter(|(key, _)| !HARMLESS.contains(key)).collect() };
        for key in ["expert_count", "expert_used_count", "attention.sliding_window"] {
            own.only(key, &[Setting::Integer(0)])?;
        }
        own.only("attention.causal", &[Setting::Flag(true)])?;
        own.only("rope.scaling.type", &[Setting::Text("none".into())])?;
        for key in ["rope.scaling.factor", "rope.scale_linear"] {
            own.only(key, &[Setting::Float(1.0), Setting::Float(0.0)])?;
        }
        let (width, heads) = (own.size("embedding_length", None)?, own.size("attention.head_count", None)?);
        let even_share = width.is_multiple_of(heads).then_some(width / heads);
        let head_size = own.size("attention.key_length", even_share)?;
        for key in ["attention.value_length", "rope.dimension_count"] {
            own.only(key, &[Setting::Integer(head_size as i128)])?;
        }
        let settings = Settings {
            layers: own.size("block_count", None)?,
            width,
            inner: own.size("feed_forward_length", None)?,
            heads,
            shared_heads: own.size("attention.head_count_kv", Some(heads))?,
            head_size,
            eps: own.float("attention.layer_norm_rms_epsilon", None)? as f32,
            base: own.float("rope.freq_base", Some(10000.0))?,
            rotates_neighbours: architecture == "llama",
        };
        if let Some((key, _)) = own.unread.first() {
            return Err(format!("the setting {} is not supported", shown(&format!("{architecture}.{key}"))));
        }
        if !heads.is_multiple_of(settings.shared_heads) {
            return Err(format!("`{architecture}.attention.head_count_kv` does not divide the {heads} heads"));
        }
        if !head_size.is_multiple_of(2) {
            return Err(format!("`{architecture}.attention.key_length` is {head_size}, but rotations need pairs"));
        }
        Ok(settings)
    }
}
