import { Plug, Search, Trash2 } from "lucide-react";
import { Fragment } from "react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { Adder } from "../forms/Adder";
import { AllSettings } from "../forms/AllSettings";
import { Fields, Optional, Text } from "../forms/Fields";
import { connectorPath, freeKey, importerPath, usePackage } from "../package/context";
import { isRecord } from "../package/document";
import type { Path } from "../package/document";
import { useDraft } from "../package/draft";
import { EXTERNAL, PROTOCOLS, describeSetting } from "../package/settings";
import { Card, PageHeader } from "../ui/Layout";
import { Empty } from "../ui/States";
import { capitalised } from "../ui/format";
import { ClockFields } from "./ClockFields";
import { PaginationFields } from "./PaginationTab";
import { ErrorRuleFields, ParameterFields } from "./RequestTabs";

const OF_PROGRAMS = ["protocol", "command", "environment"];
const OF_EXTERNALS = ["manifest", "config", ...OF_PROGRAMS];
const ACCESS = ["api", "baseUrl", "auth", "connection", "connections", "ca", "clientCertificate", ...OF_EXTERNALS];
const ELSEWHERE = [
  "catalog",
  "actions",
  "streams",
  "imports",
  "sync",
  "timeoutSeconds",
  "retries",
  "concurrency",
  "rateLimit",
  "pagination",
  "params",
  "headers",
  "errors",
];
const REST = ["joinConditions", "overrule", "dateOffset"];

export default function ConnectorPage({
  connector,
  list,
  item,
}: {
  connector: string;
  list?: string;
  item?: string;
}): ReactNode {
  const [{ view, set }, [, navigate], path] = [useDraft(), useLocation(), connectorPath(connector)];
  if (!view.has(path)) return <Empty icon={Plug} title={`The package has no connector ${connector}`} />;
  const here = `/connectors/${connector}`;
  const part =
    list && item ? (list === "importers" ? importerPath(connector, item) : [...path, list, { key: item }]) : undefined;
  const remove = (what: Path, to: string): void => (navigate(to), void set(what, undefined));
  return (
    <>
      <PageHeader
        up={["Mappings", "/mappings"]}
        title={`Connector ${connector}`}
        actions={
          <>
            <Link className="button" href={`/connect/${connector}`}>
              <Search size={14} aria-hidden /> Find streams
            </Link>
            <button onClick={() => remove(path, "/mappings")}>
              <Trash2 size={14} aria-hidden /> Remove connector
            </button>
          </>
        }
      />
      <div className="with-side">
        <nav className="side" aria-label="Its parts">
          <Link href={here} aria-current={part ? undefined : "page"}>
            What its streams share
          </Link>
          {["actions", "streams"].map((name) => (
            <Fragment key={name}>
              {view.has([...path, name]) && <span>{capitalised(name)}</span>}
              {view.pluck([...path, name]).map((key) => (
                <Link
                  key={key}
                  href={`${here}/${name}/${key}`}
                  aria-current={name === list && key === item ? "page" : undefined}
                >
                  {key}
                </Link>
              ))}
            </Fragment>
          ))}
        </nav>
        <div key={`${list} ${item}`} className="stack">
          {part ? (
            <Card
              title={`${capitalised(list?.slice(0, -1) ?? "")} ${item}`}
              actions={list !== "importers" && <button onClick={() => remove(part, here)}>Remove</button>}
            >
              <AllSettings path={part} />
            </Card>
          ) : (
            <>
              <Shared connector={connector} />
              <Card
                title="More actions and streams"
                description="Such as the request for a row's details, or the list of deleted keys."
              >
                <div className="padded stack">
                  {["action", "stream"].map((noun) => {
                    const taken = view.pluck([...path, `${noun}s`]);
                    const add = (key: string): void => (
                      set([...path, `${noun}s`, { key }], { key }),
                      navigate(`${here}/${noun}s/${key}`)
                    );
                    return <Adder key={noun} noun={noun} taken={taken} onAdd={(name) => add(freeKey(name, taken))} />;
                  })}
                </div>
              </Card>
            </>
          )}
        </div>
      </div>
    </>
  );
}

function Shared({ connector }: { connector: string }): ReactNode {
  const [{ outline }, { view }, path] = [usePackage(), useDraft(), connectorPath(connector)];
  const { timeoutSeconds, retries, perSeconds, api } = outline.defaults;
  const auth = view.get([...path, "auth"]);
  const kind = view.text([...path, "api"]) ?? api;
  const [isHttp, isExternal] = [kind in PROTOCOLS, kind in EXTERNAL];
  const access = isExternal
    ? Object.fromEntries(
        OF_EXTERNALS.filter((key) => view.has([...path, key])).map((key) => [key, view.get([...path, key])]),
      )
    : { baseUrl: view.get([...path, "baseUrl"]), ...(isRecord(auth) ? auth : { auth: auth ?? "none" }) };
  const foreign = [
    ...(isExternal ? ["baseUrl", ...OF_PROGRAMS] : OF_EXTERNALS),
    ...(isHttp ? [] : ["auth", "clientCertificate"]),
  ];
  return (
    <>
      {outline.connectors.find(({ key }) => key === connector)?.isFromFile ? (
        <Card title="Address and credentials" description="Only the package file can change these.">
          <dl className="facts">
            {Object.entries(access).map(([name, value]) => (
              <div key={name}>
                <dt>{{ baseUrl: "Address", type: "Authentication", auth: "Authentication" }[name] ?? name}</dt>
                <dd>{describeSetting(value)}</dd>
              </div>
            ))}
          </dl>
        </Card>
      ) : (
        <Card
          title="Address and login"
          description={
            <>
              The credentials themselves are under <Link href="/connections">Connections</Link>. Another host needs them
              entered again.
            </>
          }
        >
          <AllSettings path={path} except={[...ELSEWHERE, ...REST, ...foreign]} />
        </Card>
      )}
      <Card title="Automatic sync" description="For importers that have no clock of their own.">
        <Fields>
          <Optional path={[...path, "sync"]} label="Run by the clock" start={{ everyMinutes: "15" }}>
            <ClockFields path={[...path, "sync"]} placeholder="" />
          </Optional>
        </Fields>
      </Card>
      {isHttp && (
        <>
          <Card title="Pace">
            <Fields>
              <Text
                path={[...path, "timeoutSeconds"]}
                label="Seconds for one request"
                placeholder={String(timeoutSeconds)}
              />
              <Text path={[...path, "retries"]} label="Further attempts" placeholder={String(retries)} />
              <Text path={[...path, "concurrency"]} label="Requests at once" />
              <Optional
                path={[...path, "rateLimit"]}
                label="Keep to a rate limit"
                start={{ requests: "10", perSeconds: "1" }}
              >
                <Text path={[...path, "rateLimit", "requests"]} label="Requests" />
                <Text
                  path={[...path, "rateLimit", "perSeconds"]}
                  label="Per seconds"
                  placeholder={String(perSeconds)}
                />
              </Optional>
            </Fields>
          </Card>
          <Card title="Defaults for its actions">
            <PaginationFields owner={path} />
            <ParameterFields owner={path} />
            <ErrorRuleFields owner={path} />
            <AllSettings path={path} except={[...ELSEWHERE, ...ACCESS]} />
          </Card>
        </>
      )}
    </>
  );
}
