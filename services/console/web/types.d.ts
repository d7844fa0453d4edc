// The API's types, which `npm run types` generates from schemas/openapi.json.
import type { components } from "../node_modules/.generated/api";

export type Api = components["schemas"];
