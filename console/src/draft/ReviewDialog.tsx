import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import type { ReactNode } from "react";
import { ApiError, get, post } from "../api/client";
import { toJson } from "../api/json";
import type { Schemas } from "../api/types";
import { usePackage } from "../package/context";
import { isSame } from "../package/document";
import { useDraft } from "../package/draft";
import { placeOf } from "../package/places";
import { Dialog } from "../ui/Layout";
import { Failure, Loaded, Notice } from "../ui/States";
import { Value } from "../ui/Values";
import { capitalised } from "../ui/format";
import { Differences } from "../versions/Differences";
import { PlacedMistakes } from "./DraftBar";
import { Effects } from "./Effects";

type Decided = Schemas["DecidedClash"];

export default function ReviewDialog({
  onClose,
  onSaved,
}: {
  onClose: () => void;
  onSaved: (version: number) => void;
}): ReactNode {
  const [{ root }, draft, queries] = [usePackage(), useDraft(), useQueryClient()];
  const [edit] = useState(draft.edit);
  const [decided, setDecided] = useState<Decided[]>([]);
  const query = useQuery({
    queryKey: ["review", root, toJson(edit), decided],
    queryFn: () => post<Schemas["Review"]>(`${root}/review`, { edit, decided }),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const review = query.data;
  const save = useMutation({
    async mutationFn({ base, before, text }: Schemas["Review"]) {
      const saved = await (text === before
        ? get<Schemas["VersionText"]>(`${root}/versions/${base}`)
        : post<Schemas["VersionText"]>(`${root}/versions`, { base, text }));
      await queries.invalidateQueries({ queryKey: ["package"] });
      if (edit) draft.settle(edit, saved);
      onSaved(saved.version);
    },
    onError: (error) => (isOutdated(error) ? query.refetch() : undefined),
  });
  const isReady =
    review && !query.isFetching && review.mistakes.length === 0 && review.clashes.every(({ take }) => take);
  const footer = (
    <button className="primary" disabled={!isReady || save.isPending} onClick={() => review && save.mutate(review)}>
      Save
    </button>
  );
  const decide = (next: Decided): void => setDecided([...decided.filter(({ path }) => !isSame(path, next.path)), next]);
  return (
    <Dialog wide title="Save these changes?" onClose={onClose} footer={footer}>
      {query.error instanceof ApiError && query.error.status === 422 ? (
        <PlacedMistakes mistakes={query.error.mistakes} onFollow={onClose} />
      ) : (
        <Loaded query={query}>
          {({ base, before, text, clashes, mistakes, touched }) => (
            <>
              {base !== edit?.base && text !== before && (
                <Notice>Version {base} was saved in the meantime. Your changes are merged with it.</Notice>
              )}
              {clashes.map((clash) => (
                <ClashChoice key={toJson(clash.path)} clash={clash} onDecide={decide} />
              ))}
              <PlacedMistakes mistakes={mistakes} onFollow={onClose} />
              {isReady && <Effects touched={touched} edit={{ base, text }} />}
              {text === before ? (
                <Notice>Version {base} is like this already.</Notice>
              ) : (
                <Differences before={before} after={text} />
              )}
            </>
          )}
        </Loaded>
      )}
      <Failure
        error={
          isOutdated(save.error)
            ? "Someone has just saved another version. Look at the merged changes, and save again."
            : save.error
        }
      />
    </Dialog>
  );
}

const isOutdated = (error: Error | null): boolean => error instanceof ApiError && error.status === 409;

function ClashChoice({
  clash,
  onDecide,
}: {
  clash: Schemas["Clash"];
  onDecide: (decided: Decided) => void;
}): ReactNode {
  const { name } = placeOf(useDraft().view, usePackage().outline, clash.path);
  return (
    <fieldset className="list">
      <legend>You have both changed {name}</legend>
      <div className="sides">
        {(["mine", "theirs"] as const).map((take) => (
          <div key={take}>
            <label className="row">
              <input
                type="radio"
                name={name}
                defaultChecked={clash.take === take}
                onChange={() => onDecide({ path: clash.path, take })}
              />{" "}
              {capitalised(take)}
            </label>
            {clash[take] == null ? <span className="nothing">removed</span> : <Value whole value={clash[take]} />}
          </div>
        ))}
      </div>
    </fieldset>
  );
}
