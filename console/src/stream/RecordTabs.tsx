// The tabs that say what becomes of a stream's rows.

import type { ReactNode } from "react";
import type { Defaults } from "../api/types";
import { Expression, KeyExpression } from "../forms/Expression";
import { Choice, Fields, Flag, Optional, Structure, Text } from "../forms/Fields";
import { Rows } from "../forms/Lists";
import type { TabProps } from "../mapping/MappingPage";
import { Preview } from "../mapping/Preview";
import { importerPath, mappingPath, streamsOf, useDefaults, usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { POLICIES } from "../package/rules";
import { Card } from "../ui/Layout";

export function TargetTab({ mapping }: TabProps): ReactNode {
  const [{ outline }, { view }, path] = [usePackage(), useDraft(), mappingPath(mapping)];
  const { defaults } = outline;
  const isReplacing = (view.text([...path, "write"]) ?? defaults.write) === "replace";
  return (
    <>
      <Card title="Target" description="Where rows go, and who owns what they write.">
        <Fields>
          {!mapping.parent && (
            <>
              <Choice
                path={[...path, "entity"]}
                label="Entity"
                options={outline.entities.map(({ key }) => key)}
                fallback={mapping.key}
              />
              <Choice
                path={[...path, "write"]}
                label="A write"
                options={{ patch: "Touches mapped fields alone", replace: "Clears all other fields" }}
                fallback={defaults.write}
              />
            </>
          )}
          <Choice
            path={[...path, "policy"]}
            label="Ownership, unless a field says"
            options={POLICIES}
            fallback={isReplacing ? defaults.policyWithReplace : defaults.policy}
          />
          <Choice
            path={[...path, "absentField"]}
            label="A property that a row lacks"
            options={{ clear: "Clears its field", keep: "Leaves its field as it is" }}
            fallback={defaults.absentField}
          />
          <Expression wide path={[...path, "where"]} label="Only rows for which" placeholder="All rows" />
          <Flag
            path={[...path, "timestampIsChange"]}
            label="Write when only the change stamp differs"
            fallback={defaults.timestampIsChange}
          />
          <Flag
            path={[...path, "stopOnSchemaChange"]}
            label="Stop when the target's schema has changed"
            fallback={defaults.stopOnSchemaChange}
          />
          <Rows path={[...path, "derive"]} label="Worked-out columns" noun="column">
            {(column) => (
              <>
                <Text path={[...column, "as"]} label="Name" />
                <Expression path={[...column, "expr"]} label="Expression" />
              </>
            )}
          </Rows>
          <Optional path={[...path, "group"]} label="Make one record of a group of rows">
            <KeyExpression path={[...path, "group", "by"]} label="Group by" />
            <Structure
              path={[...path, "group", "columns"]}
              label="Totals"
              placeholder="- { as: total, sum: amount }"
              hint="Each has `as`, and one of `sum`, `count`, `all` and `first`."
            />
          </Optional>
        </Fields>
      </Card>
      <Preview mapping={mapping} />
    </>
  );
}

export function DeletesTab({ mapping }: TabProps): ReactNode {
  const [{ view }, defaults, path] = [useDraft(), useDefaults(), mappingPath(mapping)];
  const [deletes, guard] = [
    [...path, "deletes"],
    [...path, "deleteGuard"],
  ];
  const tombstone = [...deletes, "tombstone"];
  const fallback = mapping.embeddedAs ? defaults.missingForChild : defaults.missing;
  return (
    <Card
      title="Deletes"
      description="An empty, partial or suspicious answer deletes nothing. Such deletes are held for a decision."
    >
      <Fields>
        <Choice
          path={[...path, "missing"]}
          label="Records that the source no longer lists"
          options={{ keep: "Stay", delete: "Are deleted" }}
          fallback={fallback}
        />
        <Text
          path={[...guard, "percent"]}
          label="Hold above this percentage"
          placeholder={String(defaults.guardPercent)}
          hint="More than half is always held."
        />
        <Text
          path={[...guard, "records"]}
          label="And above this many records"
          placeholder={String(defaults.guardRecords)}
        />
        <Optional path={deletes} label="The source says what it has deleted">
          <Expression
            wide
            path={[...deletes, "marker"]}
            label="A row is deleted if"
            placeholder="status == 'deleted'"
          />
          <Optional path={tombstone} label="Another stream lists the deleted keys" start={{ key: "id" }}>
            <Choice
              path={[...tombstone, "stream"]}
              label="Stream of deletions"
              placeholder="Choose"
              options={streamsOf(view, mapping.connector)}
            />
            <KeyExpression foreign path={[...tombstone, "key"]} label="The deleted row's key" />
          </Optional>
        </Optional>
      </Fields>
    </Card>
  );
}

export function RoutingTab({ mapping }: TabProps): ReactNode {
  const entities = usePackage().outline.entities.map(({ key }) => key);
  const path = [...mappingPath(mapping), "route"];
  return (
    <>
      <Card
        title="Type routing"
        description={`Values that aren't listed go to ${mapping.entity.key}. A row that changes its type moves.`}
      >
        <Fields>
          <Optional path={path} label="Send rows to different entities by their type">
            <Expression wide path={[...path, "expr"]} label="The row's type" />
            <Rows path={[...path, "map"]} label="Routes" noun="route" start={{ from: null, to: entities[0] }}>
              {(route) => (
                <>
                  <Text path={[...route, "from"]} label="Type" placeholder="An empty value" empty={null} />
                  <Choice path={[...route, "to"]} label="Entity" options={entities} />
                </>
              )}
            </Rows>
          </Optional>
        </Fields>
      </Card>
      <Preview mapping={mapping} />
    </>
  );
}

const limits = (defaults: Defaults): [key: string, label: string, otherwise: string][] => [
  ["amberFailureRate", "Amber from this percentage of failed rows", "Any"],
  ["redFailureRate", "Red from this percentage", String(defaults.redFailureRate)],
  ["amberStaleMinutes", "Amber after minutes without success", "Never"],
  ["redStaleMinutes", "Red after minutes without success", "Never"],
];

export function HealthTab({ mapping }: TabProps): ReactNode {
  const [{ view }, defaults] = [useDraft(), useDefaults()];
  const [path, importer] = [
    [...mappingPath(mapping), "health"],
    [...importerPath(mapping.connector, mapping.importer), "health"],
  ];
  return (
    <Card title="Health" description="When this mapping turns amber or red. What is empty is as its importer says.">
      <Fields>
        {limits(defaults).map(([key, label, otherwise]) => (
          <Text
            key={key}
            path={[...path, key]}
            label={label}
            placeholder={view.text([...importer, key]) ?? otherwise}
          />
        ))}
        <Choice
          path={[...path, "failedRunIsRed"]}
          label="A failed run is"
          options={{ true: "Red", false: "Amber" }}
          fallback={view.text([...importer, "failedRunIsRed"]) ?? String(defaults.failedRunIsRed)}
        />
      </Fields>
    </Card>
  );
}
