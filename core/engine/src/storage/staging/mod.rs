//! What passes from one phase of a run to the next: operations on keys, in chunks sorted by the key's hash.

mod blocks;
mod chunk;
mod layout;
mod op;
mod slices;
mod totals;

pub use blocks::Blocks;
pub use chunk::{Chunks, SealedChunks};
pub use layout::{Band, ChunkRef};
pub use op::{Carried, Channel, Folded, Grouped, LinkClaim, Mapped, Op, OpKind, Raw, RowCount, Section, Staged};
pub use slices::{OP_BYTES, Slices};
pub use totals::Totals;
