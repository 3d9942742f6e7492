//! Which files each file of `src` depends on, outside its tests.

use crate::support::repository;
use std::collections::{BTreeMap, BTreeSet};
use syn::visit::{self, Visit};

/// A file's path below `src`, without `.rs` or `mod.rs`.
pub type Module = Vec<String>;
pub type Imports = BTreeMap<Module, BTreeSet<Module>>;

pub fn of_the_crate() -> Imports {
    let root = repository("src");
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(root.to_str().unwrap()));
    let files = Vec::from_iter(glob::glob(&pattern).unwrap().map(Result::unwrap).map(|path| {
        let name = path.strip_prefix(&root).unwrap().with_extension("").to_str().unwrap().to_owned();
        (name, std::fs::read_to_string(path).unwrap())
    }));
    of(&Vec::from_iter(files.iter().map(|(name, text)| (&**name, &**text))))
}

pub fn of(texts: &[(&str, &str)]) -> Imports {
    let mut files = BTreeMap::new();
    for (name, text) in texts {
        let mut file = File::default();
        file.visit_file(&syn::parse_file(text).unwrap());
        files.insert(
            Module::from_iter(name.split('/').filter(|part| !["mod", "lib"].contains(part)).map(Into::into)),
            file,
        );
    }
    let children = |(parent, file): (&Module, &File)| {
        Vec::from_iter(file.test_modules.iter().map(|name| [&parent[..], std::slice::from_ref(name)].concat()))
    };
    let tests = Vec::from_iter(files.iter().flat_map(children));
    files.retain(|module, _| !tests.iter().any(|test| module.starts_with(test)));
    let imports = |(module, file): (&Module, &File)| {
        let named = file.paths.iter().filter_map(|path| resolve(&files, module, path));
        // A type whose methods stand in several files hides imports.
        let is_near =
            |other: &Module| other.first() == module.first() && (other[0] != "front" || other.get(1) == module.get(1));
        let defines = |other: &File| file.calls.difference(&file.methods).any(|call| other.methods.contains(call));
        let called = files.iter().filter(|(other, its)| defines(its) && is_near(other)).map(|(other, _)| other.clone());
        (module.clone(), named.chain(called).filter(|other| other != module).collect())
    };
    files.iter().map(imports).collect()
}

/// The file that defines what `path` names in `from`, if it is one of the crate's.
fn resolve(files: &BTreeMap<Module, File>, from: &Module, path: &[String]) -> Option<Module> {
    let mut module = from.clone();
    for (position, name) in path.iter().enumerate() {
        let child = [&module[..], std::slice::from_ref(name)].concat();
        match &**name {
            "crate" => module.clear(),
            "super" => _ = module.pop(),
            "self" => {}
            _ if files.contains_key(&child) => module = child,
            _ => {
                let source = files.get(&module)?.aliases.get(name).filter(|source| source[0] != *name);
                let Some(source) = source else { break };
                return resolve(files, &module, &[source, &path[position + 1..]].concat());
            }
        }
    }
    files.contains_key(&module).then_some(module)
}

#[derive(Default)]
struct File {
    paths: BTreeSet<Vec<String>>,
    /// What each name of a `use` stands for.
    aliases: BTreeMap<String, Vec<String>>,
    test_modules: Vec<String>,
    /// Each with its type: those that it defines, and those that it calls on `self`.
    methods: BTreeSet<(String, String)>,
    calls: BTreeSet<(String, String)>,
    self_type: String,
}

impl File {
    fn add_use(&mut self, prefix: &[String], tree: &syn::UseTree, is_import: bool) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (path, alias) = match tree {
            syn::UseTree::Path(path) => return self.add_use(&with(&path.ident), &path.tree, is_import),
            syn::UseTree::Group(group) => return group.items.iter().for_each(|it| self.add_use(prefix, it, is_import)),
            syn::UseTree::Name(name) if name.ident == "self" => (prefix.to_vec(), prefix.last().cloned()),
            syn::UseTree::Name(name) => (with(&name.ident), Some(name.ident.to_string())),
            syn::UseTree::Rename(renamed) => (with(&renamed.ident), Some(renamed.rename.to_string())),
            syn::UseTree::Glob(_) => (prefix.to_vec(), None),
        };
        self.aliases.extend(alias.map(|alias| (alias, path.clone())));
        if is_import {
            self.paths.insert(path);
        }
    }
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let is_test = |attribute: &syn::Attribute| attribute.parse_args::<syn::Ident>().is_ok_and(|word| word == "test");
    attributes.iter().any(|attribute| attribute.path().is_ident("cfg") && is_test(attribute))
}

impl Visit<'_> for File {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if is_for_tests(&item.attrs) {
            self.test_modules.push(item.ident.to_string());
        } else {
            visit::visit_item_mod(self, item);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        // Whoever uses a name that is passed on depends on the file that defines it.
        self.add_use(&[], &item.tree, matches!(item.vis, syn::Visibility::Inherited) && !is_for_tests(&item.attrs));
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let syn::Type::Path(ty) = &*item.self_ty {
            self.self_type = ty.path.segments.last().unwrap().ident.to_string();
        }
        for member in item.items.iter().filter(|_| item.trait_.is_none()) {
            if let syn::ImplItem::Fn(method) = member {
                self.methods.insert((self.self_type.clone(), method.sig.ident.to_string()));
            }
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        if matches!(&*call.receiver, syn::Expr::Path(receiver) if receiver.path.is_ident("self")) {
            self.calls.insert((self.self_type.clone(), call.method.to_string()));
        }
        visit::visit_expr_method_call(self, call);
    }
}
