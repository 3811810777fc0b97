//! Safe wrappers for z3's contexts, solvers and models.
//!
//! Each `unsafe` here rests on the same three facts. An [`Object`] is not null, and holds a
//! reference to itself and to its context, so both are live. Objects of two contexts never meet. A
//! context is not `Send`, so only one thread uses it, but for an interrupt.
#![expect(unsafe_code, reason = "z3 is a C library")]

use std::cell::OnceCell;
use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::rc::Rc;
use std::str::FromStr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use num_bigint::BigInt;

use super::ffi::{self, Api, Handle};
use super::load::{MEMORY_VARIABLE, Z3};

/// Why z3 has no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("z3 ran out of time")]
    OutOfTime,
    #[error("z3 reached its cap of {mebibytes} MiB of memory, which {MEMORY_VARIABLE} sets")]
    OutOfMemory { mebibytes: u32 },
    #[error("z3 could not read the query, which is a bug in sassure")]
    Unreadable,
    #[error("z3 gave no model")]
    NoModel,
    #[error("z3 gave up: {0}")]
    GaveUp(String),
}

/// What one check may spend.
pub struct Limits {
    pub milliseconds: u32,
    /// In z3's own units, which are the same on every machine. Zero is no limit.
    pub work: u32,
}

/// The checks that are under way, so that another thread can end them.
#[derive(Default)]
pub struct Checks(Mutex<Vec<Check>>);

/// A solver that is in the middle of a check.
struct Check {
    api: &'static Api,
    context: Handle,
    solver: Handle,
    deadline: Instant,
}

// SAFETY: The handles are only compared and interrupted, which z3 allows from any thread.
unsafe impl Send for Check {}

/// The owner of z3's terms. What it has seen before can change which model a query gets.
#[derive(Clone)]
pub struct Context(Rc<RawContext>);

pub struct Solver(Object);

pub struct Model(Object);

struct RawContext {
    z3: Z3,
    handle: Handle,
}

/// One counted reference to something in a context.
struct Object {
    context: Context,
    handle: Handle,
    release: RefCount,
}

/// One of z3's functions that add or remove a reference.
type RefCount = unsafe extern "C" fn(Handle, Handle);

impl Checks {
    /// Ends those that are past their time, or all if the work is cancelled. One that is only just
    /// starting may go on.
    pub fn interrupt(&self, is_cancelled: bool) {
        let is_due = |check: &&Check| is_cancelled || check.deadline < Instant::now();
        for check in self.lock().iter().filter(is_due) {
            // SAFETY: A solver is live for as long as it is on the list, which is locked.
            unsafe { (check.api.solver_interrupt)(check.context, check.solver) };
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Check>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Context {
    pub fn new(z3: Z3) -> Context {
        let api = z3.api;
        // SAFETY: A context copies its configuration, and is checked for null before it is used.
        let handle = unsafe {
            let config = (api.mk_config)();
            let handle = (api.mk_context_rc)(config);
            (api.del_config)(config);
            assert!(!handle.is_null(), "the host has no memory left for z3");
            // The default handler ends the process. With none, a call sets an error code.
            (api.set_error_handler)(handle, None);
            handle
        };
        Context(Rc::new(RawContext { z3, handle }))
    }

    /// The calling thread's own context. A new one costs more than most queries do.
    pub fn of_thread(z3: Z3) -> Context {
        thread_local! {
            static CONTEXT: OnceCell<Context> = const { OnceCell::new() };
        }
        CONTEXT.with(|context| context.get_or_init(|| Context::new(z3)).clone())
    }

    fn parts(&self) -> (&'static Api, Handle) {
        (self.0.z3.api, self.0.handle)
    }

    /// Symbols are never freed, so they need no reference.
    fn symbol(&self, name: &str) -> Handle {
        let (api, context) = self.parts();
        let name = CString::new(name).expect("a symbol has no NUL");
        // SAFETY: The context is live, and z3 copies the name.
        unsafe { (api.mk_string_symbol)(context, name.as_ptr()) }
    }

    /// Takes a reference to what the last call returned, unless that call failed.
    ///
    /// # Safety
    ///
    /// `handle` is null or live in this context, and `retain` and `release` are for its type.
    unsafe fn hold(&self, handle: Handle, retain: RefCount, release: RefCount) -> Option<Object> {
        if handle.is_null() {
            return None;
        }
        // SAFETY: The caller promises it.
        unsafe { retain(self.0.handle, handle) };
        Some(Object {
            context: self.clone(),
            handle,
            release,
        })
    }

    /// # Safety
    ///
    /// `handle` is null, or a live term or sort of this context.
    unsafe fn hold_ast(&self, handle: Handle) -> Option<Object> {
        let (api, _) = self.parts();
        // SAFETY: These two functions count references to terms and sorts.
        unsafe { self.hold(handle, api.inc_ref, api.dec_ref) }
    }

    /// What the last call's error code means, where `otherwise` stands for any error but memory.
    fn last_error(&self, otherwise: Failure) -> Result<(), Failure> {
        let (api, context) = self.parts();
        // SAFETY: The context is live.
        match unsafe { (api.get_error_code)(context) } {
            ffi::OK => Ok(()),
            ffi::MEMOUT_FAIL => Err(self.out_of_memory()),
            _ => Err(otherwise),
        }
    }

    fn out_of_memory(&self) -> Failure {
        Failure::OutOfMemory {
            mebibytes: self.0.z3.max_mebibytes,
        }
    }
}

impl Solver {
    /// A solver for one of SMT-LIB's standard logics.
    pub fn new(context: &Context, logic: &str) -> Solver {
        let (api, raw_context) = context.parts();
        // SAFETY: The context is live, and what it returns is a solver or null.
        let solver = unsafe {
            let handle = (api.mk_solver_for_logic)(raw_context, context.symbol(logic));
            context.hold(handle, api.solver_inc_ref, api.solver_dec_ref)
        };
        Solver(solver.expect("z3 has the standard logics"))
    }

    pub fn push(&mut self) -> Result<(), Failure> {
        let (api, context) = self.0.context.parts();
        // SAFETY: The solver is live.
        unsafe { (api.solver_push)(context, self.0.handle) };
        self.0.context.last_error(Failure::Unreadable)
    }

    pub fn pop(&mut self) -> Result<(), Failure> {
        let (api, context) = self.0.context.parts();
        // SAFETY: The solver is live. With no scope to pop, z3 only sets an error code.
        unsafe { (api.solver_pop)(context, self.0.handle, 1) };
        self.0.context.last_error(Failure::Unreadable)
    }

    /// Adds declarations and at least one assertion, in SMT-LIB.
    pub fn read(&mut self, script: String) -> Result<(), Failure> {
        let (api, context) = self.0.context.parts();
        let script = CString::new(script).map_err(|_| Failure::Unreadable)?;
        // SAFETY: The solver is live, and z3 does not keep the text.
        unsafe { (api.solver_from_string)(context, self.0.handle, script.as_ptr()) };
        self.0.context.last_error(Failure::Unreadable)?;
        if self.has_assertions() {
            Ok(())
        } else {
            Err(Failure::Unreadable)
        }
    }

    /// A model of the assertions, or `None` if z3 proves that they have none.
    pub fn check(&mut self, limits: &Limits, checks: &Checks) -> Result<Option<Model>, Failure> {
        let (api, context) = self.0.context.parts();
        self.set_limits(limits)?;
        let solver = self.0.handle;
        checks.lock().push(Check {
            api,
            context,
            solver,
            deadline: Instant::now() + Duration::from_millis(limits.milliseconds.into()),
        });
        // SAFETY: The solver is live.
        let answer = unsafe { (api.solver_check)(context, solver) };
        checks.lock().retain(|check| check.solver != solver);
        match answer {
            ffi::FALSE => Ok(None),
            ffi::TRUE => self.model().map(Some).ok_or(Failure::NoModel),
            _ => Err(self.reason_unknown()),
        }
    }

    fn has_assertions(&self) -> bool {
        let context = &self.0.context;
        let (api, raw_context) = context.parts();
        // SAFETY: The solver is live, and the vector is held while it is measured.
        unsafe {
            let handle = (api.solver_get_assertions)(raw_context, self.0.handle);
            let vector = context.hold(handle, api.ast_vector_inc_ref, api.ast_vector_dec_ref);
            vector.is_some_and(|vector| (api.ast_vector_size)(raw_context, vector.handle) > 0)
        }
    }

    fn set_limits(&mut self, limits: &Limits) -> Result<(), Failure> {
        let context = &self.0.context;
        let (api, raw_context) = context.parts();
        // SAFETY: The solver is live, and the parameters are held until it has copied them.
        unsafe {
            let handle = (api.mk_params)(raw_context);
            let params = context.hold(handle, api.params_inc_ref, api.params_dec_ref);
            let params = params.ok_or_else(|| context.out_of_memory())?;
            for (name, value) in [("timeout", limits.milliseconds), ("rlimit", limits.work)] {
                (api.params_set_uint)(raw_context, params.handle, context.symbol(name), value);
            }
            // z3 would otherwise take over SIGINT while it searches.
            (api.params_set_bool)(raw_context, params.handle, context.symbol("ctrl_c"), false);
            (api.solver_set_params)(raw_context, self.0.handle, params.handle);
        }
        Ok(())
    }

    fn model(&self) -> Option<Model> {
        let context = &self.0.context;
        let (api, raw_context) = context.parts();
        // SAFETY: The solver is live, and what it returns is a model or null.
        let model = unsafe {
            let handle = (api.solver_get_model)(raw_context, self.0.handle);
            context.hold(handle, api.model_inc_ref, api.model_dec_ref)
        };
        model.map(Model)
    }

    fn reason_unknown(&self) -> Failure {
        let context = &self.0.context;
        let (api, raw_context) = context.parts();
        if let Err(failure @ Failure::OutOfMemory { .. }) = context.last_error(Failure::NoModel) {
            return failure;
        }
        // SAFETY: The solver is live, and the text is copied before the next call.
        let reason = unsafe { copy((api.solver_get_reason_unknown)(raw_context, self.0.handle)) };
        let endings = ["timeout", "cancel", "interrupted"];
        if endings.iter().any(|ending| reason.contains(ending)) {
            Failure::OutOfTime
        } else if reason.contains("memory") || reason.contains("memout") {
            context.out_of_memory()
        } else {
            Failure::GaveUp(reason)
        }
    }
}

impl Model {
    /// The value of the bit-vector constant with this name and width.
    pub fn bits(&self, name: &str, width: u32) -> Option<u128> {
        let context = &self.0.context;
        let (api, raw_context) = context.parts();
        // SAFETY: The context is live, and what it returns is a sort or null.
        let sort = unsafe { context.hold_ast((api.mk_bv_sort)(raw_context, width)) }?;
        let constant = self.constant(name, sort)?;

        let mut value = 0;
        for low in (0..width).step_by(64).rev() {
            let high = width.min(low + 64) - 1;
            // SAFETY: The constant is live, and what z3 returns is a term or null.
            let half = unsafe {
                context.hold_ast((api.mk_extract)(raw_context, high, low, constant.handle))
            }?;
            value |= u128::from(self.number::<u64>(&half)?) << low;
        }
        Some(value)
    }

    /// The value of the integer constant with this name.
    pub fn integer(&self, name: &str) -> Option<BigInt> {
        let context = &self.0.context;
        let (api, raw_context) = context.parts();
        // SAFETY: The context is live, and what it returns is a sort or null.
        let sort = unsafe { context.hold_ast((api.mk_int_sort)(raw_context)) }?;
        self.number(&self.constant(name, sort)?)
    }

    fn constant(&self, name: &str, sort: Object) -> Option<Object> {
        let context = &self.0.context;
        let (api, raw_context) = context.parts();
        let name = context.symbol(name);
        // SAFETY: The sort is live, and what z3 returns is a term or null.
        unsafe { context.hold_ast((api.mk_const)(raw_context, name, sort.handle)) }
    }

    /// Evaluates a term. A constant that the model leaves open gets some value.
    fn number<T: FromStr>(&self, term: &Object) -> Option<T> {
        let context = &self.0.context;
        let (api, raw_context) = context.parts();
        let mut value = ptr::null_mut();
        // SAFETY: The model and the term are live. The value is held while it is printed, and the
        // text is copied before the next call.
        let decimal = unsafe {
            if !(api.model_eval)(raw_context, self.0.handle, term.handle, true, &mut value) {
                return None;
            }
            let value = context.hold_ast(value)?;
            copy((api.get_numeral_string)(raw_context, value.handle))
        };
        decimal.parse().ok()
    }
}

/// # Safety
///
/// `text` is null or ends in NUL.
unsafe fn copy(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: The caller promises it.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: This gives back the reference that `hold` took, and the context is still live.
        unsafe { (self.release)(self.context.0.handle, self.handle) };
    }
}

impl Drop for RawContext {
    fn drop(&mut self) {
        // SAFETY: Every object holds its context, so none is left.
        unsafe { (self.z3.api.del_context)(self.handle) };
    }
}
