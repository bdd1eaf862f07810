mod catalog;
mod demo;
mod discover;
mod edits;
mod items;
mod package;
mod preview;
mod records;
mod runs;
mod serve;
mod status;

use anyhow::Result;
use clap::CommandFactory;
use inlet_engine::{RecordQuery, Relink};

use crate::Exit;
use crate::arguments::{Command, CommandLine, Discover};
use crate::host::Host;

pub async fn execute(CommandLine { global, command }: CommandLine) -> Result<Exit> {
    let host = || Host::open(&global);
    match command {
        Command::Demo(arguments) => return demo::demo(&global, arguments).await,
        Command::Validate => return package::validate(&global),
        Command::Catalog { key } => return catalog::catalog(&global, key.as_deref()),
        Command::Discover(Discover { catalog: Some(key), .. }) => return catalog::starting_package(&global, &key),
        Command::Discover(arguments) => return discover::discover(&host().await?, arguments).await,
        Command::Run(arguments) => return runs::run(&mut host().await?, arguments).await,
        Command::Resume { run, force } => return runs::resume(&mut host().await?, &run, force).await,
        Command::Undo { run, dry_run } => return runs::undo(&mut host().await?, &run, dry_run).await,
        Command::Relink { mapping, dry_run, take } => {
            return runs::relink(&mut host().await?, Relink { mapping, take: take.map(Into::into) }, dry_run).await;
        }
        Command::Resolve { items, take } => return items::resolve(&mut host().await?, &items, take).await,
        Command::Release { entity, id, fields } => {
            return edits::release(&mut host().await?, &entity, &id, &fields).await;
        }
        Command::Schema => package::schema(&global)?,
        Command::Suggest { mapping, ai } => discover::suggest(&host().await?, &mapping, ai).await?,
        Command::Preview { mapping, limit } => preview::preview(&host().await?, &mapping, limit.into()).await?,
        Command::Runs { run: Some(run), changes, .. } => runs::show(&host().await?, &run, changes).await?,
        Command::Runs { importer, limit, .. } => runs::list(&host().await?, importer.as_deref(), limit).await?,
        Command::Stop { run } => runs::stop(&mut host().await?, &run).await?,
        Command::Items { item, mapping, csv: true } => {
            items::export(&host().await?, item.as_deref(), mapping.as_deref()).await?
        }
        Command::Items { item, mapping, .. } => {
            items::list(&host().await?, item.as_deref(), mapping.as_deref()).await?
        }
        Command::Records { entity, search, conditions, limit } => {
            records::list(&host().await?, &entity, &RecordQuery { search, conditions }, limit).await?
        }
        Command::Edits { entity } => edits::list(&host().await?, &entity).await?,
        Command::Explain { entity, id } => records::explain(&host().await?, &entity, &id).await?,
        Command::Status => status::status(&host().await?).await?,
        Command::Sync { switch, importer } => status::sync(&host().await?, switch, importer.as_deref()).await?,
        Command::Push { force } => package::push(&host().await?, force).await?,
        Command::Pull => package::pull(&host().await?).await?,
        Command::Versions => package::versions(&host().await?).await?,
        Command::Serve { port } => serve::serve(&mut host().await?, port).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "inlet", &mut script);
            std::io::Write::write_all(&mut std::io::stdout(), &script)?;
        }
    }
    Ok(Exit::Succeeded)
}
