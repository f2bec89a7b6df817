import type { CommandSpec } from "./command.js";
import { complete, completion } from "./commands/completion.js";
import { deleteCommand } from "./commands/delete.js";
import { merge, set, sync } from "./commands/deploy.js";
import { init } from "./commands/init.js";
import { apply, diff } from "./commands/kubectl.js";
import { adopt, eject } from "./commands/migrate.js";
import { plan } from "./commands/plan.js";
import { rbac } from "./commands/rbac.js";
import { rollback } from "./commands/rollback.js";
import { run } from "./commands/run.js";
import { status } from "./commands/status.js";
import { history, list, owners } from "./commands/tables.js";

/** In the order of `--help` and the reference. */
export const COMMANDS: readonly CommandSpec[] = [
  plan,
  set,
  merge,
  run,
  sync,
  deleteCommand,
  list,
  status,
  history,
  rollback,
  owners,
  adopt,
  eject,
  apply,
  diff,
  init,
  rbac,
  completion,
  complete(() => COMMANDS),
];
