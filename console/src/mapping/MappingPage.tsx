import { Cable, Settings, Trash2 } from "lucide-react";
import { Fragment, Suspense, lazy, useMemo } from "react";
import type { ComponentType, ReactNode } from "react";
import { Link, useLocation } from "wouter";
import type { Mapping } from "../api/types";
import { AllSettings } from "../forms/AllSettings";
import { SampleContext, useSample } from "../package/columns";
import { importerName, mappingPath, usePackage } from "../package/context";
import type { Path } from "../package/document";
import { useDraft } from "../package/draft";
import { placeOf } from "../package/places";
import { EXTERNAL, PROTOCOLS, destination, protocolOf } from "../package/settings";
import { DependenciesTab } from "../stream/DependenciesTab";
import { KeysTab } from "../stream/KeysTab";
import { PaginationTab } from "../stream/PaginationTab";
import { CompositeTab } from "../stream/CompositeTab";
import { MoreTab } from "../stream/MoreTab";
import { DeletesTab, HealthTab, RoutingTab, TargetTab } from "../stream/RecordTabs";
import { EndpointTab, ErrorRulesTab, ParametersTab } from "../stream/RequestTabs";
import { ColumnsTab, ResponseTab } from "../stream/ResponseTab";
import { SourceTab } from "../stream/SourceTab";
import { Card, PageHeader } from "../ui/Layout";
import { Empty, Loading } from "../ui/States";
import { FieldsTab } from "./FieldsTab";

export interface TabProps {
  mapping: Mapping;
}

interface Tab {
  key: string;
  name: string;
  Content: ComponentType<TabProps>;
  /** The kinds of action that it applies to. A stream that unnests another has no action. */
  only?: string[];
}

const HTTP = Object.keys(PROTOCOLS);

const TABS: Tab[] = [
  { key: "fields", name: "Fields", Content: FieldsTab },
  { key: "source", name: "Source", Content: SourceTab },
  { key: "target", name: "Target", Content: TargetTab },
  { key: "endpoint", name: "Endpoint", Content: EndpointTab, only: HTTP },
  { key: "endpoint", name: "File", Content: EndpointTab, only: ["files"] },
  { key: "endpoint", name: "Table", Content: EndpointTab, only: ["sql"] },
  { key: "pagination", name: "Pagination", Content: PaginationTab, only: HTTP },
  { key: "parameters", name: "Parameters and headers", Content: ParametersTab, only: HTTP },
  { key: "errors", name: "Error rules", Content: ErrorRulesTab, only: HTTP },
  { key: "dependencies", name: "Dependencies", Content: DependenciesTab },
  { key: "response", name: "Response", Content: ResponseTab, only: HTTP },
  { key: "response", name: "Columns", Content: ColumnsTab, only: ["files", "sql", "unnest", ...Object.keys(EXTERNAL)] },
  { key: "graphql", name: "GraphQL", Content: lazy(() => import("../stream/GraphQlTab")), only: ["graphql"] },
  { key: "keys", name: "Keys", Content: KeysTab },
  { key: "composite", name: "Composite", Content: CompositeTab },
  { key: "deletes", name: "Deletes", Content: DeletesTab },
  { key: "routing", name: "Type routing", Content: RoutingTab },
  { key: "health", name: "Health", Content: HealthTab },
  { key: "more", name: "All settings", Content: MoreTab },
];

export default function MappingPage({ mappingKey, tab }: { mappingKey: string; tab?: string }): ReactNode {
  const [mapping, { isChecking, findings, view, set }] = [
    usePackage().outline.mappings.find(({ key }) => key === mappingKey),
    useDraft(),
  ];
  if (mapping) return <MappingEditor mapping={mapping} tabKey={tab} />;
  if (isChecking) return <Loading lines={6} />;
  const paths = view.pluck(["connectors"]).map((connector) => mappingPath({ connector, key: mappingKey }));
  const drafted = paths.find((path) => view.has(path));
  if (drafted && findings?.mistakes.length) {
    return (
      <Card
        title={`${mappingKey} has mistakes`}
        description="Its tabs show once they are corrected."
        actions={<button onClick={() => set(drafted, undefined)}>Remove mapping</button>}
      >
        <AllSettings path={drafted} />
      </Card>
    );
  }
  return (
    <Empty icon={Cable} title={`The package has no mapping ${mappingKey}`}>
      <Link href="/mappings">See all mappings</Link>
    </Empty>
  );
}

function MappingEditor({ mapping, tabKey }: TabProps & { tabKey?: string }): ReactNode {
  const [{ outline }, { view, set, edit, findings }, [, navigate]] = [usePackage(), useDraft(), useLocation()];
  const { data } = useSample(mapping.key);
  const sample = useMemo(() => ({ rows: data?.rows ?? [], columns: data?.paths ?? [] }), [data]);
  const kind = mapping.action ? protocolOf(view, mapping, outline.defaults) : "unnest";
  const tabs = TABS.filter((tab) => tab.only?.includes(kind) ?? true);
  const shown = tabs.find(({ key }) => key === tabKey) ?? (tabs[0] as Tab);
  const has = (placed: { path: Path }[] | undefined, tab: Tab): boolean =>
    !!placed?.some(({ path }) => placeOf(view, outline, path).href === `/mappings/${mapping.key}/${tab.key}`);
  return (
    <>
      <PageHeader
        up={["Mappings", "/mappings"]}
        title={mapping.key}
        description={`Reads ${mapping.stream} into ${destination(mapping)}, as part of ${importerName(outline, mapping.importer)}.`}
        actions={
          <>
            <Link className="button" href={`/connectors/${mapping.connector}`}>
              <Settings size={14} aria-hidden /> Connector {mapping.connector}
            </Link>
            <button onClick={() => (navigate("/mappings"), set(mappingPath(mapping), undefined))}>
              <Trash2 size={14} aria-hidden /> Remove mapping
            </button>
          </>
        }
      />
      <div className="with-side">
        <nav className="side" aria-label="Parts of the mapping">
          {tabs.map((tab, position) => (
            <Fragment key={tab.key}>
              {position === 1 && <span>Stream settings</span>}
              <Link href={`/mappings/${mapping.key}/${tab.key}`} aria-current={tab === shown ? "page" : undefined}>
                {tab.name}
                {has(findings?.mistakes, tab) ? (
                  <span className="dot red" role="img" aria-label="has a mistake" />
                ) : (
                  has(edit?.operations, tab) && (
                    <span className="dot amber" role="img" aria-label="has unsaved changes" />
                  )
                )}
              </Link>
            </Fragment>
          ))}
        </nav>
        <SampleContext value={sample}>
          <div key={shown.key} className="stack">
            <Suspense fallback={<Loading />}>
              <shown.Content mapping={mapping} />
            </Suspense>
          </div>
        </SampleContext>
      </div>
    </>
  );
}
