import { TrueupError } from "../../core/errors.js";
import { undoablePhases, undoesOnFailure } from "../../core/undo/reach.js";
import type { Run } from "../execute/run.js";
import type { LockedRecord } from "../execute/with-lock.js";

/** Does a run's work, and undoes it if it fails and the run asks for that. The code of an undo is loaded only then. */
export async function undoingFailure(run: Run, work: Promise<void>, locked?: LockedRecord): Promise<void> {
  try {
    await work;
  } catch (error) {
    if (!(error instanceof TrueupError) || !isToBeUndone(run, error)) throw error;
    const { undo } = await import("./undo.js");
    const problems = await undo(run, locked).then(
      () => [],
      (trouble) => {
        if (!(trouble instanceof TrueupError)) throw trouble;
        return trouble.problems.map(({ message }) => ({ message: `the undo failed: ${message}` }));
      },
    );
    throw new TrueupError(error.code, [...error.problems, ...problems]);
  }
}

/** Whoever interrupts a run wants it to stop, and a run that has lost its lock may not write. */
function isToBeUndone({ prepared, options, results, phase, session }: Run, error: TrueupError): boolean {
  if (!undoesOnFailure(prepared) || !phase || results.size === 0) return false;
  if (options.signal?.aborted || error.code === "locked") return false;
  if (undoablePhases(prepared.schedule).includes(phase)) return true;
  session.warn({ message: "nothing is undone, because the new version is ready and only a prune failed" });
  return false;
}
