//! Training, assembling and starting from archives. `docs/archive.md` has the model.
//!
//! ```text
//! training -> record -> assemble (recorder, image, logs, code) -> archive -> start, replay
//! ```

mod adoption;
mod assemble;
mod base;
mod image;
mod index;
mod inputs;
mod logs;
mod processes;
pub mod provenance;
mod recorder;
mod replay;
mod start;
mod training;

pub use adoption::{Premise, adopt, archived_file, is_still_verified, premise, with_archived_instance};
pub use assemble::is_assembling;
pub use assemble::stand_ins::{load as load_in_stand_in, note_verified_with};
pub use image::is_patched;
pub use recorder::{
    initialize_in_assembly, is_abandoning, linking, observe_call, observe_elements, observe_field, observe_link,
    observe_native, observe_step, outside_transaction,
};
pub use replay::replay;
pub use start::{after_first_phase, after_modules, is_mapped, map, start_cleaner};
pub use training::{finish_training, note_initialization};

use crate::options::ArchiveTask;
use crate::thread::Thread;

/// If the command is to make an archive and run no program, does that and ends the process.
pub fn make_if_asked(thread: &mut Thread) {
    let outcome = match &crate::vm::vm().options.archive.task {
        ArchiveTask::Assemble { record, archive } => assemble::assemble(thread, record, archive.as_deref()),
        ArchiveTask::DumpBase { archive } => base::dump_base(archive.as_deref()),
        ArchiveTask::None | ArchiveTask::Train { .. } => return,
    };
    outcome.unwrap_or_else(|exit| exit.exit());
    std::process::exit(0)
}
