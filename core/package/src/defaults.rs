//! The defaults that an editor shows for absent keys. The check and [`Defaults`] both read them here.

use chrono::TimeDelta;
use chrono_tz::Tz;
use inlet_plan::{AbsentField, DeleteGuard, Health, Method, Policy, WriteMode};
use inlet_value::time::StampFormat;
use serde::Serialize;

use crate::answer::FormatName;
use crate::connector::ApiKind;
use crate::grammar::Choice;
use crate::mapping::{ChildStrategy, Missing};

pub const API: ApiKind = ApiKind::Rest;
pub const TIMEOUT_SECONDS: u64 = 60;
pub const RETRIES: u32 = 4;
pub const PER_SECONDS: u64 = 1;
pub const METHOD: Method = Method::Get;
pub const FORMAT: FormatName = FormatName::Json;
pub const FIRST_PAGE: i64 = 1;
pub const PRIMARY_KEY: &str = "id";
pub const LOOKBACK: TimeDelta = TimeDelta::minutes(5);
pub const TIMEZONE: Tz = Tz::UTC;
pub const WRITE: WriteMode = WriteMode::Patch;
pub const POLICY: Policy = Policy::Protected;
pub const POLICY_WITH_REPLACE: Policy = Policy::Source;
pub const ABSENT_FIELD: AbsentField = AbsentField::Clear;
pub const TIMESTAMP_IS_CHANGE: bool = true;
pub const STOP_ON_SCHEMA_CHANGE: bool = true;
pub const STRATEGY: ChildStrategy = ChildStrategy::Embed;
pub const MISSING: Missing = Missing::Keep;
pub const MISSING_FOR_CHILD: Missing = Missing::Delete;

/// The defaults, with the words that a package would use for them.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Defaults {
    pub api: &'static str,
    pub timeout_seconds: u64,
    pub retries: u32,
    pub per_seconds: u64,
    pub method: &'static str,
    pub format: &'static str,
    pub first_page: i64,
    pub primary_key: &'static str,
    pub lookback_minutes: i64,
    pub stamp_format: &'static str,
    pub timezone: &'static str,
    pub write: &'static str,
    pub policy: &'static str,
    pub policy_with_replace: &'static str,
    pub absent_field: &'static str,
    pub timestamp_is_change: bool,
    pub stop_on_schema_change: bool,
    pub strategy: &'static str,
    pub missing: &'static str,
    pub missing_for_child: &'static str,
    pub guard_percent: f64,
    pub guard_records: u64,
    pub red_failure_rate: f64,
    pub failed_run_is_red: bool,
}

impl Default for Defaults {
    fn default() -> Self {
        let (guard, health) = (DeleteGuard::default(), Health::default());
        Self {
            api: word(API),
            timeout_seconds: TIMEOUT_SECONDS,
            retries: RETRIES,
            per_seconds: PER_SECONDS,
            method: word(METHOD),
            format: word(FORMAT),
            first_page: FIRST_PAGE,
            primary_key: PRIMARY_KEY,
            lookback_minutes: LOOKBACK.num_minutes(),
            stamp_format: match StampFormat::default() {
                StampFormat::Iso => "iso",
                StampFormat::EpochSeconds => "epochSeconds",
                StampFormat::EpochMillis => "epochMillis",
                StampFormat::Pattern(_) | StampFormat::Strftime(_) => "",
            },
            timezone: TIMEZONE.name(),
            write: word(WRITE),
            policy: word(POLICY),
            policy_with_replace: word(POLICY_WITH_REPLACE),
            absent_field: word(ABSENT_FIELD),
            timestamp_is_change: TIMESTAMP_IS_CHANGE,
            stop_on_schema_change: STOP_ON_SCHEMA_CHANGE,
            strategy: word(STRATEGY),
            missing: word(MISSING),
            missing_for_child: word(MISSING_FOR_CHILD),
            guard_percent: guard.percent,
            guard_records: guard.records,
            red_failure_rate: health.red_failure_rate,
            failed_run_is_red: health.failed_run_is_red,
        }
    }
}

fn word<T: Choice + PartialEq>(choice: T) -> &'static str {
    T::WORDS.iter().find(|(_, other)| *other == choice).map_or("", |(word, _)| word)
}
