import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Files that take long for their size. With no earlier run to go by, vitest starts the largest first. */
const SLOW =
  /\/cluster\/(package\/(install|command|manual)|fields\/(kinds|property)|safety\/(crashes|lock)|slow-cluster|tools\/demo)\.test\.ts$/;

/** Files that list every Secret and ConfigMap in the cluster, which costs least while there are few. */
const CLUSTER_WIDE = /\/cluster\/(stages\/backends|kubectl\/(same|different))\.test\.ts$/;

/** Starts slow files first, so that the run does not end with one of them on one core. */
export class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number =>
      CLUSTER_WIDE.test(moduleId) || SLOW.test(moduleId) ? 0 : 1;
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}
