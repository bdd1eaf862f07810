//! What passes from one phase of a run to the next: operations on keys, in chunks sorted by the key's hash.

mod chunk;
mod layout;
mod op;
mod slices;

pub use chunk::{Chunks, SealedChunks};
pub use layout::{Band, ChunkRef};
pub use op::{Carried, Channel, Grouped, LinkClaim, Mapped, Op, OpKind, Raw, Section, Staged};
pub use slices::Slices;
