// Syncs a folder, and one object made in code, to the stack "web" in the current context's namespace.
import { connect, execute, plan, readManifests, TrueupError } from "trueup";

const { manifests } = await readManifests(["k8s"], { recursive: true });
const flags = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "flags" }, data: { beta: "on" } };

const connection = await connect();
try {
  const planned = await plan(connection, [...manifests, flags], { stack: "web" });
  const done = await execute(planned, {
    wait: true,
    onEvent(event) {
      if (event.type === "change") console.log(event.change.action, event.change.kind, event.change.name);
    },
  });
  console.log(`${done.stack}: ${done.outcome}`);
} catch (error) {
  if (error instanceof TrueupError)
    for (const { message } of error.problems) console.error(error.code, message);
  throw error;
} finally {
  connection.close();
}
