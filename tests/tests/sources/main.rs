//! Reading streams from scripted sources.

mod answers;
mod auth;
mod certificates;
mod completeness;
mod databases;
mod dependent;
mod discover;
mod exports;
mod files;
mod formats;
mod graphql;
mod inbox;
mod logins;
mod odata;
mod paging;
mod rate;
mod requests;
mod retries;
mod rig;
mod rules;
mod shapes;
mod suggest;
mod tables;
mod throttling;
mod windows;
mod workbooks;
