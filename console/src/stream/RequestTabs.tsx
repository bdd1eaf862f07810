// The tabs that say what a stream's action sends, and what it makes of a refusal.

import type { ReactNode } from "react";
import { Link } from "wouter";
import { Choice, Fields, Structure, Text } from "../forms/Fields";
import { Pairs, Rows } from "../forms/Lists";
import type { TabProps } from "../mapping/MappingPage";
import { actionPath, connectorPath, useDefaults } from "../package/context";
import { isRecord } from "../package/document";
import type { Path } from "../package/document";
import { useDraft } from "../package/draft";
import { PROTOCOLS, describeSetting, protocolOf } from "../package/settings";
import { Card } from "../ui/Layout";
import { Notice } from "../ui/States";
import { Sharing } from "./Sharing";
import { Trial } from "./Trial";

const FORMATS = { json: "JSON", jsonl: "JSON Lines", csv: "CSV", xml: "XML" };

const REACTIONS = {
  empty: "Take it as no rows",
  ignore: "Drop it and go on",
  finish: "End the read",
  retry: "Try again",
  fail: "Fail the run",
};

function StoreTab({ mapping, isSql, address }: TabProps & { isSql: boolean; address: string }): ReactNode {
  const action = actionPath(mapping);
  return (
    <Card title={isSql ? "Table" : "Files"} description={`The action ${mapping.action}. It reads from ${address}.`}>
      <Sharing mapping={mapping} of="action" />
      <Fields>
        {isSql ? (
          <Text path={[...action, "table"]} label="Table" hint="A query can be set only in the package file." />
        ) : (
          <>
            <Text path={[...action, "path"]} label="Name or pattern" />
            <Choice
              path={[...action, "files"]}
              label="Which files"
              options={["newest", "all", "new"]}
              fallback="newest"
            />
            <Text path={[...action, "sheet"]} label="Sheet" placeholder="The one with the mapped columns" />
          </>
        )}
      </Fields>
    </Card>
  );
}

export function EndpointTab({ mapping }: TabProps): ReactNode {
  const [{ view }, defaults] = [useDraft(), useDefaults()];
  const [action, protocol] = [actionPath(mapping), protocolOf(view, mapping, defaults)];
  const base = describeSetting(view.get([...connectorPath(mapping.connector), "baseUrl"]));
  const hasBody =
    view.text([...action, "method"])?.toUpperCase() === "POST" || view.get([...action, "body"]) !== undefined;
  if (!(protocol in PROTOCOLS)) return <StoreTab mapping={mapping} isSql={protocol === "sql"} address={base} />;
  return (
    <>
      <Card
        title="Endpoint"
        description={`The action ${mapping.action}. Its path is appended to the connector's address.`}
      >
        <Sharing mapping={mapping} of="action" />
        <Fields>
          <Text path={[...action, "path"]} label="Path" hint={`Address: ${base}`} />
          <Choice
            path={[...action, "api"]}
            label="Protocol"
            options={PROTOCOLS}
            fallback={view.text([...connectorPath(mapping.connector), "api"]) ?? defaults.api}
          />
          {protocol !== "graphql" && (
            <>
              <Choice
                path={[...action, "method"]}
                label="Method"
                options={["GET", "POST"]}
                fallback={view.has([...action, "body"]) ? "POST" : defaults.method}
              />
              <Choice
                path={[...action, "format"]}
                label="Format of the answer"
                options={FORMATS}
                fallback={defaults.format}
              />
            </>
          )}
          <Text path={[...action, "records"]} label="Path to the rows" placeholder="The answer is the list" />
          {protocol !== "graphql" && hasBody && (
            <Structure
              path={[...action, "body"]}
              label="Body"
              hint="One of `json`, `form` and `text`."
              placeholder="json: { status: open }"
            />
          )}
        </Fields>
      </Card>
      <Trial mapping={mapping} />
    </>
  );
}

export function ParametersTab({ mapping }: TabProps): ReactNode {
  return (
    <>
      <Card title="Parameters and headers" description="Sent with each request of this action.">
        <Sharing mapping={mapping} of="action" />
        <Inherited mapping={mapping} keys={["params", "headers"]} />
        <ParameterFields owner={actionPath(mapping)} />
      </Card>
      <Trial mapping={mapping} />
    </>
  );
}

export function ParameterFields({ owner }: { owner: Path }): ReactNode {
  return (
    <Fields>
      <Pairs
        path={[...owner, "params"]}
        label="Query parameters"
        noun="parameter"
        hint="`{deltaSince}` stands for the watermark, and `{parent.id}` for a parent's value."
      />
      <Pairs
        path={[...owner, "headers"]}
        label="Headers"
        noun="header"
        hint="Credentials belong in a secret, which the package file names."
      />
    </Fields>
  );
}

export function ErrorRulesTab({ mapping }: TabProps): ReactNode {
  return (
    <>
      <Card
        title="Error rules"
        description="Without a rule, 408, 429, 5xx and network faults are tried again, and other failures fail the run."
      >
        <Sharing mapping={mapping} of="action" />
        <Inherited mapping={mapping} keys={["errors"]} />
        <ErrorRuleFields owner={actionPath(mapping)} />
      </Card>
      <Trial mapping={mapping} />
    </>
  );
}

export function ErrorRuleFields({ owner }: { owner: Path }): ReactNode {
  return (
    <Fields>
      <Rows
        ranked
        path={[...owner, "errors"]}
        label="Error rules"
        noun="rule"
        hint="The first rule whose conditions all hold counts."
        start={{ status: "404", then: "fail" }}
      >
        {(rule) => (
          <>
            <Text path={[...rule, "status"]} label="Status" />
            <Text path={[...rule, "bodyContains"]} label="Body contains" />
            <Text path={[...rule, "field"]} label="Field" />
            <Text path={[...rule, "equals"]} label="Equals" />
            <Choice path={[...rule, "then"]} label="Then" options={REACTIONS} />
          </>
        )}
      </Rows>
    </Fields>
  );
}

function Inherited({ mapping, keys }: TabProps & { keys: string[] }): ReactNode {
  const { view } = useDraft();
  const inherited = keys.flatMap((key) => {
    const value = view.get([...connectorPath(mapping.connector), key]);
    return isRecord(value) ? Object.keys(value) : value ? ["rules of its own"] : [];
  });
  if (inherited.length === 0) return null;
  return (
    <Notice>
      The <Link href={`/connectors/${mapping.connector}`}>connector</Link> has {inherited.join(", ")}.
    </Notice>
  );
}
