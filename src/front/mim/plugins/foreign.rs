//! Plugins' shared libraries, through the C interface of `plugins/mim_plugin.h`.

use super::Call;
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::{Built, Def, Kind, World};
use libloading::Library;
use rustc_hash::FxHashMap;
use std::ffi::{CStr, c_char};
use std::path::Path;
use std::rc::Rc;

const VERSION: u32 = 1;
const NONE: u32 = u32::MAX;

type RuleFunction = unsafe extern "C" fn(&Api, &mut Context, u32, u32, u32) -> u32;

#[derive(Clone)]
pub struct Rule {
    function: RuleFunction,
    /// Keeps the function's code loaded.
    _library: Rc<Library>,
}

/// By annex, and whether it is a phase.
#[derive(Default)]
pub struct Registry(FxHashMap<(String, bool), Rule>);

/// What the library's calls act on: a world during a rule, and the list of rules while it registers.
#[derive(Default)]
struct Context<'a> {
    world: Option<&'a mut World>,
    registered: Vec<(String, bool, RuleFunction)>,
    error: Option<Diagnostic>,
}

#[repr(C)]
struct Api {
    version: u32,
    add_normalizer: extern "C" fn(&mut Context, Text, Option<RuleFunction>),
    add_phase: extern "C" fn(&mut Context, Text, Option<RuleFunction>),
    type_of: extern "C" fn(&mut Context, u32) -> u32,
    callee_of: extern "C" fn(&mut Context, u32) -> u32,
    argument_of: extern "C" fn(&mut Context, u32) -> u32,
    literal_value: extern "C" fn(&mut Context, u32, Option<&mut std::mem::MaybeUninit<u64>>) -> i32,
    literal: extern "C" fn(&mut Context, u32, u64) -> u32,
    nat: extern "C" fn(&mut Context, u64) -> u32,
    annex: extern "C" fn(&mut Context, Text) -> u32,
    apply: extern "C" fn(&mut Context, u32, u32) -> u32,
    tuple: unsafe extern "C" fn(&mut Context, *const u32, u64) -> u32,
    project: extern "C" fn(&mut Context, u32, u64, u64) -> u32,
    fail: extern "C" fn(&mut Context, Text),
}

const API: Api = Api {
    version: VERSION,
    add_normalizer,
    add_phase,
    type_of,
    callee_of,
    argument_of,
    literal_value,
    literal,
    nat,
    annex,
    apply,
    tuple,
    project,
    fail,
};

/// A C string from the library.
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn read(self) -> String {
        // SAFETY: only C code makes a `Text`, and the header asks for a string that ends in NUL.
        if self.0.is_null() { String::new() } else { unsafe { CStr::from_ptr(self.0) }.to_string_lossy().into_owned() }
    }
}

impl Registry {
    pub fn load(&mut self, path: &Path) -> Result<(), String> {
        let mut context = Context::default();
        // SAFETY: the user named this library as a plugin, so its code is trusted, and its function is as the header says.
        let (library, version) = unsafe {
            let library = Library::new(path).map_err(|error| error.to_string())?;
            let register = library.get::<unsafe extern "C" fn(&Api, &mut Context) -> u32>(b"mim_plugin_register");
            let version = register.map_err(|error| error.to_string())?(&API, &mut context);
            (Rc::new(library), version)
        };
        if !(1..=VERSION).contains(&version) {
            return Err(format!(
                "{} needs version {version} of the plugin interface, and this is version {VERSION}",
                path.display()
            ));
        }
        let rule = |(annex, is_phase, function)| ((annex, is_phase), Rule { function, _library: library.clone() });
        self.0.extend(context.registered.into_iter().map(rule));
        Ok(())
    }

    /// The normalizer and the phase of an annex.
    pub fn rules(&self, tag: &str) -> (Option<Rule>, Option<Rule>) {
        [false, true].map(|is_phase| self.0.get(&(tag.to_owned(), is_phase)).cloned()).into()
    }
}

impl Rule {
    pub fn run(&self, world: &mut World, call: &Call) -> Built<Option<Def>> {
        world.deeper(|world| {
            let mut context = Context { world: Some(world), ..Context::default() };
            // SAFETY: the function is a rule as the header declares it, and its library is still loaded.
            let result = Def(unsafe { (self.function)(&API, &mut context, call.ty.0, call.callee.0, call.last().0) });
            match context.error {
                Some(error) => Err(error),
                None => world.contains(result).then(|| world.check(result, call.ty).map(|()| result)).transpose(),
            }
        })
    }
}

impl Context<'_> {
    /// Runs `build` on nodes that exist, and keeps its error.
    fn build(&mut self, nodes: &[u32], build: impl FnOnce(&mut World, &[Def]) -> Built<Option<Def>>) -> u32 {
        let nodes: Vec<_> = nodes.iter().copied().map(Def).collect();
        let Some(world) = self.world.as_deref_mut().filter(|world| nodes.iter().all(|&node| world.contains(node)))
        else {
            return NONE;
        };
        build(world, &nodes)
            .map_err(|error| _ = self.error.get_or_insert(error))
            .ok()
            .flatten()
            .map_or(NONE, |def| def.0)
    }
}

extern "C" fn add_normalizer(context: &mut Context, annex: Text, rule: Option<RuleFunction>) {
    context.registered.extend(rule.map(|rule| (annex.read(), false, rule)));
}

extern "C" fn add_phase(context: &mut Context, annex: Text, rule: Option<RuleFunction>) {
    context.registered.extend(rule.map(|rule| (annex.read(), true, rule)));
}

extern "C" fn type_of(context: &mut Context, node: u32) -> u32 {
    context.build(&[node], |world, nodes| Ok(Some(world.ty(nodes[0]))))
}

extern "C" fn callee_of(context: &mut Context, node: u32) -> u32 {
    context.build(&[node], |world, nodes| Ok(world.pair(nodes[0], Kind::App).map(|[callee, _]| callee)))
}

extern "C" fn argument_of(context: &mut Context, node: u32) -> u32 {
    context.build(&[node], |world, nodes| Ok(world.pair(nodes[0], Kind::App).map(|[_, argument]| argument)))
}

extern "C" fn literal_value(context: &mut Context, node: u32, place: Option<&mut std::mem::MaybeUninit<u64>>) -> i32 {
    let value = context
        .world
        .as_ref()
        .filter(|world| world.contains(Def(node)))
        .and_then(|world| world.literal_value(Def(node)));
    place.zip(value).into_iter().for_each(|(place, value)| _ = place.write(value));
    value.is_some().into()
}

extern "C" fn literal(context: &mut Context, ty: u32, value: u64) -> u32 {
    context.build(&[ty], |world, nodes| {
        if world.idx_size(nodes[0]).is_none() && super::scalar_dtype(world, nodes[0])?.is_none() {
            return Err(world.error(Code::TYPE_MISMATCH, format!("`{}` has no literals", world.show(nodes[0]))));
        }
        world.check_literal(Kind::Literal(value), nodes[0])?;
        world.literal(nodes[0], value).map(Some)
    })
}

extern "C" fn nat(context: &mut Context, value: u64) -> u32 {
    context.build(&[], |world, _| world.nat(value).map(Some))
}

extern "C" fn annex(context: &mut Context, name: Text) -> u32 {
    context.build(&[], |world, _| world.apply_annex(&name.read(), &[]).map(Some))
}

extern "C" fn apply(context: &mut Context, callee: u32, argument: u32) -> u32 {
    context.build(&[callee, argument], |world, nodes| world.apply(nodes[0], nodes[1]).map(Some))
}

unsafe extern "C" fn tuple(context: &mut Context, elements: *const u32, count: u64) -> u32 {
    // SAFETY: the header asks for `count` elements.
    let elements = if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(elements, count as usize) } };
    context.build(elements, |world, nodes| world.tuple(nodes.to_vec()).map(Some))
}

extern "C" fn project(context: &mut Context, tuple: u32, count: u64, position: u64) -> u32 {
    context.build(&[tuple], |world, nodes| {
        (position < count).then(|| world.project(nodes[0], count, position)).transpose()
    })
}

extern "C" fn fail(context: &mut Context, message: Text) {
    context.build(&[], |world, _| Err(world.error(Code::ASSERTION, message.read())));
}
