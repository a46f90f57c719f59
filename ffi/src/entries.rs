//! Subscriptions with their names, owners and scopes: as C gives them, and as it gets them back.

use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::ptr;

use xsieve::{Namespaces, Subscription};

use crate::arguments::{ListOut, optional_text, required, shared, terminated, text};
use crate::buffer::xsieve_buffer;
use crate::engine::xsieve_engine;
use crate::error::{Result, handle_of, status_of, xsieve_status};
use crate::subscriptions::{LAST_KIND, read_namespaces, xsieve_namespace};

/// A subscription with all that it may have. Zero the struct, and set `xpath` and what else you need.
#[repr(C)]
pub struct xsieve_entry {
    pub xpath: *const c_char,
    /// Any text, such as a file's label, or null. Several subscriptions may share one.
    pub name: *const c_char,
    /// Any text, such as a tenant. Only messages that are matched in that scope meet it. If it is null, all do.
    pub scope: *const c_char,
    /// Any number, such as a connection. Zero means none, unless `has_owner` is set.
    pub owner: u64,
    /// Zero lets the engine pick an id that is free, unless `has_id` is set.
    pub id: u32,
    pub has_id: bool,
    pub has_owner: bool,
    /// Its own prefixes. If it is null, it has the engine's.
    pub namespaces: *const xsieve_namespace,
    pub namespace_count: usize,
}

impl xsieve_entry {
    pub(crate) fn id(&self) -> Option<u32> {
        (self.has_id || self.id != 0).then_some(self.id)
    }

    pub(crate) fn owner(&self) -> Option<u64> {
        (self.has_owner || self.owner != 0).then_some(self.owner)
    }

    /// # Safety
    /// As for [`text`] with each string, and for [`read_namespaces`].
    pub(crate) unsafe fn read<T>(&self, take: impl FnOnce(Subscription) -> Result<T>) -> Result<T> {
        let has_own = !self.namespaces.is_null() || self.namespace_count > 0;
        // SAFETY: the caller's duty.
        unsafe {
            let own = has_own.then(|| read_namespaces(self.namespaces, self.namespace_count)).transpose()?;
            let (name, scope) = (optional_text(self.name, "name")?, optional_text(self.scope, "scope")?);
            take(Subscription {
                xpath: text(self.xpath, "xpath")?,
                namespaces: own.as_ref(),
                name,
                owner: self.owner(),
                scope,
            })
        }
    }
}

/// Entries and strings for C to read. Each string and each list of prefixes has an allocation that never moves.
#[derive(Default)]
pub(crate) struct Laid {
    pub(crate) entries: Vec<xsieve_entry>,
    strings: Vec<CString>,
    /// By the address of the engine's own, which most subscriptions share.
    bindings: HashMap<*const Namespaces, Vec<xsieve_namespace>>,
}

impl Laid {
    pub(crate) fn keep(&mut self, text: &str) -> *const c_char {
        self.strings.push(terminated(text));
        self.strings[self.strings.len() - 1].as_ptr()
    }

    pub(crate) fn push(&mut self, id: u32, Subscription { xpath, namespaces, name, owner, scope }: Subscription) {
        let key = namespaces.map_or(ptr::null(), ptr::from_ref);
        if !self.bindings.contains_key(&key) {
            let all = namespaces.into_iter().flat_map(Namespaces::iter);
            let all =
                all.map(|(prefix, uri)| xsieve_namespace { prefix: self.keep(prefix), uri: self.keep(uri) }).collect();
            self.bindings.insert(key, all);
        }
        let (namespaces, namespace_count) = (self.bindings[&key].as_ptr(), self.bindings[&key].len());
        let [xpath, name, scope] =
            [Some(xpath), name, scope].map(|text| text.map_or(ptr::null(), |text| self.keep(text)));
        let (has_owner, owner) = (owner.is_some(), owner.unwrap_or(0));
        self.entries.push(xsieve_entry {
            xpath,
            name,
            scope,
            owner,
            id,
            has_id: true,
            has_owner,
            namespaces,
            namespace_count,
        });
    }
}

/// As xsieve_add(), for a subscription that may have a name, an owner and a scope. Its id is written to `id`, unless
/// that is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_subscribe(
    engine: *mut xsieve_engine,
    entry: *const xsieve_entry,
    id: Option<&mut MaybeUninit<u32>>,
) -> xsieve_status {
    status_of(|| {
        // SAFETY: the caller's duty.
        let (given, kind) = unsafe {
            let (engine, entry) = (shared(engine, "engine")?, shared(entry, "entry")?);
            entry.read(|subscription| Ok(engine.0.subscribe(entry.id(), subscription)?))?
        };
        LAST_KIND.set(kind);
        _ = id.map(|id| id.write(given));
        Ok(())
    })
}

/// Removes all subscriptions of an owner in one step. How many there were is written to `count`, unless that is null.
/// A match that began before this returned may still give the owner.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_remove_owner(
    engine: *mut xsieve_engine,
    owner: u64,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        // SAFETY: the caller's duty.
        let removed = unsafe { shared(engine, "engine") }?.0.remove_owner(owner);
        _ = count.map(|count| count.write(removed));
        Ok(())
    })
}

/// Lists the subscriptions of all scopes as they are at one moment, by ascending id. Each entry can be added again as
/// it is. Free the result with xsieve_buffer_free().
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_list(
    engine: Option<&xsieve_engine>,
    entries: Option<&mut MaybeUninit<*const xsieve_entry>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> Option<Box<xsieve_buffer>> {
    handle_of(|| {
        let (out, mut laid) = (ListOut::named("entries", entries, count)?, Laid::default());
        required(engine, "engine")?.0.subscriptions().iter().for_each(|(id, subscription)| laid.push(id, subscription));
        out.set(&laid.entries[..]);
        Ok(xsieve_buffer::new(laid))
    })
}
