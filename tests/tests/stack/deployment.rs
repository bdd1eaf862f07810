//! A deployed stack, and the ways in which an operator looks at it.

use std::collections::HashMap;
use std::process::Command;
use std::sync::LazyLock;

use inlet_tests::cli::{Outcome, Project, repository};
use inlet_tests::emulator::Emulator;
use inlet_tests::servers::tool;
use inlet_tests::waiting::eventually;
use serde_json::{Value, json};

pub const SOURCE_BUCKET: &str = "supplier";

pub struct Deployment {
    pub emulator: Emulator,
    pub name: &'static str,
    /// What `infra/local-stack up` exports.
    environment: Vec<(String, String)>,
    outputs: HashMap<String, String>,
    resources: HashMap<String, String>,
}

impl Deployment {
    /// With the template's defaults, and [`SOURCE_BUCKET`]. Each test brings a package with a key of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Deployment> = LazyLock::new(|| {
            Deployment::up(
                Emulator::shared().clone(),
                &[&format!("SourceBuckets=arn:aws:s3:::other,arn:aws:s3:::{SOURCE_BUCKET}")],
            )
        });
        &SHARED
    }

    pub fn up(emulator: Emulator, parameters: &[&str]) -> Self {
        Self::named("inlet", emulator, parameters)
    }

    /// Deploys the stack, or changes its parameters.
    pub fn named(name: &'static str, emulator: Emulator, parameters: &[&str]) -> Self {
        let mut script = emulator.script_of(repository());
        Self::by(script.env("INLET_LOCAL_STACK", name).arg("up").args(parameters), name, emulator)
    }

    pub fn by(script: &mut Command, name: &'static str, emulator: Emulator) -> Self {
        let printed = Outcome::of(script).expect_status(0).stdout;
        let export = |line: &str| {
            let (name, value) = line.strip_prefix("export ")?.split_once('=')?;
            Some((name.to_owned(), value.to_owned()))
        };
        let environment = printed.lines().map(export).collect::<Option<_>>().expect("only exports are printed");
        let mut deployment = Self { emulator, name, environment, outputs: HashMap::new(), resources: HashMap::new() };
        let described = deployment.aws("cloudformation", "describe_stacks", json!({ "StackName": name }));
        let outputs = list(&described["Stacks"][0]["Outputs"]).iter();
        deployment.outputs = outputs.map(|output| (text(&output["OutputKey"]), text(&output["OutputValue"]))).collect();
        let listed = deployment.aws("cloudformation", "list_stack_resources", json!({ "StackName": name }));
        let ids = |resource: &Value| (text(&resource["LogicalResourceId"]), text(&resource["PhysicalResourceId"]));
        deployment.resources = list(&listed["StackResourceSummaries"]).iter().map(ids).collect();
        deployment
    }

    pub fn output(&self, key: &str) -> &str {
        &self.outputs[key]
    }

    pub fn point(&self, project: Project) -> Project {
        self.environment.iter().fold(project, |project, (name, value)| project.with_env(name, value))
    }

    /// Operation and arguments as boto3 spells them.
    pub fn aws(&self, service: &str, operation: &str, arguments: Value) -> Value {
        static PYTHON: LazyLock<std::path::PathBuf> = LazyLock::new(|| tool("ministack").join("bin/python"));
        let mut python = Command::new(&*PYTHON);
        python.env_clear().envs(self.environment.iter().cloned()).env("HOME", &self.emulator.home);
        python.arg(repository().join("tests/tests/stack/aws_call.py"));
        python.args([&self.emulator.url(), service, operation, &arguments.to_string()]);
        Outcome::of(&mut python).expect_status(0).json().remove(0)
    }

    pub fn physical_id(&self, resource: &str) -> &str {
        &self.resources[resource]
    }

    pub fn invoke(&self, function: &str, event: &Value) -> Value {
        let arguments = json!({ "FunctionName": self.physical_id(function), "Payload": event.to_string() });
        let answer = self.aws("lambda", "invoke", arguments);
        assert!(answer["FunctionError"].is_null(), "{answer}");
        answer["Payload"].clone()
    }

    pub fn hook(&self, package: &str, importer: &str) -> reqwest::RequestBuilder {
        let (emulator, api) = (self.emulator.url(), self.output("HttpApiId"));
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        client.post(format!("{emulator}/_aws/execute-api/{api}/$default/hooks/{package}/{importer}"))
    }

    /// The lines of the functions' log that hold `needle`, JSON or not.
    pub fn raw_log(&self, needle: &str) -> Vec<String> {
        let events = self.aws("logs", "filter_log_events", json!({ "logGroupName": self.output("LogGroup") }));
        let lines = list(&events["events"]).iter().filter_map(|event| event["message"].as_str()).flat_map(str::lines);
        lines.filter(|line| line.contains(needle)).map(str::to_owned).collect()
    }

    /// The JSON lines of the functions' log that hold `needle`.
    pub fn log(&self, needle: &str) -> Vec<Value> {
        self.raw_log(needle).iter().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The run's lines, once the invocation that ended it has logged its last.
    pub async fn whole_log(&self, run: &Value) -> Vec<Value> {
        let whole = async || {
            // The emulator may hold an instance's last lines back until its next invocation.
            for function in ["FetchFunction", "WriteFunction"] {
                self.invoke(function, &json!({ "Records": [] }));
            }
            let lines = self.log(&text(run));
            let invocation = |line: &Value| line["spans"][0]["requestId"].clone();
            let has_ended =
                |line: &Value| lines.iter().any(|last| is_last(last) && invocation(last) == invocation(line));
            let mut ends = lines.iter().filter(|line| line["message"] == "run ended");
            ends.any(has_ended).then_some(lines)
        };
        eventually("the run's end is logged", whole).await
    }

    /// The line that each of the run's invocations logged at its end.
    pub async fn invocations(&self, run: &Value) -> Vec<Value> {
        self.whole_log(&run["run"]).await.into_iter().filter(is_last).collect()
    }
}

fn is_last(line: &Value) -> bool {
    line["message"] == "invocation ended"
}

pub fn sample_event(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(repository().join(format!("events/{name}.json"))).unwrap()).unwrap()
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}
