mod catalog;
mod connections;
mod demo;
mod discover;
#[cfg(feature = "aws")]
mod doctor;
mod edits;
mod items;
mod package;
mod preview;
mod records;
#[cfg(feature = "aws")]
mod restore;
mod runs;
mod runs_of_connections;
mod serve;
mod state;
mod status;

use anyhow::Result;
use clap::CommandFactory;
use inlet_engine::{ConnectionQuery, RecordQuery, Relink};
use inlet_value::Fault;

use crate::Exit;
use crate::arguments::{Command, CommandLine, Discover, HostCommand, StateCommand};
use crate::host::Host;

pub async fn execute(CommandLine { global, command }: CommandLine) -> Result<Exit> {
    if global.connection.is_some() && !command.takes_connection() {
        return Err(Fault::usage("this command takes no `--connection`").into());
    }
    match command {
        Command::Demo(arguments) => demo::demo(&global, arguments).await,
        Command::Validate => package::validate(&global),
        Command::Schema => package::schema(&global).map(|()| Exit::Succeeded),
        Command::Catalog { key } => catalog::catalog(&global, key.as_deref()),
        Command::Discover(Discover { catalog: Some(key), .. }) => catalog::starting_package(&global, &key),
        Command::Discover(arguments) => discover::discover(&Host::without_package(&global).await?, arguments).await,
        #[cfg(feature = "aws")]
        Command::Doctor => doctor::doctor(&crate::stack::open(&global).await?, (&global).into()).await,
        #[cfg(feature = "aws")]
        Command::Restore(arguments) => {
            restore::restore(&crate::stack::open(&global).await?, (&global).into(), arguments).await
        }
        #[cfg(not(feature = "aws"))]
        Command::Doctor | Command::Restore(_) => Err(crate::stack::without_aws().into()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "inlet", &mut script);
            std::io::Write::write_all(&mut std::io::stdout(), &script)?;
            Ok(Exit::Succeeded)
        }
        Command::OnHost(command) => {
            if let HostCommand::Serve(arguments) = &command {
                serve::check(arguments)?;
                if global.stack.is_none() {
                    serve::begin_package(&crate::host::package_path(&global))?;
                }
            }
            let mut host = Host::open(&global).await?;
            let exit = execute_on(&mut host, command).await;
            host.close().await;
            exit
        }
    }
}

async fn execute_on(host: &mut Host, command: HostCommand) -> Result<Exit> {
    match command {
        HostCommand::Run(arguments) => return runs::run(host, arguments).await,
        HostCommand::Resume { run, force } => return runs::resume(host, &run, force).await,
        HostCommand::Undo { run, dry_run } => return runs::undo(host, &run, dry_run).await,
        HostCommand::Relink { mapping, dry_run, take } => {
            return runs::relink(host, Relink { mapping, take: take.map(Into::into) }, dry_run).await;
        }
        HostCommand::Resolve { items, take } => return items::resolve(host, &items, take).await,
        HostCommand::Release { entity, id, fields } => {
            return edits::release(host, &entity, &id, &fields).await;
        }
        HostCommand::Suggest { mapping, ai } => discover::suggest(host, &mapping, ai).await?,
        HostCommand::Preview { mapping, limit } => preview::preview(host, &mapping, limit.into()).await?,
        HostCommand::Runs { run: Some(run), changes, .. } => runs::show(host, &run, changes).await?,
        HostCommand::Runs { importer, limit, .. } => runs::list(host, importer.as_deref(), limit).await?,
        HostCommand::Stop { run } => runs::stop(host, &run).await?,
        HostCommand::Items { item, mapping, csv: true } => {
            items::export(host, item.as_deref(), mapping.as_deref()).await?
        }
        HostCommand::Items { item, mapping, .. } => items::list(host, item.as_deref(), mapping.as_deref()).await?,
        HostCommand::Records { entity, search, conditions, limit } => {
            records::list(host, &entity, &RecordQuery { search, conditions }, limit).await?
        }
        HostCommand::Edits { entity } => edits::list(host, &entity).await?,
        HostCommand::Explain { entity, id } => records::explain(host, &entity, &id).await?,
        HostCommand::Status { check } => return status::status(host, check).await,
        HostCommand::State(StateCommand::Export { file }) => state::export(host, &file).await?,
        HostCommand::State(StateCommand::Import { file, replace, without_credentials }) => {
            state::import(host, &file, replace, without_credentials).await?
        }
        HostCommand::Sync { switch, importer } => status::sync(host, switch, importer.as_deref()).await?,
        HostCommand::Connect(arguments) => connections::connect(host, arguments).await?,
        HostCommand::Connections { connector, search, health, all } => {
            let query = ConnectionQuery { connector, search, health: health.map(Into::into), with_disconnected: all };
            connections::list(host, &query).await?
        }
        HostCommand::Disconnect { connector, key } => connections::disconnect(host, &connector, key.as_deref()).await?,
        HostCommand::Rekey => return connections::rekey(host).await,
        HostCommand::Push { force } => package::push(host, force).await?,
        HostCommand::Pull => package::pull(host).await?,
        HostCommand::Versions => package::versions(host).await?,
        HostCommand::Serve(arguments) => serve::serve(host, arguments).await?,
    }
    Ok(Exit::Succeeded)
}
