import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Schemas } from "../api/types";
import { Choice, Fields, Text } from "../forms/Fields";
import type { TabProps } from "../mapping/MappingPage";
import { actionPath, connectorPath, useDefaults } from "../package/context";
import type { Path } from "../package/document";
import { useDraft, useLive, useVariants } from "../package/draft";
import { Card } from "../ui/Layout";
import { Loaded, Notice } from "../ui/States";
import { Sharing } from "./Sharing";
import { Requests } from "./Trial";

const TYPES = {
  none: "One page",
  page: "Page numbers",
  offset: "Offsets",
  cursor: "A cursor",
  nextUrl: "A next link in the answer",
  linkHeader: "A Link header",
};

const COUNTED = ["page", "offset"];
const ASKED = [...COUNTED, "cursor"];

const KEYS = [
  { key: "param", label: "Parameter", types: ASKED },
  { key: "start", label: "First page", types: ["page"] },
  { key: "sizeParam", label: "Parameter for the size", types: ASKED },
  { key: "size", label: "Rows per page", types: ASKED },
  { key: "totalPath", label: "Path to the total", types: COUNTED },
  { key: "totalHeader", label: "Or header with the total", types: COUNTED },
  { key: "cursorPath", label: "Path to the next cursor", types: ["cursor"] },
  { key: "cursorHeader", label: "Or header with it", types: ["cursor"] },
  { key: "cursorField", label: "Or field of the last row", types: ["cursor"] },
  { key: "hasMorePath", label: "Path to “has more”", types: ["cursor"] },
  { key: "urlPath", label: "Path to the link", types: ["nextUrl"] },
];

export function PaginationTab({ mapping }: TabProps): ReactNode {
  const { view } = useDraft();
  const inherited = view.text([...connectorPath(mapping.connector), "pagination", "type"]);
  const sample = useLive<Schemas["StreamSample"]>(`mappings/${mapping.key}/sample`, { limit: 1 });
  return (
    <>
      <Card title="Pagination" description="How one page leads to the next.">
        <Sharing mapping={mapping} of="action" />
        {inherited && view.get([...actionPath(mapping), "pagination"]) === undefined && (
          <Notice>
            This action pages as its <Link href={`/connectors/${mapping.connector}`}>connector</Link> does, by{" "}
            {inherited}.
          </Notice>
        )}
        <PaginationFields owner={actionPath(mapping)} defaults={connectorPath(mapping.connector)} />
      </Card>
      <Card title="Requests" description="The first and the following requests, as the source has just been sent them.">
        <Loaded query={sample}>{(data) => <Requests sample={data} />}</Loaded>
      </Card>
    </>
  );
}

export function PaginationFields({ owner, defaults }: { owner: Path; defaults?: Path }): ReactNode {
  const [{ view, set }, { firstPage }] = [useDraft(), useDefaults()];
  const path = [...owner, "pagination"];
  const inherited = defaults && view.get([...defaults, "pagination"]) ? [...defaults, "pagination"] : undefined;
  const type = view.text([...path, "type"]) ?? "";
  const keysOf = (type: string): typeof KEYS => KEYS.filter(({ types }) => types.includes(type));
  const switchTo = useVariants(path, (it) => it.text([...path, "type"]));
  const choose = (chosen: string | undefined): void => {
    const from = type === "" && inherited ? inherited : path;
    const kept = keysOf(chosen ?? "").map(({ key }) => [key, view.get([...from, key])]);
    switchTo(chosen, () => set(path, chosen && { type: chosen, ...Object.fromEntries(kept) }));
  };
  return (
    <Fields>
      <Choice
        path={[...path, "type"]}
        label="Pages follow by"
        options={TYPES}
        placeholder={inherited ? "As the connector says" : "Links, if there are any"}
        onChoose={choose}
      />
      {keysOf(type).map(({ key, label }) => (
        <Text
          key={key}
          path={[...path, key]}
          label={label}
          placeholder={key === "start" ? String(firstPage) : undefined}
        />
      ))}
      {ASKED.includes(type) && (
        <Choice path={[...path, "in"]} label="Sent in" placeholder="The query" options={{ body: "The body" }} />
      )}
    </Fields>
  );
}
