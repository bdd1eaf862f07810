//! Reading streams from scripted sources.

mod answers;
mod auth;
mod paging;
mod requests;
mod retries;
mod rig;
