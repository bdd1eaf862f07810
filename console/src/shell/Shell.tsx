import { useQueryClient } from "@tanstack/react-query";
import {
  Cable,
  Compass,
  Database,
  History,
  Inbox,
  LayoutDashboard,
  LogOut,
  Moon,
  Play,
  Plug,
  Sun,
  Table2,
} from "lucide-react";
import { Component, Suspense, lazy, useEffect, useLayoutEffect, useRef, useState } from "react";
import type { ReactNode } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { LIVE, isActive, useRecentRuns, useStatus } from "../api/queries";
import { setToken } from "../api/token";
import { ConnectionFilter } from "../connections/ConnectionFilter";
import { ConnectionsPage } from "../connections/ConnectionsPage";
import { DraftBar } from "../draft/DraftBar";
import { ItemsPage } from "../items/ItemsPage";
import { openCount } from "../items/groups";
import logo from "../logo.svg";
import { OverviewPage } from "../overview/OverviewPage";
import { usePackage } from "../package/context";
import { RecordsPage } from "../records/RecordsPage";
import { RunPage } from "../runs/RunPage";
import { RunsPage } from "../runs/RunsPage";
import { Spinner } from "../ui/Badges";
import { Empty, Failure, Loading } from "../ui/States";
import { number } from "../ui/format";
import { Editing } from "./Editing";

const MappingsPage = lazy(() => import("../mapping/MappingsPage"));
const MappingPage = lazy(() => import("../mapping/MappingPage"));
const ConnectorPage = lazy(() => import("../stream/ConnectorPage"));
const EntitiesPage = lazy(() => import("../entities/EntitiesPage"));
const ConnectPage = lazy(() => import("../connect/ConnectPage"));
const VersionsPage = lazy(() => import("../versions/VersionsPage"));

const SECTIONS = [
  { name: "Overview", path: "/", icon: LayoutDashboard },
  { name: "Mappings", path: "/mappings", icon: Cable },
  { name: "Entities", path: "/entities", icon: Table2 },
  { name: "Connections", path: "/connections", icon: Plug },
  { name: "Runs", path: "/runs", icon: Play },
  { name: "Open items", path: "/items", icon: Inbox },
  { name: "Records", path: "/records", icon: Database },
  { name: "Versions", path: "/versions", icon: History },
];

export function Shell({ packages }: { packages: string[] }): ReactNode {
  const [location, navigate] = useLocation();
  const { outline, connection } = usePackage();
  const sections = SECTIONS.filter(
    ({ path }) => path !== "/connections" || outline.connectors.some((it) => it.isConnectable),
  );
  const [runs, status] = [useRecentRuns(), useStatus()];
  const open = (status.data ?? []).flatMap(({ mappings }) => mappings).reduce((sum, it) => sum + openCount(it.open), 0);
  useReloadOn(runs.data?.map(({ run, status }) => run + status).join());
  const page = location.split("/").slice(0, 3).join("/");
  useEffect(() => void scrollTo(0, 0), [page]);

  return (
    <>
      <header className="top-bar">
        <Link href="/" className="brand">
          <img src={logo} alt="" width={24} height={24} /> Inlet
        </Link>
        {packages.length === 1 ? (
          <span className="package-name">{outline.key}</span>
        ) : (
          <select aria-label="Package" value={outline.key} onChange={(event) => navigate(`~/${event.target.value}`)}>
            {packages.map((key) => (
              <option key={key}>{key}</option>
            ))}
          </select>
        )}
        <nav aria-label="Main">
          {sections.map(({ name, path, icon: Icon }) => (
            <Link key={path} href={path} aria-current={`/${location.split("/")[1]}` === path ? "page" : undefined}>
              {path === "/runs" && runs.data?.some(isActive) ? <Spinner /> : <Icon size={15} aria-hidden />}
              {name}
              {path === "/items" && open > 0 && <span className="badge amber">{number(open)}</span>}
            </Link>
          ))}
        </nav>
        {outline.connectors.some((it) => it.hasConnections) && <ConnectionFilter />}
        <ThemeButton />
        <button className="icon" aria-label="Sign out" title="Sign out" onClick={() => setToken(null)}>
          <LogOut size={16} aria-hidden />
        </button>
      </header>
      <main>
        {runs.isRefetchError && <Failure error={runs.error}>What you see may be out of date.</Failure>}
        <Boundary key={`${page} ${connection}`}>
          <Suspense fallback={<Loading lines={6} />}>
            <Switch>
              <Route path="/" component={OverviewPage} />
              <Route path={/^\/(connect|connectors|mappings|entities)(\/|$)/}>
                <Editing>
                  <Route path="/connect/:key?">{({ key }) => <ConnectPage connector={key} />}</Route>
                  <Route<{ key: string; list?: string; item?: string }> path="/connectors/:key/:list?/:item?">
                    {({ key, list, item }) => <ConnectorPage connector={key} list={list} item={item} />}
                  </Route>
                  <Route path="/mappings" component={MappingsPage} />
                  <Route path="/mappings/:key/:tab?">
                    {({ key, tab }) => <MappingPage mappingKey={key} tab={tab} />}
                  </Route>
                  <Route path="/entities/:key?">{({ key }) => <EntitiesPage entityKey={key} />}</Route>
                </Editing>
              </Route>
              <Route path="/connections" component={ConnectionsPage} />
              <Route path="/runs" component={RunsPage} />
              <Route path="/runs/:id">{({ id }) => <RunPage id={id} />}</Route>
              <Route path="/items/:group?">{({ group }) => <ItemsPage selected={group} />}</Route>
              <Route path="/records/:entity?/:id?">
                {({ entity, id }) => <RecordsPage entityKey={entity} id={id} />}
              </Route>
              <Route path="/versions" component={VersionsPage} />
              <Empty icon={Compass} title="There is no such page">
                <Link href="/">Go to the overview</Link>
              </Empty>
            </Switch>
          </Suspense>
        </Boundary>
        <Editing>
          <DraftBar />
        </Editing>
      </main>
    </>
  );
}

function useReloadOn(signature: string | undefined): void {
  const queries = useQueryClient();
  const last = useRef(signature);
  useEffect(() => {
    if (last.current !== undefined && last.current !== signature) void queries.invalidateQueries({ queryKey: [LIVE] });
    last.current = signature;
  }, [queries, signature]);
}

function ThemeButton(): ReactNode {
  const [chosen, setChosen] = useState(() => localStorage.getItem("inlet-theme"));
  const isDark = chosen === null ? matchMedia("(prefers-color-scheme: dark)").matches : chosen === "dark";
  const other = isDark ? "light" : "dark";
  useLayoutEffect(() => {
    if (chosen === null) return;
    document.documentElement.dataset.theme = chosen;
    localStorage.setItem("inlet-theme", chosen);
  }, [chosen]);
  return (
    <button className="icon" aria-label={`Use the ${other} theme`} onClick={() => setChosen(other)}>
      {isDark ? <Sun size={16} aria-hidden /> : <Moon size={16} aria-hidden />}
    </button>
  );
}

/** Keeps a page's failure, such as a part of the console that didn't load, from blanking the whole window. */
class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <Failure error={error}>Load the page again.</Failure> : this.props.children;
  }
}
