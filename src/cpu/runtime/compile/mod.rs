//! Compiles the functions of `runtime/*.mind` that are asked for, and what they reach, to the low-level IR.
//!
//! The runtime is written in MIND's syntax, with another meaning:
//!
//! - Every value is a word, and any word but 0 is true. Every function returns one.
//! - A struct is a layout of words in memory. A value of its type is an address, and `p.field` reads or writes there.
//!   A field of an array type gives its address. `p[i]` is the word at `p + 8 * i`. Arithmetic counts bytes.
//! - A string is the address of its bytes, which end in a zero. A function's name is its address.
//! - A branch on a constant is not compiled, so it may name functions that the form lacks.
//! - A function is cold unless it is `#[hot]`. One that is `#[baseline]` may run before the processor is checked.
//! - All else comes from [`intrinsics`].
//!
//! Its source is part of the compiler, so a mistake in it is a panic.

mod body;
mod intrinsics;

use crate::diagnostics::Sources;
use crate::forms::lir::{self, Contents, FuncRef, Global, GlobalRef, Linkage};
use crate::ir::DType;
use crate::syntax::{self, ast};
use body::Body;
use rustc_hash::FxHashMap;

const WORD: i64 = 8;
/// The names of the runtime's functions and globals start with this.
const PREFIX: &str = "rt.";

/// The items of some files, given as names and texts.
pub struct Source {
    items: FxHashMap<String, ast::Item>,
}

impl Source {
    pub fn parse(files: &[(&str, &str)]) -> Source {
        let (mut sources, mut items) = (Sources::default(), FxHashMap::default());
        for &(name, text) in files {
            let file = sources.add(name, text);
            let (tree, diagnostics) = syntax::parse(&sources, file);
            if let Some(problem) = diagnostics.first() {
                panic!("{problem}, at {:?}", sources.locate(problem.span));
            }
            for item in tree.items {
                let name = item.name().expect("the runtime imports nothing").name.clone();
                assert!(items.insert(name.clone(), item).is_none(), "the runtime defines `{name}` twice");
            }
        }
        Source { items }
    }

    fn kind(&self, name: &str) -> Option<&ast::ItemKind> {
        self.items.get(name).map(|item| &item.kind)
    }

    fn function(&self, name: &str) -> &ast::Function {
        match self.kind(name) {
            Some(ast::ItemKind::Function(function)) => function,
            _ => panic!("the runtime has no function `{name}`"),
        }
    }

    fn fields(&self, name: &str) -> &[(ast::Ident, ast::Type)] {
        match self.kind(name) {
            Some(ast::ItemKind::Struct(layout)) => &layout.fields,
            _ => panic!("the runtime has no struct `{name}`"),
        }
    }
}

/// Adds runtime functions to a module, each once.
pub struct Compiler<'a> {
    source: &'a Source,
    pub module: lir::Module,
    constants: FxHashMap<&'a str, i64>,
    /// Strings that the source sees under these names.
    pub texts: FxHashMap<&'a str, String>,
    functions: FxHashMap<String, FuncRef>,
    imports: FxHashMap<String, FuncRef>,
    globals: FxHashMap<&'a str, GlobalRef>,
    strings: FxHashMap<String, GlobalRef>,
    /// Declared, and still without a body.
    pending: Vec<(String, FuncRef)>,
}

impl<'a> Compiler<'a> {
    /// The source sees `constants` beside its own. The functions that `module` imports are taken from the source.
    pub fn new(source: &'a Source, module: lir::Module, constants: &[(&'a str, i64)]) -> Compiler<'a> {
        let references = (0..).map(FuncRef).zip(&module.functions);
        let imported = references.filter(|(_, function)| function.linkage == Linkage::Imported);
        let pending: Vec<_> = imported.map(|(reference, function)| (function.name.clone(), reference)).collect();
        Compiler {
            source,
            module,
            constants: constants.iter().copied().collect(),
            texts: FxHashMap::default(),
            functions: pending.iter().cloned().collect(),
            imports: FxHashMap::default(),
            globals: FxHashMap::default(),
            strings: FxHashMap::default(),
            pending,
        }
    }

    pub fn function(&mut self, name: &str) -> FuncRef {
        *self.functions.entry(name.into()).or_insert_with(|| {
            let reference = self.module.add_function(lir::Function::default());
            self.pending.push((name.into(), reference));
            reference
        })
    }

    /// By the name that it has in the module.
    pub fn function_named(&mut self, name: &str) -> FuncRef {
        self.function(name.strip_prefix(PREFIX).expect("it is the runtime's"))
    }

    /// Text that ends in a zero byte.
    pub fn string(&mut self, text: &str) -> GlobalRef {
        *self.strings.entry(text.into()).or_insert_with(|| self.module.add_constant(format!("{text}\0").into(), 1))
    }

    pub fn finish(mut self) -> lir::Module {
        while let Some((name, reference)) = self.pending.pop() {
            let source = self.source;
            let mut function = Body::compile(&mut self, source.function(&name));
            let has = |attribute: &str| source.items[&name].attributes.iter().any(|found| found.name == attribute);
            (function.cold, function.baseline) = (!has("hot"), has("baseline"));
            function.name = format!("{PREFIX}{}", name.strip_prefix("rt_").unwrap_or(&name));
            self.module.functions[reference.0 as usize] = function;
        }
        self.module
    }

    fn import(&mut self, name: &str, params: &[DType], result: Option<DType>) -> FuncRef {
        *self.imports.entry(name.into()).or_insert_with(|| {
            let function = lir::Builder::new(name, params, result).finish();
            self.module.add_function(lir::Function { linkage: Linkage::Imported, ..function })
        })
    }

    /// The one zeroed global with this struct's layout.
    fn global(&mut self, layout: &'a str) -> GlobalRef {
        let contents = Contents::Zeroed(self.size_of(layout) as u64);
        *self.globals.entry(layout).or_insert_with(|| {
            self.module.add_global(Global { name: format!("{PREFIX}{layout}"), contents, align: 64, section: None })
        })
    }

    fn constant(&mut self, name: &'a str) -> Option<i64> {
        if let Some(&value) = self.constants.get(name) {
            return Some(value);
        }
        let ast::ItemKind::Const(constant) = self.source.kind(name)? else { return None };
        let value = Body::evaluate(self, &constant.value);
        self.constants.insert(name, value);
        Some(value)
    }

    fn size_of(&mut self, layout: &str) -> i64 {
        self.source.fields(layout).iter().map(|(_, ty)| self.size_of_field(ty)).sum()
    }

    fn size_of_field(&mut self, ty: &'a ast::Type) -> i64 {
        match &ty.kind {
            ast::TypeKind::Array(_, count) => WORD * Body::evaluate(self, count),
            _ => WORD,
        }
    }

    /// The offset and the type of a field.
    fn field(&mut self, layout: &str, name: &str) -> (i64, &'a ast::Type) {
        let mut offset = 0;
        for (field, ty) in self.source.fields(layout) {
            if field.name == name {
                return (offset, ty);
            }
            offset += self.size_of_field(ty);
        }
        panic!("the runtime's `{layout}` has no field `{name}`")
    }
}
