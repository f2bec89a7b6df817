import type { Json } from "./json.js";
import type { KubeObject } from "./object.js";

/** A chart that can be rendered again, so that what it generates shows as a difference. */
export interface Chart {
  /** The first render, then each further one with its objects in the order of the first. */
  readonly renders: readonly (readonly (KubeObject | undefined)[])[];
  /** The values that the user and the chart's own file give. */
  values(): Promise<Json[]>;
  /** Adds to `renders`. */
  renderAgain(inLaterSecond: boolean): Promise<void>;
  /** The same chart with a new first render. */
  anew(): Promise<Chart>;
}

/** Which of a chart's objects a manifest is. */
export interface ChartItem {
  readonly chart: Chart;
  readonly index: number;
}

/** The key of a manifest's `ChartItem`. A symbol survives a program's `{ ...manifest }`, and stays out of JSON. */
export const RENDERED = Symbol("rendered");
