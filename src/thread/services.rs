//! The library's service threads. They look alive from the start, but get a system thread only when they first have
//! work, which in a short run is never.

use carafe_heap::Ref;
use parking_lot::Mutex;

use super::{Carrier, Status, lifecycle};
use crate::meta::{Class, Loader};
use crate::runtime::strings::Chars;
use crate::{gc, offset};

/// A thread whose work the collector causes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    ReferenceHandler,
    Finalizer,
    CommonCleaner,
}

struct Services {
    dormant: Vec<(Option<Service>, &'static Carrier)>,
    /// The services that have had work.
    needed: Vec<Service>,
}

static SERVICES: Mutex<Services> = Mutex::new(Services { dormant: Vec::new(), needed: Vec::new() });

impl Service {
    fn of(object: Ref) -> Option<Service> {
        let class = Class::of(object);
        let name = || Chars::of(object.get(offset!("java/lang/Thread", "name")));
        match class.name.bytes() {
            _ if class.loader != Loader::boot() => None,
            b"java/lang/ref/Reference$ReferenceHandler" => Some(Service::ReferenceHandler),
            b"java/lang/ref/Finalizer$FinalizerThread" => Some(Service::Finalizer),
            b"jdk/internal/misc/InnocuousThread" if name() == Chars::Latin1(b"Common-Cleaner") => {
                Some(Service::CommonCleaner)
            }
            _ => None,
        }
    }

    /// Gives the service a system thread, now or as soon as the library starts it.
    pub fn rouse(self) {
        let mut services = SERVICES.lock();
        if !services.needed.contains(&self) {
            services.needed.push(self);
        }
        services.rouse(|service, _| service == Some(self));
    }
}

impl Services {
    /// If the system has no thread to spare, the service stays dormant until it is next roused.
    fn rouse(&mut self, is_wanted: impl Fn(Option<Service>, &Carrier) -> bool) {
        self.dormant.retain(|&(service, carrier)| !is_wanted(service, carrier) || lifecycle::spawn(carrier).is_err());
    }
}

/// Keeps a thread that is being started dormant if it has nothing to do yet, and returns whether it did. While an
/// archive is assembled, that is every thread.
pub(super) fn defer(carrier: &'static Carrier) -> bool {
    let service = Service::of(carrier.object());
    let mut services = SERVICES.lock();
    if !gc::is_off() && service.is_none_or(|service| services.needed.contains(&service)) {
        return false;
    }
    match service {
        Some(Service::Finalizer) => carrier.set_status(Status::Waiting),
        Some(Service::CommonCleaner) => carrier.set_status(Status::TimedWaiting),
        _ => {}
    }
    services.dormant.push((service, carrier));
    true
}

/// Gives `carrier` a system thread if it is a dormant service's.
pub(super) fn rouse_carrier(carrier: &Carrier) {
    SERVICES.lock().rouse(|service, other| service.is_some() && std::ptr::eq(other, carrier));
}

/// Whether the calling thread is the only one that runs Java.
pub fn is_alone() -> bool {
    let dormant = SERVICES.lock().dormant.len();
    super::carrier::CARRIERS.lock().len() == dormant + 1
}
