//! A `.gguf` file as a program: a few lines of MIND that hand its weights to `std/llama.mind`.
//!
//! Only numbers and the names of types get from the file into that text.

mod settings;
mod weights;

use crate::data::gguf::{Encoding, Gguf};
use crate::ir::{Builder, DType, Dim, IRModule, Port, Scalar, Signature, Tensor};
use indexmap::IndexMap;
use settings::Settings;
use weights::{Part, Weights};

const TABLE: &str = "token_embd.weight";

pub struct Model {
    /// Its only import is [`Model::weights`].
    pub source: String,
    pub weights: IRModule,
}

struct Layer<'a> {
    number: usize,
    norms: [Part<'a>; 2],
    /// Of the queries, keys and values, or none.
    biases: Vec<Part<'a>>,
    /// The matrices of the queries, keys, values, output, gate, up and down.
    matrices: Vec<Part<'a>>,
}

impl<'a> Layer<'a> {
    fn read(weights: &mut Weights<'a>, settings: &Settings, number: usize) -> Result<Layer<'a>, String> {
        let Settings { width, inner, head_size, .. } = *settings;
        let (queries, keys) = (settings.heads * head_size, settings.shared_heads * head_size);
        let unzipped = if settings.rotates_neighbours { head_size } else { 0 };
        let attention = [("attn_q", queries, unzipped), ("attn_k", keys, unzipped), ("attn_v", keys, 0)];
        let has_biases = weights.optional(&format!("blk.{number}.attn_q.bias"), &[queries])?.is_some();
        let mut take =
            |name: &str, kind: &str, shape: &[usize]| weights.required(&format!("blk.{number}.{name}.{kind}"), shape);
        let (mut matrices, mut biases) = (Vec::new(), Vec::new());
        for (name, rows, unzipped) in attention {
            matrices.push(take(name, "weight", &[rows, width])?.unzipped(unzipped));
            if has_biases {
                biases.push(take(name, "bias", &[rows])?.unzipped(unzipped));
            }
        }
        let others = [("attn_output", [width, queries]), ("ffn_gate", [inner, width]), ("ffn_up", [inner, width])];
        for (name, shape) in others.into_iter().chain([("ffn_down", [width, inner])]) {
            matrices.push(take(name, "weight", &shape)?);
        }
        let norms = [take("attn_norm", "weight", &[width])?, take("ffn_norm", "weight", &[width])?];
        Ok(Layer { number, norms, biases, matrices })
    }

    /// Layers of one kind run in one loop, over stacks of their weights.
    fn kind(&self) -> (Vec<Encoding>, bool) {
        (self.matrices.iter().map(|part| part.encoding).collect(), self.biases.is_empty())
    }
}

/// The `Layers` of one kind, among `count` layers.
fn stacked<'a>(weights: &mut Weights, layers: &[Layer<'a>], count: usize) -> Result<String, String> {
    let place = |number| layers.binary_search_by_key(&number, |layer| layer.number).map_or(-1, |at| at as i64).into();
    let places = weights.constant(Tensor::from_elements(DType::I64, vec![count as i64], (0..count).map(place)));
    let (leading, first) = ([layers.len() as i64], &layers[0]);
    let each = |parts: &dyn Fn(&Layer<'a>) -> Vec<Part<'a>>| Vec::from_iter(layers.iter().map(parts));
    let [attention_norm, ffn_norm] =
        [0, 1].map(|nth| weights.vectors(&leading, &each(&|layer| vec![layer.norms[nth]])));
    let bias = match first.biases[..] {
        [] => "None".into(),
        _ => weights.vectors(&leading, &each(&|layer| layer.biases.clone()))?,
    };
    // Neighbours of one encoding become one matrix, and so one product.
    let mut matrices = |range: std::ops::Range<usize>| {
        let (mut start, mut joined) = (range.start, Vec::new());
        for run in first.matrices[range].chunk_by(|a, b| a.encoding == b.encoding) {
            joined.push(weights.matrix(&leading, &each(&|layer| layer.matrices[start..][..run.len()].to_vec()))?);
            start += run.len();
        }
        Ok::<_, String>(joined.join(", "))
    };
    let (qkv, output, gate_up, down) = (matrices(0..3)?, matrices(3..4)?, matrices(4..6)?, matrices(6..7)?);
    let (attention_norm, ffn_norm) = (attention_norm?, ffn_norm?);
    Ok(format!(
        "        Layers {{
            places: {places}, attention_norm: {attention_norm}, bias: {bias}, ffn_norm: {ffn_norm},
            qkv: ({qkv},),
            output: {output},
            gate_up: ({gate_up},),
            down: {down},
        }},\n"
    ))
}

pub fn translate(file: &Gguf) -> Result<Model, String> {
    let (settings, mut weights) = (Settings::of(file)?, Weights::new(file));
    let Settings { layers, width, heads, shared_heads, head_size, eps, base, .. } = settings;
    let vocabulary =
        file.members.get(TABLE).and_then(|table| table.shape.first()).map_or(1, |&rows| rows.max(1) as usize);
    let table = weights.required(TABLE, &[vocabulary, width])?;
    let head = weights.optional("output.weight", &[vocabulary, width])?;
    let norm = weights.required("output_norm.weight", &[width])?;
    let slowing = weights.optional("rope_freqs.weight", &[head_size / 2])?;
    let mut kinds: IndexMap<_, Vec<Layer>> = IndexMap::new();
    for number in 0..layers {
        let layer = Layer::read(&mut weights, &settings, number)?;
        kinds.entry(layer.kind()).or_default().push(layer);
    }
    weights.check_all_taken()?;

    let is_full = kinds.keys().flat_map(|(encodings, _)| encodings).all(|&own| own == Encoding::Plain(DType::F32));
    let (stored, padded) = (if is_full { DType::F32 } else { DType::F16 }, head_size.next_multiple_of(crate::ir::PAGE));
    let kinds = kinds.values().map(|alike| stacked(&mut weights, alike, layers)).collect::<Result<String, _>>()?;
    let table = weights.matrix(&[], &[vec![table]])?;
    let head = head.map_or(Ok("table".into()), |head| weights.matrix(&[], &[vec![head]]))?;
    let norm = weights.vectors(&[], &[vec![norm]])?;
    let slowing = slowing.map_or(Ok("1.0".into()), |slowing| weights.vectors(&[], &[vec![slowing]]))?;
    let [eps, base] = [Scalar::from(eps), Scalar::from(base)].map(|value| weights.constant(value.into()));
    let source = format!(
        "import std.llama;
import \"weights\";

type Cache = Tensor<{stored}, [{layers}, {shared_heads}, 2, pages, {padded}, 16]>;

fn read(cache: Cache, position: i64, tokens: Tensor<i64, [n]>, wanted: i64) -> (Cache, Tensor<f32, [wanted, {vocabulary}]>) {{
    let w = weights();
    let table = {table};
    let kinds = (
{kinds}    );
    let head = {head};
    let model = Llama {{ table, kinds, head, norm: {norm}, heads: {heads}, size: {head_size}, eps: {eps}, base: {base}, slowing: {slowing} }};
    llama_read(model, cache, position, tokens, wanted)
}}

pub fn logits(tokens: Tensor<i64, [n]>) -> Tensor<f32, [n, {vocabulary}]> {{
    read(empty_cache(n), 0, tokens, n).1
}}

pub fn generate(tokens: Tensor<i64, [n]>, count: i64, temperature: f32, top_p: f32, seed: i64) {{
    generate_tokens(step, empty_cache(n + count), tokens, count, temperature, top_p, seed)
}}

pub fn step(cache: Cache, position: i64, tokens: Tensor<i64, [n]>) -> (Cache, Tensor<f32, [{vocabulary}]>) {{
    let (updated, last) = read(cache, position, tokens, 1);
    (updated, reshape(last, [{vocabulary}]))
}}

pub fn empty_cache(room: i64) {{
    llama_cache({layers}, {shared_heads}, {head_size}, room, {stored})
}}
"
    );
    Ok(Model { source, weights: module_of(weights.constants) })
}

/// A module whose entry `weights` returns these.
fn module_of(constants: Vec<Tensor>) -> IRModule {
    let port = |(nth, constant): (usize, &Tensor)| {
        let shape = constant.shape().iter().copied().map(Dim::Const).collect();
        Port { path: format!("out{nth}"), dtype: constant.dtype(), shape }
    };
    let signature = Signature { results: constants.iter().enumerate().map(port).collect(), ..Signature::default() };
    let mut builder = Builder::new("weights");
    let results = constants.into_iter().map(|constant| builder.constant(constant)).collect();
    let mut function = builder.finish(results);
    function.signature = Some(signature);
    IRModule { functions: vec![function] }
}
