import { Cable, Plug, Settings } from "lucide-react";
import { Suspense, lazy } from "react";
import type { ReactNode } from "react";
import { Link, Redirect } from "wouter";
import { useQueue, useStatus } from "../api/queries";
import type { Schemas } from "../api/types";
import { Upload } from "../connect/Upload";
import { openCount } from "../items/groups";
import { connectorPath, usePackage } from "../package/context";
import { KINDS_OF_SOURCE, UPLOADS, describeSetting } from "../package/settings";
import { Badge } from "../ui/Badges";
import { Card, PageHeader } from "../ui/Layout";
import { Failure, Loaded, Loading } from "../ui/States";
import { Time } from "../ui/Values";
import { number, plural } from "../ui/format";
import { ImporterBlock } from "./ImporterBlock";
import { RunChart } from "./RunChart";

const DependencyGraph = lazy(() => import("./DependencyGraph"));

type Statuses = Schemas["ImporterStatus"][];

export function OverviewPage(): ReactNode {
  const { outline, saved } = usePackage();
  const connectors = saved.pluck(["connectors"]);
  const parts = `${plural(connectors.length, "connector")}, ${plural(outline.mappings.length, "mapping")}`;
  const status = useStatus();
  if (connectors.length === 0) return <Redirect to="/connect" replace />;
  return (
    <>
      <PageHeader
        title="Overview"
        description={`${parts}, version ${outline.newest.version}`}
        actions={
          <Link className="button" href="/connect">
            <Plug size={14} aria-hidden /> Connect a system
          </Link>
        }
      />
      <Loaded query={status}>
        {(statuses) => (
          <>
            <Figures statuses={statuses} />
            <div className="overview">
              <div className="stack">
                {connectors.map((key) => (
                  <ConnectorCard key={key} connector={key} statuses={statuses.filter((it) => it.connector === key)} />
                ))}
              </div>
              <div className="stack">
                <RunChart />
                {outline.mappings.length > 0 && (
                  <Card title="Dependencies" description="An arrow leads to what is written later.">
                    <Suspense fallback={<Loading />}>
                      <DependencyGraph statuses={statuses} />
                    </Suspense>
                  </Card>
                )}
              </div>
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

function Figures({ statuses }: { statuses: Statuses }): ReactNode {
  const { outline } = usePackage();
  const mappings = statuses.flatMap((status) => status.mappings);
  const hasRecords = (key: string): boolean => outline.mappings.some((it) => it.key === key && !it.parent);
  const records = mappings.filter((it) => hasRecords(it.mapping)).reduce((sum, it) => sum + it.records, 0);
  const open = mappings.reduce((sum, it) => sum + openCount(it.open), 0);
  const times = (name: "lastSuccess" | "nextRun"): string[] => statuses.flatMap((status) => status[name] ?? []).sort();
  return (
    <dl className="figures">
      <div>
        <dt>Records in sync</dt>
        <dd>{number(records)}</dd>
      </div>
      <div>
        <dt>Open items</dt>
        <dd>
          {number(open)} {open > 0 && <Link href="/items">Review</Link>}
        </dd>
      </div>
      <div>
        <dt>Last import</dt>
        <dd>
          <Time instant={times("lastSuccess").at(-1)} />
        </dd>
      </div>
      <div>
        <dt>Next run</dt>
        <dd>
          <Time instant={times("nextRun")[0]} otherwise="on request" isAhead />
        </dd>
      </div>
    </dl>
  );
}

function ConnectorCard({ connector, statuses }: { connector: string; statuses: Statuses }): ReactNode {
  const [{ outline, saved }, queue] = [usePackage(), useQueue()];
  const path = connectorPath(connector);
  const syncAll = (): void =>
    statuses
      .filter((it) => it.lastSuccess && !it.pausedByUndo)
      .forEach(({ importer }) => queue.mutate({ path: "runs", body: { importer } }));
  return (
    <Card
      title={
        <span className="row">
          <Plug size={16} aria-hidden /> {connector}{" "}
          <Badge>{KINDS_OF_SOURCE[saved.text([...path, "api"]) ?? outline.defaults.api]}</Badge>
        </span>
      }
      description={describeSetting(saved.get([...path, "baseUrl"]))}
      actions={
        <>
          <Link className="button" href={`/connectors/${connector}`}>
            <Settings size={14} aria-hidden /> Settings
          </Link>
          <Link className="button" href="/mappings">
            <Cable size={14} aria-hidden /> Mappings
          </Link>
        </>
      }
    >
      {saved.text([...path, "baseUrl"]) === UPLOADS && <Upload connector={connector} onUploaded={syncAll} />}
      <Failure error={queue.error} />
      {statuses.map((status) => (
        <ImporterBlock key={status.importer} status={status} />
      ))}
    </Card>
  );
}
