//! The commands and their options.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use inlet_engine::{Light, Take};
use inlet_value::Instant;

/// Keeps an application's own records in sync with outside systems, while people keep editing them.
#[derive(Debug, Parser)]
#[command(
    name = "inlet",
    version,
    after_help = "\
Examples:
  inlet demo                  Import a sample shop
  inlet preview customers     See what a mapping would write
  inlet run                   Run every importer of ./inlet.yaml
  inlet run --stack inlet     The same on an AWS deployment

Exit status: 0 succeeded, 1 failed, 2 wrong usage or invalid package, 3 partial."
)]
pub struct CommandLine {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The package file, or its folder
    #[arg(short, long, global = true, value_name = "PATH", default_value = "inlet.yaml")]
    pub package: PathBuf,
    /// Work on the AWS deployment of this name
    #[arg(long, global = true, value_name = "NAME")]
    pub stack: Option<String>,
    /// Work on the connection with this key alone
    #[arg(long, global = true, value_name = "KEY")]
    pub connection: Option<String>,
    /// Print one JSON object per line
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Write a sample package, serve its source on loopback, and import it
    #[command(after_help = "Examples:\n  inlet demo\n  inlet demo --serve")]
    Demo(Demo),
    /// Check the package, offline, and print its run order
    #[command(after_help = "Examples:\n  inlet validate\n  inlet validate -p shop.yaml --json")]
    Validate,
    /// Print the package's JSON Schema, for editors
    #[command(after_help = "Example:\n  inlet schema > inlet.schema.json")]
    Schema,
    /// Print a starting package for a URL, a saved answer, OData's $metadata or a built-in connector
    #[command(
        after_help = "Examples:\n  inlet discover https://erp.example.com/api/orders --bearer ERP_TOKEN > inlet.yaml\n  inlet discover prices.xlsx > inlet.yaml\n  inlet discover postgres://reader@db.example.com/crm --records customers\n  inlet discover orders.json --records data.orders\n  inlet discover --catalog github > inlet.yaml"
    )]
    Discover(Discover),
    /// List the built-in connectors, or print one
    #[command(after_help = "Examples:\n  inlet catalog\n  inlet catalog github > connectors/github.yaml")]
    Catalog { key: Option<String> },
    #[command(flatten)]
    OnHost(HostCommand),
    /// Check a stack in its AWS account, and run a tiny import on it
    #[command(after_help = "Example:\n  inlet doctor --stack inlet")]
    Doctor,
    /// Take a paused stack's tables and bucket back to a point in time
    #[command(after_help = "Example:\n  inlet restore 2030-06-01T09:30:00Z --stack inlet --dry-run")]
    Restore(RestoreArguments),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(inlet completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct RestoreArguments {
    /// With its zone, as in 2030-06-01T09:30:00Z or 2030-06-01T11:30:00+02:00
    #[arg(value_parser = instant)]
    pub time: Instant,
    /// Leave the entities' tables as they are
    #[arg(long)]
    pub keep_records: bool,
    /// List what would be restored; change nothing
    #[arg(long)]
    pub dry_run: bool,
}

fn instant(text: &str) -> Result<Instant, &'static str> {
    text.parse().map_err(|_| "write it with seconds and a zone, as in 2030-06-01T09:30:00Z")
}

/// The commands that use the package's state.
#[derive(Debug, Subcommand)]
pub enum HostCommand {
    /// Propose `fields` entries for the fields that a mapping doesn't write yet
    #[command(after_help = "Examples:\n  inlet suggest customers\n  inlet suggest customers --ai --json")]
    Suggest {
        mapping: String,
        /// Also ask the model INLET_AI_MODEL at INLET_AI_URL; it sees names, types and short status-like values
        #[arg(long)]
        ai: bool,
    },
    /// Show what sample rows would write, and the requests; write nothing
    #[command(after_help = "Example:\n  inlet preview customers --limit 3")]
    Preview {
        mapping: String,
        /// How many rows
        #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
        limit: u16,
    },
    /// Run one importer, or all in order
    #[command(
        after_help = "Examples:\n  inlet run\n  inlet run billing --full\n  inlet run --dry-run\n  inlet run crm --key 7"
    )]
    Run(RunArguments),
    /// List runs, newest first, or show one
    #[command(after_help = "Examples:\n  inlet runs\n  inlet runs last --changes")]
    Runs {
        /// A run's id, or `last`
        run: Option<String>,
        /// List what the run changed, record by record
        #[arg(long, requires = "run")]
        changes: bool,
        /// Only this importer's
        #[arg(long, conflicts_with = "run")]
        importer: Option<String>,
        /// How many [default: 20, or all with --json]
        #[arg(long, conflicts_with = "run")]
        limit: Option<usize>,
    },
    /// Stop a run after the batches that are under way
    #[command(after_help = "Example:\n  inlet stop last")]
    Stop {
        /// A run's id, or `last`
        run: String,
    },
    /// Continue a stopped or failed run where it left off
    #[command(after_help = "Example:\n  inlet resume last")]
    Resume {
        /// A run's id, or `last`
        run: String,
        /// Go on although the target's schema has changed, or links are lost or lead to strangers
        #[arg(long)]
        force: bool,
    },
    /// Take back what a run wrote, leaving whatever was edited since
    #[command(after_help = "Examples:\n  inlet undo last --dry-run\n  inlet undo last")]
    Undo {
        /// A run's id, or `last`
        run: String,
        /// Count what would be taken back, and write nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Find the records again by `match`, after a database was swapped or restored, or the state was lost
    #[command(after_help = "Examples:\n  inlet relink --dry-run\n  inlet relink customers --take source")]
    Relink {
        /// Only this mapping, with its children and merges
        mapping: Option<String>,
        /// Say what it would do, and write nothing
        #[arg(long)]
        dry_run: bool,
        /// Decide every difference at once, instead of opening conflicts
        #[arg(long)]
        take: Option<TakeArgument>,
    },
    /// List open items by cause, or those of one group
    #[command(after_help = "Examples:\n  inlet items\n  inlet items g5d41402abc4b\n  inlet items --csv > rejected.csv")]
    Items {
        /// A group's or an item's id
        item: Option<String>,
        /// Only this mapping's
        #[arg(long)]
        mapping: Option<String>,
        /// Print the rejected rows as CSV, each with its file, line and cause
        #[arg(long, conflicts_with = "json")]
        csv: bool,
    },
    /// Decide open items or groups of them, and apply that
    #[command(after_help = "Example:\n  inlet resolve g5d41402abc4b-19b76da8c21 --take source")]
    Resolve {
        /// The ids of items or groups, as `inlet items` showed them
        #[arg(required = true)]
        items: Vec<String>,
        #[arg(long)]
        take: TakeArgument,
    },
    /// Print an entity's records, or find some
    #[command(
        after_help = "Examples:\n  inlet records customer --search ada\n  inlet records customer --where city=Lisbon\n  inlet records customer --json > customers.jsonl"
    )]
    Records {
        entity: String,
        /// Only those with this text in a text field, in any letter case, or with this number or id
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        search: Option<String>,
        /// Only those with this value, or with none for `FIELD=`; can be repeated
        #[arg(long = "where", value_name = "FIELD=VALUE")]
        conditions: Vec<String>,
        /// How many [default: 50 on a terminal, else all]
        #[arg(long)]
        limit: Option<usize>,
    },
    /// List the mapped fields that were edited here, beside what the source says
    #[command(after_help = "Example:\n  inlet edits customer")]
    Edits { entity: String },
    /// Give a record's edited fields back to the source; `inlet undo` takes that back
    #[command(after_help = "Examples:\n  inlet release customer 42\n  inlet release customer 42 name city")]
    Release {
        entity: String,
        id: String,
        /// Only these [default: all that were edited]
        #[arg(value_name = "FIELD")]
        fields: Vec<String>,
    },
    /// Show for each field of a record who owns it, what the source said, and which run and rule wrote it
    #[command(after_help = "Example:\n  inlet explain customer 42")]
    Explain { entity: String, id: String },
    /// Show health, watermarks and the next run
    #[command(after_help = "Examples:\n  inlet status --stack inlet\n  inlet status --check")]
    Status {
        /// Exit with 3 if an importer is amber, and with 1 if one is red
        #[arg(long)]
        check: bool,
    },
    /// Switch automatic sync on or off
    #[command(after_help = "Examples:\n  inlet sync off\n  inlet sync on billing")]
    Sync {
        switch: OnOff,
        /// Only this importer's
        importer: Option<String>,
    },
    /// Test and save an account's inputs, or print the link by which its owner logs in
    #[command(
        after_help = "Examples:\n  inlet connect crm acme --set account=acme --secret token=ACME_TOKEN\n  inlet connect calendar"
    )]
    Connect(ConnectArguments),
    /// List connections with their health
    #[command(after_help = "Examples:\n  inlet connections\n  inlet connections crm --health red")]
    Connections {
        /// Only this connector's
        connector: Option<String>,
        /// Only those with this text in their key
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
        #[arg(long)]
        health: Option<HealthArgument>,
        /// Also those that were disconnected
        #[arg(long)]
        all: bool,
    },
    /// Erase an account's credentials, and keep its records
    #[command(after_help = "Example:\n  inlet disconnect crm acme")]
    Disconnect { connector: String, key: Option<String> },
    /// Encrypt all stored credentials under the first key in INLET_SECRET_KEY
    #[command(after_help = "Example:\n  INLET_SECRET_KEY=\"$NEW,$OLD\" inlet rekey")]
    Rekey,
    /// Save the package as a version
    #[command(after_help = "Example:\n  inlet push --stack inlet")]
    Push {
        /// Save it although the stored package has changed too
        #[arg(long)]
        force: bool,
    },
    /// Write the newest version back to the package file
    #[command(after_help = "Example:\n  inlet pull --stack inlet")]
    Pull,
    /// List the package's saved versions
    #[command(after_help = "Example:\n  inlet versions")]
    Versions,
    /// Move the package's links, open items and history to another host, or back them up
    #[command(
        subcommand,
        after_help = "Examples:\n  inlet state export shop.state\n  inlet state import shop.state --stack inlet"
    )]
    State(StateCommand),
    /// Run the console, the API, the scheduler and the webhook; with --json, the log is JSON too
    #[command(
        after_help = "Examples:\n  inlet serve --port 8080\n  inlet serve --host 0.0.0.0 --public-url https://inlet.example.com --json"
    )]
    Serve(Serve),
}

pub const DEFAULT_PORT: u16 = 4653;

#[derive(Debug, Subcommand)]
pub enum StateCommand {
    /// Write all that Inlet knows about the package into a file
    #[command(after_help = "Example:\n  inlet state export shop.state")]
    Export { file: PathBuf },
    /// Take over what an export holds
    #[command(after_help = "Example:\n  inlet state import shop.state")]
    Import {
        file: PathBuf,
        /// Discard the package's state here, although it has run
        #[arg(long)]
        replace: bool,
        /// Leave out the credentials, whose key is lost; each account then needs connecting again
        #[arg(long)]
        without_credentials: bool,
    },
}

#[derive(Debug, Args)]
pub struct ConnectArguments {
    pub connector: String,
    /// The key by which your application knows the account; only for a connector with `connections`
    pub key: Option<String>,
    /// A plain input; can be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    /// A secret input, from this variable of the environment or `.env`; can be repeated
    #[arg(long, value_name = "NAME=VARIABLE")]
    pub secret: Vec<String>,
    /// Save it without a request to the source
    #[arg(long)]
    pub no_test: bool,
    /// Where the owner reaches Inlet [default: INLET_PUBLIC_URL, or where `inlet serve` last ran]
    #[arg(long, value_name = "URL")]
    pub public_url: Option<String>,
    /// For how long a link is valid [default: 30]
    #[arg(long, value_name = "MINUTES")]
    pub link_minutes: Option<u32>,
    /// Wait for the login, and serve its pages if nothing else does [default: on a terminal, for a link to this machine]
    #[arg(long)]
    pub wait: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum HealthArgument {
    Green,
    Amber,
    Red,
}

impl From<HealthArgument> for Light {
    fn from(health: HealthArgument) -> Self {
        match health {
            HealthArgument::Green => Self::Green,
            HealthArgument::Amber => Self::Amber,
            HealthArgument::Red => Self::Red,
        }
    }
}

#[derive(Debug, Args)]
pub struct Serve {
    /// The address to listen on; any but loopback needs INLET_TOKEN
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    pub host: IpAddr,
    /// 0 takes any free one
    #[arg(long, default_value_t = DEFAULT_PORT)]
    pub port: u16,
    /// Where people reach it, for links [default: INLET_PUBLIC_URL]
    #[arg(long, value_name = "URL")]
    pub public_url: Option<String>,
}

#[derive(Debug, Args)]
pub struct Demo {
    /// Where to put the sample
    #[arg(default_value = "inlet-demo")]
    pub dir: PathBuf,
    /// Keep the shop and `inlet serve` running afterwards
    #[arg(long)]
    pub serve: bool,
    /// For --serve; 0 takes any free one
    #[arg(long, default_value_t = DEFAULT_PORT, requires = "serve")]
    pub port: u16,
}

#[derive(Debug, Args)]
pub struct Discover {
    /// An API's or a database's URL, an OpenAPI description, an Airbyte manifest, a file, a pattern, a folder, or s3://BUCKET/PREFIX. `-` reads a sample from standard input
    #[arg(value_name = "URL|FILE", required_unless_present_any = ["catalog", "command"])]
    pub source: Option<String>,
    /// Start from the built-in connector with this key
    #[arg(long, value_name = "KEY", conflicts_with_all = ["source", "command", "config", "records", "bearer", "basic", "header", "charset", "footer_rows", "date_offset"])]
    pub catalog: Option<String>,
    /// The lists to take: paths in the answer or the description, or entity sets, query fields, streams, tables, sheets or files
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub records: Vec<String>,
    /// Send the secret of this name as a bearer token
    #[arg(long, value_name = "SECRET")]
    pub bearer: Option<String>,
    /// Log in as this user, with the secret of this name as the password
    #[arg(long, value_name = "USER=SECRET", conflicts_with = "bearer")]
    pub basic: Option<String>,
    /// Send the secret of this name in a header; can be repeated
    #[arg(long, value_name = "NAME=SECRET")]
    pub header: Vec<String>,
    /// The charset of an answer that isn't UTF-8 and doesn't say so
    #[arg(long)]
    pub charset: Option<String>,
    /// How many rows stand below the table, in CSV or on a sheet
    #[arg(long, value_name = "ROWS")]
    pub footer_rows: Option<u64>,
    /// What the offset in OData's /Date(…+offset)/ means
    #[arg(long, value_name = "MEANING", value_parser = ["apply", "ignore"])]
    pub date_offset: Option<String>,
    /// For a manifest or a program: a JSON file with its config, or one value of it; can be repeated
    #[arg(long, value_name = "FILE|NAME=VALUE")]
    pub config: Vec<String>,
    /// What the program speaks
    #[arg(long, value_parser = ["singer", "airbyte"], requires = "command")]
    pub protocol: Option<String>,
    /// A Singer tap or an Airbyte connector, with its arguments
    #[arg(last = true, value_name = "PROGRAM", conflicts_with = "source", requires = "protocol")]
    pub command: Vec<String>,
}

#[derive(Debug, Default, Args)]
pub struct RunArguments {
    pub importer: Option<String>,
    /// Read everything, not only what has changed
    #[arg(long)]
    pub full: bool,
    /// Go on although the target's schema has changed, or links are lost or lead to strangers
    #[arg(long)]
    pub force: bool,
    /// Count what would be written, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Create the records again that were deleted here
    #[arg(long)]
    pub restore_deleted: bool,
    /// Sync only the row with this key, through `fetchOne`; repeat it for each part of a composite key
    #[arg(long, conflicts_with = "full", allow_hyphen_values = true)]
    pub key: Vec<String>,
    /// With --key, only this stream's row [default: that of each stream with `fetchOne`]
    #[arg(long, requires = "key")]
    pub stream: Option<String>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum TakeArgument {
    /// Write the source's value, or delete what it has deleted
    Source,
    /// Keep what is here; dismiss a rejected row
    Local,
}

impl From<TakeArgument> for Take {
    fn from(side: TakeArgument) -> Self {
        match side {
            TakeArgument::Source => Self::Source,
            TakeArgument::Local => Self::Local,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OnOff {
    On,
    Off,
}

impl Command {
    pub fn takes_connection(&self) -> bool {
        use HostCommand::{Connect, Connections, Disconnect, Pull, Push, Rekey, Serve, State, Versions};
        let Self::OnHost(command) = self else { return false };
        !matches!(
            command,
            Connect(_)
                | Connections { .. }
                | Disconnect { .. }
                | Rekey
                | Push { .. }
                | Pull
                | Versions
                | State(_)
                | Serve(_)
        )
    }

    /// Unless `INLET_LOG` says otherwise. Other commands tell all that matters in their summaries.
    pub fn default_log(&self) -> &'static str {
        match self {
            Self::OnHost(HostCommand::Serve(_)) => "warn,inlet=info",
            Self::Demo(Demo { serve: true, .. }) => "warn",
            _ => "error",
        }
    }
}
