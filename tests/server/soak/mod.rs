//! Every command from several applications at once, on servers set up as operators set them up:
//! with I/O threads, an AOF, a replica, eviction and restricted users, alone and in a cluster.
//! And long writes without pause, while their node fails over and their slot moves.

mod application;
mod deployment;
mod run;
mod upheaval;
