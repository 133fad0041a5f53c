//! The training record: what a run did, by name. It holds no value from the heap, the environment or the arguments,
//! but those of the inputs that the user declares.
//!
//! Names are in the class file's modified UTF-8, with slashes. Loaders, classes and methods refer to each other by
//! their index in the record.

use std::io::{self, Write};
use std::path::Path;

use crate::Refusal;
use crate::file::{self, Format};
use crate::wire::{Wire, stored};

/// The version changes whenever a stored type here, or the meaning of a profile, does.
const FORMAT: Format = Format { name: "training record", magic: *b"carafe\0R", version: 3 };

stored! {
    /// What a training run did.
    #[derive(Default)]
    pub struct Record {
        /// The class path of the run, for an assembly that names none.
        pub class_path: Option<String>,
        /// Its module options, likewise.
        pub options: Vec<String>,
        /// The classes, each after its supertypes.
        pub classes: Vec<Class>,
        /// The methods that ran, in order of first call.
        pub methods: Vec<Method>,
        /// The classes that were initialised, in the order in which that began.
        pub initialized: Vec<u32>,
        /// Those of them whose initialisers threw.
        pub failed: Vec<u32>,
        /// The names of the environment variables that were set.
        pub variables: Vec<String>,
        /// The names of the system properties that were set.
        pub properties: Vec<String>,
        /// The inputs that the user has declared.
        pub inputs: Vec<Input>,
    }

    /// Something outside the program that archived initialisers may depend on.
    pub struct Input {
        /// What sort of thing it is.
        pub kind: InputKind,
        /// Its name or path.
        pub name: Vec<u8>,
        /// What it held.
        pub content: Vec<u8>,
    }

    /// The sort of an [`Input`].
    #[derive(Copy)]
    pub enum InputKind {
        /// A regular file.
        File = 0,
        /// An environment variable.
        Variable = 1,
        /// A system property.
        Property = 2,
    }

    /// A defining loader.
    #[derive(Copy)]
    pub enum Loader {
        /// The bootstrap loader.
        Boot = 0,
        /// The platform loader.
        Platform = 1,
        /// The application loader.
        Application = 2,
        /// Any other loader.
        Custom {
            /// Tells it from the others of the run.
            number: u32,
        } = 3,
        /// Whichever built-in loader finds the class. A class list names no loader.
        BuiltIn = 4,
    }

    /// A class that was loaded.
    pub struct Class {
        /// Its name.
        pub name: Vec<u8>,
        /// Its defining loader.
        pub loader: Loader,
        /// The jar, folder or module that it came from; empty if unknown.
        pub source: String,
        /// The [`content_hash`](crate::content_hash) of its class file, or zero if that was not taken.
        pub hash: u64,
    }

    /// A method that ran.
    pub struct Method {
        /// Its class.
        pub class: u32,
        /// Its name.
        pub name: Vec<u8>,
        /// Its descriptor.
        pub descriptor: Vec<u8>,
        /// Its counters and profile, in the compiler's own encoding.
        pub profile: Vec<u8>,
    }
}

impl Record {
    /// Writes the record whole, and renames it to `path`.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        file::replace(path, |mut file| file.write_all(&self.to_bytes())).map(drop)
    }

    /// The content of the record's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut body = Vec::new();
        self.put(&mut body);
        FORMAT.seal(&body, (Format::PREAMBLE_SIZE + body.len()) as u64)
    }

    /// Reads a record, or a list of class names in HotSpot's format.
    pub fn read(path: &Path) -> Result<Record, Refusal> {
        Record::from_bytes(&std::fs::read(path)?)
    }

    /// Decodes the content of a record's file. Every index in the result is in range.
    pub fn from_bytes(bytes: &[u8]) -> Result<Record, Refusal> {
        if !bytes.is_empty() && !bytes.contains(&0) {
            return Ok(Record::from_class_list(&String::from_utf8_lossy(bytes)));
        }
        let record: Record = FORMAT.preamble(bytes, bytes.len() as u64)?.body(bytes)?;
        let is_class = |class: u32| (class as usize) < record.classes.len();
        let consistent = record.methods.iter().all(|method| is_class(method.class))
            && record.initialized.iter().chain(&record.failed).copied().all(is_class);
        if consistent { Ok(record) } else { Err(Refusal::Damaged) }
    }

    fn from_class_list(list: &str) -> Record {
        let lines = list.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim_start);
        let lines = lines.filter(|line| !line.starts_with(['#', '@']) && !line.contains(" source: "));
        let class = |name: &str| Class { name: name.into(), loader: Loader::BuiltIn, source: String::new(), hash: 0 };
        let classes = lines.filter_map(|line| line.split_ascii_whitespace().next()).map(class).collect();
        Record { classes, ..Record::default() }
    }
}
