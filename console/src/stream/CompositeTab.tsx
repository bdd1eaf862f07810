import type { ReactNode } from "react";
import { KeyExpression } from "../forms/Expression";
import { Choice, Fields, Text } from "../forms/Fields";
import type { TabProps } from "../mapping/MappingPage";
import { Preview } from "../mapping/Preview";
import { FIELD_TYPES, targetsOf } from "../mapping/targets";
import { entityPath, fieldPath, freeKey, mappingPath, usePackage } from "../package/context";
import { useDraft, useVariants } from "../package/draft";
import { ruleNames, rulePath } from "../package/rules";
import { Card } from "../ui/Layout";

export function CompositeTab({ mapping }: TabProps): ReactNode {
  const [{ outline }, { view, set }, own] = [usePackage(), useDraft(), mappingPath(mapping)];
  const path = [...own, "composite"];
  const [type, switchTo] = [view.text([...path, "type"]), useVariants(own, (it) => it.text([...path, "type"]))];
  const others = outline.mappings.filter(({ key }) => key !== mapping.key);
  const holderKey = type === "merge" ? "base" : "parent";
  const holder = others.find(({ key }) => key === view.text([...path, holderKey]));
  const lists = holder?.entity.fields.filter((field) => ["array", "json"].includes(field.type)).map(({ name }) => name);
  const array = view.text([...path, "as"]);

  const convert = (chosen: string | undefined): void => {
    const written = targetsOf(mapping, view).filter(({ name }) => ruleNames(view, own).includes(name));
    const link = view.get([...path, "link"]);
    set(
      path,
      chosen && { type: chosen, [chosen === "merge" ? "base" : "parent"]: holder?.key ?? others[0]?.key, link },
    );
    // A child's fields have their types in its rules, since no entity declares them.
    for (const { name, type } of written.filter((field) => FIELD_TYPES.includes(field.type))) {
      set([...rulePath(own, name), "type"], chosen === "child" ? type : undefined);
    }
    const entity = chosen ? undefined : freeKey(mapping.key, view.pluck(["entities"]), "_");
    set([...own, "entity"], entity);
    if (entity) {
      const referent = (name: string): string | undefined =>
        outline.mappings.find(({ key }) => key === view.text([...rulePath(own, name), "ref"]))?.entity.key;
      const fields = written.map((it) => [
        it.name,
        referent(it.name)
          ? { type: "ref", entity: referent(it.name) }
          : FIELD_TYPES.includes(it.type)
            ? it.type
            : "text",
      ]);
      set(entityPath(entity), { key: entity, fields: Object.fromEntries(fields) });
    }
    if (chosen === "merge") set([...own, "match"], undefined);
  };
  return (
    <>
      <Card title="Composite" description="Makes these rows part of another mapping's records.">
        <Fields>
          <Choice
            path={[...path, "type"]}
            label="The rows are"
            placeholder="Records of their own"
            options={{ child: "A list inside their parent", merge: "Further fields of another record" }}
            onChoose={(chosen) => switchTo(chosen, () => convert(chosen))}
          />
          {type && (
            <Choice
              path={[...path, holderKey]}
              label={type === "merge" ? "Base mapping" : "Parent mapping"}
              placeholder="Choose"
              options={others.map(({ key }) => key)}
            />
          )}
          {type === "child" && (
            <>
              <Text path={[...path, "as"]} label="The parent's field" suggestions={lists} />
              <Choice
                path={[...path, "strategy"]}
                label="Strategy"
                options={{ embed: "Embed: write each parent once", patch: "Patch: update parents that exist" }}
                fallback={outline.defaults.strategy}
              />
              {holder &&
                array &&
                !holder.parent &&
                !view.has(fieldPath(holder.entity.key, array)) &&
                !lists?.includes(array) && (
                  <div className="wide">
                    <button onClick={() => set(fieldPath(holder.entity.key, array), "array")}>
                      Add the array {array} to {holder.entity.key}
                    </button>
                  </div>
                )}
            </>
          )}
          {type && (
            <>
              <KeyExpression path={[...path, "link"]} label="Link" hint="The parent's key, as these rows have it." />
              <KeyExpression
                foreign
                path={[...path, "parentKey"]}
                label="Compared with"
                placeholder="The parent's own key"
              />
            </>
          )}
        </Fields>
      </Card>
      <Preview mapping={mapping} />
    </>
  );
}
