//! Reading streams from scripted sources.

mod answers;
mod auth;
mod completeness;
mod dependent;
mod discover;
mod formats;
mod graphql;
mod odata;
mod paging;
mod rate;
mod requests;
mod retries;
mod rig;
mod rules;
mod suggest;
mod windows;
