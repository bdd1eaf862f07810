//! The OpenAPI schemas of the core types that the API sends. Core derives none, so each is declared here.
//!
//! A declaration can't drift from its type. The build fails if a field or a variant is added, removed or renamed, or
//! if a field changes its type. A test fails if the type's JSON has other names than the schema.
#![allow(dead_code, reason = "the types are only described and never built, and only tests use the examples")]

mod connections;
mod discovery;
mod items;
mod packages;
mod records;
mod runs;

use std::collections::BTreeMap;
use std::marker::PhantomData;

use inlet_value::{FieldType, Instant};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

pub use connections::*;
pub use discovery::*;
pub use items::*;
pub use packages::*;
pub use records::*;
pub use runs::*;

/// A type that has a counterpart in the API's description.
trait Described: Sized {
    type Schema;

    /// A value with nothing empty in it, so that its JSON has every property.
    fn example() -> Self;
}

/// Declares `Schema for Type { fields }`. A type with private fields can't be built here, so it adds `= example;`, and
/// only the test notices a field that it gains.
macro_rules! objects {
    ($(
        $(#[$meta:meta])*
        $name:ident for $real:ty { $($(#[$field_meta:meta])* $field:ident: $kind:ty,)+ } $(= $example:expr;)?
    )+) => {
        $(
            #[derive(utoipa::ToSchema)]
            #[schema(rename_all = "camelCase")]
            $(#[$meta])*
            pub struct $name { $($(#[$field_meta])* $field: $kind,)+ }

            impl super::Described for $real {
                type Schema = $name;

                fn example() -> Self {
                    let example = objects!(@example [$($field)+] $($example)?);
                    $(let _: std::marker::PhantomData<$kind> = super::schema_of(&example.$field);)+
                    example
                }
            }
        )+

        #[test]
        fn objects_have_the_properties_of_their_schemas() {
            $(super::assert_properties::<$real, $name>();)+
        }
    };
    (@example [$($field:ident)+]) => { Self { $($field: super::Described::example()),+ } };
    (@example $fields:tt $example:expr) => { $example };
}
use objects;

/// Declares `Schema for Type { variants }`.
macro_rules! enums {
    ($($(#[$meta:meta])* $name:ident for $real:ty { $($variant:ident),+ })+) => {
        $(
            #[derive(utoipa::ToSchema)]
            #[schema(rename_all = "camelCase")]
            $(#[$meta])*
            pub enum $name { $($variant),+ }

            impl super::Described for $real {
                type Schema = $name;

                fn example() -> Self {
                    match [$(Self::$variant),+][0] { example @ ($(Self::$variant)|+) => example }
                }
            }
        )+

        #[test]
        fn enums_have_the_values_of_their_schemas() {
            $(assert_eq!(super::to_json([$(<$real>::$variant),+]), super::schema_json::<$name>()["enum"]);)+
        }
    };
}
use enums;

macro_rules! scalars {
    ($($schema:ty: $($real:ty = $example:expr),+;)+) => {$($(
        impl Described for $real {
            type Schema = $schema;

            fn example() -> Self {
                $example
            }
        }
    )+)+};
}

scalars! {
    bool: bool = true;
    u8: u8 = 1;
    u16: u16 = 1;
    u32: u32 = 1;
    u64: u64 = 1;
    usize: usize = 1;
    i64: i64 = 1;
    f64: f64 = 1.0;
    String: String = "a".to_owned(), &'static str = "a", FieldType = Self::Text;
    BTreeMap<String, String>: BTreeMap<String, String> = Self::new();
    Instant: Instant = Self::UNIX_EPOCH;
    Value: inlet_value::Value = Self::Bool(true);
    Step: inlet_package::Step = Self::Position(0);
    RunId: inlet_ports::RunId = Self("a".into());
    RecordId: inlet_value::RecordId = Self("a".into());
}

impl<T: Described> Described for Option<T> {
    type Schema = Option<T::Schema>;

    fn example() -> Self {
        Some(T::example())
    }
}

impl<T: Described> Described for Vec<T> {
    type Schema = Vec<T::Schema>;

    fn example() -> Self {
        vec![T::example()]
    }
}

fn schema_of<T: Described>(_: &T) -> PhantomData<T::Schema> {
    PhantomData
}

fn to_json(value: impl Serialize) -> Value {
    serde_json::to_value(value).expect("the API sends it as JSON")
}

fn schema_json<S: ToSchema>() -> Value {
    to_json(S::schema())
}

fn assert_properties<T: Described + Serialize, S: ToSchema>() {
    let names = |object: &Value| {
        object.as_object().map(|object| object.keys().cloned().collect::<std::collections::BTreeSet<_>>())
    };
    assert_eq!(names(&to_json(T::example())), names(&schema_json::<S>()["properties"]), "{}", S::name());
}
