//! The module's entries with their signatures, and the check of all that no entry reaches.

use super::signature::{entry_signature, param_path};
use crate::diagnostics::{Code, Diagnostic, Span, list};
use crate::front::mind::builtins::pointers::raw_memory;
use crate::front::mind::expressions::invocation::Invocation;
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::expressions::types::Names;
use crate::front::mind::source::attributes;
use crate::front::mind::source::def::{Def, FileIndex};
use crate::front::mind::source::program::Definition;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::body::Draft;
use crate::front::mind::tensors::conform::Mode;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::ty::{Form, Ty};
use crate::front::mind::values::value::{Callee, Kind, Tensor, Val};
use crate::ir::{FuncId, Size, Symbolic, partial};
use crate::syntax::ast::{self, ItemKind};
use indexmap::IndexSet;

/// Which functions become the module's entries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entries {
    Named(Vec<String>),
    /// `main`, and every `pub fn` whose parameter types are concrete. In a file with neither, every function counts.
    Public,
    /// The `#[test]` functions, in the order of the source.
    Tests,
    /// `main` and the `pub fn`s, of which there may be none.
    Check,
}

type Function<'a> = Def<'a, ast::Function>;

impl<'a> Lowerer<'a> {
    /// Lowers the chosen entries, and checks everything else in the file.
    pub fn lower_program(&mut self, entries: &Entries) -> Lowered<'a, Vec<FuncId>> {
        let mut candidates = self.candidates(entries);
        let unmarked = candidates.is_empty() && *entries == Entries::Public;
        if unmarked {
            candidates.extend(self.own_functions().map(|(_, def)| (def, false)));
        }
        let mut ids = Vec::new();
        for (def, required) in candidates {
            match self.at(def.name.span, |this| this.entry(def, required)) {
                Ok(id) => ids.extend(id),
                Err(Stop::NeedsConstant(error)) if !unmarked => self.diagnostics.push(*error),
                Err(Stop::Aborted) => return Err(Stop::Aborted),
                Err(_) => {}
            }
        }
        self.check_the_rest()?;
        if ids.is_empty() && self.diagnostics.is_empty() && *entries == Entries::Public {
            let hint = "write `fn main`, or a `pub fn` whose parameter types are concrete";
            self.diagnostics.push(Diagnostic::plain("the program has no entry").help(hint));
        }
        Ok(ids)
    }

    fn own_functions(&self) -> impl Iterator<Item = (&'a ast::Item, Function<'a>)> + Clone + use<'a> {
        self.program.files[0].items.iter().filter_map(|item| match &item.kind {
            ItemKind::Function(ast) => Some((item, Def { ast, file: FileIndex::ROOT })),
            _ => None,
        })
    }

    /// Each with whether it is an error if it cannot be an entry.
    fn candidates(&mut self, entries: &Entries) -> Vec<(Function<'a>, bool)> {
        let functions = self.own_functions();
        let is_test = |item: &ast::Item| item.attributes.iter().any(|attribute| attribute.name == attributes::TEST);
        let mut chosen = Vec::new();
        match entries {
            Entries::Public | Entries::Check => {
                let public = functions.filter(|(item, def)| item.public || def.name.name == "main");
                chosen.extend(public.map(|(_, def)| (def, def.name.name == "main")));
            }
            Entries::Tests => {
                for (_, def) in functions.filter(|(item, _)| is_test(item)) {
                    if !def.params.is_empty() {
                        self.report(Diagnostic::error(
                            Code::ARGUMENT_COUNT,
                            def.name.span,
                            "a test takes no parameters",
                        ));
                    }
                    chosen.push((def, true));
                }
            }
            Entries::Named(names) => {
                for name in names.iter().collect::<IndexSet<_>>() {
                    let Some(Definition::Item(ast::Item { kind: ItemKind::Function(ast), .. }, file)) =
                        self.definition(FileIndex::ROOT, name)
                    else {
                        let known: Vec<_> = functions.clone().map(|(_, def)| &*def.ast.name.name).collect();
                        let error = self.error(Code::UNDEFINED_NAME, format!("there is no function `{name}`"));
                        let help = format!("name one with `--entry`; the file has {}", list(known.iter().copied()));
                        self.diagnostics.push(error.suggest(name, known).help(help));
                        continue;
                    };
                    chosen.push((Def { ast, file }, true));
                }
            }
        }
        chosen
    }

    /// `None` for a function that only a call can give types to.
    fn entry(&mut self, def: Function<'a>, required: bool) -> Lowered<'a, Option<FuncId>> {
        let function = Val::top_level(def);
        let (templates, names) = self.param_templates(&function)?;
        let is_pointer = |part: &Val| part.as_group().is_some_and(|group| matches!(group.kind, Kind::Pointer(_)));
        if let Some(position) = templates.iter().position(|template| template.contains(&is_pointer)) {
            let error = raw_memory(def.params[position].pattern.span(), "an entry that takes a pointer");
            return if required { Err(self.report(error)) } else { Ok(None) };
        }
        let open = templates.iter().position(Val::has_unknown).map(|position| def.params[position].pattern.span());
        if let Some(span) = open.or(def.generics.first().map(|generic| generic.span)) {
            let message = format!("`{}` cannot be an entry, because only a call would fix this type", def.name.name);
            return if required { self.at(span, |this| this.fail(Code::CANNOT_INFER, message)) } else { Ok(None) };
        }
        let id = self.reserve_function()?;
        let result =
            self.draft(id, &def.name.name, |this| match this.run_root(&function, &templates, names, true) {
                Err(Stop::Exit(_)) => Ok(Val::unit()),
                result => this.with_all_variants(&result?),
            })?;
        let is_constant = |part: &Val| matches!(part, Val::Type(_) | Val::None) || part.as_texts().is_some();
        if result.contains(&is_constant) || result.has_function() {
            let message = format!("`{}` cannot be an entry, because it returns more than tensors", def.name.name);
            return if required { self.fail(Code::TYPE_MISMATCH, message) } else { Ok(None) };
        }
        if let Some(Draft::Lowered { signature, .. }) = &mut self.drafts[id.index()] {
            *signature = Some(entry_signature(def.ast, &templates, &result));
        }
        Ok(Some(id))
    }

    fn param_templates(&mut self, function: &Val<'a>) -> Lowered<'a, (Vec<Val<'a>>, Names<'a>)> {
        let Some((Callee::Source(closure), captures)) = function.as_function() else { return Err(Stop::Failed) };
        let unknown = vec![Arg::positional(Val::Unknown, self.span); closure.def.params.len()];
        let (types, names) = self.param_types(closure, captures, &unknown)?;
        let templates =
            types.iter().enumerate().map(|(position, ty)| self.template(ty, &param_path(closure.def.ast, position)));
        Ok((templates.collect::<Result<_, _>>()?, names))
    }

    /// Runs a function on parameters of the types that it declares.
    fn run_root(&mut self, function: &Val<'a>, templates: &[Val<'a>], names: Names<'a>, is_entry: bool) -> Lowered<'a> {
        let Some((Callee::Source(closure), captures)) = function.as_function() else { return Err(Stop::Failed) };
        let declared = Val::tuple(templates.to_vec());
        let mut equations = Vec::new();
        let given = self.bounded(declared.clone())?.map(&mut |x| {
            let value = self.parameter(x.dtype, &partial(&x.shape));
            let given = self.adopt(value, x.shape.iter().map(|size| size.constant().map(Size::Const)).collect());
            equations.extend(x.shape.iter().cloned().zip(given.shape.iter().cloned()));
            given
        });
        // The body speaks of the declared names, so each gets its value from an extent that fixes it.
        let solution = self.solve(&equations, Mode::Argument);
        let mut checked = Vec::new();
        for (x, given) in declared.leaves().into_iter().zip(given.leaves()) {
            for size in &x.shape {
                if is_entry && self.solved(size, &solution).is_none() {
                    return self.at(x.origin, |this| this.cannot_infer(size, x.origin));
                }
                for symbol in size.symbols() {
                    if self.body.builder.facts.is_placeholder(symbol) {
                        let value = self.materialize(solution.get(&symbol.id).unwrap_or(&Size::ONE));
                        self.body.builder.facts.symbols[symbol.id] = Some(value);
                    }
                }
            }
            let holds =
                x.shape.iter().zip(&given.shape).all(|(size, own)| self.solved(size, &solution).as_ref() == Some(own));
            let value = if holds {
                given.value
            } else {
                // Whoever calls an entry has checked its signature.
                self.at(x.origin, |this| Ok(this.assume_shape(&given, &x.shape).value))?
            };
            self.body.builder.facts.shapes.insert(value, x.shape.clone());
            checked.push(Tensor { value, ..x });
        }
        let args = declared.with_leaves(&mut checked.into_iter()).as_group().expect("it is a tuple").items.clone();
        for (position, arg) in args.iter().enumerate().filter(|(_, arg)| is_entry && arg.contains(&Val::is_tagged)) {
            let always = self.known_flag(true);
            self.at(closure.def.params[position].pattern.span(), |this| this.check_tags(arg, &always))?;
        }
        let invocation = Invocation { closure: closure.clone(), captures: captures.to_vec(), args, names };
        self.calls.push((closure.def, Span::NONE));
        let result = self.run(invocation, |_, _| Ok(()));
        self.calls.pop();
        result
    }

    /// Whatever only a call would fix is unknown here, and no use of it is an error.
    fn check_the_rest(&mut self) -> Lowered<'a, ()> {
        for item in &self.program.files[0].items {
            let Some(name) = item.name() else { continue };
            self.check(name.span, |this| match &item.kind {
                ItemKind::Function(ast) => this.check_function(
                    Def { ast, file: FileIndex::ROOT },
                    &Val::top_level(Def { ast, file: FileIndex::ROOT }),
                ),
                ItemKind::Const(ast) => this.constant(Def { ast, file: FileIndex::ROOT }),
                ItemKind::Struct(ast) => {
                    this.template(&Ty { form: Form::Struct(Def { ast, file: FileIndex::ROOT }), span: name.span }, "")
                }
                ItemKind::Alias(alias) => this.resolve(&alias.ty, &mut Names::default()).map(|_| Val::Unknown),
                ItemKind::Enum(ast) => {
                    let form = Form::Enum(this.enum_type(Def { ast, file: FileIndex::ROOT })?, Vec::new());
                    this.template(&Ty { form, span: name.span }, "")
                }
                ItemKind::Import { .. } | ItemKind::LibraryImport(_) => Ok(Val::Unknown),
            })?;
        }
        let mut done = 0;
        while let Some((&def, (closure, _))) = self.functions.get_index(done) {
            let closure = closure.clone();
            self.check(def.name.span, |this| this.check_function(def, &closure))?;
            done += 1;
        }
        Ok(())
    }

    pub fn check(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Lowered<'a>) -> Lowered<'a, ()> {
        self.drafts.push(None);
        let id = FuncId(self.drafts.len() as u32 - 1);
        match self.at(span, |this| this.draft(id, "", |this| lower(this).map(|_| Val::Unknown))) {
            Err(Stop::Aborted) => Err(Stop::Aborted),
            _ => Ok(()),
        }
    }

    pub fn check_function(&mut self, def: Function<'a>, function: &Val<'a>) -> Lowered<'a> {
        if self.functions.get(&def).is_some_and(|(_, checked)| *checked) {
            return Ok(Val::Unknown);
        }
        let (templates, names) = self.param_templates(function)?;
        self.run_root(function, &templates, names, false)
    }
}
