import { useContext, useRef } from "react";
import type { ReactNode } from "react";
import { CodeEditor } from "../forms/CodeEditor";
import type { EditorHandle } from "../forms/CodeEditor";
import { Expression } from "../forms/Expression";
import { Choice, Fields, Labelled, Optional, Text } from "../forms/Fields";
import type { FieldProps } from "../forms/Fields";
import type { TabProps } from "../mapping/MappingPage";
import { SampleContext, useFilterColumns } from "../package/columns";
import { actionPath, mappingPath, streamPath, streamsOf, useDefaults } from "../package/context";
import { useDraft } from "../package/draft";
import { EXTERNAL, PROTOCOLS, protocolOf } from "../package/settings";
import { Card } from "../ui/Layout";
import { Failure } from "../ui/States";
import { StampFields } from "./ClockFields";
import { Sharing } from "./Sharing";
import { Trial } from "./Trial";

export function SourceTab({ mapping }: TabProps): ReactNode {
  const [{ view, start }, defaults] = [useDraft(), useDefaults()];
  const [own, stream] = [mappingPath(mapping), streamPath(mapping)];
  const [incremental, window] = [
    [...stream, "incremental"],
    [...stream, "window"],
  ];
  const protocol = protocolOf(view, mapping, defaults);
  const [isOData, isHttp] = [protocol.startsWith("odata"), protocol in PROTOCOLS];
  const isIncremental = view.get(incremental) !== undefined;
  const listed = useFilterColumns(mapping.key, start.has(own) && view.has([...actionPath(mapping), "filterColumns"]));
  const filtering = { isOData, listed: listed.data?.names };
  const isOtherStream = (view.text([...own, "stream"]) ?? mapping.key) !== mapping.stream;
  return (
    <>
      <Card title="Source" description="Which rows are read, and how a sync finds those that have changed.">
        <Sharing mapping={mapping} of="stream" />
        <Fields>
          <Choice
            path={[...own, "stream"]}
            label="Stream"
            options={streamsOf(view, mapping.connector)}
            fallback={mapping.key}
          />
          {!isOtherStream && (
            <>
              <Text
                path={[...stream, "maxRecords"]}
                label="Max records"
                placeholder="No limit"
                hint="A read that is cut short deletes nothing."
              />
              {protocol in EXTERNAL ? (
                <Text path={[...own, "fullEveryMinutes"]} label="Minutes between full reads" />
              ) : (
                <Optional path={incremental} label="After the first run, read only what has changed">
                  <Expression path={[...incremental, "field"]} label="Delta field" hint="The row's change stamp." />
                  <StampFields path={incremental} />
                  <Text path={[...incremental, "arg"]} label="Parameter" hint="Carries the watermark to the source." />
                  <Text path={[...incremental, "template"]} label="Template" placeholder="{since}" />
                  <Text
                    path={[...incremental, "lookbackMinutes"]}
                    label="Minutes to look back"
                    placeholder={String(defaults.lookbackMinutes)}
                  />
                  <Text path={[...own, "fullEveryMinutes"]} label="Minutes between full reads" />
                </Optional>
              )}
            </>
          )}
          {!isOtherStream && mapping.action && protocol !== "files" && !(protocol in EXTERNAL) && (
            <>
              {isHttp && (
                <Optional
                  path={window}
                  label="Read in stretches of time"
                  start={{ from: "2020-01-01", days: "30", startArg: "from", endArg: "to" }}
                >
                  <Text path={[...window, "from"]} label="From" />
                  <Text path={[...window, "days"]} label="Days per stretch" />
                  <Text path={[...window, "startArg"]} label="Parameter for the start" />
                  <Text path={[...window, "endArg"]} label="Parameter for the end" />
                </Optional>
              )}
              <Filter
                path={[...stream, "filter"]}
                label="Filter"
                {...filtering}
                hint={
                  isOData
                    ? "As in SQL. Inlet translates it for the service."
                    : "In the source's own language. It is sent as it is."
                }
              />
              {isIncremental && (
                <Filter path={[...stream, "deltaFilter"]} label="Filter for syncs alone" {...filtering} />
              )}
              {isHttp && !isOData && <Text path={[...stream, "filterArg"]} label="Parameter for the filter" />}
            </>
          )}
        </Fields>
        <Failure error={listed.error} />
      </Card>
      <Trial mapping={mapping} offersDelta={isIncremental} />
    </>
  );
}

interface FilterProps extends FieldProps {
  isOData: boolean;
  /** The columns that the source lists for its conditions, which take the place of the rows' properties. */
  listed?: string[] | null;
}

function Filter({ path, label, hint, isOData, listed }: FilterProps): ReactNode {
  const [{ view, set }, { columns }] = [useDraft(), useContext(SampleContext)];
  const editor = useRef<EditorHandle>(null);
  const insert = (column: string): void => {
    const steps = (column.match(/`[^`]*`|[^.]+/g) ?? []).map((step) => step.replaceAll("`", ""));
    editor.current?.insert(listed ? column : steps.map((step) => (isOData ? `"${step}"` : step)).join("."));
  };
  return (
    <Labelled wide path={path} label={label} hint={hint}>
      <div className="list-row">
        <CodeEditor
          ref={editor}
          size="line"
          label={label}
          value={view.text(path) ?? ""}
          onChange={(text) => set(path, text || undefined)}
        />
        <select
          aria-label={`Insert column into ${label.toLowerCase()}`}
          value=""
          onChange={(event) => insert(event.target.value)}
        >
          <option value="">Insert column</option>
          {(listed ?? columns.map((column) => column.path)).map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      </div>
    </Labelled>
  );
}
