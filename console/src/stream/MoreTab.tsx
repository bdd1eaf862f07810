import type { ReactNode } from "react";
import { AllSettings } from "../forms/AllSettings";
import type { TabProps } from "../mapping/MappingPage";
import { actionPath, mappingPath, streamPath } from "../package/context";
import { Card } from "../ui/Layout";
import { Sharing } from "./Sharing";

export function MoreTab({ mapping }: TabProps): ReactNode {
  return (
    <>
      <Card title={`Mapping ${mapping.key}`} description="Every key that it can have, also those of the other tabs.">
        <AllSettings path={mappingPath(mapping)} />
      </Card>
      <Card title={`Stream ${mapping.stream}`}>
        <Sharing mapping={mapping} of="stream" />
        <AllSettings path={streamPath(mapping)} />
      </Card>
      {mapping.action && (
        <Card title={`Action ${mapping.action}`}>
          <Sharing mapping={mapping} of="action" />
          <AllSettings path={actionPath(mapping)} />
        </Card>
      )}
    </>
  );
}
