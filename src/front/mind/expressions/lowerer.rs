//! The state of lowering source.

use super::frame::Frame;
use super::specialization::Instances;
use crate::diagnostics::{Sources, Span};
use crate::front::mind::observer::Observer;
use crate::front::mind::source::def::{Def, FileIndex};
use crate::front::mind::source::library;
use crate::front::mind::source::program::{Definition, FileScope, Program};
use crate::front::mind::source::scan::{self, Summary};
use crate::front::mind::tensors::body::Draft;
use crate::front::mind::tensors::emitter::{Emitter, Located};
use crate::front::mind::values::outcome::{Lowered, recover};
use crate::front::mind::values::value::Val;
use crate::syntax::ast::{self, Block, Expr, Statement};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

/// The grammar is recursive: a type holds expressions, an expression blocks, and a block types again.
/// These are the only ways up, so that each file calls directly only what lies below it.
pub struct Recursion<'a> {
    pub expr: fn(&mut Lowerer<'a>, &'a Expr) -> Lowered<'a>,
    pub scope: fn(&mut Lowerer<'a>, &'a [Statement], Option<&'a Expr>, bool) -> Lowered<'a>,
    pub constant: fn(&mut Lowerer<'a>, Def<'a, ast::Const>) -> Lowered<'a>,
}

pub struct Lowerer<'a> {
    pub emitter: Emitter<'a>,
    recursion: Recursion<'a>,
    pub sources: &'a Sources,
    pub program: &'a Program,
    /// By file.
    scopes: Vec<FileScope<'a>>,
    /// By `FuncId`. A function that is being lowered has `None`.
    pub drafts: Vec<Option<Draft<'a>>>,
    pub instances: Instances<'a>,
    pub frame: Frame<'a>,
    /// Every function and closure that has been seen, and whether its body has been checked.
    pub functions: IndexMap<Def<'a, ast::Function>, (Val<'a>, bool)>,
    /// The constants being evaluated.
    pub constants: Vec<Def<'a, ast::Const>>,
    /// Every constant of the program, in the order of the source.
    pub all_constants: IndexSet<Def<'a, ast::Const>>,
    summaries: FxHashMap<Def<'a, ast::Function>, Rc<Summary<'a>>>,
    pub observer: Option<Observer<'a>>,
}

impl<'a> Deref for Lowerer<'a> {
    type Target = Emitter<'a>;

    fn deref(&self) -> &Emitter<'a> {
        &self.emitter
    }
}

impl<'a> DerefMut for Lowerer<'a> {
    fn deref_mut(&mut self) -> &mut Emitter<'a> {
        &mut self.emitter
    }
}

impl<'a> Located<'a> for Lowerer<'a> {
    fn emitter(&mut self) -> &mut Emitter<'a> {
        &mut self.emitter
    }
}

impl<'a> Lowerer<'a> {
    pub fn new(sources: &'a Sources, program: &'a Program, recursion: Recursion<'a>) -> Lowerer<'a> {
        let mut emitter = Emitter::new(program.bytes);
        Lowerer {
            scopes: (0..program.files.len()).map(|file| program.scope(file, &mut emitter.diagnostics)).collect(),
            emitter,
            recursion,
            sources,
            program,
            drafts: Vec::new(),
            instances: Instances::default(),
            frame: Frame::default(),
            functions: IndexMap::new(),
            constants: Vec::new(),
            all_constants: program.constants().collect(),
            summaries: FxHashMap::default(),
            observer: None,
        }
    }

    /// After an error the value is unknown, so that the expressions around it are still checked.
    pub fn expr(&mut self, expr: &'a Expr) -> Lowered<'a> {
        let value = recover(self.at(expr.span, |this| (this.recursion.expr)(this, expr)))?;
        self.observe(expr.span, &value);
        Ok(value)
    }

    /// Tells an editor, if there is one, what an expression or a new variable stands for.
    pub fn observe(&mut self, span: Span, value: &Val<'a>) {
        let Some(observer) = &mut self.observer else { return };
        observer.note(span, value);
        if observer.is_cancelled() {
            self.emitter.fuel = 0;
        }
    }

    pub fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Lowered<'a, Vec<Val<'a>>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// Without `used`, the value is `unit`, and the branches of an `if` at the end need not agree.
    pub fn scope(&mut self, statements: &'a [Statement], tail: Option<&'a Expr>, used: bool) -> Lowered<'a> {
        (self.recursion.scope)(self, statements, tail, used)
    }

    pub fn block(&mut self, block: &'a Block, used: bool) -> Lowered<'a> {
        self.scope(&block.statements, block.tail.as_deref(), used)
    }

    pub fn constant(&mut self, def: Def<'a, ast::Const>) -> Lowered<'a> {
        (self.recursion.constant)(self, def)
    }

    /// An item of the file, or of one that it imports. A type's name may be `import.Name`.
    pub fn definition(&self, file: FileIndex, name: &str) -> Option<Definition<'a>> {
        if let Some((import, member)) = name.split_once('.') {
            let Definition::Import(import) = self.definition(file, import)? else { return None };
            return self.program.export(import, member);
        }
        match file {
            FileIndex::Own(file) => self.scopes[file].get(name).copied(),
            FileIndex::Library(file) => library::own_item(file, name).map(|(item, file)| Definition::Item(item, file)),
        }
    }

    /// For suggestions.
    pub fn defined_names(&self, file: FileIndex) -> Vec<&'a str> {
        match file {
            FileIndex::Own(file) => self.scopes[file].keys().copied().collect(),
            FileIndex::Library(_) => Vec::new(),
        }
    }

    pub fn summary(&mut self, def: Def<'a, ast::Function>) -> Rc<Summary<'a>> {
        self.summaries.entry(def).or_insert_with(|| Rc::new(scan::summarize(def.ast))).clone()
    }

    pub fn in_frame<T>(&mut self, frame: Frame<'a>, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.frame, frame);
        let lowered = lower(self);
        self.frame = outer;
        lowered
    }
}
