import type { components } from "../../generated/schema";

export type Schemas = components["schemas"];

export type Outline = Schemas["Outline"];
export type Defaults = Schemas["Defaults"];
export type Mapping = Schemas["MappingOutline"];
export type Connector = Schemas["ConnectorOutline"];
export type Connection = Schemas["ConnectionStatus"];
export type Importer = Schemas["ImporterOutline"];
export type EntityField = Schemas["FieldOutline"];
export type Run = Schemas["RunSummary"];
export type Item = Schemas["Item"];
export type ItemGroup = Schemas["ItemGroup"];
export type Take = Schemas["Take"];

export interface Page<T> {
  data: T[];
  next?: string | null;
  notices?: string[];
}
