//! The flags that a running program may change, through `HotSpotDiagnosticMXBean`.

use std::ops::RangeInclusive;

use parking_lot::Mutex;

use super::Options;
use super::flags::parse_size;

/// Each such flag, with its default.
pub const MANAGEABLE: [(&str, &str); 4] =
    [("HeapDumpOnOutOfMemoryError", "false"), ("HeapDumpPath", ""), (LEAST_FREE, "0"), (MOST_FREE, "100")];
const LEAST_FREE: &str = "MinHeapFreeRatio";
const MOST_FREE: &str = "MaxHeapFreeRatio";

/// The values that the program has set.
static CHANGED: Mutex<[Option<String>; MANAGEABLE.len()]> = Mutex::new([const { None }; MANAGEABLE.len()]);

fn index_of(name: &str) -> usize {
    MANAGEABLE.iter().position(|&(own, _)| own == name).expect("the flag is manageable")
}

/// The value that the program has given to a manageable flag.
pub fn changed(name: &str) -> Option<String> {
    CHANGED.lock()[index_of(name)].clone()
}

fn free_shares(value_of: impl Fn(&str) -> String) -> Result<RangeInclusive<usize>, String> {
    let share = |name| {
        let value = value_of(name);
        let share = parse_size(&value).filter(|&share| share <= 100);
        share.map(|share| share as usize).ok_or_else(|| format!("{name} is {value}, which is not from 0 to 100"))
    };
    match (share(LEAST_FREE)?, share(MOST_FREE)?) {
        (least, most) if least > most => Err(format!("{LEAST_FREE} ({least}) is above {MOST_FREE} ({most})")),
        (least, most) => Ok(least..=most),
    }
}

impl Options {
    /// The value that a manageable flag has now.
    pub fn current(&self, name: &str) -> String {
        changed(name).unwrap_or_else(|| self.flag(name).unwrap_or(MANAGEABLE[index_of(name)].1).to_owned())
    }

    /// How many percent of the heap should be free after a collection; or why the flags for that are wrong.
    pub fn free_shares(&self) -> Result<RangeInclusive<usize>, String> {
        free_shares(|name| self.current(name))
    }

    /// Sets a manageable flag, or says why the value is wrong.
    pub fn change(&self, name: &str, value: &str) -> Result<(), String> {
        let value = match super::type_of(name) {
            "bool" => value.to_lowercase().parse::<bool>().map_err(|error| format!("{name}: {error}"))?.to_string(),
            _ => value.to_owned(),
        };
        free_shares(|other| if other == name { value.clone() } else { self.current(other) })?;
        CHANGED.lock()[index_of(name)] = Some(value);
        Ok(())
    }
}
