//! Formulas, the engine and each report against the model, with no server.

mod binding;
mod jobs;
mod measures;
mod parser;
mod reports;
mod request;
mod reuse;
mod translate;
