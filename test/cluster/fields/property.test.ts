// A seeded walk on the real server. `npm run soak` takes it further, with other seeds.
import { isDeepStrictEqual } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { api, apply, patch, patchStatus, replace } from "../../support/cluster.js";
import { dice, EDITS } from "./edits.js";
import { at, content, slot } from "./oracle.js";
import { configMap, customKind, deployment, object, secret, service } from "./shapes.js";
import { fieldsIn, guardsIn, newStack, pathsIn } from "./stack.js";

const FIRST_SEED = Number(process.env.TRUEUP_SOAK_SEED ?? 1);
const SOAK_STEPS = Number(process.env.TRUEUP_SOAK_STEPS);
const STEPS = SOAK_STEPS ? 50 : 25;
// Three seeds in a row make one walk of each sort.
const WALKS = SOAK_STEPS ? Math.ceil(SOAK_STEPS / STEPS) : 3;
// The server's own doing: it copies `serviceAccountName`, and clears what a Service's type or affinity rules out.
const ECHO = ".serviceAccount";
const CLEARED =
  /^spec\.(\w+TrafficPolicy|allocateLoadBalancerNodePorts|ipFamil|clusterIP|sessionAffinityConfig)/;
const OWN = "controller.example.com/own";

let widget = () => {};
beforeAll(async () => {
  widget = await customKind();
});

const clone = (value) => JSON.parse(JSON.stringify(value));

/** The server refuses many random edits, and a controller can get in between. Neither is the product's doing. */
const ifAccepted = (write) =>
  write.catch((error) => ([400, 409, 422].includes(error.status) ? undefined : Promise.reject(error)));

/** A manifest's nulls mean "absent", except in a free-form field. */
function withoutNulls(manifest) {
  const stated = JSON.parse(JSON.stringify(manifest, (_key, value) => value ?? undefined));
  if (manifest.spec?.values) stated.spec.values = clone(manifest.spec.values);
  return stated;
}

function copyInto(target, source, [segment, ...rest]) {
  const key = slot(source, segment);
  if (Array.isArray(source) && rest.length === 0) return target.splice(key, 0, source[key]);
  const own = Array.isArray(source) && typeof segment === "object" ? itemOf(target, segment) : key;
  if (rest.length === 0) target[own] = source[key];
  else target[own] ??= Array.isArray(source[key]) ? [] : {};
  return rest.length > 0 && copyInto(target[own], source[key], rest);
}

function itemOf(list, key) {
  return slot(
    list.map((item) => ({ protocol: "TCP", path: "/", ...item })),
    key,
  );
}

function withoutAssigned(object, manifest) {
  const rest = content(object);
  delete rest.metadata.name;
  if (rest.kind === "Deployment" && manifest.spec.replicas == null) delete rest.spec.replicas;
  for (const key of ["clusterIP", "clusterIPs", "healthCheckNodePort"]) delete rest.spec?.[key];
  for (const port of rest.spec?.ports ?? []) delete port.nodePort;
  return rest;
}

function collectionOf({ namespace }, { apiVersion, kind }) {
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}/namespaces/${namespace}/${kind.toLowerCase()}s`;
}

const ATOMIC = ["selector", "nodeSelector", "tolerations", "args", "choice", "steps", "x"];

/** The live value without the keys and items that an apply would take out of its atomic maps and lists. */
function withoutAdditions(live, applied, atomic = false) {
  if (![live, applied].every((value) => typeof value === "object" && value !== null)) return live;
  if (Array.isArray(live)) {
    const isApplied = (item) =>
      applied.some?.((each) => isDeepStrictEqual(each, withoutAdditions(item, each, true)));
    const items = atomic ? live.filter(isApplied) : live;
    return items.map((item, index) => withoutAdditions(item, applied[index], atomic));
  }
  return Object.fromEntries(
    Object.entries(live)
      .filter(([key]) => !atomic || key in applied)
      .map(([key, value]) => [key, withoutAdditions(value, applied[key], atomic || ATOMIC.includes(key))]),
  );
}

/** Someone who applied the same file would change nothing that it states. */
async function expectStated(stack, manifest) {
  const path = `${collectionOf(stack, manifest)}/web?dryRun=All&force=true&fieldManager=oracle`;
  const applied = await api("PATCH", path, withoutNulls(manifest), {
    "content-type": "application/apply-patch+yaml",
  });
  const live = content(await stack.live(manifest));
  expect(withoutAdditions(live, content(applied)), "merge, beside an apply").toEqual(content(applied));
}

async function expectAsIfFresh(stack, manifest, kept, mode) {
  const live = await stack.live(manifest);
  const body = withoutNulls(manifest);
  body.metadata.name = "fresh";
  const theirs = [
    ["metadata", "annotations", OWN],
    ["metadata", "finalizers"],
  ];
  for (const segments of [...theirs, ...kept.map((field) => field.segments)])
    if (at(live, segments) !== undefined) copyInto(body, live, segments);
  // The live object holds these numbers.
  for (const port of body.spec?.ports ?? []) delete port.nodePort;
  delete body.spec?.healthCheckNodePort;
  const fresh = await api("POST", `${collectionOf(stack, manifest)}?dryRun=All`, body);
  // merge leaves a default that the new file would not have got.
  if (mode === "merge")
    for (const each of [live, fresh])
      for (const container of each.spec?.template?.spec.containers ?? []) delete container.imagePullPolicy;
  expect(withoutAssigned(live, manifest), `${mode}, beside a fresh create`).toEqual(
    withoutAssigned(fresh, manifest),
  );
}

async function walk(seed, log) {
  const random = dice(seed);
  const { pick, below } = random;
  const stack = await newStack({ allow: ["recreate", "data-loss"] });
  const files = clone([
    // Paused, so that thousands of edits start no pods. The controller still writes its status.
    deployment({ paused: true }),
    service({ ports: [{ name: "http", port: 80 }] }),
    configMap({}),
    secret({}),
    widget({}),
  ]);
  const edit = (object) => {
    for (let left = below(3); left >= 0; left--) pick(EDITS[object.kind])(object, random);
    return object;
  };
  /** Objects in which others may own fields. */
  const shared = new Set();
  const someFile = () => pick([files[0], files[0], files[1], files[4], ...files]);

  async function editLive(manager) {
    const file = someFile();
    const edited = edit(await stack.live(file));
    const written = await ifAccepted(replace(withoutNulls(edited), { manager }));
    if (!written) return;
    log.push([manager, content(written)]);
    shared.add(file);
  }

  /** Another tool applies a few fields of its own, or the whole file as it once was. */
  async function applyAs(manager) {
    const file = someFile();
    const { apiVersion, kind } = file;
    const some =
      kind === "Deployment" || below(2) === 0 ? clone(file) : { apiVersion, kind, metadata: { name: "web" } };
    const body = withoutNulls(stack.placed(edit(some)));
    if (!(await ifAccepted(apply(body, { manager, force: true })))) return;
    log.push([`${manager} applies`, body]);
    shared.add(file);
  }

  /** A LimitRange that changes leaves every other change of its run unverified. */
  let cpu = 1;
  const limits = () =>
    object("v1", "LimitRange", { spec: { limits: [{ type: "Pod", max: { cpu: `${cpu}` } }] } });

  async function run(mode, unverified = false) {
    if (unverified) cpu++;
    const input = () => clone([...files, limits()]);
    const options = { mode, exact: mode === "set" && below(3) === 0, forceConflicts: true };
    log.push(["run", options]);
    const careful = await stack.plan(input(), { ...options, forceConflicts: false });
    // The controller lets go of what is about to be recreated.
    for (const change of careful.changes.filter(({ action }) => action === "recreate"))
      await patch(change, { metadata: { finalizers: null } });
    const made = await stack.sync(input(), options);
    if (unverified)
      expect(made.changes.filter((change) => !change.unverified)).toMatchObject([{ kind: "LimitRange" }]);
    expect(pathsIn(careful)).toEqual(pathsIn(made));
    expect(guardsIn(careful).length > 0).toBe(fieldsIn(made).some(({ conflict }) => conflict));
    const updates = { changes: made.changes.filter(({ action }) => action === "update") };
    if (mode === "merge")
      expect(
        fieldsIn(updates)
          .filter(({ manager, conflict, reordered }) => manager && !conflict && !reordered)
          .filter(({ path, after }) => !(path.endsWith(ECHO) || (after === undefined && CLEARED.test(path)))),
        "others' fields that merge changes unasked",
      ).toEqual([]);
    if (options.exact) expect(made.kept).toEqual([]);
    for (const file of files) {
      const kept = made.kept.find(({ kind }) => kind === file.kind)?.fields ?? [];
      if (mode === "merge" && shared.has(file)) await expectStated(stack, file);
      else await expectAsIfFresh(stack, file, kept, mode);
    }
  }

  let runs = 0;
  const editFile = () => {
    const file = edit(someFile());
    log.push(["file", clone(file)]);
  };
  const steps = [
    editFile,
    editFile,
    editFile,
    () => run("set", ++runs % 2 === 0),
    () => run("merge", ++runs % 2 === 0),
    ...(seed % 3 === 2 ? [() => applyAs(pick(["kubectl", "some-operator"]))] : []),
    // Every third walk has the objects to itself, so that merge too is held to a fresh create.
    ...(seed % 3 === 0 ? [] : ["k9s", "some-operator"]).map(
      (other) => () => editLive(pick(["kubectl-edit", other])),
    ),
    () =>
      pick([
        () => patchStatus(stack.placed(files[4]), { seen: below(9) }, { manager: "some-operator" }),
        () =>
          patch(
            stack.placed(someFile()),
            { metadata: { annotations: { [OWN]: `${below(9)}` }, finalizers: [OWN] } },
            { manager: "kube-controller-manager" },
          ),
        () =>
          Object.assign(files[4], widget(files[4].spec, pick(["v1", "v2"])), { metadata: files[4].metadata }),
      ])(),
  ];

  await run(pick(["set", "merge"]));
  for (let step = 0; step < STEPS; step++) {
    await pick(steps)();
    const [skipping, refreshed] = await Promise.all(
      [false, true].map((refresh) => stack.plan(clone([...files, limits()]), { refresh })),
    );
    expect([skipping.changes, skipping.kept], "the plan, beside a refreshed one").toEqual([
      refreshed.changes,
      refreshed.kept,
    ]);
  }
}

test.each(Array.from({ length: WALKS }, (_, index) => FIRST_SEED + index))(
  "under random edits the outcome is the plan, and skipping changes no plan (seed %i)",
  async (seed) => {
    const log = [];
    await walk(seed, log).catch((error) => {
      error.message += `\n\nThe last steps:\n${log
        .slice(-8)
        .map((step) => JSON.stringify(step))
        .join("\n")}`;
      throw error;
    });
  },
);
