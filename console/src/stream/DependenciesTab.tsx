import type { ReactNode } from "react";
import { Link } from "wouter";
import { Expression } from "../forms/Expression";
import { Choice, Fields, Optional, Structure, Text } from "../forms/Fields";
import { Pairs, Rows, Several } from "../forms/Lists";
import type { TabProps } from "../mapping/MappingPage";
import { connectorPath, mappingPath, streamPath, streamsOf, usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { Card } from "../ui/Layout";
import { Sharing } from "./Sharing";
import { Trial } from "./Trial";

export function DependenciesTab({ mapping }: TabProps): ReactNode {
  const [{ view }, { outline }] = [useDraft(), usePackage()];
  const stream = streamPath(mapping);
  const [each, unnest] = [
    [...stream, "each"],
    [...stream, "unnest"],
  ];
  const streams = streamsOf(view, mapping.connector).filter((key) => key !== mapping.stream);
  const actions = view.pluck([...connectorPath(mapping.connector), "actions"]);
  const others = outline.mappings.map(({ key }) => key).filter((key) => key !== mapping.key);
  const start = { stream: streams[0] };
  return (
    <>
      <Card
        title="Dependencies"
        description={
          <>
            What this stream is read through, and what is written before it.{" "}
            <Link href={`/connectors/${mapping.connector}`}>Add an action or a stream</Link>
          </>
        }
      >
        <Sharing mapping={mapping} of="stream" />
        <Fields>
          <Optional path={each} label="Read once for each row of another stream" start={start}>
            <Choice path={[...each, "stream"]} label="Parent stream" options={streams} placeholder="Choose" />
            <Choice
              path={[...each, "parents"]}
              label="On a sync, read"
              options={{ all: "All parents", changed: "Changed parents alone" }}
            />
            <Text path={[...each, "as"]} label="Rows carry their parent as" />
            <Text path={[...each, "batch"]} label="Parents per request" hint="With `{parentKeys}` in the request." />
            <Expression foreign wide path={[...each, "filter"]} label="Only parents for which" />
            <Pairs
              path={[...each, "args"]}
              label="Arguments"
              noun="argument"
              hint="Expressions over the parent. Each fills `{name}`, or else becomes a parameter."
            />
          </Optional>
          <Optional path={unnest} label="Take the rows from a list in another stream's rows" start={start}>
            <Choice path={[...unnest, "stream"]} label="Stream with the list" options={streams} placeholder="Choose" />
            <Text path={[...unnest, "path"]} label="Path to the list" />
            <Text path={[...unnest, "as"]} label="Rows carry their parent as" />
            <Text path={[...unnest, "hasMorePath"]} label="Path that says the list is cut" />
            <Choice path={[...unnest, "action"]} label="Action for the rest" options={actions} placeholder="None" />
            {view.get([...unnest, "action"]) && <Pairs path={[...unnest, "args"]} label="Arguments" noun="argument" />}
          </Optional>
          <Rows
            path={[...stream, "enrich"]}
            label="A further call for each row"
            noun="call"
            start={{ as: "details", action: actions[0] }}
          >
            {(call) => (
              <>
                <Choice path={[...call, "action"]} label="Action" options={actions} placeholder="Choose" />
                <Text path={[...call, "as"]} label="Its answer goes under" />
                <Structure path={[...call, "args"]} label="Arguments" placeholder="id: customerId" />
              </>
            )}
          </Rows>
          <Optional
            path={[...stream, "fetchOne"]}
            label="The source can be asked for a single row"
            start={{ args: { id: "id" } }}
          >
            <Choice
              path={[...stream, "fetchOne", "action"]}
              label="Action for one row"
              options={actions}
              placeholder="Choose"
            />
            <Pairs path={[...stream, "fetchOne", "args"]} label="Its arguments" noun="argument" />
          </Optional>
          {others.length > 0 && (
            <Several
              path={[...mappingPath(mapping), "dependsOn"]}
              label="Write these mappings first"
              options={others}
              hint="References and composites are put in order without this."
            />
          )}
        </Fields>
      </Card>
      <Trial mapping={mapping} />
    </>
  );
}
