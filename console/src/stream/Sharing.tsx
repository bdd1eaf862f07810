import type { ReactNode } from "react";
import { isObject } from "../api/json";
import type { Mapping } from "../api/types";
import type { TabProps } from "../mapping/MappingPage";
import { actionPath, freeKey, mappingPath, streamPath, streamsOf, usePackage } from "../package/context";
import { Exact } from "../package/document";
import { useDraft } from "../package/draft";
import type { Path } from "../package/document";
import { Notice } from "../ui/States";

/** Says who else a change to the stream or its action touches, and offers a copy. */
export function Sharing({ mapping, of }: TabProps & { of: "stream" | "action" }): ReactNode {
  const [{ outline }, { view, start, set }] = [usePackage(), useDraft()];
  const shares = (other: Mapping): boolean =>
    of === "stream" ? other.streams.includes(mapping.stream) : other.action === mapping.action;
  const others = outline.mappings.filter(
    (it) => it.key !== mapping.key && it.connector === mapping.connector && shares(it),
  );
  if (others.length === 0) return null;
  const separate = (): void => {
    const key = freeKey(mapping.key, streamsOf(view, mapping.connector));
    // What has been changed for this mapping goes along, and the others get back what they had.
    const copy = (from: Path, to: Path, more: object): void => {
      const data = view.data(from);
      set(to, new Exact({ ...(isObject(data) && data), key, ...more }));
      if (start.has(mappingPath(others[0] ?? mapping))) set(from, new Exact(start.data(from)));
    };
    const own = { ...mapping, stream: key, action: key };
    if (of === "action") copy(actionPath(mapping), actionPath(own), {});
    copy(
      streamPath(mapping),
      streamPath(own),
      mapping.action ? { action: of === "action" ? key : mapping.action } : {},
    );
    set([...mappingPath(mapping), "stream"], key);
  };
  return (
    <Notice tone="amber">
      A change to this {of} also changes what {others.map(({ key }) => key).join(", ")} reads.{" "}
      <button className="link" onClick={separate}>
        Give {mapping.key} its own {of}
      </button>
    </Notice>
  );
}
