//! A package, what the source answers, what the application edits, and the records and items that must come of it.

/// Makes a test per backend of each named `async fn(World)`. All run in memory and on SQLite. On the slow backends,
/// those after `;` run only in the full matrix, so put one before it where it rests on what an adapter does.
macro_rules! scenarios {
    ($($chosen:ident),* $(,)? $(; $($other:ident),* $(,)?)?) => {
        scenarios!(@on memory: $($chosen)* $($($other)*)?;);
        scenarios!(@on local: $($chosen)* $($($other)*)?;);
        scenarios!(@on aws: $($chosen)*; $($($other)*)?);
        scenarios!(@on postgres: $($chosen)*; $($($other)*)?);
        scenarios!(@on postgres_state: $($chosen)*; $($($other)*)?);
        scenarios!(@on json_server: $($chosen)*; $($($other)*)?);
    };
    (@on $backend:ident: $($case:ident)*; $($slow:ident)*) => {
        mod $backend {
            $(#[tokio::test]
            async fn $case() {
                Box::pin(super::$case(inlet_tests::world::World::$backend().await)).await;
            })*
            $(#[tokio::test]
            #[ignore = "in the full matrix, see CONTRIBUTING.md"]
            async fn $slow() {
                Box::pin(super::$slow(inlet_tests::world::World::$backend().await)).await;
            })*
        }
    };
}

mod accounts;
mod alerts;
mod any_source;
mod bookkeeping;
mod busy_database;
mod cascades;
mod child_deletes;
mod children;
mod columns;
mod confirmation;
mod connections;
mod constraints;
mod convergence;
mod decisions;
mod deletes;
mod dependent;
mod doubtful_reads;
mod drains;
mod edits;
mod fairness;
mod foresight;
mod formats;
mod health;
mod history;
mod holds;
mod importers;
mod isolation;
mod keys;
mod large_groups;
mod large_runs;
mod line_tables;
mod logins;
mod lookups;
mod manifests;
mod many_items;
mod many_mappings;
mod moves;
mod near_twins;
mod new_keys;
mod odd_sources;
mod overlaps;
mod ownership;
mod people;
mod programs;
mod races;
mod references;
mod rekeying;
mod relink;
mod renames;
mod restores;
mod returns;
mod revisions;
mod runs;
mod search;
mod shaping;
mod sharing;
mod shop;
mod sizes;
mod spellings;
mod strangers;
mod successors;
mod swaps;
mod sync;
mod tokens;
mod transfers;
mod twins;
mod undo;
mod unlisted;
mod watermarks;
