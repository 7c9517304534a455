//! Runs a program: finds its tiles, reads their sources, and hands each tile to a sink.

mod driver;
mod layout;
mod meter;
mod piece;
mod plain;
mod progress;
mod reader;
mod sink;
mod task;
mod tile;
mod union;
mod walk;
mod workers;

pub use driver::Scan;
pub use layout::{estimate, extent};
pub use meter::{BYTES_SCANNED, THREADED_SCANS, WORK_METERED};
pub use piece::{Piece, for_each_piece};
pub use plain::PlainSink;
pub use sink::{Next, Pass, Sink};
pub use task::{Budget, Engine, Task};
pub use tile::Tile;
pub use workers::Workers;
