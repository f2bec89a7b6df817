// The commands as the library offers them: they return the public plan, and `execute` takes that plan.
import * as adopt from "../../src/commands/adopt/adopt.js";
import * as remove from "../../src/commands/delete.js";
import * as eject from "../../src/commands/eject.js";
import * as rollback from "../../src/commands/rollback.js";
import * as saved from "../../src/commands/saved-plan.js";
import * as sync from "../../src/commands/sync.js";
import * as engine from "../../src/engine/execute.js";
import { preparedFor, publicPlan } from "../../src/library/plans.js";

const planning =
  (command) =>
  async (...args) =>
    publicPlan(await command(...args));

export const plan = planning(sync.planSync);
export const planDelete = planning(remove.planDelete);
export const planAdopt = planning(adopt.planAdopt);
export const planEject = planning(eject.planEject);
export const planRollback = planning(rollback.planRollback);
export const resumePlan = planning(saved.resumePlan);
export const savePlan = async (shown, origin) => saved.savePlan(preparedFor(shown), origin);
export const execute = async (shown, options?) => engine.execute(preparedFor(shown), options);
