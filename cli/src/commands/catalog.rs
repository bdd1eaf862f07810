//! `catalog` and `discover --catalog`.

use anyhow::Result;
use inlet_discover::Discovery;
use inlet_package::BuiltIn;
use serde_json::json;

use crate::Exit;
use crate::arguments::Global;
use crate::output::{self, Output};

pub fn catalog(global: &Global, key: Option<&str>) -> Result<Exit> {
    let output = Output::from(global);
    if let Some(key) = key {
        let found = BuiltIn::find(key)?;
        let shown = json!({ "key": found.key, "connector": found.connector });
        output.show(&shown, |_| found.connector.trim_end().to_owned())?;
    } else {
        let all = BuiltIn::all();
        let shown: Vec<_> = all.iter().map(|it| json!({ "key": it.key, "summary": it.summary() })).collect();
        let rows = all.iter().map(|it| [it.key.clone(), it.summary().to_owned()]);
        output.show_all(&shown, |_| output::table(["key", "reads"], rows))?;
    }
    Ok(Exit::Succeeded)
}

pub fn starting_package(global: &Global, key: &str) -> Result<Exit> {
    let discovery = Discovery { package: BuiltIn::find(key)?.package, ..Discovery::default() };
    Output::from(global).show(&discovery, |discovery| discovery.package.trim_end().to_owned())?;
    Ok(Exit::Succeeded)
}
