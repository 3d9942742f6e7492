//! Safe wrappers for the dialect's C API (`dialects/include/Mind/CApi.h`), and for what melior does not wrap.

use melior::Context;
use melior::dialect::{DialectHandle, DialectRegistry};
use melior::ir::attribute::ArrayAttribute;
use melior::ir::operation::{OperationLike, OperationPrintingFlags};
use melior::ir::{
    AffineMap, Attribute, AttributeLike, Identifier, Module, OperationRef, Type, TypeLike, Value, ValueLike,
};
use melior::pass::PassManager;
use mlir_sys::{
    MlirAttribute, MlirContext, MlirDialectHandle, MlirModule, MlirOperation, MlirPassManager, MlirStringRef,
};
use std::ffi::c_void;

#[repr(C)]
#[derive(Clone, Copy)]
#[expect(dead_code, reason = "C++ makes the values")]
pub enum Request {
    VerifyOp,
    ConvertToLinalg,
    GenerateKernels,
}

/// Does the work of the dialect's verifiers and passes. It must not unwind.
pub trait Host {
    fn serve<'c>(&'c self, request: Request, op: OperationRef<'c, 'c>) -> bool;
}

#[repr(C)]
struct RawHost {
    data: *const c_void,
    serve: unsafe extern "C" fn(*const c_void, Request, MlirOperation) -> bool,
}

unsafe extern "C" {
    safe fn mlirGetDialectHandle__mind__() -> MlirDialectHandle;
    safe fn mindRegisterPasses();
    fn mindSetHost(context: MlirContext, host: RawHost);
    fn mindLoadIreeDialects(context: MlirContext);
    fn mindNestingPassManagerCreate(context: MlirContext) -> MlirPassManager;
    fn mindModuleParse(context: MlirContext, source: MlirStringRef, name: MlirStringRef) -> MlirModule;
    fn mindResourceBytes(attribute: MlirAttribute) -> MlirStringRef;
    fn mindProcessorHas(triple: MlirStringRef, processor: MlirStringRef, features: MlirStringRef) -> bool;
}

fn string_ref(bytes: &(impl AsRef<[u8]> + ?Sized)) -> MlirStringRef {
    MlirStringRef { data: bytes.as_ref().as_ptr().cast(), length: bytes.as_ref().len() }
}

/// # Safety
/// The bytes stay as they are for `'a`.
unsafe fn bytes_of<'a>(string: MlirStringRef) -> &'a [u8] {
    // SAFETY: only an empty string may have a null pointer.
    if string.length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(string.data.cast(), string.length) } }
}

/// Adds to the `Vec<u8>` behind `text`.
unsafe extern "C" fn collect(piece: MlirStringRef, text: *mut c_void) {
    // SAFETY: every caller in this file passes its own vector along with this function.
    unsafe { (*text.cast::<Vec<u8>>()).extend_from_slice(bytes_of(piece)) }
}

fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// The dialects that a compilation goes through.
pub fn dialects() -> [DialectHandle; 9] {
    // SAFETY: both are handles of dialects.
    let [mind, math] = unsafe {
        [mlirGetDialectHandle__mind__(), mlir_sys::mlirGetDialectHandle__math__()]
            .map(|raw| DialectHandle::from_raw(raw))
    };
    use DialectHandle as Upstream;
    let (arith, cf, func) = (Upstream::arith(), Upstream::cf(), Upstream::func());
    [mind, math, arith, cf, func, Upstream::linalg(), Upstream::scf(), Upstream::tensor(), Upstream::llvm()]
}

/// Makes the upstream passes and ours known by name.
pub fn register_passes() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        melior::utility::register_all_passes();
        mindRegisterPasses();
    });
}

/// # Safety
/// `host` stays where it is while the context verifies ops or runs passes, and the context uses no other thread.
pub unsafe fn set_host<H: Host>(context: &Context, host: &H) {
    unsafe extern "C" fn serve<H: Host>(host: *const c_void, request: Request, op: MlirOperation) -> bool {
        // SAFETY: this is the pointer that was given below, and MLIR lends a live op.
        unsafe { (*host.cast::<H>()).serve(request, OperationRef::from_raw(op)) }
    }
    // SAFETY: the caller keeps the host alive.
    unsafe { mindSetHost(context.to_raw(), RawHost { data: std::ptr::from_ref(host).cast(), serve: serve::<H> }) }
}

/// A pass manager that holds a comma-separated list of passes, or a whole `builtin.module(...)` pipeline.
pub fn pass_manager<'c>(context: &'c Context, passes: &str, is_anchored: bool) -> Result<PassManager<'c>, String> {
    let parse = if is_anchored { mlir_sys::mlirParsePassPipeline } else { mlir_sys::mlirOpPassManagerAddPipeline };
    let mut error = Vec::new();
    // SAFETY: the manager is new, and `collect` gets its vector.
    let (manager, result) = unsafe {
        let manager = PassManager::from_raw(mindNestingPassManagerCreate(context.to_raw()));
        let nested = manager.as_operation_pass_manager().to_raw();
        (manager, parse(nested, string_ref(passes), Some(collect), (&raw mut error).cast()))
    };
    if result.value == 0 { Err(into_text(error)) } else { Ok(manager) }
}

/// Lets the context parse any upstream dialect, and the ops that IREE adds to linalg.
pub fn allow_all_dialects(context: &Context) {
    let registry = DialectRegistry::new();
    melior::utility::register_all_dialects(&registry);
    context.append_dialect_registry(&registry);
    // SAFETY: the context is alive.
    unsafe { mindLoadIreeDialects(context.to_raw()) }
}

/// Parses and verifies text or bytecode. The context's handler gets the errors.
pub fn parse<'c>(context: &'c Context, source: &[u8], file_name: &str) -> Option<Module<'c>> {
    let terminated = [source, b"\0"].concat();
    let source = string_ref(&terminated[..source.len()]);
    // SAFETY: a NUL follows the source, and the module is ours.
    unsafe { Module::from_option_raw(mindModuleParse(context.to_raw(), source, string_ref(file_name))) }
}

/// The text of a verified module.
pub fn print(module: &Module, flags: &OperationPrintingFlags) -> String {
    let mut text = Vec::new();
    // SAFETY: `collect` gets its vector.
    unsafe {
        mlir_sys::mlirOpPrintingFlagsAssumeVerified(flags.to_raw());
        let op = module.as_operation().to_raw();
        mlir_sys::mlirOperationPrintWithFlags(op, flags.to_raw(), Some(collect), (&raw mut text).cast());
    }
    into_text(text)
}

/// Erases all that a `builtin.module` holds.
///
/// # Safety
/// Nothing in it is used afterwards.
pub unsafe fn clear(module: OperationRef) {
    // SAFETY: a module has one block, which is replaced as a whole, so that no use outlives its value.
    unsafe {
        let region = mlir_sys::mlirOperationGetRegion(module.to_raw(), 0);
        let empty = mlir_sys::mlirRegionCreate();
        mlir_sys::mlirRegionTakeBody(empty, region);
        mlir_sys::mlirRegionDestroy(empty);
        mlir_sys::mlirRegionAppendOwnedBlock(region, melior::ir::Block::new(&[]).into_raw());
    }
}

pub fn processor_has(triple: &str, processor: &str, features: &str) -> bool {
    // SAFETY: the strings are only read.
    unsafe { mindProcessorHas(string_ref(triple), string_ref(processor), string_ref(features)) }
}

pub fn op_name<'c>(op: OperationRef<'c, '_>) -> &'c str {
    identifier_text(op.name())
}

pub fn identifier_text(identifier: Identifier<'_>) -> &str {
    // SAFETY: the context owns its identifiers.
    str::from_utf8(unsafe { bytes_of(mlir_sys::mlirIdentifierStr(identifier.to_raw())) }).unwrap_or_default()
}

/// A string attribute with any bytes.
pub fn bytes_attribute<'c>(context: &'c Context, bytes: &[u8]) -> Attribute<'c> {
    // SAFETY: MLIR copies the bytes.
    unsafe { Attribute::from_raw(mlir_sys::mlirStringAttrGet(context.to_raw(), string_ref(bytes))) }
}

/// The text of a string or of a flat symbol reference. melior's getters panic on an empty one, and drop a last NUL.
pub fn text<'c>(attribute: Attribute<'c>) -> Option<&'c str> {
    let get = match attribute {
        _ if attribute.is_string() => mlir_sys::mlirStringAttrGetValue,
        _ if attribute.is_flat_symbol_ref() => mlir_sys::mlirFlatSymbolRefAttrGetValue,
        _ => return None,
    };
    // SAFETY: the getter fits the attribute, whose text the context owns.
    str::from_utf8(unsafe { bytes_of(get(attribute.to_raw())) }).ok()
}

/// A `dense_resource` that borrows its elements.
///
/// # Safety
/// `bytes` outlive the context.
pub unsafe fn resource<'c>(ty: Type<'c>, name: &str, bytes: &[u8], align: usize) -> Attribute<'c> {
    let (data, nothing) = (bytes.as_ptr().cast_mut().cast(), std::ptr::null_mut());
    let get = mlir_sys::mlirUnmanagedDenseResourceElementsAttrGet;
    // SAFETY: the blob is immutable and has no deleter.
    unsafe { Attribute::from_raw(get(ty.to_raw(), string_ref(name), data, bytes.len(), align, false, None, nothing)) }
}

/// The bytes of a `dense_resource`, which are none if it has no blob.
pub fn resource_bytes<'c>(attribute: Attribute<'c>) -> Option<&'c [u8]> {
    let raw = attribute.to_raw();
    // SAFETY: the kind is checked first, and blobs last as long as the context.
    unsafe { mlir_sys::mlirAttributeIsADenseResourceElements(raw).then(|| bytes_of(mindResourceBytes(raw))) }
}

/// What dense elements of `size` whole bytes store: all elements, or the one of a splat.
///
/// # Safety
/// `size` is that of the element type.
pub unsafe fn dense_bytes<'c>(elements: melior::ir::attribute::DenseElementsAttribute<'c>, size: usize) -> &'c [u8] {
    let count = if elements.is_splat() { 1 } else { elements.len() };
    // SAFETY: the context stores so many bytes.
    unsafe { bytes_of(MlirStringRef { data: elements.raw_data().cast(), length: count * size }) }
}

pub fn affine_map_attribute(map: AffineMap) -> Attribute {
    // SAFETY: any map has an attribute.
    unsafe { Attribute::from_raw(mlir_sys::mlirAffineMapAttrGet(map.to_raw())) }
}

pub fn affine_map(attribute: Attribute) -> Option<AffineMap> {
    // SAFETY: the kind is checked first.
    attribute
        .is_affine_map()
        .then(|| unsafe { AffineMap::from_raw(mlir_sys::mlirAffineMapAttrGetValue(attribute.to_raw())) })
}

/// The map of each operand, if this is a structured op of linalg.
pub fn indexing_maps<'c>(op: OperationRef<'c, '_>) -> Option<Vec<AffineMap<'c>>> {
    // SAFETY: the result is null, or an attribute.
    let maps = unsafe { Attribute::from_option_raw(mlir_sys::mlirLinalgGetIndexingMapsAttribute(op.to_raw())) }?;
    let maps = ArrayAttribute::try_from(maps).ok()?;
    (0..maps.len()).map(|index| affine_map(maps.element(index).ok()?)).collect()
}

pub fn has_one_use(value: Value) -> bool {
    use mlir_sys::{mlirOpOperandGetNextUse, mlirOpOperandIsNull, mlirValueGetFirstUse};
    // SAFETY: the value is alive, and only a use that exists is asked for the next.
    unsafe {
        let first = mlirValueGetFirstUse(value.to_raw());
        !mlirOpOperandIsNull(first) && mlirOpOperandIsNull(mlirOpOperandGetNextUse(first))
    }
}

/// The op that a value is a result of.
pub fn definition<'c>(value: Value<'c, 'c>) -> Option<OperationRef<'c, 'c>> {
    // SAFETY: the kind is checked first, and an op lives as long as its results.
    value
        .is_operation_result()
        .then(|| unsafe { OperationRef::from_raw(mlir_sys::mlirOpResultGetOwner(value.to_raw())) })
}

pub fn linkage_attribute(context: &Context, linkage: mlir_sys::MlirLLVMLinkage) -> Attribute<'_> {
    // SAFETY: the session has loaded the llvm dialect.
    unsafe { Attribute::from_raw(mlir_sys::mlirLLVMLinkageAttrGet(context.to_raw(), linkage)) }
}

/// Translates the llvm dialect. The context's handler gets the errors.
pub fn translate<'l>(module: &Module, context: &'l inkwell::context::Context) -> Option<inkwell::module::Module<'l>> {
    // SAFETY: both crates wrap the same LLVM, and the new module is ours.
    unsafe {
        mlir_sys::mlirRegisterAllLLVMTranslations(mlir_sys::mlirModuleGetContext(module.to_raw()));
        let raw = mlir_sys::mlirTranslateModuleToLLVMIR(module.as_operation().to_raw(), context.raw().cast());
        (!raw.is_null()).then(|| inkwell::module::Module::new(raw.cast()))
    }
}
