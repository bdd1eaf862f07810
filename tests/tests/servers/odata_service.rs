//! The music store as files for SAP's mock server, with a `Lines` navigation from invoices.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use chrono::NaiveDateTime;
use inlet_tests::dataset::Dataset;
use serde_json::{Value, json};

/// Writes the service's folder, `v2` or `v4`, within `parent`.
pub fn write(dataset: &Dataset, version: u8, parent: &Path) -> PathBuf {
    let folder = parent.join(format!("v{version}"));
    fs::create_dir(&folder).unwrap();
    let (mut types, mut sets) = (String::new(), String::new());
    for (table, rows) in &dataset.tables {
        types += &entity_type(table, rows, version);
        let binding = r#"<NavigationPropertyBinding Path="Lines" Target="InvoiceLine"/>"#;
        let binding = if table == "Invoice" && version == 4 { binding } else { "" };
        write!(sets, r#"<EntitySet Name="{table}" EntityType="Store.{table}Type">{binding}</EntitySet>"#).unwrap();
        let rows: Value = rows.iter().map(|row| entity(row, version)).collect();
        fs::write(folder.join(format!("{table}.json")), rows.to_string()).unwrap();
    }
    let metadata = match version {
        2 => format!(
            r#"<edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx"
              xmlns:m="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata">
            <edmx:DataServices m:DataServiceVersion="2.0">
            <Schema Namespace="Store" xmlns="http://schemas.microsoft.com/ado/2008/09/edm">{types}
              <Association Name="Holds">
                <End Role="One" Type="Store.InvoiceType" Multiplicity="1"/>
                <End Role="Many" Type="Store.InvoiceLineType" Multiplicity="*"/>
                <ReferentialConstraint>
                  <Principal Role="One"><PropertyRef Name="InvoiceId"/></Principal>
                  <Dependent Role="Many"><PropertyRef Name="InvoiceId"/></Dependent>
                </ReferentialConstraint>
              </Association>
              <EntityContainer Name="All" m:IsDefaultEntityContainer="true">{sets}
                <AssociationSet Name="Holding" Association="Store.Holds">
                  <End Role="One" EntitySet="Invoice"/><End Role="Many" EntitySet="InvoiceLine"/>
                </AssociationSet>
              </EntityContainer>
            </Schema></edmx:DataServices></edmx:Edmx>"#
        ),
        _ => format!(
            r#"<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx"><edmx:DataServices>
            <Schema Namespace="Store" xmlns="http://docs.oasis-open.org/odata/ns/edm">{types}
              <EntityContainer Name="All">{sets}</EntityContainer>
            </Schema></edmx:DataServices></edmx:Edmx>"#
        ),
    };
    fs::write(folder.join("metadata.xml"), metadata).unwrap();
    folder
}

pub fn key_of(table: &str) -> Vec<String> {
    if table == "PlaylistTrack" { vec!["PlaylistId".into(), "TrackId".into()] } else { vec![format!("{table}Id")] }
}

fn entity_type(table: &str, rows: &[Value], version: u8) -> String {
    let key: String = key_of(table).iter().map(|name| format!(r#"<PropertyRef Name="{name}"/>"#)).collect();
    let mut members = format!("<Key>{key}</Key>");
    for name in rows[0].as_object().unwrap().keys() {
        let kind = match rows.iter().map(|row| &row[name]).find(|value| !value.is_null()) {
            _ if name.ends_with("Date") && version == 2 => "DateTime",
            _ if name.ends_with("Date") => "DateTimeOffset",
            _ if is_decimal(name) => "Decimal",
            Some(Value::Number(_)) => "Int32",
            _ => "String",
        };
        write!(members, r#"<Property Name="{name}" Type="Edm.{kind}"/>"#).unwrap();
    }
    members += match (table, version) {
        ("Invoice", 2) => {
            r#"<NavigationProperty Name="Lines" Relationship="Store.Holds" FromRole="One" ToRole="Many"/>"#
        }
        ("Invoice", _) => {
            r#"<NavigationProperty Name="Lines" Type="Collection(Store.InvoiceLineType)">
                 <ReferentialConstraint Property="InvoiceId" ReferencedProperty="InvoiceId"/>
               </NavigationProperty>"#
        }
        _ => "",
    };
    format!(r#"<EntityType Name="{table}Type">{members}</EntityType>"#)
}

/// The server sends values as they stand in its files.
fn entity(row: &Value, version: u8) -> Value {
    let properties = row.as_object().unwrap().iter().map(|(name, value)| {
        let time = value.as_str().filter(|_| name.ends_with("Date")).map(|text| text.parse::<NaiveDateTime>().unwrap());
        let value = match (time, version) {
            (Some(time), 2) => json!(format!("/Date({})/", time.and_utc().timestamp_millis())),
            (Some(time), _) => json!(time.and_utc()),
            (None, 2) if is_decimal(name) => json!(value.to_string()),
            (None, _) => value.clone(),
        };
        (name.clone(), value)
    });
    properties.collect()
}

fn is_decimal(name: &str) -> bool {
    matches!(name, "Total" | "UnitPrice")
}
