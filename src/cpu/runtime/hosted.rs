//! Calls an entry of [`Form::Hosted`](super::Form::Hosted) code that this process has loaded.

use super::abi::{LENT, slot_words};
use crate::diagnostics::{Code, RunError, Span};
use crate::ir::{DType, Port, Scalar, Signature, Tensor};
use bytes::Bytes;
use std::io::Write;

/// The exported symbol of the entry with this name in the source.
pub fn symbol(entry: &str) -> String {
    format!("mind_hosted_{}", hex::encode(entry))
}

/// What stands at the start of a [`site`], before the function's name.
#[repr(C)]
struct Site {
    span: [u32; 3],
    name_length: u32,
}

/// The constant by which a failed check tells its host where it is.
pub fn site(span: Span, function: &str) -> Vec<u8> {
    let words = span.to_words().into_iter().chain([function.len() as u32]);
    words.flat_map(u32::to_le_bytes).chain(function.bytes()).collect()
}

/// # Safety
/// `site` is the address of a [`site`].
unsafe fn located(error: RunError, site: *const Site) -> RunError {
    // SAFETY: the name follows the fixed part.
    let (span, name) = unsafe {
        let Site { span, name_length } = site.read_unaligned();
        (span, std::slice::from_raw_parts(site.wrapping_add(1).cast(), name_length as usize))
    };
    RunError { span: Span::from_words(span), function: Some(String::from_utf8_lossy(name).into_owned()), ..error }
}

/// `Request` of `runtime/hosted.mind`.
#[repr(C)]
struct Request<'a, 'w> {
    params: *mut i64,
    results: *mut i64,
    call: *mut Call<'a, 'w>,
    write: unsafe extern "C" fn(*mut Call, *const u8, i64) -> i64,
    finish: unsafe extern "C" fn(*mut Call, i64, *const u8, i64) -> i64,
    site: *mut *const Site,
}

struct Call<'a, 'w> {
    ports: &'a [Port],
    results: *const i64,
    lent: &'a [Bytes],
    stdout: &'a mut (dyn Write + Send + 'w),
    outcome: Result<Vec<Tensor>, RunError>,
}

/// Runs an entry on the inputs where they lie. What it prints goes to `stdout`.
/// An input whose elements no other tensor shares is lent, and may become a result.
///
/// # Safety
/// `code` is the address of an entry's [`symbol`] in loaded code, and `signature` is that entry's.
pub unsafe fn call(
    code: *const u8,
    signature: &Signature,
    inputs: Vec<Tensor>,
    stdout: &mut (dyn Write + Send),
) -> Result<Vec<Tensor>, RunError> {
    check_inputs(&signature.params, &inputs)?;
    let mut headers = vec![[0; 4]; inputs.len()];
    let (mut params, mut lent, mut borrowed) = (Vec::new(), Vec::new(), Vec::new());
    for (input, header) in inputs.into_iter().zip(&mut headers) {
        if let Some(scalar) = input.as_scalar() {
            params.push(scalar.bits as i64);
            continue;
        }
        let shape = input.shape().to_vec();
        match input.into_bytes().try_into_mut() {
            Ok(mut bytes) => {
                params.extend(lend(&mut bytes, header));
                lent.push(bytes.freeze());
            }
            Err(bytes) => {
                params.extend([0, bytes.as_ptr() as i64]);
                borrowed.push(bytes);
            }
        }
        params.extend(shape);
    }
    let mut result_slots = vec![0; signature.results.iter().map(slot_words).sum()];
    let results = result_slots.as_mut_ptr();
    let mut call = Call { ports: &signature.results, results, lent: &lent, stdout, outcome: Err(out_of_memory()) };
    let mut site = std::ptr::null();
    let request =
        Request { params: params.as_mut_ptr(), results, call: &raw mut call, write, finish, site: &raw mut site };
    // SAFETY: the caller vouches for the code, and all that the request points at outlives the call.
    let status = unsafe { std::mem::transmute::<*const u8, extern "C" fn(*const Request) -> i64>(code)(&request) };
    if status == i64::from(Code::BACKEND_UNAVAILABLE.0) {
        let message = "this processor lacks instructions that the program was compiled for";
        return Err(RunError::new(Code::BACKEND_UNAVAILABLE, message));
    }
    // SAFETY: only a failed check sets `site`, to a constant of the loaded code.
    call.outcome.map_err(|error| if site.is_null() { error } else { unsafe { located(error, site) } })
}

fn out_of_memory() -> RunError {
    RunError::new(Code::OUT_OF_MEMORY, "out of memory")
}

/// Generated code trusts the dtypes, the ranks and the constant extents, so they are checked here.
fn check_inputs(ports: &[Port], inputs: &[Tensor]) -> Result<(), RunError> {
    let mismatch = |message: String| Err(RunError::new(Code::OUT_OF_BOUNDS, message));
    if ports.len() != inputs.len() {
        return mismatch(format!("the entry takes {} inputs, but was given {}", ports.len(), inputs.len()));
    }
    for (port, input) in ports.iter().zip(inputs) {
        let declared = port.shape.iter().map(|dim| dim.evaluate(&[])).collect::<Vec<_>>();
        let declared = crate::ir::Type::new(port.dtype, declared);
        if !input.ty().refines(&declared) {
            return mismatch(format!("`{}` must be {declared}, but is {}", port.path, input.ty()));
        }
    }
    Ok(())
}

/// Fills the header of a lent block, and gives the owner and the data of its slot.
fn lend(bytes: &mut [u8], header: &mut [i64; 4]) -> [i64; 2] {
    let (owner, data) = (header.as_ptr_range().end as i64, bytes.as_mut_ptr() as i64);
    *header = [0, LENT, data + bytes.len() as i64 - owner, 1];
    [header.as_mut_ptr_range().end as i64, data]
}

/// Gives 0, or a negated `errno`.
unsafe extern "C" fn write(call: *mut Call, text: *const u8, length: i64) -> i64 {
    // SAFETY: the runtime hands back the request's `call`, with a piece of its own buffer.
    let (call, text) = unsafe { (&mut *call, std::slice::from_raw_parts(text, length as usize)) };
    match call.stdout.write_all(text).and_then(|()| call.stdout.flush()) {
        Ok(()) => 0,
        Err(error) => -i64::from(error.raw_os_error().unwrap_or(libc::EIO)),
    }
}

/// Takes the results or the message, just before the runtime frees them.
unsafe extern "C" fn finish(call: *mut Call, status: i64, message: *const u8, length: i64) -> i64 {
    // SAFETY: as in `write`.
    let (call, message) = unsafe { (&mut *call, std::slice::from_raw_parts(message, length as usize)) };
    call.outcome = if status == 0 {
        let mut next = call.results;
        let mut take = |port| {
            // SAFETY: the entry has filled one slot for each port, and the tensors that they describe are still alive.
            unsafe {
                let slot = std::slice::from_raw_parts(next, slot_words(port));
                next = next.add(slot.len());
                take_result(port.dtype, slot, call.lent)
            }
        };
        call.ports.iter().map(&mut take).collect()
    } else {
        Err(RunError::new(Code(status as u16), String::from_utf8_lossy(message)))
    };
    0
}

/// # Safety
/// `slot` is a scalar, or describes a live tensor.
unsafe fn take_result(dtype: DType, slot: &[i64], lent: &[Bytes]) -> Result<Tensor, RunError> {
    let [_owner, data, shape @ ..] = slot else {
        return Ok(Scalar::from_bits(dtype, slot[0] as u64).into());
    };
    let size = shape.iter().fold(dtype.size(), |size, &extent| size.wrapping_mul(extent as usize));
    if let Some(bytes) = lent.iter().find(|bytes| (bytes.as_ptr() as i64, bytes.len()) == (*data, size)) {
        return Tensor::from_bytes(dtype, shape.to_vec(), bytes.clone()).ok_or_else(out_of_memory);
    }
    let mut bytes = Vec::new();
    if size > 0 {
        bytes.try_reserve_exact(size).map_err(|_| out_of_memory())?;
        // SAFETY: the tensor has so many bytes.
        bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(*data as *const u8, size) });
    }
    Tensor::from_bytes(dtype, shape.to_vec(), bytes.into()).ok_or_else(out_of_memory)
}
