//! What passes from one phase of a run to the next: operations on keys, in chunks sorted by the key's hash.

mod chunk;
mod op;

pub use chunk::{Chunk, ChunkRef, ChunkWriter, Slices};
pub use op::{Channel, Grouped, Mapped, Op, OpKind, Section, Staged};
