//! The real template, deployed with the SAM CLI to the emulator with IAM checks on. The compiled functions do the work.

// Tests start in the order of their names. The first two modules mostly wait, which the others put to use.
mod automatic_sync;
mod chaos;
mod commands;
mod connections;
mod console;
mod cost;
mod deletes;
mod deployment;
mod doctor;
mod documents;
mod lifecycle;
mod links;
mod memory;
mod moving;
mod operations;
mod postgres;
mod shop;
mod sources;
mod store;
mod template;
mod upgrade;
mod waiting;
