// Kinds whose objects cannot even be read while their backend is down. That would disturb a shared control plane.

import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { eventually, get, plane, uniqueName, usePrivatePlane } from "../../support/cluster.js";
import { configMap, customKind, failure, reasons, service } from "../safety/support.js";
import { backend, MODES, order, Stack, unverified } from "./support.js";

usePrivatePlane({ controllerManager: false });

describe.concurrent.each(MODES)("%s", (mode) => {
  test.concurrent("a conversion webhook is repaired before the objects that it converts", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const server = createServer(plane().serving, async (request, response) => {
      const { request: review, ...type } = await json(request);
      const { spec } = await stack.get("backend", "Deployment");
      if (spec.template.spec.containers[0].image === "backend:1") return response.writeHead(500).end();
      const convertedObjects = review.objects.map((each) => ({
        ...each,
        apiVersion: review.desiredAPIVersion,
      }));
      const answer = { uid: review.uid, result: { status: "Success" }, convertedObjects };
      response
        .setHeader("content-type", "application/json")
        .end(JSON.stringify({ ...type, response: answer }));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    const { crd, gadget } = customKind();
    const clientConfig = { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(plane().ca) };
    // The stored version is neither the files' nor the preferred one.
    crd.spec.versions = [
      { ...crd.spec.versions[0], storage: false },
      { ...crd.spec.versions[0], name: "v1beta1" },
    ];
    crd.spec.conversion = {
      strategy: "Webhook",
      webhook: { conversionReviewVersions: ["v1"], clientConfig },
    };
    const version = (tag, value) => [crd, backend(tag), { ...gadget("a"), spec: { value } }, gadget("same")];
    await stack.run([backend(0)]);
    await stack.run([...version(0, 1), gadget("gone")]);
    await stack.run([...version(1, 1), gadget("gone")]);

    expect((await failure(stack.plan(version(1, 2)))).message).toMatch(
      /The backend of CustomResourceDefinition \S+ is down/,
    );
    // Nobody can list what the pruned object owns.
    expect(reasons(await stack.plan(version(2, 2)))).toContain("gadgets");
    const done = await stack.run(version(2, 2), { allow: ["cascade"] });
    expect([order(done), unverified(done)]).toEqual([["update backend", "update a", "delete gone"], ["a"]]);
    expect(done.changes[1].fields).toMatchObject([{ path: "spec.value", before: 1, after: 2 }]);
    expect((await get(gadget("a", { namespace: stack.namespace }))).spec).toEqual({ value: 2 });
    expect((await stack.plan(version(2, 2))).changes).toEqual([]);
  });

  test.concurrent("an aggregated API that is down lets its repair through, and can leave the stack", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const group = `${uniqueName("api")}.example.com`;
    const apiService = {
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: `v1.${group}` },
      spec: {
        group,
        version: "v1",
        groupPriorityMinimum: 1,
        versionPriority: 1,
        insecureSkipTLSVerify: true,
        service: { namespace: stack.namespace, name: "backend" },
      },
    };
    const thing = { apiVersion: `${group}/v1`, kind: "Thing", metadata: { name: "thing" } };
    const version = (tag) => [configMap("a"), service("backend"), backend(tag), apiService, thing];
    expect(unverified(await stack.plan(version(1)))).toEqual(["thing"]);
    await stack.run(version(1).slice(0, -1));
    await eventually(async () =>
      (await failure(stack.plan(version(1)))).message.includes("The backend of APIService"),
    );

    const error = await failure(stack.run(version(2), {}, { timeoutMs: 200 }));
    expect([error.code, error.plan.changes.map(({ name, state }) => `${name} ${state}`)]).toEqual([
      "not-ready",
      ["backend done", "thing skipped"],
    ]);
    expect(order(await stack.run(version(2).slice(0, 3)))).toEqual([`delete v1.${group}`]);
  });
});
