//! Adding, replacing and removing subscriptions.

use std::cell::Cell;
use std::ffi::c_char;

use xsieve::{Namespaces, SubscriptionKind};

use crate::arguments::{array, required, shared, text};
use crate::engine::xsieve_engine;
use crate::error::xsieve_status::{self, XSIEVE_NOT_FOUND};
use crate::error::{Error, Result, status_of};

/// A prefix and its URI. The empty prefix stands for the default element namespace.
#[repr(C)]
pub struct xsieve_namespace {
    pub prefix: *const c_char,
    pub uri: *const c_char,
}

/// What a subscription adds to the time of a match, from the least to the most.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum xsieve_subscription_kind {
    /// The index answers it from the message's own nodes and values.
    XSIEVE_INDEXED = 0,
    /// It tests a value that is worked out from the message, once for all the subscriptions with the very same value.
    XSIEVE_COMPUTED = 1,
    /// It may be evaluated by itself, but only for messages with some text or number that it names.
    XSIEVE_NARROWED = 2,
    /// It may be evaluated by itself for every message that has its nodes.
    XSIEVE_EVALUATED = 3,
}

thread_local! {
    pub(crate) static LAST_KIND: Cell<SubscriptionKind> = const { Cell::new(SubscriptionKind::Indexed) };
}

/// The kind of the subscription that this thread last added with xsieve_add(), xsieve_add_with() or
/// xsieve_subscribe(). After a set of changes, it is the costliest kind that the set has added.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_last_added_kind() -> xsieve_subscription_kind {
    match LAST_KIND.get() {
        SubscriptionKind::Indexed => xsieve_subscription_kind::XSIEVE_INDEXED,
        SubscriptionKind::Computed => xsieve_subscription_kind::XSIEVE_COMPUTED,
        SubscriptionKind::Narrowed => xsieve_subscription_kind::XSIEVE_NARROWED,
        SubscriptionKind::Evaluated => xsieve_subscription_kind::XSIEVE_EVALUATED,
    }
}

/// An id and its expression.
#[repr(C)]
pub struct xsieve_subscription {
    pub id: u32,
    pub xpath: *const c_char,
}

/// # Safety
/// As for [`array`], and for [`text`] with each string.
pub(crate) unsafe fn read_namespaces(list: *const xsieve_namespace, count: usize) -> Result<Namespaces> {
    let mut namespaces = Namespaces::new();
    // SAFETY: the caller's duty.
    unsafe {
        for binding in array(list, count, "namespaces")? {
            namespaces.bind(text(binding.prefix, "prefix")?, text(binding.uri, "uri")?)?;
        }
    }
    Ok(namespaces)
}

/// # Safety
/// As for [`array`], and for [`text`] with each string.
unsafe fn read_subscriptions<'a>(list: *const xsieve_subscription, count: usize) -> Result<Vec<(u32, &'a str)>> {
    // SAFETY: the caller's duty.
    unsafe {
        let read = |&xsieve_subscription { id, xpath }| Ok((id, read_xpath(id, xpath)?));
        array(list, count, "subscriptions")?.iter().map(read).collect()
    }
}

/// # Safety
/// As for [`text`].
pub(crate) unsafe fn read_xpath<'a>(id: u32, xpath: *const c_char) -> Result<&'a str> {
    // SAFETY: the caller's duty.
    unsafe { text(xpath, "xpath") }.map_err(|error| error.with_id(id))
}

pub(crate) fn found(id: u32, is_found: bool) -> Result {
    let missing = || Error::new(XSIEVE_NOT_FOUND, format_args!("no subscription has the id {id}")).with_id(id);
    is_found.then_some(()).ok_or_else(missing)
}

/// Binds a prefix for the subscriptions added from now on. The empty prefix sets their default element namespace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_bind_prefix(
    engine: *mut xsieve_engine,
    prefix: *const c_char,
    uri: *const c_char,
) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| unsafe { Ok(shared(engine, "engine")?.0.bind_prefix(text(prefix, "prefix")?, text(uri, "uri")?)?) })
}

/// Adds a subscription. A match that starts after this has returned sees it.
/// xsieve_last_added_kind() tells what it costs. Fails with XSIEVE_BAD_SUBSCRIPTION or XSIEVE_ID_IN_USE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_add(engine: *mut xsieve_engine, id: u32, xpath: *const c_char) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| unsafe {
        Ok(shared(engine, "engine")?.0.add(id, read_xpath(id, xpath)?).map(|kind| LAST_KIND.set(kind))?)
    })
}

/// As xsieve_add(), with a subscriber's own prefixes in place of the engine's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_add_with(
    engine: *mut xsieve_engine,
    id: u32,
    xpath: *const c_char,
    namespaces: *const xsieve_namespace,
    namespace_count: usize,
) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| unsafe {
        let namespaces = read_namespaces(namespaces, namespace_count)?;
        LAST_KIND.set(shared(engine, "engine")?.0.add_with(id, read_xpath(id, xpath)?, &namespaces)?);
        Ok(())
    })
}

/// Adds all of the subscriptions in one step, or none. xsieve_last_error_id() names the one refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_add_many(
    engine: *mut xsieve_engine,
    subscriptions: *const xsieve_subscription,
    count: usize,
) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| unsafe { Ok(shared(engine, "engine")?.0.add_many(&read_subscriptions(subscriptions, count)?)?) })
}

/// As xsieve_add_many(), with a subscriber's own prefixes in place of the engine's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_add_many_with(
    engine: *mut xsieve_engine,
    subscriptions: *const xsieve_subscription,
    count: usize,
    namespaces: *const xsieve_namespace,
    namespace_count: usize,
) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| unsafe {
        let namespaces = read_namespaces(namespaces, namespace_count)?;
        Ok(shared(engine, "engine")?.0.add_many_with(&read_subscriptions(subscriptions, count)?, &namespaces)?)
    })
}

/// Gives `id` a new expression in one step, or adds it. It keeps its name, owner and scope. If the expression is
/// refused, the old one stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_replace(engine: *mut xsieve_engine, id: u32, xpath: *const c_char) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| unsafe { Ok(shared(engine, "engine")?.0.replace(id, read_xpath(id, xpath)?).map(drop)?) })
}

/// As xsieve_replace(), with a subscriber's own prefixes in place of the engine's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_replace_with(
    engine: *mut xsieve_engine,
    id: u32,
    xpath: *const c_char,
    namespaces: *const xsieve_namespace,
    namespace_count: usize,
) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| unsafe {
        let namespaces = read_namespaces(namespaces, namespace_count)?;
        Ok(shared(engine, "engine")?.0.replace_with(id, read_xpath(id, xpath)?, &namespaces).map(drop)?)
    })
}

/// Removes a subscription, or gives XSIEVE_NOT_FOUND. A match that starts after this has returned lacks it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_remove(engine: *mut xsieve_engine, id: u32) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| found(id, unsafe { shared(engine, "engine") }?.0.remove(id)))
}

/// XSIEVE_OK if `id` is in use, and XSIEVE_NOT_FOUND if it is not. It never waits for a change.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_find(engine: Option<&xsieve_engine>, id: u32) -> xsieve_status {
    status_of(|| found(id, required(engine, "engine")?.0.contains(id)))
}
