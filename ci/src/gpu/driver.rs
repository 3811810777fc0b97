//! The few calls of CUDA's driver API that launch one kernel, with the library loaded at run time.
#![allow(unsafe_code, reason = "foreign calls")]

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

use libloading::Library;

use super::{Job, SHARED_BYTES};

pub const LIBRARY: &str = "libcuda.so.1";
/// `CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR` and `_MINOR`.
const CAPABILITY: [c_int; 2] = [75, 76];

type Handle = *mut c_void;
type DevicePointer = u64;

pub struct Gpu {
    library: Library,
    pub name: String,
    /// Such as `sm_90`.
    pub isa: String,
}

/// Calls a function of the driver. Each argument has the type that the driver API's reference gives it.
macro_rules! call {
    ($gpu:expr, $name:ident($($value:expr => $type:ty),*)) => {{
        // SAFETY: the signature is the documented one, and each pointer is to a live value of the size that is passed with it.
        let status = unsafe {
            let function = $gpu.library.get::<unsafe extern "C" fn($($type),*) -> c_int>(stringify!($name).as_bytes());
            function.map(|function| function($($value),*))
        };
        $gpu.check(stringify!($name), status)
    }};
}

impl Gpu {
    /// The first that the driver shows, which `CUDA_VISIBLE_DEVICES` decides.
    pub fn open(library: &OsStr) -> Result<Gpu, String> {
        // SAFETY: loading runs the initialisers of the library that the user has named as their driver.
        let library = unsafe { Library::new(library) }.map_err(|error| error.to_string())?;
        let mut gpu = Gpu { library, name: String::new(), isa: "sm_".to_owned() };
        let (mut device, mut context, mut name) = (0, null_mut(), [0u8; 256]);
        call!(gpu, cuInit(0 => c_uint))?;
        call!(gpu, cuDeviceGet(&mut device => *mut c_int, 0 => c_int))?;
        call!(gpu, cuDeviceGetName(name.as_mut_ptr().cast() => *mut c_char, 255 => c_int, device => c_int))?;
        gpu.name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        for attribute in CAPABILITY {
            let mut number = 0;
            call!(gpu, cuDeviceGetAttribute(&mut number => *mut c_int, attribute => c_int, device => c_int))?;
            gpu.isa += &number.to_string();
        }
        call!(gpu, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, device => c_int))?;
        call!(gpu, cuCtxSetCurrent(context => Handle))?;
        Ok(gpu)
    }

    /// Gives the results. An error may leave the context unusable, so the process should then end, which also frees what is held.
    pub fn launch(&self, job: &Job) -> Result<Vec<u8>, String> {
        let (mut module, mut function, size) = (null_mut(), null_mut(), job.sources.len());
        let name = CString::new(crate::ptxas::compiler::kernel_name(0)).map_err(|error| error.to_string())?;
        call!(self, cuModuleLoadData(&mut module => *mut Handle, job.cubin.as_ptr() => *const u8))?;
        call!(self, cuModuleGetFunction(&mut function => *mut Handle, module => Handle, name.as_ptr() => *const c_char))?;
        let (mut results, mut buffers) = (vec![0; size], [0; 2]);
        for (buffer, contents) in buffers.iter_mut().zip([&job.sources, &results]) {
            call!(self, cuMemAlloc_v2(buffer => *mut DevicePointer, size => usize))?;
            call!(self, cuMemcpyHtoD_v2(*buffer => DevicePointer, contents.as_ptr() => *const u8, size => usize))?;
        }
        let parameters: [*const c_void; 3] =
            [(&raw const buffers[0]).cast(), (&raw const buffers[1]).cast(), job.common.as_ptr().cast()];
        let threads = (size / job.common.len().max(1)) as c_uint;
        call!(self, cuLaunchKernel(
            function => Handle,
            1 => c_uint, 1 => c_uint, 1 => c_uint,
            threads => c_uint, 1 => c_uint, 1 => c_uint,
            SHARED_BYTES => c_uint, null_mut() => Handle,
            parameters.as_ptr() => *const *const c_void, null_mut() => *mut Handle
        ))?;
        call!(self, cuCtxSynchronize())?;
        call!(self, cuMemcpyDtoH_v2(results.as_mut_ptr() => *mut u8, buffers[1] => DevicePointer, size => usize))?;
        buffers.into_iter().try_for_each(|buffer| call!(self, cuMemFree_v2(buffer => DevicePointer)))?;
        call!(self, cuModuleUnload(module => Handle))?;
        Ok(results)
    }

    fn check(&self, function: &str, status: Result<c_int, libloading::Error>) -> Result<(), String> {
        match status.map_err(|error| error.to_string())? {
            0 => Ok(()),
            code => {
                Err(format!("{function} gave {}", self.error_name(code).unwrap_or(format!("error {code}"))))
            }
        }
    }

    fn error_name(&self, code: c_int) -> Option<String> {
        let mut name: *const c_char = std::ptr::null();
        // SAFETY: the signature is the documented one, and the driver gives a static string or none.
        unsafe {
            let function = self
                .library
                .get::<unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int>(b"cuGetErrorName")
                .ok()?;
            (function(code, &mut name) == 0 && !name.is_null())
                .then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }
}
