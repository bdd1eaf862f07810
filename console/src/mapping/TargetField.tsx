import { ChevronDown, KeyRound, Unlink } from "lucide-react";
import { useContext, useState } from "react";
import type { ReactNode } from "react";
import type { EntityField, Mapping } from "../api/types";
import { Expression, KeyExpression } from "../forms/Expression";
import { Choice, Fields, Optional, Text } from "../forms/Fields";
import { Rows } from "../forms/Lists";
import { SampleContext } from "../package/columns";
import { mappingPath, usePackage } from "../package/context";
import { isSame, startsWith } from "../package/document";
import { DraftContext, useDraft } from "../package/draft";
import type { Draft } from "../package/draft";
import { useMistakesAt } from "../package/places";
import { POLICIES, expressionPath, isKeyField, isMapped, readsOwnName, rulePath } from "../package/rules";
import { StampFields } from "../stream/ClockFields";
import { Badge } from "../ui/Badges";
import { FIELD_TYPES, referentsFor } from "./targets";

interface Props {
  mapping: Mapping;
  field: EntityField;
  /** `undefined` for a field that isn't mapped, or is a constant. */
  expression?: string;
  isOpen: boolean;
  onChoose: () => void;
  /** Set while a source field is picked or dragged. */
  onDrop?: () => void;
}

export function TargetField({ mapping, field, expression, isOpen, onChoose, onDrop }: Props): ReactNode {
  const [draft, { outline }] = [useDraft(), usePackage()];
  const { view, start, set } = draft;
  const [isOver, setOver] = useState(false);
  const path = mappingPath(mapping);
  const rule = (key: string): string | undefined => view.text([...rulePath(path, field.name), key]);
  const filler = outline.mappings.find(({ parent, embeddedAs }) => parent === mapping.key && embeddedAs === field.name);
  const isJoined = isMapped(view, path, field.name);
  const translations = view.list([...rulePath(path, field.name), "map"]).length;
  const [expr, mistakes] = [
    expressionPath(view, path, field.name),
    useMistakesAt(rulePath(path, field.name), field.name),
  ];
  // Without an expression, a default would turn a field that reads its own name into a constant.
  const keepingSource: Draft["set"] = (at, value) => {
    const after = set(at, value);
    if (startsWith(expr, at)) return after;
    if (
      readsOwnName(view, path, field.name) &&
      isMapped(after, path, field.name) &&
      !readsOwnName(after, path, field.name)
    )
      return set(expr, expression);
    const isAsBefore = isSame(
      after.after([{ path: [...expr] }]).data(rulePath(path, field.name)),
      start.data(rulePath(path, field.name)),
    );
    return isAsBefore && readsOwnName(start, path, field.name) && value === undefined ? set(expr, undefined) : after;
  };
  const otherwise = filler
    ? `Filled by the mapping ${filler.key}`
    : isJoined
      ? `Always ${rule("default") ?? "the same"}`
      : "Not mapped";
  return (
    <li className={[isJoined && "joined", isOpen && "open", isOver && onDrop && "over"].filter(Boolean).join(" ")}>
      <button
        data-target={field.name}
        disabled={filler !== undefined}
        aria-expanded={isOpen}
        onClick={onChoose}
        onDragOver={(event) => {
          if (!onDrop || filler) return;
          event.preventDefault();
          setOver(true);
        }}
        onDragLeave={() => setOver(false)}
        onDrop={(event) => {
          event.preventDefault();
          setOver(false);
          onDrop?.();
        }}
      >
        <span className="named">
          <span className="row">
            <strong>{field.name}</strong>
            <span className="type">
              {field.type}
              {field.required && ", required"}
            </span>
          </span>
          <small className={expression ? "mono" : undefined}>{expression ?? otherwise}</small>
        </span>
        {isKeyField(view, path, field.name) && (
          <Badge tone="info">
            <KeyRound size={11} aria-hidden /> key
          </Badge>
        )}
        {mistakes.length > 0 && <Badge tone="red">mistake</Badge>}
        {translations > 0 && <Badge>value map</Badge>}
        {rule("ref") && <Badge>refers to {rule("ref")}</Badge>}
        {rule("policy") && <Badge>{rule("policy")}</Badge>}
        {!filler && <ChevronDown size={15} aria-hidden />}
      </button>
      {isOpen && (
        <DraftContext value={{ ...draft, set: keepingSource }}>
          <RuleEditor mapping={mapping} field={field} expression={expression} />
        </DraftContext>
      )}
    </li>
  );
}

function RuleEditor({ mapping, field, expression }: Pick<Props, "mapping" | "field" | "expression">): ReactNode {
  const [{ view, set }, { outline }, { columns }] = [useDraft(), usePackage(), useContext(SampleContext)];
  const path = mappingPath(mapping);
  const rule = rulePath(path, field.name);
  const isKey = isKeyField(view, path, field.name);
  const isReference = view.get([...rule, "ref"]) !== undefined;
  const seen = columns.find((column) => column.path === expression)?.values;
  const allowed = field.values.length > 0 ? field.values : undefined;
  const Editor = isReference ? KeyExpression : Expression;
  return (
    <Fields>
      <Editor
        wide
        path={expressionPath(view, path, field.name)}
        label="Expression"
        placeholder="Ctrl+Space lists fields and functions"
        implied={expression}
      />
      {!isKey && (
        <Choice path={[...rule, "policy"]} label="Ownership" placeholder="As the mapping says" options={POLICIES} />
      )}
      <Text
        path={[...rule, "default"]}
        label="Default"
        placeholder="For an empty or unmapped value"
        suggestions={allowed}
      />
      {mapping.embeddedAs && !isReference && (
        <Choice path={[...rule, "type"]} label="Type" placeholder="As the source sends it" options={FIELD_TYPES} />
      )}
      {(field.type === "ref" || mapping.embeddedAs) && (
        <Choice
          path={[...rule, "ref"]}
          label="Reference"
          placeholder="None"
          options={referentsFor(field, outline)}
          hint="The value is a key of this mapping."
        />
      )}
      {field.type === "ref" && !isReference && (
        <Optional
          path={[...rule, "lookup"]}
          label="Look the record up by one of its fields"
          start={{ entity: field.entity }}
        >
          <Choice
            path={[...rule, "lookup", "by"]}
            label="That field"
            placeholder="Choose"
            options={outline.entities.find(({ key }) => key === field.entity)?.fields.map(({ name }) => name) ?? []}
          />
        </Optional>
      )}
      {isReference && (
        <Text path={[...rule, "refElse"]} label="While the key is unknown, use" placeholder="Reject the row" />
      )}
      {field.type.startsWith("date") && <StampFields path={rule} />}
      <Rows
        path={[...rule, "map"]}
        label="Value map"
        noun="value"
        hint="With a default, every value that isn't listed gets that default."
        start={{ from: null }}
      >
        {(row) => (
          <>
            <Text path={[...row, "from"]} label="From" placeholder="An empty value" suggestions={seen} empty={null} />
            <Text path={[...row, "to"]} label="To" suggestions={allowed} empty={null} />
          </>
        )}
      </Rows>
      {!isKey && isMapped(view, path, field.name) && (
        <div className="wide">
          <button onClick={() => set(rule, undefined)}>
            <Unlink size={14} aria-hidden /> Unmap
          </button>
        </div>
      )}
    </Fields>
  );
}
