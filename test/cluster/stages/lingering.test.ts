import { expect, test } from "vitest";
import { create, kubectl } from "../../support/cluster.js";
import { claim, configMap, failure, Site } from "../safety/support.js";

const HOLD = { finalizers: ["example.com/hold"] };
const stays = configMap("stays");

/** Runs the message's commands as a shell would read them. */
async function follow(message) {
  const commands = [...message.matchAll(/kubectl ([^;\n]+)/g)].map(([, text]) =>
    text.replaceAll("'", "").split(" "),
  );
  for (const args of commands) await kubectl([...args, ...(args[0] === "delete" ? ["--force"] : [])]);
  return commands.length;
}

test("a delete that hangs names the finalizer's command, or the pod that uses the claim", async () => {
  const site = await Site.fresh();
  const { namespace } = site;
  await site.run([stays, configMap("held", "1", HOLD)]);
  const held = await failure(site.run([stays, claim("store")], {}, { timeoutMs: 100 }));
  expect(await follow(held.message)).toBe(1);

  const volumes = [{ name: "a", persistentVolumeClaim: { claimName: "store" } }];
  const spec = { nodeName: "none", volumes, containers: [{ name: "a", image: "a" }] };
  await create({ apiVersion: "v1", kind: "Pod", metadata: { name: "user", namespace }, spec });
  const used = await failure(site.run([stays], { allow: ["data-loss", "in-use"] }, { timeoutMs: 100 }));
  expect(used.message).toContain(`Pod ${namespace}/user uses it`);
  expect(await follow(used.message)).toBe(1);
  expect(await site.values()).toEqual({ stays: "1" });
});
