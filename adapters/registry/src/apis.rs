//! Targets behind HTTP: the collections of any REST API, and Emporix's custom instances.

use std::sync::Arc;

use inlet_http::HttpClient;
use inlet_plan::{Emporix, Endpoint, Plan, Rest};
use inlet_ports::{Clock, Ports, Target};
use inlet_rest::{SeenLists, TargetService};

/// Keeps a process's connections and access tokens.
pub struct Apis {
    client: HttpClient,
    clock: Arc<dyn Clock>,
    seen: SeenLists,
}

impl Apis {
    pub fn new(ports: &Ports) -> Self {
        Self { client: HttpClient::over(ports), clock: ports.clock.clone(), seen: SeenLists::default() }
    }

    pub fn rest(&self, api: &Arc<Rest>, plan: &Plan) -> Arc<dyn Target> {
        Arc::new(inlet_rest::RestTarget::new(self.service(&api.endpoint, plan), api.clone(), plan, self.seen.clone()))
    }

    pub fn emporix(&self, tenant: &Arc<Emporix>, plan: &Plan) -> Arc<dyn Target> {
        Arc::new(inlet_emporix::EmporixTarget::new(self.service(&tenant.endpoint, plan), tenant.clone()))
    }

    fn service(&self, endpoint: &Endpoint, plan: &Plan) -> TargetService {
        TargetService::new(self.client.clone(), self.clock.clone(), endpoint.clone(), &plan.key)
    }
}
